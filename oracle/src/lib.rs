//! The oracle: one proof window an hour, the hour's epoch file and roots, and the cranks.
//!
//! It signs alone, so it serves a network whose threshold is one.

mod epochs;
mod history;
mod http;
mod store;
mod window;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use epochs::Epochs;
use history::SharedHistory;
use ionet_client::economics::hours::{HOUR, MINUTE};
use ionet_client::staking::error::StakingError;
use ionet_client::{Client, ClientError, Commitment, Keypair, Pace, Signer};
use ionet_gateway::Hub;
use ionet_proof::Schedule;
use store::Store;
use tokio::net::TcpListener;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub schedule: Schedule,
    /// The window opens at a secret moment within this many seconds of the hour's start.
    pub latest_window: u32,
    /// No window opens this soon after the oracle starts, so that workers can reconnect.
    pub warm_up: Duration,
    /// How settled a change of stake must be to count.
    pub commitment: Commitment,
}

impl Timing {
    pub const STANDARD: Self = Self {
        schedule: Schedule::STANDARD,
        latest_window: HOUR - 3 * MINUTE,
        warm_up: Duration::from_secs(60),
        commitment: Commitment::Finalized,
    };

    /// For a chain whose clock skips ten minutes at a time, and must still land in every window.
    pub const LOCAL: Self = Self {
        schedule: Schedule::LOCAL,
        latest_window: 45 * MINUTE,
        warm_up: Duration::ZERO,
        commitment: Commitment::Confirmed,
    };
}

pub struct Config {
    /// Signs the roots, and pays for them and for the cranks.
    pub key: Arc<Keypair>,
    /// Holds the windows, transcripts and epoch files. The lifetime totals live here: back it up.
    pub folder: PathBuf,
    pub timing: Timing,
}

pub struct Oracle {
    client: Client,
    key: Arc<Keypair>,
    hub: Hub,
    history: SharedHistory,
    store: Store,
    timing: Timing,
}

impl Oracle {
    pub async fn new(client: Client, Config { key, folder, timing }: Config) -> Result<Self> {
        let settings = client.fetch_network().await?.settings;
        if !settings.oracles.contains(&key.pubkey()) {
            return Err(ClientError::refusal(StakingError::NotOracle).into());
        }
        ensure!(
            settings.threshold == 1,
            "the network needs {} oracles to sign, and this one signs alone",
            settings.threshold
        );
        let store = Store::open(&folder, &client.id())?;
        Ok(Self { hub: Hub::new(client.id()), history: SharedHistory::default(), client, key, store, timing })
    }

    /// A handle on the workers' connections.
    pub fn hub(&self) -> Hub {
        self.hub.clone()
    }

    /// Serves workers and epoch files until `epochs` stops. The cranks have their own pace, so
    /// that a window never delays a payment.
    pub async fn run(self, listener: TcpListener, epochs: Pace, cranks: Pace) -> Result<()> {
        let (hub, stop) = (self.hub(), epochs.stop_token());
        let router = http::router(self.store.clone()).merge(hub.router(self.history.clone()));
        let serve = axum::serve(listener, router).with_graceful_shutdown(async move {
            stop.cancelled().await;
            hub.close();
        });
        let mut hours = Epochs::new(&self);
        let post = async { while epochs.step("oracle", hours.pass()).await {} };
        let crank = async { while cranks.step("cranks", self.crank()).await {} };
        Ok(tokio::join!(serve.into_future(), post, crank).0?)
    }

    async fn crank(&self) -> Result<i64> {
        let now = self.client.now().await?;
        let upkeep = self.client.tend_all(&self.key, now).await?;
        for done in upkeep.done {
            tracing::info!("crank: {:?} for {} in {}", done.step, done.account, done.signature);
        }
        for error in upkeep.errors {
            tracing::warn!("crank: {error}");
        }
        Ok(now)
    }
}
