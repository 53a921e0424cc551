//! Applying events to the database.

mod batch;
mod market;
mod rewards;
mod staking;

use anyhow::{Result, bail};
pub use batch::{Batch, Located, Progress, cursor, programs};
use ionet_client::Signature;
use ionet_client::events::Event;
use ionet_client::staking::state::Stamp;
use sqlx::{query, query_scalar};

use crate::database::{Connection, Raw};

#[derive(Debug, thiserror::Error)]
#[error(
    "ingest has stopped: account {} needs event {expected} next, but transaction {signature} has event {}; \
     use an RPC node that keeps the programs' whole history",
    stamp.account,
    stamp.sequence
)]
pub struct Gap {
    pub stamp: Stamp,
    pub expected: u64,
    pub signature: Signature,
}

/// Writes a batch, and returns the names of its events that were not repeats.
/// After an error, which may be a [`Gap`], the transaction must be dropped.
pub async fn apply(db: &mut Connection, batch: &Batch) -> Result<Vec<&'static str>> {
    let mut id: i64 = query_scalar("SELECT COALESCE(MAX(id), 0) FROM events").fetch_one(&mut *db).await?;
    let mut applied = Vec::new();
    for located in &batch.events {
        if log(db, located, id + 1).await? {
            id += 1;
            advance(db, located.event.stamp(), located.signature).await?;
            change(db, &located.event, located.signature, id).await?;
            applied.push(located.event.name());
        }
    }
    batch.write_marks(db).await?;
    Ok(applied)
}

/// Returns false for a repeat. The sequence number cannot tell one, since a lot's starts again.
async fn log(db: &mut Connection, located: &Located, id: i64) -> Result<bool> {
    let stamp = located.event.stamp();
    let inserted = query(
        "INSERT INTO events (id, slot, signature, ordinal, happened_at, name, account, sequence, body)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
    )
    .bind(id)
    .bind(i64::try_from(located.slot)?)
    .bind(Raw(located.signature))
    .bind(i64::from(located.ordinal))
    .bind(stamp.time)
    .bind(located.event.name())
    .bind(Raw(stamp.account))
    .bind(i64::try_from(stamp.sequence)?)
    .bind(located.event.body());
    let is_new = inserted.execute(&mut *db).await?.rows_affected() == 1;
    if is_new {
        let subject = query("INSERT INTO event_subjects (subject, event) VALUES ($1, $2)");
        subject.bind(Raw(stamp.account)).bind(id).execute(db).await?;
    }
    Ok(is_new)
}

/// Requires the event to be its account's next.
async fn advance(db: &mut Connection, stamp: Stamp, signature: Signature) -> Result<()> {
    let next: i64 = query_scalar(
        "INSERT INTO sequences (account, sequence) VALUES ($1, 1)
         ON CONFLICT (account) DO UPDATE SET sequence = sequences.sequence + 1 RETURNING sequence",
    )
    .bind(Raw(stamp.account))
    .fetch_one(db)
    .await?;
    match u64::try_from(next)? {
        expected if expected == stamp.sequence => Ok(()),
        expected => Err(Gap { stamp, expected, signature }.into()),
    }
}

async fn change(db: &mut Connection, event: &Event, signature: Signature, id: i64) -> Result<()> {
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
        Event::LeaseChanged(event) => market::lease_changed(db, event, signature, id).await,
        Event::LotChanged(event) => market::lot_changed(db, event).await,
        other => bail!("this indexer cannot apply the event {}; upgrade ionet", other.name()),
    }
}
