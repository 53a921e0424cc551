//! IO Worker: it answers the oracles' proofs for one device, and serves that device's leases.
//!
//! It dials out, and signs with a key that can never move tokens.

pub mod cards;
mod config;
pub mod health;
pub mod home;
mod inference;
pub mod inventory;
mod jobs;
mod leases;
pub mod logs;
mod mesh;
mod metrics;
pub mod pauses;
pub mod provers;
pub mod selftest;
pub mod store;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
pub use config::{Conduct, Config};
use inference::Inference;
use ionet_client::staking::state::{Device, Governance, HardwareClass, ProcessorKind, Services};
use ionet_client::{Client, ClientError, Keypair, Pace, Pubkey, Signer};
use ionet_gateway::{Credentials, Responder};
use ionet_tunnel::{Paths, Tunnel};
pub use jobs::{Allowance, Share};
use jobs::{Clock, Host, Jobs, Uptimes};
use leases::Leases;
use metrics::Metrics;
use tokio::sync::watch;

/// How often it looks at its balance, and whether governance has moved an oracle.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(300);
/// A week of checkpoints at the highest priority fee, beside the least that an account may hold.
const LOW_LAMPORTS: u64 = 10_000_000;
const CORES_A_PROCESSOR: u32 = 2;

pub struct Worker {
    client: Client,
    device: Pubkey,
    key: Arc<Keypair>,
    paths: Paths,
    gateway_url: watch::Sender<String>,
    jobs: Jobs,
    inference: Inference,
    metrics: Metrics,
    responder: Responder,
    leases: Leases,
}

impl Worker {
    /// Checks that the key is the device's, and finds the oracles.
    pub async fn new(client: Client, config: Config) -> Result<Self> {
        let device = client.fetch::<Device>(&config.device).await?;
        if device.worker != config.key.pubkey() {
            return Err(ClientError::refusal(ionet_client::market::error::MarketError::NotWorker).into());
        }
        let Services { oracle_urls, gateway_url, .. } = client.fetch_governance().await?.services;
        if oracle_urls.is_empty() {
            return Err(ClientError::NoOracle.into());
        }

        let credentials = Credentials {
            network: client.id(),
            device: config.device.to_bytes(),
            worker_key: config.key.clone(),
        };
        let responder = Responder::new(oracle_urls, credentials, config.prover.clone());
        responder.set_limits(config.window_limits);

        let is_cpu = client.fetch::<HardwareClass>(&device.class).await?.terms.kind == ProcessorKind::Cpu;
        let cores = is_cpu.then_some(u32::from(device.processors) * CORES_A_PROCESSOR);
        let host = Host::new(config.allowance.clone(), cores, config.share.clone(), config.fault.clone());
        let clock = Clock::new(client.now().await?);
        let uptimes = Uptimes::open(config.uptime.clone(), clock.clone())?;
        let jobs = Jobs::open(config.jobs.clone(), host, clock.clone(), uptimes)?;
        let metrics = Metrics::default();
        let inference = Inference::new(client.clone(), &config, jobs.clone(), clock);
        Ok(Self {
            device: config.device,
            key: config.key.clone(),
            paths: config.paths,
            gateway_url: watch::Sender::new(gateway_url),
            leases: Leases::new(
                client.clone(),
                config,
                responder.clone(),
                jobs.clone(),
                inference.clone(),
                metrics.clone(),
            ),
            client,
            jobs,
            inference,
            metrics,
            responder,
        })
    }

    /// Serves `/metrics`.
    pub fn metrics(&self) -> axum::Router {
        self.metrics.router(&self.device, self.responder())
    }

    /// A handle on the connections to the oracles.
    pub fn responder(&self) -> Responder {
        self.responder.clone()
    }

    pub async fn run(mut self, pace: Pace) {
        let news = self.leases.news.clone();
        let serve = async { while pace.step("worker", self.leases.pass()).await {} };
        let upkeep = Pace::new(UPKEEP_INTERVAL, pace.stop_token());
        let look_around = || async {
            let governance = self.client.governance();
            let snapshot = self.client.snapshot([self.key.pubkey(), governance]).await?;
            let lamports = snapshot.lamports(&self.key.pubkey());
            self.metrics.lamports.set(lamports.try_into().unwrap_or(i64::MAX));
            self.metrics.low_on_sol.set((lamports < LOW_LAMPORTS).into());
            if lamports < LOW_LAMPORTS {
                tracing::warn!(
                    "the worker key is low on SOL, and time without checkpoints is not paid; fund {}",
                    self.key.pubkey()
                );
            }
            let governance =
                snapshot.find::<Governance>(&governance)?.context("the network is not on this chain")?;
            let Services { oracle_urls, gateway_url, .. } = governance.account.services;
            self.responder.set_oracles(oracle_urls);
            self.gateway_url.send_if_modified(|url| std::mem::replace(url, gateway_url) != *url);
            anyhow::Ok(0)
        };
        let keep_up = async { while upkeep.step("upkeep", look_around()).await {} };
        let host_renters = async {
            let proofs = self.jobs.proof_router(self.responder.clone(), self.client.clone());
            let api = self.jobs.router().merge(proofs).merge(self.inference.router());
            let hurry = async {
                loop {
                    self.jobs.wants_a_pass().await;
                    pace.hurry();
                }
            };
            let tidy = async {
                if let Err(error) = self.jobs.remove_orphans().await {
                    tracing::info!("jobs are declined until there is a container engine: {error:#}");
                }
            };
            tokio::join!(
                stay_reachable(api, &self.jobs, &self.key, self.paths, self.gateway_url.subscribe()),
                self.inference.deliver(),
                self.jobs.uptimes().keep_saving(),
                news.listen(|| pace.hurry()),
                hurry,
                tidy
            );
        };
        let stop = pace.stop_token();
        // The leases come first, so that a pause is in force before an oracle can ask for a proof.
        tokio::join!(
            serve,
            self.responder.run(stop.clone()),
            keep_up,
            stop.run_until_cancelled(host_renters)
        );
        self.leases.leave().await;
        self.jobs.let_go();
    }
}

/// Serves the node API through whichever relay governance names.
async fn stay_reachable(
    api: axum::Router,
    jobs: &Jobs,
    key: &Keypair,
    paths: Paths,
    mut urls: watch::Receiver<String>,
) {
    loop {
        let url = urls.borrow_and_update().clone();
        match Tunnel::open_with(key, &url, paths).await {
            Ok(tunnel) => {
                jobs.use_tunnel(tunnel.clone());
                tokio::select! {
                    () = tunnel.serve(api.clone()) => {}
                    _ = urls.changed() => {}
                }
                tunnel.close().await;
            }
            Err(error) => {
                tracing::warn!("renters cannot reach this host through the network's gateway: {error:#}");
                tokio::time::timeout(UPKEEP_INTERVAL, urls.changed()).await.ok();
            }
        }
    }
}
