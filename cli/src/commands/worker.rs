//! Serving one device.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ionet_client::staking::state::{Device, HardwareClass, ProcessorKind};
use ionet_client::{Client, Pace, Pubkey, Signer, hardware};
use ionet_proof::{CudaProver, ImpostorProver, Prover, ReferenceProver};
use ionet_worker::inventory::Inventory;
use tokio_util::sync::CancellationToken;

use super::services::{INTERVAL, stop_on_signal};
use crate::context::{Context, worker_key_path};
use crate::failure::invalid;
use crate::output::Output;
use crate::{files, values};

const LOCAL_WORKER_INTERVAL: Duration = Duration::from_millis(150);
const PATH_INTERVAL: Duration = Duration::from_secs(1_800);

#[derive(Args)]
pub struct Worker {
    /// It signs with the key that `device register` made in the home folder, or else with --keypair
    #[arg(long, value_parser = values::address)]
    device: Pubkey,
    /// Take leases and bill for them although no job runs. Otherwise each is declined
    #[arg(long)]
    accept_empty_leases: bool,
    /// Simulate a cheat, who makes up answers. Only on a local network
    #[arg(long)]
    impostor: bool,
}

impl Worker {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let (client, stop) = (context.client().await?, stop_on_signal()?);
        let (worker, pace) = self.prepare(context, &client, stop.clone()).await?;
        let device = client.fetch::<Device>(&self.device).await?;
        report_inventory(&client, &device).await?;
        // Whoever holds the host can then claim for the owner with every service gone.
        let paths = Pace::new(PATH_INTERVAL, stop);
        let save_path =
            || async { super::rewards::latest_proof(context, &client, &device.owner).await.map(|_| 0) };
        tokio::join!(worker.run(pace), async {
            while paths.step("saving the reward path", save_path()).await {}
        });
        Ok(Output::silent())
    }

    pub async fn prepare(
        &self,
        context: &Context,
        client: &Client,
        stop: CancellationToken,
    ) -> Result<(ionet_worker::Worker, Pace)> {
        let is_local = context.is_local()?;
        let device = client.fetch::<Device>(&self.device).await?;
        let prover: Arc<dyn Prover> = match (self.impostor, is_local) {
            (false, _) => honest_prover(client, &device).await?,
            (true, true) => Arc::new(ImpostorProver),
            (true, false) => return Err(invalid("--impostor works only against `ionet localnet`")),
        };
        let registered = device.worker;
        let made_here = files::read_key(&worker_key_path(&context.home(), &self.device)).ok();
        let key =
            Arc::new(made_here.filter(|key| key.pubkey() == registered).map_or_else(|| context.key(), Ok)?);
        let config = ionet_worker::Config {
            device: self.device,
            key,
            prover,
            accept_empty_leases: self.accept_empty_leases,
        };
        let pace = Pace::new(if is_local { LOCAL_WORKER_INTERVAL } else { INTERVAL }, stop);
        Ok((ionet_worker::Worker::new(client.clone(), config).await?, pace))
    }
}

/// A host that cannot prove now still serves: its leases need it, and the fault may be mended by the next window.
async fn honest_prover(client: &Client, device: &Device) -> Result<Arc<dyn Prover>> {
    let terms = client.fetch::<HardwareClass>(&device.class).await?.terms;
    if terms.kind == ProcessorKind::Cpu {
        return Ok(Arc::new(ReferenceProver));
    }
    let (class, mut processors) = (hardware::proof_parameters(&terms), 0..device.processors);
    let check = move || processors.try_for_each(|processor| CudaProver::check(processor, &class).map(drop));
    if let Err(fault) = tokio::task::spawn_blocking(check).await? {
        tracing::warn!("the device will be absent from proofs while {fault}");
    }
    Ok(Arc::new(CudaProver))
}

/// Inventory is never evidence, but a mismatch predicts a failed proof.
async fn report_inventory(client: &Client, device: &Device) -> Result<()> {
    let (inventory, class) = (
        tokio::task::spawn_blocking(Inventory::read).await?,
        client.fetch::<HardwareClass>(&device.class).await?,
    );
    let gpus: Vec<&str> = inventory.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    tracing::info!(
        "serving `{}` on a host with {} CPU cores and the GPUs {gpus:?}",
        device.name,
        inventory.cpu_cores
    );
    if let Some(fault) = &inventory.driver_fault {
        tracing::warn!("the NVIDIA driver cannot be read: {fault}");
    }
    let known = hardware::CLASSES.iter().find(|known| known.class == class.name);
    let visible = match class.terms.kind {
        ProcessorKind::Cpu => inventory.cpu_cores / 2,
        ProcessorKind::Gpu => gpus
            .iter()
            .filter(|gpu| {
                known.is_none_or(|known| {
                    known.card.iter().flat_map(|card| &card.nvml_names).any(|name| name == *gpu)
                })
            })
            .count(),
    };
    if visible < usize::from(device.processors) {
        tracing::warn!(
            "the device has {} {} processors on chain, and this host shows {visible}",
            device.processors,
            class.name
        );
    }
    Ok(())
}
