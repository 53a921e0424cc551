//! The files that a restarted job begins with: its inputs, and the state that its head saved.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use ionet_job::topology::NamedState;
use ionet_job::{Store, Topology};
use ionet_sandbox::{NoSuchPath, Sandbox};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::jobs::Job;
use crate::store;

const CHUNK_BYTES: usize = 256 << 10;

impl Job {
    pub(in crate::jobs) async fn unpack_inputs(&self) -> Result<()> {
        unpack(&self.sandbox().await?, "/", &self.folder.inputs()).await
    }

    pub(super) async fn keep_saving_state(&self, topology: &Topology) -> Infallible {
        let Some(state) = &topology.state else { return std::future::pending().await };
        loop {
            tokio::time::sleep(Duration::from_secs(state.every_seconds.into())).await;
            let has_state =
                |own: &super::Membership| own.made_for.is_some_and(|attempt| attempt.head == own.slot);
            if self.membership().is_ok_and(|own| has_state(&own)) && !self.is_waiting() {
                self.save_state(topology).await;
            }
        }
    }

    /// A failure leaves the last copy in place, and shows in the node's status.
    pub(super) async fn save_state(&self, topology: &Topology) {
        let Some(state) = &topology.state else { return };
        let _alone = self.staging.lock().await;
        let noted = match self.copy_out(&state.path).await {
            Err(error) if error.is::<NoSuchPath>() => return,
            Err(error) => self.update_membership(|own| own.state_fault = Some(format!("{error:#}"))),
            Ok(()) => {
                let now = self.shared.clock.now();
                self.update_membership(|own| (own.state_saved_at, own.state_fault) = (Some(now), None))
            }
        };
        noted.unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }

    /// Ray's other nodes get their work from the head. Elsewhere, each rank reads the state for itself.
    pub(super) async fn restore_state(&self, sandbox: &Sandbox, topology: &Topology) -> Result<()> {
        let is_named = topology.state.as_ref().is_some_and(|state| state.named.is_some());
        let is_due = (is_named || self.membership()?.roster.has_lost_a_node())
            && (self.record().is_head() || !topology.ray);
        let Some(state) = topology.state.as_ref().filter(|_| is_due) else { return Ok(()) };
        let ((store, name), staged, most) = (self.state_object()?, self.folder.stage()?, self.room()?);
        let fetched =
            store::fetch(&store, &name, staged.path(), most, self.shared.host.allowed_networks()).await;
        if fetched.context("its saved state cannot be fetched")? {
            let parent =
                state.path.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty());
            unpack(sandbox, parent.unwrap_or("/"), staged.path()).await?;
        }
        Ok(())
    }

    pub(super) fn room(&self) -> Result<u64> {
        let most = self.record().disk_bytes;
        self.folder.room(most)
    }

    async fn copy_out(&self, path: &str) -> Result<()> {
        let (staged, mut room) = (self.folder.stage()?, self.room()?);
        let (mut file, mut chunks) = (File::from_std(staged.reopen()?), self.sandbox().await?.download(path));
        while let Some(chunk) = chunks.try_next().await? {
            room = room.checked_sub(chunk.len() as u64).context("it is larger than the job's disk")?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        let (store, name) = self.state_object()?;
        // A head that has been replaced never gets the roster that its successor has.
        let run = self.named_state().map_or(0, |named| u64::from(named.booked_at) << 32);
        let generation = run | self.membership()?.roster.sequence;
        store::keep(&store, &name, staged.path(), generation, self.shared.host.allowed_networks()).await
    }

    fn state_object(&self) -> Result<(Store, String)> {
        let store = self.spec()?.store.context("the job has no store")?;
        let folder =
            self.named_state().map_or_else(|| format!("{}/", self.record().cluster), |named| named.folder);
        Ok((store, folder + "state.tar"))
    }

    fn named_state(&self) -> Option<NamedState> {
        self.record().topology()?.state.as_ref()?.named.clone()
    }
}

async fn unpack(sandbox: &Sandbox, folder: &str, archive: &Path) -> Result<()> {
    sandbox.upload(folder, ReaderStream::with_capacity(File::open(archive).await?, CHUNK_BYTES)).await
}
