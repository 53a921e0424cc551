use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How the index stands. Every replica of one database gives the same.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// Whether `/healthz` answers 200.
    pub ok: bool,
    /// The indexed slot and the chain's time at it. Null until the first pass is over.
    pub slot: Option<i64>,
    pub time: Option<i64>,
    /// How far the newest slot that the indexer has seen is past the indexed one.
    pub lag_slots: i64,
    /// The same in seconds, plus the time since it saw that slot.
    pub lag_seconds: i64,
    /// Why events are not being indexed.
    pub fault: Option<String>,
    /// Set while the last periodic comparison with the chain's accounts shows a difference.
    pub alarm: Option<String>,
    /// The chain's time when that comparison began.
    pub compared_at: Option<i64>,
    /// Posted hours whose file could not be fetched yet.
    pub missing_epoch_files: i64,
    /// Null until the indexer has found where it begins.
    pub history: Option<History>,
}

/// How far back the index goes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// False if the RPC nodes had pruned early transactions, so that the index began from the accounts.
    pub complete: bool,
    /// The index has every event from this slot on.
    pub first_slot: u64,
    /// The chain's time when it began from the accounts.
    pub restored_at: Option<i64>,
    /// What it lacks from before that time, in words.
    pub lacks: Vec<String>,
}
