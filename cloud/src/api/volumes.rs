//! The volumes that the cloud keeps for an account.

use std::io::Seek;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use ionet_http::holding;
use ionet_rent::{Error, VolumeHead};
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::files::{download, seat};
use super::input::{Id, Query, Write};
use super::jobs::running;
use crate::accounts::keys::Caller;
use crate::jobs::{Progress, submit, unpack_upload};
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Empty, List, NewVolume, Volume};
use crate::{Cloud, accounts};

/// A job makes its own past this, since it pays for the time.
const MAX_VOLUMES: i64 = 1_000;
const CHUNK_BYTES: usize = 256 << 10;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(volumes))
        .routes(routes!(make_volume, remove_volume))
        .routes(routes!(volume_archive))
        .routes(routes!(save_volume))
}

fn volume(cloud: &Cloud, account: &str, name: &str) -> Result<ionet_rent::Volume> {
    Ok(ionet_rent::Volume::new(
        &accounts::valid_name("a volume's name", name)?,
        Progress::of_account(cloud, account),
        None,
    ))
}

fn shown(VolumeHead { name, saved, run, .. }: VolumeHead) -> Volume {
    let (files, bytes) = saved.map_or((0, 0), |saved| (saved.files, saved.bytes));
    Volume { name, files, bytes, saved_at: saved.map(|saved| saved.at), held_by: run.map(|run| run.cluster) }
}

async fn head(volume: &ionet_rent::Volume) -> Result<VolumeHead> {
    Ok(volume.head().await?.ok_or_else(|| Error::UnknownVolume(volume.name.clone()))?)
}

/// Each volume's size and last save.
#[utoipa::path(
    get, path = "/v1/volumes", security(("key" = ["read"])),
    responses((status = OK, body = List<Volume>))
)]
async fn volumes(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Volume>> {
    let mut heads = Vec::new();
    for place in cloud.objects.volumes(&caller.account).await? {
        heads.extend(place.head().await?);
    }
    heads.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Json(heads.into_iter().map(shown).collect()))
}

/// Makes a volume of another's last save, or of an uploaded folder.
#[utoipa::path(
    put, path = "/v1/volumes/{name}", security(("key" = ["run"])),
    params(("name" = String, Path)), request_body = NewVolume, responses((status = OK, body = Volume))
)]
async fn make_volume(Id(name): Id, Write(turn, new): Write<NewVolume>) -> Reply<Volume> {
    let (cloud, account) = (&turn.cloud, turn.account());
    let (made, _seat) = (volume(cloud, account, &name)?, seat(cloud, account)?);
    submit::require_credit(&mut *cloud.database.read().await?, account).await?;
    require_room(
        cloud.objects.volumes(account).await?.len() as i64 + 1,
        MAX_VOLUMES,
        "volumes that no job has made",
    )?;
    match (new.copy_of, new.upload) {
        (Some(source), None) => made.copy_from(&volume(cloud, account, &source)?).await?,
        (None, Some(upload)) => {
            if number!(
                cloud.database.read().await?,
                "SELECT COUNT(*) FROM uploads WHERE id = $1 AND account = $2",
                upload.replace('\0', ""),
                account
            )? == 0
            {
                return Err(Refusal::missing("such upload"));
            }
            let unpacked = unpack_upload(cloud, account, &upload).await?;
            let folder = std::fs::read_dir(unpacked.path().join("0"))
                .ok()
                .and_then(|mut entries| entries.next()?.ok());
            made.import(
                &folder
                    .filter(|folder| folder.path().is_dir())
                    .ok_or_else(|| Refusal::invalid("the upload's input 0 is not a folder"))?
                    .path(),
            )
            .await?
        }
        _ => return Err(Refusal::invalid("give either `copy_of` or `upload`")),
    };
    turn.done(shown(head(&made).await?)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Older {
    /// Go on although its last job's last save cannot be had.
    #[serde(default)]
    older_volume: bool,
}

/// Deletes a volume for good. No job may have it.
#[utoipa::path(
    delete, path = "/v1/volumes/{name}", security(("key" = ["run"])),
    params(("name" = String, Path), Older), responses((status = OK, body = Empty))
)]
async fn remove_volume(
    Id(name): Id,
    Query(Older { older_volume }): Query<Older>,
    Write(turn, Empty {}): Write<Empty>,
) -> Reply<Empty> {
    let volume = volume(&turn.cloud, turn.account(), &name)?;
    head(&volume).await?;
    volume.reclaim(&Progress::of_account(&turn.cloud, turn.account()).renter(drop), older_volume).await?;
    volume.remove().await?;
    turn.done(Empty {}).await
}

/// The files of a volume's last save, as a tar archive.
#[utoipa::path(
    get, path = "/v1/volumes/{name}/archive", security(("key" = ["read"])),
    params(("name" = String, Path)), responses((status = OK, content_type = "application/octet-stream"))
)]
async fn volume_archive(State(cloud): State<Cloud>, caller: Caller, Id(name): Id) -> Result<Response> {
    let seat = seat(&cloud, &caller.account)?;
    let (folder, file) = (cloud.scratch.folder()?, cloud.scratch.file()?);
    volume(&cloud, &caller.account, &name)?.export(&folder.path().join("files")).await?;
    let pack = move || {
        let mut builder = tar::Builder::new(std::io::BufWriter::new(file));
        builder.follow_symlinks(false);
        builder.append_dir_all("", folder.path().join("files"))?;
        let mut file = builder.into_inner()?.into_inner()?;
        anyhow::Ok((file.stream_position()?, file.rewind().map(|()| file)?))
    };
    let (bytes, file) = tokio::task::spawn_blocking(pack).await??;
    Ok(download(
        Some(bytes),
        holding(
            Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES)),
            seat,
        ),
    ))
}

/// Saves a running job's volume now, and returns once that save is safe.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/save", security(("key" = ["run"])),
    params(("job" = String, Path)), responses((status = OK, body = Empty))
)]
async fn save_volume(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    match running(&turn.cloud, &turn.caller, &id).await?.save_volume().await?.fault {
        Some(fault) => Err(Refusal::conflict("VolumeNotSaved", fault)),
        None => turn.done(Empty {}).await,
    }
}
