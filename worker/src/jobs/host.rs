//! What this host offers a job.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use ionet_job::Spec;
use ionet_sandbox::{Engine, Settings, Workload};
use ipnet::IpNet;
use tokio::sync::OnceCell;

use super::Share;
use crate::health;

/// The supplier's choices.
#[derive(Clone, Default)]
pub struct Allowance {
    pub engine: Settings,
    /// By default, nine tenths of the device's part of the host's.
    pub memory_bytes: Option<u64>,
    /// Never over half of what is free, since the outputs are copied before the container goes.
    pub disk_bytes: Option<u64>,
    /// WireGuard's, for a firewall to open. By default, any free one.
    pub mesh_port: Option<u16>,
    /// Gives the file of the owner's key, while that is on this host. None on a local network.
    pub find_owners_key: Option<Arc<dyn Fn() -> Option<PathBuf> + Send + Sync>>,
}

#[derive(Clone)]
pub struct Host {
    allowance: Allowance,
    /// None for a device of GPUs, whose job gets its part of the cores.
    cores: Option<u32>,
    pub(super) share: Share,
    pub(super) fault: health::Fault,
    engine: Arc<OnceCell<Engine>>,
    /// It is set once a container has been started with the device's cards.
    gpus_work: Arc<OnceCell<()>>,
}

impl Host {
    pub fn new(allowance: Allowance, cores: Option<u32>, share: Share, fault: health::Fault) -> Self {
        Self { allowance, cores, share, fault, engine: Arc::default(), gpus_work: Arc::default() }
    }

    /// Found when first needed, since at boot the worker may be up before the engine.
    pub async fn engine(&self) -> Result<&Engine> {
        let connect = || async {
            let engine = Engine::connect(self.allowance.engine.clone()).await?;
            if let Some(limitation) = engine.limitation() {
                tracing::warn!("{limitation}");
            }
            // So that the operator is warned before the first renter is turned away.
            self.check_owners_key(&engine).ok();
            anyhow::Ok(engine)
        };
        self.engine.get_or_try_init(connect).await
    }

    /// Only the operator is told the cause, since it marks the host as one worth breaking out of.
    pub fn check_owners_key(&self, engine: &Engine) -> Result<()> {
        let find = self.allowance.find_owners_key.as_ref().filter(|_| !engine.isolates_root());
        let Some(key) = find.and_then(|find| find()) else { return Ok(()) };
        tracing::warn!(
            "jobs are declined, since a job's root would be this host's, and the owner's key is in {}. \
             Move that file to another computer, or use Podman or Docker's userns-remap",
            key.display()
        );
        bail!("its operator has not finished setting it up")
    }

    /// So that a host with no container toolkit says so before the pull, and not when the meter has started.
    pub async fn check_gpus(&self, engine: &Engine) -> Result<()> {
        if self.cores.is_some() {
            return Ok(());
        }
        ensure!(!self.share.gpus.is_empty(), "only NVIDIA's cards can be given to a job");
        let cards = self.share.cards();
        let tried = self.gpus_work.get_or_try_init(|| engine.try_container(&cards)).await;
        tried.map(drop).inspect_err(|error| tracing::error!("jobs are declined, since {error:#}"))
    }

    pub fn allowed_networks(&self) -> &[IpNet] {
        &self.allowance.engine.allowed_networks
    }

    pub fn mesh_port(&self) -> Option<u16> {
        self.allowance.mesh_port
    }

    pub async fn check_mesh(&self) -> Result<()> {
        self.engine().await?.check_mesh().await
    }

    /// Fails if the job asks for more than there is.
    pub async fn workload(&self, spec: &Spec) -> Result<Workload> {
        let (engine, share) = (self.engine().await?, &self.share);
        let capacity = engine.capacity().await?;
        let own_memory =
            share.part_of(capacity.memory_bytes).max(share.claimed_memory_bytes.min(capacity.memory_bytes));
        let memory_bytes = self.allowance.memory_bytes.unwrap_or(own_memory / 10 * 9);
        let most_disk = capacity.disk_bytes / 2;
        let offered_disk = self.allowance.disk_bytes.unwrap_or(share.part_of(most_disk)).min(most_disk);
        let part_of_cores =
            Some(share.part_of(capacity.cpus.into()).max(1) as u32).filter(|&part| part < capacity.cpus);
        if !share.gpus.is_empty() {
            share.check_driver(spec, &engine.image_variables(&spec.image).await?)?;
        }
        let within = |asked: Option<u64>, most: u64, what: &str| {
            let asked = asked.unwrap_or(0);
            ensure!(
                asked <= most,
                "it asks for {} of {what}, and this host offers {}",
                ByteSize(asked),
                ByteSize(most)
            );
            Ok(())
        };
        within(spec.disk_bytes, offered_disk, "disk")?;
        within(spec.shared_memory_bytes, memory_bytes, "shared memory")?;
        Ok(Workload {
            image: spec.image.clone(),
            command: spec.command.clone(),
            args: spec.args.clone(),
            user: spec.user.clone(),
            volume: spec.volume.as_ref().map(|volume| volume.path.clone()),
            workdir: spec.workdir.clone(),
            env: spec.env.clone().into_iter().chain(spec.secrets.clone()).collect(),
            gpus: share.cards(),
            graphics: spec.graphics,
            cpus: self.cores.map(|cores| cores.min(capacity.cpus)).or(part_of_cores),
            memory_bytes,
            shared_memory_bytes: spec.shared_memory_bytes.unwrap_or(memory_bytes / 2),
            disk_bytes: spec.disk_bytes.unwrap_or(offered_disk),
            private_image: spec.registry.is_some(),
            place: None,
        })
    }
}
