//! IO Worker: it answers the oracle's proofs for one device, and serves that device's leases.
//!
//! It dials out, and signs with a key that can never move tokens. Its only state is on chain.

pub mod inventory;
mod leases;
pub mod provers;
pub mod selftest;

use std::sync::Arc;

use anyhow::{Result, ensure};
use ionet_client::staking::state::Device;
use ionet_client::{Client, Keypair, Pace, Pubkey, Signer};
use ionet_gateway::{Credentials, Responder};
use ionet_proof::Prover;
use leases::Leases;

pub struct Config {
    pub device: Pubkey,
    pub key: Arc<Keypair>,
    pub prover: Arc<dyn Prover>,
    /// Whether to take leases although no job runs in them. Otherwise each is declined.
    pub accept_empty_leases: bool,
}

pub struct Worker {
    responder: Responder,
    leases: Leases,
}

impl Worker {
    /// Checks that the key is the device's, and finds the oracle.
    pub async fn new(client: Client, config: Config) -> Result<Self> {
        let device = client.fetch::<Device>(&config.device).await?;
        let key = config.key.pubkey();
        if device.worker != key {
            return Err(ionet_client::ClientError::refusal(
                ionet_client::market::error::MarketError::NotWorker,
            )
            .into());
        }
        let oracle_url = client.fetch_governance().await?.services.oracle_url;
        ensure!(
            !oracle_url.is_empty(),
            "the network names no oracle; its authority sets one with `ionet admin services`"
        );

        let credentials = Credentials {
            network: client.id(),
            device: config.device.to_bytes(),
            worker_key: config.key.clone(),
        };
        let responder = Responder::new(oracle_url, credentials, config.prover.clone());
        Ok(Self { leases: Leases::new(client, config, responder.clone()), responder })
    }

    /// A handle on the connection to the oracle.
    pub fn responder(&self) -> Responder {
        self.responder.clone()
    }

    pub async fn run(mut self, pace: Pace) {
        let serve = async { while pace.step("worker", self.leases.pass()).await {} };
        tokio::join!(self.responder.run(pace.stop_token()), serve);
    }
}
