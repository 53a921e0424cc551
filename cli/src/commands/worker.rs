//! Serving one device.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Subcommand;
use ionet_client::staking::state::Device;
use ionet_client::{Client, Keyed, Pace, Pubkey, Signer};
use ionet_gateway::WindowLimits;
use ionet_sandbox::Settings;
use ionet_tunnel::Paths;
use ionet_worker::home::worker_key_path;
use ionet_worker::{Allowance, Conduct, Config};
use ipnet::IpNet;

use super::owner_key::OwnerKey;
use super::pause;
use super::selftest::Selftest;
use super::services::{INTERVAL, listen, stop_on_signal};
use crate::context::Context;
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
    /// Print the UUIDs of the GPUs that CUDA shows. `setup` runs it in a container
    #[command(hide = true)]
    Probe,
    #[command(flatten)]
    Pause(pause::Command),
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        match (self.command, self.worker) {
            (Some(Command::Selftest(selftest)), None) => selftest.run(context).await,
            (Some(Command::Setup(setup)), None) => setup.run(context).await,
            (Some(Command::Probe), None) => {
                let uuids = ionet_proof::CudaProver::uuids()?;
                Ok(Output::new(uuids.join("\n"), serde_json::json!(uuids)))
            }
            (Some(Command::Pause(command)), None) => command.run(context),
            (None, Some(worker)) => worker.run(context).await,
            _ => Err(invalid(
                "the options before the subcommand are for running a worker; put the subcommand's after it",
            )),
        }
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct EngineOption {
    /// The socket of Docker or Podman [default: DOCKER_HOST, or their usual places]
    #[arg(long, value_name = "SOCKET", env = "IONET_ENGINE")]
    pub engine: Option<PathBuf>,
}

impl EngineOption {
    /// Only the containers of `owner` are ever touched.
    pub fn settings(&self, owner: &Pubkey) -> Settings {
        Settings { socket: self.engine.clone(), owner: owner.to_string(), ..Settings::default() }
    }
}

// Named, because clap finds none in a struct that flattens another.
#[derive(clap::Args)]
#[group(args = ["device", "gpus", "allow_network", "job_memory", "job_disk", "relay_only", "mesh_port", "metrics", "impostor"])]
pub struct Worker {
    /// It signs with the key that `device register` made in the home folder, or else with --keypair
    #[arg(long, value_parser = values::address)]
    device: Pubkey,
    #[command(flatten)]
    engine: EngineOption,
    /// The device's cards, by UUID or by their numbers in `nvidia-smi` [default: the first that no other device of this home has]
    #[arg(long, value_name = "CARDS", value_delimiter = ',')]
    gpus: Vec<String>,
    /// A private range that jobs, their registries and their stores may reach, like 10.8.0.0/24
    #[arg(long, value_name = "CIDR")]
    allow_network: Vec<IpNet>,
    /// The most memory that a job may use [default: nine tenths of the device's part of the host's]
    #[arg(long, value_name = "SIZE", value_parser = ionet_support::number::size)]
    job_memory: Option<ByteSize>,
    /// The most that a job may write [default: the disk that the device claims], and never over half of what is free
    #[arg(long, value_name = "SIZE", value_parser = ionet_support::number::size)]
    job_disk: Option<ByteSize>,
    /// Reach renters only through the relay, which hides this host's addresses from them
    #[arg(long)]
    relay_only: bool,
    /// The UDP port for a cluster's WireGuard, to open in this host's firewall [default: any free one]
    #[arg(long, value_name = "PORT")]
    mesh_port: Option<u16>,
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
        let device = client.fetch::<Device>(&self.device).await?;
        let config = self.config(context, &client, &device).await?;
        let worker = ionet_worker::Worker::new(client.clone(), config).await?;
        let pace =
            Pace::new(if context.is_local()? { LOCAL_WORKER_INTERVAL } else { INTERVAL }, stop.clone());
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

    async fn config(&self, context: &Context, client: &Client, device: &Keyed<Device>) -> Result<Config> {
        let is_local = context.is_local()?;
        if self.impostor && !is_local {
            return Err(invalid("--impostor works only against `ionet localnet`"));
        }
        let conduct = if self.impostor { Conduct::Impostor } else { Conduct::HonestWith(self.gpus.clone()) };
        let made_here = files::read_key(&worker_key_path(&context.home(), &self.device)).ok();
        let key = made_here.filter(|key| key.pubkey() == device.worker).map_or_else(|| context.key(), Ok)?;
        let owners_key = (!is_local).then(|| OwnerKey::new(context, device.owner)).transpose()?;
        let defaults = Config::new(client, device, key, &context.home(), conduct).await?;
        Ok(Config {
            window_limits: if is_local { WindowLimits::LOCAL } else { defaults.window_limits },
            allowance: Allowance {
                engine: Settings {
                    allowed_networks: self.allow_network.clone(),
                    ..self.engine.settings(&self.device)
                },
                memory_bytes: self.job_memory.map(|size| size.as_u64()),
                disk_bytes: self.job_disk.map(|size| size.as_u64()).or(defaults.allowance.disk_bytes),
                mesh_port: self.mesh_port,
                find_owners_key: owners_key.map(|key| Arc::new(move || key.find()) as _),
            },
            paths: if self.relay_only { Paths::RelayOnly } else { defaults.paths },
            ..defaults
        })
    }
}
