//! How the writer fares. It is kept in the database, so that every replica reports it.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use sqlx::{query, query_as};

use crate::apply::Progress;
use crate::database::{Connection, Utf8};

/// A writer that has recorded nothing for longer is taken to be down.
const LONGEST_SILENCE_SECONDS: i64 = 300;

/// This machine's time, in Unix seconds.
pub fn wall_clock() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_secs().try_into().unwrap_or(i64::MAX)
}

/// The newest slot that the nodes have shown, its time, and when they showed it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sighting {
    pub slot: i64,
    pub time: i64,
    pub seen_at: i64,
}

impl Sighting {
    pub fn of(head: &Progress) -> Result<Self> {
        Ok(Self { slot: head.slot.try_into()?, time: head.time, seen_at: wall_clock() })
    }
}

/// `fault` is published. A head that is no newer leaves the old one, so that a stalled node shows as lag.
pub async fn record(db: &mut Connection, head: Sighting, fault: Option<String>) -> Result<()> {
    query(
        "INSERT INTO health (only_row, seen_at, fault, head_slot, head_time, head_seen_at)
         VALUES (1, $1, $2, $3, $4, $5) ON CONFLICT (only_row) DO UPDATE SET seen_at = $1, fault = $2,
         head_slot = CASE WHEN $3 > health.head_slot THEN $3 ELSE health.head_slot END,
         head_time = CASE WHEN $3 > health.head_slot THEN $4 ELSE health.head_time END,
         head_seen_at = CASE WHEN $3 > health.head_slot THEN $5 ELSE health.head_seen_at END",
    )
    .bind(wall_clock())
    .bind(fault.map(Utf8))
    .bind(head.slot)
    .bind(head.time)
    .bind(head.seen_at)
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// The indexed slot and its time, once the first pass is over.
    pub indexed: Option<(i64, i64)>,
    /// How far the newest slot seen is past the indexed one.
    pub lag_slots: i64,
    /// The same in seconds, plus the time since that slot was seen.
    pub lag_seconds: i64,
    /// Why events are not being indexed.
    pub fault: Option<String>,
}

pub async fn standing(db: &mut Connection) -> sqlx::Result<Standing> {
    let indexed: Option<(i64, i64)> =
        query_as("SELECT slot, chain_time FROM progress").fetch_optional(&mut *db).await?;
    let health: Option<(i64, Option<Utf8>, i64, i64, i64)> =
        query_as("SELECT seen_at, fault, head_slot, head_time, head_seen_at FROM health")
            .fetch_optional(db)
            .await?;
    let Some((seen_at, fault, head_slot, head_time, head_seen_at)) = health else {
        return Ok(Standing { indexed, ..Standing::default() });
    };
    let (now, (slot, time)) = (wall_clock(), indexed.unwrap_or((head_slot, head_time)));
    let (silence, stall) = (now - seen_at, now - head_seen_at);
    let fault = match fault {
        _ if silence > LONGEST_SILENCE_SECONDS && indexed.is_some() => {
            Some(format!("the indexer that writes this database has been silent for {silence} seconds"))
        }
        Some(Utf8(fault)) => Some(fault),
        None if seen_at - head_seen_at > LONGEST_SILENCE_SECONDS && slot >= head_slot => {
            Some(format!("the RPC nodes have shown no new slot for {stall} seconds"))
        }
        None => None,
    };
    let lag_seconds = indexed.map_or(0, |_| (head_time - time).max(0) + stall.max(0));
    Ok(Standing { indexed, lag_slots: (head_slot - slot).max(0), lag_seconds, fault })
}
