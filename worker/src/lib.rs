//! IO Worker: it answers the oracles' proofs for one device, and serves that device's leases.
//!
//! It dials out, and signs with a key that can never move tokens. Its only state is on chain.

pub mod inventory;
mod leases;
pub mod provers;
pub mod selftest;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ionet_client::staking::state::Device;
use ionet_client::{Client, ClientError, Keypair, Pace, Pubkey, Signer};
use ionet_gateway::{Credentials, Responder, WindowLimits};
use ionet_proof::Prover;
use leases::Leases;

/// How often it looks whether governance has moved an oracle.
const ORACLES_INTERVAL: Duration = Duration::from_secs(300);

pub struct Config {
    pub device: Pubkey,
    pub key: Arc<Keypair>,
    pub prover: Arc<dyn Prover>,
    pub window_limits: WindowLimits,
    /// Whether to take leases although no job runs in them. Otherwise each is declined.
    pub accept_empty_leases: bool,
}

pub struct Worker {
    client: Client,
    responder: Responder,
    leases: Leases,
}

impl Worker {
    /// Checks that the key is the device's, and finds the oracles.
    pub async fn new(client: Client, config: Config) -> Result<Self> {
        let device = client.fetch::<Device>(&config.device).await?;
        let key = config.key.pubkey();
        if device.worker != key {
            return Err(ClientError::refusal(ionet_client::market::error::MarketError::NotWorker).into());
        }
        let oracle_urls = client.fetch_governance().await?.services.oracle_urls;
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
        Ok(Self { leases: Leases::new(client.clone(), config, responder.clone()), responder, client })
    }

    /// A handle on the connections to the oracles.
    pub fn responder(&self) -> Responder {
        self.responder.clone()
    }

    pub async fn run(mut self, pace: Pace) {
        let serve = async { while pace.step("worker", self.leases.pass()).await {} };
        let oracles = Pace::new(ORACLES_INTERVAL, pace.stop_token());
        let follow_oracles = || async {
            self.responder.set_oracles(self.client.fetch_governance().await?.services.oracle_urls);
            anyhow::Ok(0)
        };
        let follow = async { while oracles.step("finding the oracles", follow_oracles()).await {} };
        tokio::join!(self.responder.run(pace.stop_token()), serve, follow);
    }
}
