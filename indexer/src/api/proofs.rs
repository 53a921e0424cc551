//! Merkle paths. Clients read a 404 here as "not in the tree", so it never means anything else.

use axum::Json;
use axum::extract::State;
use ionet_client::epoch::{Attestation, RewardProof};

use super::App;
use super::error::{Refusal, Reply};
use super::input::{Address, NoQuery, Path, Query};
use crate::database::Connection;
use crate::epochs::{File, Stage};

/// What a wallet needs to claim. 404 if it is not in the hour's tree, and 409 or 503 if that is not indexed.
#[utoipa::path(get, path = "/v1/epochs/{hour}/wallets/{wallet}/proof",
    params(("hour" = u32, Path), ("wallet" = String, Path)),
    responses((status = OK, description = "The proof", body = RewardProof)))]
pub async fn reward_proof(
    State(app): State<App>,
    Path((hour, Address(wallet))): Path<(u32, Address)>,
    _: Query<NoQuery>,
) -> Reply<RewardProof> {
    let mut db = app.database.read().await?;
    let proof = kept_file(&mut db, hour).await?.reward_proof(&mut db, &wallet).await?;
    proof.map(Json).ok_or_else(|| Refusal::NotFound(format!("{wallet} had earned nothing by hour {hour}")))
}

/// What a renter needs to reserve. 404 if the device is not in the hour's tree, and 409 or 503 if that is not indexed.
#[utoipa::path(get, path = "/v1/epochs/{hour}/devices/{device}/attestation",
    params(("hour" = u32, Path), ("device" = String, Path)),
    responses((status = OK, description = "The attestation", body = Attestation)))]
pub async fn attestation(
    State(app): State<App>,
    Path((hour, Address(device))): Path<(u32, Address)>,
    _: Query<NoQuery>,
) -> Reply<Attestation> {
    let mut db = app.database.read().await?;
    let attestation = kept_file(&mut db, hour).await?.attestation(&mut db, &device).await?;
    attestation.map(Json).ok_or_else(|| Refusal::NotFound(format!("hour {hour} does not vouch for {device}")))
}

pub async fn root_stands(db: &mut Connection, hour: u32) -> sqlx::Result<bool> {
    let root = sqlx::query("SELECT sequence FROM epochs WHERE hour = $1 AND vetoed_at IS NULL");
    Ok(root.bind(i64::from(hour)).fetch_optional(db).await?.is_some())
}

/// The file of the root that stands for an hour.
pub async fn kept_file(db: &mut Connection, hour: u32) -> Result<File, Refusal> {
    match File::of_hour(db, hour).await? {
        Some(file) if file.stage == Stage::Dropped => {
            Err(Refusal::BadRequest(format!("hour {hour} is past this indexer's retention; use a newer one")))
        }
        Some(file) => Ok(file),
        None if root_stands(db, hour).await? => {
            Err(Refusal::NotIndexed(format!("the epoch file of hour {hour} is not indexed yet; try again")))
        }
        None => {
            Err(Refusal::NoRoot(format!("no root stands for hour {hour}, as far as the indexer has read")))
        }
    }
}
