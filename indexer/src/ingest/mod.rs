//! Reading the chain into the database.
//!
//! Each program has its own cursor, and its events are taken only from its own history. An account
//! belongs to one program, so that keeps every account's events in order.

mod files;
mod market;
mod rewards;
mod staking;

use std::sync::Arc;

use anyhow::{Result, bail};
use files::Files;
pub use files::missing_files;
use futures_util::{StreamExt, TryStreamExt};
use ionet_client::events::Event;
use ionet_client::staking::state::Stamp;
use ionet_client::{Client, ProgramIds, Pubkey, Signature, Transaction};
use sqlx::types::Text;
use sqlx::{query, query_scalar};
use tokio::sync::watch;

use crate::database::{Connection, Database, sortable};
use crate::metrics::Metrics;

const TRANSACTIONS_PER_COMMIT: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error(
    "ingest has stopped: account {} needs event {expected} next, but transaction {signature} has event {}; \
     use an RPC node that keeps the programs' whole history",
    stamp.account,
    stamp.sequence
)]
struct Gap {
    stamp: Stamp,
    expected: u64,
    signature: Signature,
}

/// Why the last pass could not read all events, in words that are safe to publish.
pub type Fault = watch::Receiver<Option<String>>;

pub struct Ingest {
    client: Client,
    database: Database,
    metrics: Arc<Metrics>,
    files: Files,
    fault: watch::Sender<Option<String>>,
}

impl Ingest {
    pub fn new(client: Client, database: Database, metrics: Arc<Metrics>) -> Self {
        let files = Files::new(database.clone(), metrics.clone());
        Self { client, database, metrics, files, fault: watch::Sender::new(None) }
    }

    pub fn fault(&self) -> Fault {
        self.fault.subscribe()
    }

    /// Returns a chain time before which everything is indexed.
    pub async fn pass(&mut self) -> Result<i64> {
        let read = self.read_events().await;
        self.fault.send_replace(read.as_ref().err().map(|error| {
            self.metrics.failed_passes.inc();
            // Other errors can quote the RPC node's URL, and with it an API key.
            let gap = error.downcast_ref::<Gap>();
            gap.map_or_else(|| "the indexer cannot read the chain; its log says why".into(), Gap::to_string)
        }));
        let files = self.files.catch_up().await;
        let time = read?;
        files.map(|()| time)
    }

    async fn read_events(&self) -> Result<i64> {
        let Self { client, database, metrics, .. } = self;
        let clock = client.clock().await?;
        for program in programs(&client.programs) {
            self.read_program(program).await?;
        }
        // Anyone may burn $IO or send it to the vault, with no event of ours.
        let io_supply = client.fetch_mint(&client.io_mint).await?.supply;
        let emission_vault = client.token_balance(&client.emission_vault()).await?;
        let slot = i64::try_from(clock.slot)?;
        query(
            "INSERT INTO progress (only_row, slot, chain_time, io_supply, emission_vault) VALUES (1, $1, $2, $3, $4)
             ON CONFLICT (only_row) DO UPDATE SET slot = $1, chain_time = $2, io_supply = $3, emission_vault = $4",
        )
        .bind(slot)
        .bind(clock.unix_timestamp)
        .bind(sortable(io_supply))
        .bind(sortable(emission_vault))
        .execute(&database.writer)
        .await?;
        metrics.slot.set(slot);
        metrics.chain_time.set(clock.unix_timestamp);
        Ok(clock.unix_timestamp)
    }

    async fn read_program(&self, program: Pubkey) -> Result<()> {
        let cursor = cursor(&mut *self.database.writer.acquire().await?, &program).await?;
        let transactions = self.client.transactions_since(&program, cursor).await?;
        let mut batches = transactions.try_chunks(TRANSACTIONS_PER_COMMIT);
        while let Some(batch) = batches.next().await {
            self.commit(program, &batch.map_err(|failed| failed.1)?).await?;
        }
        Ok(())
    }

    /// Writes the events and the cursor together, or neither.
    async fn commit(&self, program: Pubkey, batch: &[Transaction]) -> Result<()> {
        let Some(last) = batch.last() else { return Ok(()) };
        let (mut db, mut applied) = (self.database.writer.begin().await?, Vec::new());
        for transaction in batch {
            for (ordinal, event) in transaction.events.iter().enumerate() {
                if event.program(&self.client.programs) == program
                    && log(&mut db, transaction, ordinal).await?
                {
                    advance(&mut db, event.stamp(), transaction.signature).await?;
                    apply(&mut db, event, transaction.signature).await?;
                    applied.push(event.name());
                }
            }
        }
        query(
            "INSERT INTO cursors (program, signature) VALUES ($1, $2)
             ON CONFLICT (program) DO UPDATE SET signature = $2",
        )
        .bind(Text(program))
        .bind(Text(last.signature))
        .execute(&mut *db)
        .await?;
        db.commit().await?;
        for name in applied {
            self.metrics.events.get_or_create(&vec![("name", name.into())]).inc();
        }
        Ok(())
    }
}

/// Each after those that it depends on.
pub fn programs(ids: &ProgramIds) -> [Pubkey; 3] {
    [ids.staking, ids.rewards, ids.market]
}

/// The last of a program's transactions that is indexed.
pub async fn cursor(db: &mut Connection, program: &Pubkey) -> sqlx::Result<Option<Signature>> {
    let found = query_scalar("SELECT signature FROM cursors WHERE program = $1").bind(Text(*program));
    Ok(found.fetch_optional(db).await?.map(|Text(signature)| signature))
}

/// Returns false for a repeat. The sequence number cannot tell one, since a lot's starts again.
async fn log(db: &mut Connection, transaction: &Transaction, ordinal: usize) -> Result<bool> {
    let event = &transaction.events[ordinal];
    let stamp = event.stamp();
    let inserted = query(
        "INSERT INTO events (signature, ordinal, slot, happened_at, name, account, sequence)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    )
    .bind(Text(transaction.signature))
    .bind(i64::try_from(ordinal)?)
    .bind(i64::try_from(transaction.slot)?)
    .bind(stamp.time)
    .bind(event.name())
    .bind(Text(stamp.account))
    .bind(i64::try_from(stamp.sequence)?);
    Ok(inserted.execute(db).await?.rows_affected() == 1)
}

/// Requires the event to be its account's next.
async fn advance(db: &mut Connection, stamp: Stamp, signature: Signature) -> Result<()> {
    let next: i64 = query_scalar(
        "INSERT INTO sequences (account, sequence) VALUES ($1, 1)
         ON CONFLICT (account) DO UPDATE SET sequence = sequences.sequence + 1 RETURNING sequence",
    )
    .bind(Text(stamp.account))
    .fetch_one(db)
    .await?;
    match u64::try_from(next)? {
        expected if expected == stamp.sequence => Ok(()),
        expected => Err(Gap { stamp, expected, signature }.into()),
    }
}

async fn apply(db: &mut Connection, event: &Event, signature: Signature) -> Result<()> {
    match event {
        Event::NetworkChanged(event) => staking::network_changed(db, event).await,
        Event::ClassChanged(event) => staking::class_changed(db, event).await,
        Event::DeviceRegistered(event) => staking::device_registered(db, event).await,
        Event::DeviceUpdated(event) => staking::device_updated(db, event).await,
        Event::DeviceRetired(event) => staking::device_retired(db, event).await,
        Event::DeviceClosed(event) => staking::device_closed(db, event).await,
        Event::StakeChanged(event) => staking::stake_changed(db, event).await,
        Event::PoolFunded(event) => staking::pool_funded(db, event).await,
        Event::SlashOpened(event) => staking::slash_opened(db, event).await,
        Event::SlashDismissed(event) => staking::slash_dismissed(db, event).await,
        Event::SlashExecuted(event) => staking::slash_executed(db, event).await,
        // Its vault's address is derived, so the log of events is all that it changes.
        Event::DistributorCreated(_) => Ok(()),
        Event::RootPosted(event) => rewards::root_posted(db, event, signature).await,
        Event::RootVetoed(event) => rewards::root_vetoed(db, event).await,
        Event::PayoutChanged(event) => rewards::payout_changed(db, event).await,
        Event::RewardClaimed(event) => rewards::reward_claimed(db, event).await,
        Event::TokenChanged(event) => market::token_changed(db, event).await,
        Event::ListingChanged(event) => market::listing_changed(db, event).await,
        Event::ListingClosed(event) => market::listing_closed(db, event).await,
        Event::ClusterOpened(event) => market::cluster_opened(db, event, signature).await,
        Event::ClusterChanged(event) => market::cluster_changed(db, event).await,
        Event::LeaseReserved(event) => market::lease_reserved(db, event).await,
        Event::LeaseChanged(event) => market::lease_changed(db, event, signature).await,
        Event::LotChanged(event) => market::lot_changed(db, event).await,
        other => bail!("this indexer cannot apply the event {}; upgrade ionet", other.name()),
    }
}
