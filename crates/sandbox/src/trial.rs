//! Starting a container as a renter's would be, since an engine refuses GPUs only at that moment.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;

use crate::confinement::HOLDER_IMAGE;
use crate::engine::Engine;
use crate::{Card, State, Workload};

const NAME: &str = "trial";
const IMAGE: &str = "localhost/ionet/trial";
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(100);
const ROOM_BYTES: u64 = 2 << 30;
const GPU_CURE: &str = "no container can be started with the GPUs. Install nvidia-container-toolkit, run \
    `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`, and restart the engine and the worker";

impl Engine {
    pub async fn try_container(&self, cards: &[Card]) -> Result<()> {
        self.run_trial(HOLDER_IMAGE, vec!["/bin/sleep".into(), "0".into()], cards).await.map(drop)
    }

    /// Runs a program of this host in such a container, and gives what it printed.
    pub async fn try_program(&self, program: &Path, arguments: &[&str], cards: &[Card]) -> Result<String> {
        let path = program.to_str().context("the program's path is not UTF-8")?;
        self.import_host_programs(IMAGE, &[path]).await?;
        let command = [path].iter().chain(arguments).map(|&word| word.into()).collect();
        let printed = self.run_trial(IMAGE, command, cards).await;
        self.remove_name(IMAGE).await.ok();
        printed
    }

    async fn run_trial(&self, image: &str, command: Vec<String>, cards: &[Card]) -> Result<String> {
        let workload = Workload {
            image: image.into(),
            command,
            gpus: cards.into(),
            memory_bytes: ROOM_BYTES,
            shared_memory_bytes: ROOM_BYTES / 2,
            disk_bytes: ROOM_BYTES,
            ..Workload::default()
        };
        let sandbox = self.sandbox(NAME);
        let run = async {
            sandbox.remove().await?;
            let started = async {
                sandbox.create(&workload).await?;
                sandbox.start().await
            };
            started.await.context(if cards.is_empty() { "no container can be started" } else { GPU_CURE })?;
            loop {
                if let State::Exited { code, .. } = sandbox.state().await? {
                    let printed: String =
                        sandbox.logs(None, false).map_ok(|line| line.text).try_collect().await?;
                    return if code == 0 {
                        Ok(printed)
                    } else {
                        bail!("a trial container exited with {code}: {}", printed.trim())
                    };
                }
                tokio::time::sleep(POLL).await;
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, run).await.context("a trial container does not end");
        sandbox.remove().await?;
        outcome?
    }
}
