//! IO Cloud: a renter that never sleeps. It pays from one wallet, for accounts that have credit and API keys.
//!
//! A job is a row that says what is wanted, and loops make the chain and the hosts match the rows. Any of them can be
//! killed at any line. Every renting rule is `ionet_rent`'s.

// To see that a job's future is `Send`, the compiler must look through all the futures inside it.
#![recursion_limit = "256"]

#[macro_use]
mod database;

mod accounts;
mod api;
mod claims;
mod config;
mod jobs;
mod ledger;
mod meter;
mod metrics;
mod objects;
mod operator;
mod payments;
mod refusal;
mod retention;
mod scratch;
mod vault;
mod webhooks;
pub mod wire;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
pub use api::openapi;
use claims::Claims;
pub use config::{Config, Login, Options, StripeKeys};
use database::Database;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use ionet_client::economics::MicroUsd;
use ionet_client::market::state::PaymentToken;
use ionet_client::{Client, Keypair, Pace, Signer};
use ionet_egress::Egress;
use ionet_http::Seats;
use ionet_rent::{FolderStore, Renter, Settings};
use jobs::Queue;
use metrics::Metrics;
use objects::Objects;
pub use operator::{Books, NewAccount, Operator};
use payments::Stripe;
use scratch::Scratch;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use vault::Vault;

const MAX_TRANSFERS: u32 = 16;
const MAX_TRANSFERS_EACH: u32 = 4;

/// What every route and loop shares.
pub(crate) struct Shared {
    options: Options,
    public_url: String,
    /// This process's name among those that share the database.
    process: String,
    database: Database,
    claims: Claims,
    objects: Objects,
    vault: Vault,
    egress: Egress,
    stripe: Option<Stripe>,
    renter: Renter,
    wallet: Keypair,
    /// What the rentals are paid in. A base unit of it is a millionth of a dollar of credit.
    token: PaymentToken,
    queue: Queue,
    metrics: Metrics,
    scratch: Scratch,
    /// For uploads and volumes on their way, by account. Each takes memory, or room on the disk.
    transfers: Arc<Seats<String>>,
    stop: CancellationToken,
}

pub(crate) type Cloud = Arc<Shared>;

pub struct Service {
    cloud: Cloud,
    site: ionet_site::Site,
    _alive: claims::Claim,
}

impl Service {
    pub async fn new(
        client: Client,
        wallet: Keypair,
        config: Config,
        stop: CancellationToken,
    ) -> Result<Self> {
        let Config { folder, database_url, public_url, indexer_url, options, stripe } = config;
        let database = Database::open(&database_url, &wallet.pubkey()).await?;
        database.require_network(&client.id()).await?;
        let (claims, process) = (Claims::open(&database).await?, new_id("process"));
        let token = client.find_token("usdc").await?;
        ensure!(token.decimals == MicroUsd::DECIMALS, "the network's USDC must have six decimals");
        let (scratch, egress) =
            (Scratch::open(&folder.join("scratch"))?, Egress::public(options.allow_network.clone()));
        let mut settings = Settings::new(FolderStore::new(scratch.path()));
        (settings.egress, settings.is_service, settings.patience) = (egress.clone(), true, options.patience);
        settings.api_url = indexer_url;
        let site = ionet_site::Site::new("cloud.html", options.app_dir.clone())?;
        let _alive = claims.wait_for(&process).await?;
        let shared = Shared {
            objects: Objects::open(options.store.as_deref(), &folder.join("objects"))?,
            vault: Vault::new(&wallet),
            stripe: stripe.map(Stripe::new).transpose()?,
            renter: Renter::new(client, wallet.insecure_clone(), settings).await?,
            queue: Queue::new(stop.clone()),
            metrics: Metrics::new(),
            transfers: Seats::new(MAX_TRANSFERS, MAX_TRANSFERS_EACH),
            public_url: public_url.trim_end_matches('/').into(),
            options,
            process,
            database,
            claims,
            egress,
            wallet,
            token,
            scratch,
            stop,
        };
        Ok(Self { cloud: Arc::new(shared), site, _alive })
    }

    /// Runs until it is stopped, or loses its claims. `chain` paces the loops that follow the chain.
    pub async fn run(self, listener: TcpListener, metrics: Option<TcpListener>, chain: Pace) -> Result<()> {
        let cloud = &self.cloud;
        let pace = |seconds| Pace::new(Duration::from_secs(seconds), cloud.stop.clone());
        // They are boxed, since together they would not fit a thread's stack.
        let work = join_all([
            api::serve(cloud.clone(), self.site, listener).boxed(),
            metrics::serve(cloud.clone(), metrics).boxed(),
            jobs::queue::run(cloud).boxed(),
            cloud.in_turn("meter", chain, || meter::pass(cloud).boxed()).boxed(),
            cloud.in_turn("transfers", pace(3), payments::transfers::passes(cloud)).boxed(),
            cloud.in_turn("cards", pace(1), || payments::cards::pass(cloud).boxed()).boxed(),
            cloud.in_turn("webhooks", pace(1), || webhooks::pass(cloud).boxed()).boxed(),
            cloud.in_turn("volumes", pace(60), || jobs::late_saves::pass(cloud).boxed()).boxed(),
            cloud.in_turn("retention", pace(3_600), || retention::pass(cloud).boxed()).boxed(),
        ]);
        let outcome = tokio::select! {
            _ = work => Ok(()),
            lost = cloud.claims.until_lost() => Err(lost),
        };
        cloud.stop.cancel();
        outcome
    }
}

impl Shared {
    fn client(&self) -> &Client {
        &self.renter.client
    }

    fn explorer_url(&self) -> &str {
        self.options
            .explorer_url
            .as_deref()
            .or(self.renter.api().ok().map(|api| api.url()))
            .unwrap_or_default()
            .trim_end_matches('/')
    }

    fn explorer_page(&self, section: &str, id: &str) -> String {
        format!("{}/{section}/{id}", self.explorer_url())
    }

    /// Repeats a pass that only one process may be in at a time.
    async fn in_turn<F: Future<Output = Result<()>>>(&self, name: &str, pace: Pace, pass: impl Fn() -> F) {
        let turn = || async {
            if let Some(_alone) = self.claims.try_claim(name).await? {
                pass().await.inspect_err(|_| self.metrics.count_failure(name))?;
            }
            anyhow::Ok(0)
        };
        while pace.step(name, turn()).await {}
    }
}

/// Runs every step, since one's failure must not hold up the others. It gives the first failure.
async fn run_all(steps: Vec<impl Future<Output = Result<()>>>, at_once: usize) -> Result<()> {
    stream::iter(steps).buffer_unordered(at_once).collect::<Vec<_>>().await.into_iter().collect()
}

fn now() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs() as i64)
}

fn new_id(kind: &str) -> String {
    format!("{kind}_{}", bs58::encode(rand::random::<[u8; 12]>()).into_string())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
