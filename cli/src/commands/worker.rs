//! Serving one device.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use ionet_client::staking::state::{Device, HardwareClass};
use ionet_client::{Client, Pace, Pubkey, Signer};
use ionet_gateway::WindowLimits;
use ionet_proof::{ImpostorProver, Prover};
use ionet_worker::selftest::{Class, prover_for_service};
use tokio_util::sync::CancellationToken;

use super::pause;
use super::selftest::Selftest;
use super::services::{INTERVAL, listen, stop_on_signal};
use crate::context::{Context, worker_key_path};
use crate::failure::invalid;
use crate::output::Output;
use crate::{files, values};

const LOCAL_WORKER_INTERVAL: Duration = Duration::from_millis(150);
const PATH_INTERVAL: Duration = Duration::from_secs(1_800);

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub worker: Option<Worker>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Test this host, show what it would stake and earn, and list it
    Setup(super::setup::Setup),
    /// Run a proof on this host, and show each fault with its fix; works offline
    Selftest(Selftest),
    #[command(flatten)]
    Pause(pause::Command),
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        match (self.command, self.worker) {
            (Some(Command::Selftest(selftest)), None) => selftest.run(context).await,
            (Some(Command::Setup(setup)), None) => setup.run(context).await,
            (Some(Command::Pause(command)), None) => command.run(context),
            (None, Some(worker)) => worker.run(context).await,
            _ => Err(invalid(
                "the options before the subcommand are for running a worker; put the subcommand's after it",
            )),
        }
    }
}

#[derive(clap::Args)]
pub struct Worker {
    /// It signs with the key that `device register` made in the home folder, or else with --keypair
    #[arg(long, value_parser = values::address)]
    device: Pubkey,
    /// Take leases and bill for them although no job runs. Otherwise each is declined
    #[arg(long)]
    accept_empty_leases: bool,
    /// Serve Prometheus metrics here, like 127.0.0.1:7400
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// Simulate a cheat, who makes up answers. Only on a local network
    #[arg(long)]
    impostor: bool,
}

impl Worker {
    async fn run(self, context: &Context) -> Result<Output> {
        let (client, stop) = (context.client().await?, stop_on_signal()?);
        let (worker, pace) = self.prepare(context, &client, stop.clone()).await?;
        let device = client.fetch::<Device>(&self.device).await?;
        if let Some(address) = self.metrics {
            tokio::spawn(axum::serve(listen(address).await?, worker.metrics()).into_future());
        }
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
            window_limits: if is_local { WindowLimits::LOCAL } else { WindowLimits::STRICT },
            pauses: pause::path(context),
            accept_empty_leases: self.accept_empty_leases,
        };
        let pace = Pace::new(if is_local { LOCAL_WORKER_INTERVAL } else { INTERVAL }, stop);
        Ok((ionet_worker::Worker::new(client.clone(), config).await?, pace))
    }
}

async fn honest_prover(client: &Client, device: &Device) -> Result<Arc<dyn Prover>> {
    let (class, processors) =
        (client.fetch::<HardwareClass>(&device.class).await?.account, device.processors);
    let class = Class::new(&class.name, &class.terms);
    Ok(tokio::task::spawn_blocking(move || prover_for_service(class, processors)).await?)
}
