use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hex::FromHex;
use ionet_client::api::Page;
use ionet_client::economics::emission;
use ionet_client::economics::hours::hour_start;
use ionet_client::epoch::DeviceLine;
use ionet_client::events::RootPosted;
use ionet_client::staking::state::Device;
use ionet_client::{Pubkey, Signature};
use sqlx::{query_as, query_scalar};

use super::App;
use super::error::{Refusal, Reply};
use super::input::{NoQuery, PageQuery, Pager, Path, Query};
use crate::database::{Connection, Packed, Raw};
use crate::replies::{Epoch, EpochDetail, EpochLine, EpochState, Verdicts, io};
use crate::view::{Chain, View};

/// A root, its transaction, when it was vetoed, and its file's counts.
type Row = (Packed<RootPosted>, Raw<Signature>, Option<i64>, Option<Packed<Verdicts>>);

/// Every root posted, newest first. A vetoed hour can appear more than once.
#[utoipa::path(get, path = "/v1/epochs", params(PageQuery),
    responses((status = OK, description = "A page of roots", body = Page<Epoch>)))]
pub async fn epochs(Query(query): Query<PageQuery>, View { mut db, chain }: View) -> Reply<Page<Epoch>> {
    let pager = Pager::<u64>::new(query.limit, query.cursor.as_deref())?;
    let rows: Vec<Row> = query_as(
        "SELECT state, signature, vetoed_at, verdicts FROM epochs WHERE sequence < $1
         ORDER BY sequence DESC LIMIT $2",
    )
    .bind(pager.after.and_then(|sequence| i64::try_from(sequence).ok()).unwrap_or(i64::MAX))
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    Ok(Json(
        pager.page(rows.into_iter().map(|row| (row.0.0.stamp.sequence, describe(&chain, row))).collect()),
    ))
}

/// An hour's last root, with a page of its devices' lines.
#[utoipa::path(get, path = "/v1/epochs/{hour}", params(("hour" = u32, Path), PageQuery),
    responses((status = OK, description = "The hour", body = EpochDetail)))]
pub async fn epoch(
    Path(hour): Path<u32>,
    Query(query): Query<PageQuery>,
    View { mut db, chain }: View,
) -> Reply<EpochDetail> {
    let pager = Pager::<Pubkey>::new(query.limit, query.cursor.as_deref())?;
    let row: Option<Row> = query_as(
        "SELECT state, signature, vetoed_at, verdicts FROM epochs WHERE hour = $1 ORDER BY sequence DESC LIMIT 1",
    )
    .bind(i64::from(hour))
    .fetch_optional(&mut *db)
    .await?;
    let row = row.ok_or_else(|| Refusal::NotFound(format!("no root has been posted for hour {hour}")))?;
    let lines: Vec<(Packed<DeviceLine>, Option<Packed<Device>>)> = query_as(
        "SELECT epoch_lines.state, devices.state
         FROM epoch_lines LEFT JOIN devices ON devices.address = epoch_lines.device
         WHERE epoch_lines.hour = $1 AND epoch_lines.device > $2 ORDER BY epoch_lines.device LIMIT $3",
    )
    .bind(i64::from(hour))
    .bind(pager.after_address())
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let lines = lines.into_iter().map(|(Packed(line), device)| {
        let name = device.map(|Packed(device)| device.name).unwrap_or_default();
        (line.sighting.device, EpochLine::new(hour, &line, &name))
    });
    Ok(Json(EpochDetail { epoch: describe(&chain, row), lines: pager.page(lines.collect()) }))
}

/// An epoch file, by the SHA-256 that its root holds.
#[utoipa::path(get, path = "/v1/epoch-files/{hash}", params(("hash" = String, Path, description = "In hex")),
    responses((status = OK, description = "The file", content_type = "application/octet-stream")))]
pub async fn epoch_file(
    State(app): State<App>,
    Path(hash): Path<String>,
    _: Query<NoQuery>,
) -> Result<Response, Refusal> {
    let hash = FromHex::from_hex(hash).map_err(|_| Refusal::BadRequest("a hash is 64 hex digits".into()))?;
    let bytes = file_bytes(&mut *app.database.read().await?, hash).await?;
    let bytes = bytes.ok_or_else(|| Refusal::NotFound("no indexed epoch file has that hash".into()))?;
    Ok(([(header::CACHE_CONTROL, "public, max-age=31536000, immutable")], bytes).into_response())
}

pub async fn file_bytes(db: &mut Connection, hash: [u8; 32]) -> sqlx::Result<Option<Vec<u8>>> {
    query_scalar("SELECT bytes FROM epoch_files WHERE hash = $1").bind(hash).fetch_optional(db).await
}

fn describe(chain: &Chain, (Packed(root), Raw(signature), vetoed_at, verdicts): Row) -> Epoch {
    let is_pending = chain.distributor.pending(chain.now).is_some_and(|pending| pending.hour == root.hour);
    Epoch {
        hour: root.hour,
        state: match vetoed_at {
            Some(_) => EpochState::Vetoed,
            None if is_pending => EpochState::Pending,
            None => EpochState::Matured,
        },
        starts_at: hour_start(chain.network.launched_at, root.hour),
        posted_at: root.stamp.time,
        matures_at: root.matures_at,
        vetoed_at,
        emission: io(emission::hourly_floor(root.hour)),
        awarded: io(root.amount),
        rewards_root: hex::encode(root.rewards_root),
        attestation_root: hex::encode(root.attestation_root),
        file_hash: hex::encode(root.file_hash),
        signers: root.signers.iter().map(Pubkey::to_string).collect(),
        signature: signature.to_string(),
        verdicts: verdicts.map(|Packed(verdicts)| verdicts),
    }
}
