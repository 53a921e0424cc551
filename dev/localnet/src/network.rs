//! A whole network in this process: chain, oracle, gateway, indexer, cloud and workers, talking over loopback.
//! Nothing here starts another process, so only a job's container could be left behind.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use ionet_client::api::Api;
use ionet_client::files::write_key;
use ionet_client::programs::Build;
use ionet_client::staking::state::Services;
use ionet_client::{Client, Commitment, Keypair, NetworkFile, Pace, Signer};
use ionet_indexer::Indexer;
use ionet_ingress::Limits;
use ionet_oracle::{Oracle, Paces, Timing};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::cloud::LocalCloud;
use crate::control::{Control, usual_grant};
use crate::home::Home;
use crate::simulated::{self, Fleet};
use crate::{Grant, Launch, listen};

const ORACLE_GRANT: Grant = Grant { lamports: 1_000_000_000_000, io: 0, usdc: 0 };
/// A service rests this long between its passes, unless a transaction or the clock wakes it.
const REST: Duration = Duration::from_secs(3);
const PRICE_INTERVAL: Duration = Duration::from_secs(60);
const AUTHORITY_KEY: &str = "authority.json";

/// By default a network is on free loopback ports, with the built-in programs and app.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whoever can reach this address can rewrite the chain.
    pub address: Option<Ipv4Addr>,
    pub rpc_port: Option<u16>,
    pub api_port: Option<u16>,
    pub cloud_port: Option<u16>,
    pub app_dir: Option<PathBuf>,
    /// A folder from `cargo xtask programs --own`.
    pub programs: Option<PathBuf>,
    /// The container engine's socket, for the workers in this process.
    pub engine: Option<PathBuf>,
    pub simulated_devices: u16,
}

pub struct LocalNetwork {
    pub(crate) control: Arc<Control>,
    pub(crate) engine: Option<PathBuf>,
    /// Whether it listens on loopback alone.
    pub(crate) is_private: bool,
    /// How each worker in this process reaches its containers.
    pub(crate) worker_engines: Mutex<Vec<ionet_sandbox::Settings>>,
    pub(crate) stop: CancellationToken,
    pub(crate) home: Home,
    file: NetworkFile,
    services: Mutex<JoinSet<Result<()>>>,
}

/// One of the network's own wallets, with the faucet's usual grant.
pub struct User {
    pub name: String,
    pub home: PathBuf,
    pub key_path: PathBuf,
    pub key: Keypair,
}

impl LocalNetwork {
    /// Starts a new network. Its own files are in `HOME/localnet`, which it empties first.
    pub async fn start(home: &Path, options: Options) -> Result<Self> {
        let home = Home::claim(home)?;
        let state = home.state();
        let address = options.address.unwrap_or(Ipv4Addr::LOCALHOST);
        let (oracle_listener, oracle_url) = listen(address, None).await?;
        let (api_listener, api_url) = listen(address, options.api_port).await?;
        let (gateway_listener, gateway_url) = listen(address, None).await?;
        let (control_listener, control_url) = listen(Ipv4Addr::LOCALHOST, None).await?;

        let cloud = LocalCloud::listen(options.cloud_port).await?;

        let oracle_key = Arc::new(Keypair::new());
        let mut launch = Launch {
            oracles: vec![oracle_key.pubkey()],
            services: Services {
                oracle_urls: vec![oracle_url],
                api_url: api_url.clone(),
                gateway_url: gateway_url.clone(),
            },
            grants: vec![(oracle_key.pubkey(), ORACLE_GRANT), cloud.grant()],
            address,
            rpc_port: options.rpc_port,
            ..Launch::default()
        };
        if let Some(folder) = &options.programs {
            launch.programs = Build::read(folder)?.programs.map(|program| (program.id, program.bytecode));
        }
        let localnet = launch.start().await?;
        write_key(&state.join(AUTHORITY_KEY), &localnet.authority)?;
        let client = localnet.client.clone();
        let api = Api::new(&api_url);
        let file = NetworkFile {
            api_url: Some(api_url),
            io_mint: client.io_mint,
            usdc_mint: localnet.usdc_mint,
            gateway_url: Some(gateway_url),
            cloud_url: Some(cloud.url.clone()),
            control_url: Some(control_url),
            ..NetworkFile::new(localnet.rpc_url().into(), client.programs)
        };
        // The network's own users read this copy. The one in the home appears when all is ready.
        file.write(&state)?;

        let oracle = new_oracle(client.clone(), oracle_key.clone(), &state).await?;
        let fleet = match options.simulated_devices {
            0 => None,
            devices => Some(Fleet::new(&localnet, &state, api, devices, (&oracle, oracle_key)).await?),
        };
        let stop = CancellationToken::new();
        let rests = if fleet.is_some() { simulated::RESTS } else { [REST; 4] };
        let paces = rests.map(|rest| Pace::new(rest, stop.clone()));
        let fleet = fleet.map(|fleet| (fleet, Pace::new(simulated::REST, stop.clone())));
        let control = Arc::new(Control::new(localnet, oracle.hub(), paces.clone(), fleet.clone()));
        let indexer = new_indexer(control.clone(), options.app_dir.clone(), &state).await?;
        // Its own client, so that what it has written makes no other service wait.
        let renter = Client::new(&file.rpc_url, *client).without_priority_fees();
        let cloud =
            Box::pin(cloud.open(renter, &state, options.app_dir, control.pace_for_worker(stop.clone())))
                .await?;

        let [windows, quorum, cranks, index] = paces;
        let mut services = JoinSet::new();
        if let Some((fleet, pace)) = fleet {
            services.spawn(fleet.run(pace, index.clone()));
        }
        services.spawn(oracle.run(oracle_listener, Paces { windows, quorum, cranks }));
        services.spawn(run_gateway(client, gateway_listener, stop.clone()));
        services.spawn(cloud);
        services.spawn(indexer.run(api_listener, index));
        services.spawn(control.clone().serve(control_listener, Pace::new(PRICE_INTERVAL, stop.clone())));
        Ok(Self {
            control,
            engine: options.engine,
            is_private: options.address.is_none_or(|address| address.is_loopback()),
            worker_engines: Mutex::default(),
            stop,
            home,
            file,
            services: Mutex::new(services),
        })
    }

    pub fn client(&self) -> &Client {
        &self.control.localnet.client
    }

    pub fn api_url(&self) -> &str {
        self.file.api_url.as_deref().unwrap_or_default()
    }

    pub fn authority_key_path(&self) -> PathBuf {
        self.home.state().join(AUTHORITY_KEY)
    }

    /// Adds `workers` CPUs, lets any simulated devices live through `history_hours`, and returns once the
    /// CPUs can be rented. `on_hour` is told of each simulated hour as it begins.
    pub async fn populate(&self, workers: u8, history_hours: u32, on_hour: impl Fn(u32)) -> Result<()> {
        self.add_workers(workers).await?;
        if let Some(fleet) = self.control.fleet() {
            fleet.live_through(history_hours, &self.control, on_hour).await?;
        }
        self.prove_workers(workers).await
    }

    /// Writes `HOME/network.json`, which tells other commands that the network is ready.
    pub fn announce(&self) -> Result<&NetworkFile> {
        self.file.write(&self.home.path)?;
        Ok(&self.file)
    }

    pub async fn new_user(&self, name: &str) -> Result<User> {
        let home = self.home.state();
        let key_path = home.join(format!("{name}.json"));
        let key = Keypair::new();
        write_key(&key_path, &key)?;
        self.control.localnet.fund(&key.pubkey(), usual_grant()?).await?;
        Ok(User { name: name.into(), home, key_path, key })
    }

    pub async fn until_a_service_fails(&self) -> Result<()> {
        let mut services = std::mem::take(&mut *self.services.lock().unwrap_or_else(PoisonError::into_inner));
        services.join_next().await.transpose()?.transpose()?;
        Err(anyhow!("a service of the local network stopped"))
    }

    /// Ends the network, and removes its workers' containers, which would outlive this process.
    pub async fn end(self) -> Result<()> {
        self.stop.cancel();
        self.remove_containers().await
    }

    pub(crate) fn spawn(&self, service: impl Future<Output = Result<()>> + Send + 'static) {
        self.services.lock().unwrap_or_else(PoisonError::into_inner).spawn(service);
    }
}

impl Drop for LocalNetwork {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// The oracle lists one gateway, whose key is saved for whoever wants to run it.
async fn new_oracle(client: Client, key: Arc<Keypair>, state: &Path) -> Result<Oracle> {
    let gateway_key = Keypair::new();
    write_key(&state.join("oracle.json"), &key)?;
    write_key(&state.join("gateway.json"), &gateway_key)?;
    let defaults = ionet_oracle::Config::new(key, state.join("oracle"), Timing::LOCAL);
    Oracle::new(client, ionet_oracle::Config { gateways: vec![gateway_key.pubkey()], ..defaults }).await
}

async fn new_indexer(control: Arc<Control>, app_dir: Option<PathBuf>, state: &Path) -> Result<Indexer> {
    let client = control.localnet.client.clone();
    let database_url = format!("sqlite://{}", state.join("index.db").display());
    let defaults = ionet_indexer::Config::new(database_url, Commitment::Confirmed);
    Indexer::new(client, ionet_indexer::Config { app_dir, local: Some(control), ..defaults }).await
}

/// Serves the gateway's public side. All of its clients share one address, so none has a rate.
async fn run_gateway(client: Client, listener: TcpListener, stop: CancellationToken) -> Result<()> {
    let limits = Limits { rate_limit: 0, relay_rate: Default::default(), ..Limits::default() };
    let router = ionet_ingress::router(client, None, limits, stop.clone()).await?;
    limits.server(None).serve(listener, ionet_ingress::health().merge(router), stop).await;
    Ok(())
}
