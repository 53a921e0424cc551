//! The oracle: one proof window an hour, the hour's epoch file and roots, slash cases, and the cranks.
//! [`audit`] does a co-signer's checks for anyone. `docs/reference/oracle.md` is the manual.

pub mod audit;
mod cranking;
mod http;
mod ledger;
mod quorum;
mod simulation;
mod store;
mod timing;
mod window;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::serve::ListenerExt;
use cranking::Cranking;
pub use http::Listing;
use ionet_client::staking::error::StakingError;
use ionet_client::{Client, ClientError, Keypair, Pace, Pubkey, Signer};
use ionet_gateway::Hub;
use ledger::SharedLedger;
use quorum::{Agreed, Quorum};
pub use quorum::{Evidence, Motion, Request, STRIKE_HOURS, STRIKES, Strike, Vote};
use store::Store;
pub use timing::{Timing, rank};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use window::Windows;
pub use window::{Manifest, Window, WindowId};

/// How long transcripts are kept, unless the operator says otherwise.
pub const KEEP_DAYS: u32 = 30;

pub struct Config {
    /// Signs the windows and roots, and pays for them and for the cranks.
    pub key: Arc<Keypair>,
    /// Holds the windows and the epoch files. The lifetime totals live here: back up `epochs`.
    pub folder: PathBuf,
    pub timing: Timing,
    /// How long transcripts are kept after their hour has been posted. At least a day is.
    pub keep_days: u32,
    /// As the chain lists it. Without it, another oracle can pose here as any worker that dials that one.
    pub public_url: Option<String>,
    /// The keys of the gateways that may relay and time its windows.
    pub gateways: Vec<Pubkey>,
    /// An hour to post again although the guardian has vetoed it.
    pub repost: Option<u32>,
    /// The hours of false roots that have matured. The totals go on from the last root before them.
    pub discard: Option<RangeInclusive<u32>>,
}

impl Config {
    pub fn new(key: Arc<Keypair>, folder: PathBuf, timing: Timing) -> Self {
        Self {
            key,
            folder,
            timing,
            keep_days: KEEP_DAYS,
            public_url: None,
            gateways: Vec::new(),
            repost: None,
            discard: None,
        }
    }
}

/// Each loop has its own, so that a window delays no root and no payment.
#[derive(Clone)]
pub struct Paces {
    pub windows: Pace,
    pub quorum: Pace,
    pub cranks: Pace,
}

/// Clones are the same oracle.
#[derive(Clone)]
pub struct Oracle(Arc<Shared>);

struct Shared {
    client: Client,
    key: Arc<Keypair>,
    hub: Hub,
    ledger: SharedLedger,
    store: Store,
    agreed: Agreed,
    timing: Timing,
    keep_hours: u32,
    repost: Option<u32>,
    discard: Option<RangeInclusive<u32>>,
}

impl Shared {
    fn address(&self) -> Pubkey {
        self.key.pubkey()
    }
}

impl Oracle {
    pub async fn new(client: Client, config: Config) -> Result<Self> {
        let Config { key, folder, timing, keep_days, public_url, gateways, repost, discard } = config;
        let network = client.fetch_network().await?;
        if !network.settings.oracles.contains(&key.pubkey()) {
            return Err(ClientError::refusal(StakingError::NotOracle).into());
        }
        let distributor = client.fetch_distributor().await?;
        // A later hour's root would be this quorum's own, and each would be discarded by the next.
        let newest = distributor.last().hour;
        ensure!(
            discard.as_ref().is_none_or(|hours| *hours.end() <= newest),
            "--discard reaches past the newest root, which is hour {newest}'s"
        );
        let store = Store::open(&folder, &client.id())?;
        let mut ledger = store.ledger();
        let now = client.with_commitment(timing.commitment).now().await?;
        if let Some(matured) = distributor.matured(now).next() {
            ledger.forget_before(quorum::horizon(network.launched_at, matured.hour));
        }
        let hub = Hub::new(client.id());
        hub.set_public_urls(public_url);
        hub.allow_gateways(gateways.iter().map(|key| key.to_bytes()));
        let ledger = SharedLedger::new(ledger, client.with_commitment(timing.commitment));
        let (agreed, keep_hours) = (Agreed::default(), keep_days.saturating_mul(24));
        Ok(Self(Arc::new(Shared {
            client,
            key,
            hub,
            ledger,
            store,
            agreed,
            timing,
            keep_hours,
            repost,
            discard,
        })))
    }

    /// A handle on the workers' connections.
    pub fn hub(&self) -> Hub {
        self.0.hub.clone()
    }

    /// Serves and works until `paces` stop.
    pub async fn run(self, listener: TcpListener, paces: Paces) -> Result<()> {
        let stop = paces.windows.stop_token();
        tokio::try_join!(self.serve(listener, stop), self.work(paces)).map(drop)
    }

    /// Reads the chain's new events, as [`Self::work`] does on each pass. Workers are admitted by them.
    pub async fn catch_up(&self) -> Result<i64> {
        self.0.ledger.catch_up().await
    }

    /// Takes the connections of workers and gateways, and answers other oracles and auditors.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) -> Result<()> {
        let oracle = &self.0;
        let router = http::router(oracle.clone()).merge(oracle.hub.router(oracle.ledger.clone()));
        // Commits are timed, so nothing may wait for a fuller packet.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serve = axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
        // A download can take an hour, so a stop does not wait for those under way.
        let served = stop.run_until_cancelled(serve.into_future()).await;
        oracle.hub.close();
        Ok(served.unwrap_or(Ok(()))?)
    }

    /// Leads and rechecks windows, proposes what is due, and turns the cranks.
    pub async fn work(
        &self,
        Paces { windows: window_pace, quorum: quorum_pace, cranks }: Paces,
    ) -> Result<()> {
        // Each is a task of its own, so that none can stall a timed phase.
        let (mut tasks, mut windows, mut quorum) = (JoinSet::new(), Windows::default(), Quorum::default());
        let [first, second, third] = [(); 3].map(|()| self.clone());
        tasks.spawn(async move { while window_pace.step("windows", windows.pass(&first.0)).await {} });
        tasks.spawn(async move { while quorum_pace.step("quorum", quorum.pass(&second.0)).await {} });
        let mut cranking = Cranking::default();
        tasks.spawn(async move { while cranks.step("cranks", cranking.pass(&third.0)).await {} });
        // The passes are frequent, and each asks whether there is news, so nothing needs waking.
        tokio::select! {
            never = self.0.ledger.news.listen(|| {}) => match never {},
            ended = async {
                while tasks.join_next().await.transpose()?.is_some() {}
                Ok(())
            } => ended,
        }
    }
}
