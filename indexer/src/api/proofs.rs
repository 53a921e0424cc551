//! Merkle paths. Clients read a 404 here as "not in the tree", so it never means anything else.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use ionet_client::epoch::{Attestation, EpochFile, EpochTrees, RewardProof};
use ionet_client::events::RootPosted;
use sqlx::query_scalar;
use tokio::sync::Mutex;

use super::App;
use super::epochs::file_bytes;
use super::error::{Refusal, Reply};
use super::input::{Address, NoQuery, Path, Query};
use crate::database::{Connection, Packed};

/// Nearly every request is for the newest matured hour.
const TREES_KEPT: usize = 4;

/// What a wallet needs to claim. 404 if it is not in the hour's tree, and 503 if that is not indexed.
#[utoipa::path(get, path = "/v1/epochs/{hour}/wallets/{wallet}/proof",
    params(("hour" = u32, Path), ("wallet" = String, Path)),
    responses((status = OK, description = "The proof", body = RewardProof)))]
pub async fn reward_proof(
    State(app): State<App>,
    Path((hour, Address(wallet))): Path<(u32, Address)>,
    _: Query<NoQuery>,
) -> Reply<RewardProof> {
    let proof = trees_of_hour(&app, hour).await?.reward_proof(&wallet);
    proof.map(Json).ok_or_else(|| Refusal::NotFound(format!("{wallet} had earned nothing by hour {hour}")))
}

/// What a renter needs to reserve. 404 if the device is not in the hour's tree, and 503 if that is not indexed.
#[utoipa::path(get, path = "/v1/epochs/{hour}/devices/{device}/attestation",
    params(("hour" = u32, Path), ("device" = String, Path)),
    responses((status = OK, description = "The attestation", body = Attestation)))]
pub async fn attestation(
    State(app): State<App>,
    Path((hour, Address(device))): Path<(u32, Address)>,
    _: Query<NoQuery>,
) -> Reply<Attestation> {
    let attestation = trees_of_hour(&app, hour).await?.attestation(&device);
    attestation.map(Json).ok_or_else(|| Refusal::NotFound(format!("hour {hour} does not vouch for {device}")))
}

/// The root that stands for an hour, once its file is indexed.
pub async fn indexed_root(db: &mut Connection, hour: u32) -> Result<RootPosted, Refusal> {
    let root = query_scalar(
        "SELECT state FROM epochs WHERE hour = $1 AND vetoed_at IS NULL AND verdicts IS NOT NULL",
    );
    let root = root.bind(i64::from(hour)).fetch_optional(db).await?;
    root.map(|Packed(root)| root).ok_or_else(|| {
        Refusal::NotIndexed(format!("hour {hour} or its epoch file is not indexed yet; try again"))
    })
}

async fn trees_of_hour(app: &App, hour: u32) -> Result<Arc<EpochTrees>, Refusal> {
    let mut db = app.database.read().await?;
    let root = indexed_root(&mut db, hour).await?;
    Ok(app.trees.of(&mut db, root.file_hash).await?)
}

type Built = ([u8; 32], Arc<EpochTrees>);

/// The trees last used, by their file's hash, so that a veto cannot leave a wrong one here.
#[derive(Default)]
pub struct RecentTrees(Mutex<VecDeque<Built>>);

impl RecentTrees {
    pub async fn of(&self, db: &mut Connection, file_hash: [u8; 32]) -> anyhow::Result<Arc<EpochTrees>> {
        // Held while a tree is built, so that a rush for a new hour builds it once.
        let mut recent = self.0.lock().await;
        let kept = recent.iter().position(|(hash, _)| *hash == file_hash).and_then(|at| recent.remove(at));
        let trees = match kept {
            Some((_, trees)) => trees,
            None => {
                let bytes = file_bytes(db, file_hash).await?.context("an indexed hour has lost its file")?;
                let build = move || EpochFile::decode_checked(&bytes, &file_hash).map(|file| file.trees());
                Arc::new(tokio::task::spawn_blocking(build).await??)
            }
        };
        recent.push_front((file_hash, trees.clone()));
        recent.truncate(TREES_KEPT);
        Ok(trees)
    }
}
