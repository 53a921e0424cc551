//! Fetching the epoch files of the roots that stand.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_client::ClientError;
use ionet_client::api::Mirrors;
use ionet_client::epoch::{EpochFile, EpochTrees};
use ionet_client::events::{NetworkChanged, RootPosted};
use ionet_client::rewards::instructions::RootPostArgs;
use sqlx::{query, query_scalar};
use tokio::task::JoinSet;

use crate::database::{Connection, Database, Packed, Raw, pack};
use crate::metrics::Metrics;
use crate::replies::Verdicts;

/// How long a pass waits for a download, which then goes on beside the next passes.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Files {
    database: Database,
    metrics: Arc<Metrics>,
    /// At most one task. A set, because it ends its tasks when it is dropped.
    download: JoinSet<Result<()>>,
}

impl Files {
    pub fn new(database: Database, metrics: Arc<Metrics>) -> Self {
        Self { database, metrics, download: JoinSet::new() }
    }

    /// Succeeds once no root that stands lacks its file.
    pub async fn catch_up(&mut self) -> Result<()> {
        loop {
            let missing = missing_files(&mut *self.database.read().await?).await?;
            self.metrics.missing_files.set(missing);
            if missing == 0 {
                // A download can outlive its root, if that was vetoed.
                self.download.shutdown().await;
                return Ok(());
            }
            if self.download.is_empty() {
                self.download.spawn(fetch_missing(self.database.clone()));
            }
            let finished = tokio::time::timeout(PATIENCE, self.download.join_next()).await;
            finished.ok().flatten().context("an epoch file is still being fetched")???;
        }
    }
}

pub async fn missing_files(db: &mut Connection) -> sqlx::Result<i64> {
    query_scalar("SELECT COUNT(*) FROM epochs WHERE verdicts IS NULL AND vetoed_at IS NULL")
        .fetch_one(db)
        .await
}

/// Newest first, since bookings and claims need that one. A file that fails holds up no other.
async fn fetch_missing(database: Database) -> Result<()> {
    let mut db = database.read().await?;
    let Packed(network): Packed<NetworkChanged> =
        query_scalar("SELECT state FROM network").fetch_one(&mut *db).await?;
    let oracle = Mirrors::new(network.services.oracle_urls);
    let roots: Vec<Packed<RootPosted>> = query_scalar(
        "SELECT state FROM epochs WHERE verdicts IS NULL AND vetoed_at IS NULL ORDER BY sequence DESC",
    )
    .fetch_all(&mut *db)
    .await?;
    drop(db);
    let mut outcome = Ok(());
    for Packed(root) in roots {
        if let Err(error) = fetch(&database, &oracle, &root).await {
            let oracle_is_down = matches!(error.downcast_ref(), Some(ClientError::ApiUnreachable { .. }));
            outcome =
                outcome.and(Err(error.context(format!("cannot index hour {}'s epoch file", root.hour))));
            if oracle_is_down {
                break;
            }
        }
    }
    outcome
}

async fn fetch(database: &Database, oracle: &Mirrors, root: &RootPosted) -> Result<()> {
    let (file, bytes) = oracle.epoch_file(&root.file_hash).await?;
    let hashed = tokio::task::spawn_blocking(move || (file.root(), file.trees(), file));
    let (computed, trees, file) = hashed.await?;
    let RootPosted { hour, rewards_root, attestation_root, file_hash, amount, .. } = *root;
    // Proofs made from such a file would be refused on chain.
    ensure!(
        computed == RootPostArgs { hour, rewards_root, attestation_root, file_hash, amount },
        "it has the posted hash, but not the posted hour, roots and amount"
    );

    let mut db = database.write().await?;
    query("INSERT INTO epoch_files (hash, bytes) VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .bind(file_hash)
        .bind(bytes)
        .execute(&mut *db)
        .await?;
    let marked = query("UPDATE epochs SET verdicts = $2 WHERE sequence = $1 AND vetoed_at IS NULL")
        .bind(i64::try_from(root.stamp.sequence)?)
        .bind(pack(&Verdicts::of(&file)))
        .execute(&mut *db)
        .await?;
    // A veto may have arrived during the download.
    if marked.rows_affected() == 1 {
        insert_lines(&mut db, &file, &trees).await?;
    }
    Ok(db.commit().await?)
}

async fn insert_lines(db: &mut Connection, file: &EpochFile, trees: &EpochTrees) -> Result<()> {
    for line in &file.devices {
        let device = line.sighting.device;
        query(
            "INSERT INTO epoch_lines (hour, device, verdict, attested_proven_hour, state)
             VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(i64::from(file.hour()))
        .bind(Raw(device))
        .bind(line.sighting.verdict.name())
        .bind(trees.attestation(&device).map(|attestation| i64::from(attestation.proven_hour)))
        .bind(pack(line))
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}
