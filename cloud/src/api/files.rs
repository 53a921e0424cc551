//! What goes into a job and comes out of it: uploads, logs and outputs.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use ionet_http::Seat;
use serde::Deserialize;
use tokio_util::io::StreamReader;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Query, Turn, limited, refused_body};
use super::jobs::{Wait, read};
use crate::accounts::keys::Caller;
use crate::jobs::outputs::{self, Index};
use crate::jobs::{MAX_UPLOAD_BYTES, logs, submit};
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Job, LogPage, Outputs, Upload};
use crate::{Cloud, new_id, now, objects};

const UPLOAD_TIME: Duration = Duration::from_hours(6);
const MAX_UPLOADS: i64 = 20_000;
const MAX_UPLOADED_GB: i64 = 100;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(upload))
        .routes(routes!(log))
        .routes(routes!(outputs))
        .routes(routes!(output_file))
        .routes(routes!(output_archive))
}

/// Keeps a tar archive of at most 10 GB, for jobs to name. Input number N is the only entry of its folder `N`.
#[utoipa::path(
    post, path = "/v1/uploads", security(("key" = ["run"])),
    request_body(content_type = "application/x-tar"), responses((status = OK, body = Upload))
)]
async fn upload(turn: Turn, body: Body) -> Reply<Upload> {
    let (cloud, id) = (&turn.cloud, new_id("upload"));
    let (body, fault) = limited(body, MAX_UPLOAD_BYTES, UPLOAD_TIME)?;
    let _seat = seat(cloud, turn.account())?;
    // The row comes first, so that what a kill leaves in the store is found and removed.
    let mut db = turn.begin().await?;
    submit::require_credit(&mut db, turn.account()).await?;
    let sql = "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM uploads WHERE account = $1";
    let (count, bytes): (i64, i64) = row!(db, sql, turn.account())?.unwrap_or_default();
    require_room(count + 1, MAX_UPLOADS, "uploads, each until a day after its last use")?;
    require_room(
        bytes / 1_000_000_000 + 1,
        MAX_UPLOADED_GB,
        "GB of uploads, each until a day after its last use",
    )?;
    execute!(
        db,
        "INSERT INTO uploads (id, account, bytes, used_at) VALUES ($1, $2, 0, $3)",
        &id,
        turn.account(),
        now()
    )?;
    db.commit().await?;

    let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let stored = cloud.objects.put(&objects::of_upload(turn.account(), &id), reader).await;
    let bytes =
        stored.map_err(|error| fault.get().map_or_else(|| error.into(), |fault| refused_body(*fault)))?;
    let mut db = turn.begin().await?;
    execute!(
        db,
        "UPDATE uploads SET bytes = $2, used_at = $3 WHERE id = $1",
        &id,
        i64::try_from(bytes)?,
        now()
    )?;
    turn.finish(db, Upload { id, bytes }).await
}

pub fn seat(cloud: &Cloud, account: &str) -> Result<Seat<String>> {
    let busy = |_| Refusal::unavailable("too many uploads and volumes are on their way; try again");
    cloud.transfers.take(account.into()).map_err(busy)
}

async fn with_files(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Job> {
    let job = read(cloud, caller, id).await?;
    if job.files_removed {
        let message =
            format!("a job keeps its log and outputs for {} days after its end", cloud.options.keep_days);
        return Err(Refusal::new(StatusCode::GONE, "OutputsExpired", message));
    }
    Ok(job)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Position {
    /// That of the page before. A negative one is about so many bytes before the end.
    #[serde(default)]
    cursor: i64,
}

/// The next lines of a job's log. With `wait`, it waits for some.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/logs", security(("key" = ["read"])),
    params(("job" = String, Path), Position, Wait), responses((status = OK, body = LogPage))
)]
async fn log(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Query(Position { cursor }): Query<Position>,
    Query(wait): Query<Wait>,
) -> Reply<LogPage> {
    let id = &with_files(&cloud, &caller, &id).await?.id;
    let look = || async {
        let found =
            row!(cloud.database.read().await?, "SELECT log_bytes, ended_at FROM jobs WHERE id = $1", id)?;
        let (bytes, ended_at): (i64, Option<i64>) = found.unwrap_or_default();
        let from = if cursor < 0 { bytes + cursor } else { cursor }.clamp(0, bytes);
        let (lines, cursor) = if from < bytes {
            logs::read(&cloud, &caller.account, id, from).await?
        } else {
            (Vec::new(), from)
        };
        Ok(LogPage { lines, cursor, is_complete: ended_at.is_some() && cursor >= bytes })
    };
    wait.until(&cloud, look, |page| page.is_complete || !page.lines.is_empty()).await
}

async fn index(cloud: &Cloud, caller: &Caller, id: &str) -> Result<(String, Index)> {
    let job = with_files(cloud, caller, id).await?;
    if !job.state.has_ended() {
        return Err(Refusal::conflict("NotEnded", "the job has not ended, so it has no outputs yet"));
    }
    let index = Index::read(cloud, &caller.account, &job.id).await?;
    Ok((job.id, index))
}

/// What a job that has ended left of its `outputs`.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/outputs", security(("key" = ["read"])),
    params(("job" = String, Path)), responses((status = OK, body = Outputs))
)]
async fn outputs(State(cloud): State<Cloud>, caller: Caller, Id(id): Id) -> Reply<Outputs> {
    Ok(Json(index(&cloud, &caller, &id).await?.1.outputs))
}

/// A host wrote the bytes, so no browser may take them for a page.
pub fn download(bytes: Option<u64>, body: Body) -> Response {
    let length = bytes.map(|bytes| [(header::CONTENT_LENGTH, bytes)]);
    (
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")],
        length,
        body,
    )
        .into_response()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    path: String,
}

/// One of the listed files.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/outputs/file", security(("key" = ["read"])),
    params(("job" = String, Path), Named), responses((status = OK, content_type = "application/octet-stream"))
)]
async fn output_file(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Query(Named { path }): Query<Named>,
) -> Result<Response> {
    let (job, index) = index(&cloud, &caller, &id).await?;
    let (number, range) =
        index.find(&path).ok_or_else(|| Refusal::missing("such file among that job's listed outputs"))?;
    if range.is_empty() {
        return Ok(download(Some(0), Body::empty()));
    }
    let object = outputs::fetch(&cloud, &caller.account, &job, number, Some(range.clone())).await?;
    Ok(download(Some(range.end - range.start), Body::from_stream(object.into_stream())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Folder {
    #[serde(default)]
    folder: String,
}

/// One node's outputs, as the tar archive that it sent. Unpack it as you would a stranger's.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/outputs/archive", security(("key" = ["read"])),
    params(("job" = String, Path), Folder), responses((status = OK, content_type = "application/octet-stream"))
)]
async fn output_archive(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Query(Folder { folder }): Query<Folder>,
) -> Result<Response> {
    let (job, index) = index(&cloud, &caller, &id).await?;
    let number = index.outputs.archives.iter().position(|archive| archive.folder == folder);
    let object = outputs::fetch(
        &cloud,
        &caller.account,
        &job,
        number.ok_or_else(|| Refusal::missing("such archive of that job's"))?,
        None,
    )
    .await?;
    Ok(download(Some(object.meta.size), Body::from_stream(object.into_stream())))
}
