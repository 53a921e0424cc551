//! The long-running roles.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use ionet_client::staking::state::{Device, HardwareClass, ProcessorKind};
use ionet_client::{Client, Commitment, Pace, Pubkey, Signer, hardware};
use ionet_oracle::Timing;
use ionet_proof::{CudaProver, ImpostorProver, Prover, ReferenceProver};
use ionet_worker::inventory::Inventory;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::context::{Context, worker_key_path};
use crate::failure::invalid;
use crate::output::Output;
use crate::{files, values};

/// How often a service looks at the chain.
pub const LOCAL_INTERVAL: Duration = Duration::from_millis(500);
const LOCAL_WORKER_INTERVAL: Duration = Duration::from_millis(150);
const INTERVAL: Duration = Duration::from_secs(5);
const CRANK_INTERVAL: Duration = Duration::from_secs(60);
const PATH_INTERVAL: Duration = Duration::from_secs(1_800);

/// A token that Ctrl-C or SIGTERM cancels.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        trigger.cancel();
    });
    Ok(stop)
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; pick another port"))
}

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
            .filter(|gpu| known.is_none_or(|known| known.nvml_names.iter().any(|name| name == *gpu)))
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

#[derive(Args)]
pub struct Oracle {
    /// Where workers connect and epoch files are served
    #[arg(long, default_value = "127.0.0.1:7100")]
    listen: SocketAddr,
}

impl Oracle {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let timing = if context.is_local()? { Timing::LOCAL } else { Timing::STANDARD };
        let config = ionet_oracle::Config {
            key: Arc::new(context.key()?),
            folder: context.home().join("oracle"),
            timing,
        };
        let oracle = ionet_oracle::Oracle::new(context.client().await?, config).await?;
        let (listener, stop) = (listen(self.listen).await?, stop_on_signal()?);
        tracing::info!("the oracle is at http://{}", listener.local_addr()?);
        oracle.run(listener, Pace::new(INTERVAL, stop.clone()), Pace::new(CRANK_INTERVAL, stop)).await?;
        Ok(Output::silent())
    }
}

#[derive(Args)]
pub struct Indexer {
    #[arg(long, default_value = "127.0.0.1:7200")]
    listen: SocketAddr,
    /// [default: sqlite://HOME/index.db]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl Indexer {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let client = context.client().await?;
        std::fs::create_dir_all(context.home())?;
        let database_url = self
            .database
            .unwrap_or_else(|| format!("sqlite://{}", context.home().join("index.db").display()));
        let indexer = ionet_indexer::Indexer::new(
            client,
            ionet_indexer::Config { database_url, commitment: Commitment::Finalized },
        )
        .await?;
        let listener = listen(self.listen).await?;
        tracing::info!("the API and the explorer are at http://{}", listener.local_addr()?);
        let interval = if context.is_local()? { LOCAL_INTERVAL } else { INTERVAL };
        indexer.run(listener, Pace::new(interval, stop_on_signal()?)).await?;
        Ok(Output::silent())
    }
}
