//! The node API for a volume that its renter keeps.

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures_util::TryStreamExt;
use ionet_job::{Saved, Status};
use ionet_store::volume::is_object;
use ionet_support::files;
use ionet_tunnel::Denial;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use crate::jobs::access::{Tenant, conflict, invalid};
use crate::jobs::record::Folder;
use crate::jobs::routes::{Reply, at_most, streamed_file};
use crate::jobs::{Job, Jobs};

impl Jobs {
    pub(in crate::jobs) fn volume_routes() -> Router<Self> {
        Router::new()
            .route("/v1/jobs/{cluster}/volume", put(begin).delete(release))
            .route("/v1/jobs/{cluster}/volume/saves", post(save))
            .route("/v1/jobs/{cluster}/volume/objects/{name}", get(send).put(receive))
    }
}

fn path_of(job: &Job, name: &str) -> Reply<std::path::PathBuf> {
    is_object(name)
        .then(|| job.folder.volume().join(name))
        .ok_or_else(|| invalid("that names no object of a volume"))
}

fn is_awaited(job: &Job) -> bool {
    job.status().volume.is_some_and(|volume| volume.is_awaited)
}

async fn receive(tenant: Tenant, Path((_, name)): Path<(String, String)>, body: Body) -> Reply<()> {
    let job = tenant.job()?;
    let path = path_of(job, &name)?;
    if !is_awaited(job) {
        return Err(Denial::NotReceiving.saying("the node is not waiting for a volume"));
    }
    let kept = async {
        let (staged, most) = (files::stage(job.volume_objects()?.path())?, job.folder.room_to_keep()?);
        let (mut file, mut chunks) = (File::from_std(staged.reopen()?), std::pin::pin!(at_most(most, body)));
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        tokio::task::spawn_blocking(move || Folder::keep(staged, &path)).await?
    };
    kept.await.map_err(|cause| invalid(format!("the volume cannot be taken: {cause:#}")))
}

/// It names the save that the renter has: at first the one whose objects have been sent, or none for a new volume.
async fn begin(tenant: Tenant, body: Bytes) -> Reply<Json<Status>> {
    let first: Option<Saved> = serde_json::from_slice(&body).map_err(invalid)?;
    let job = tenant.job()?;
    job.volume_read_at.send_replace(None);
    if is_awaited(job) {
        job.update(|record| (record.volume.first, record.volume_status().is_awaited) = (first, false))?;
    }
    Ok(Json(job.status()))
}

async fn send(tenant: Tenant, Path((_, name)): Path<(String, String)>) -> Reply {
    let job = tenant.job()?;
    match File::open(path_of(job, &name)?).await {
        Ok(file) => {
            job.volume_read_at.send_replace(Some(Instant::now()));
            Ok(streamed_file(file))
        }
        Err(_) => Err(Denial::NoSuchPath.saying("the node has no such object")),
    }
}

/// It answers once the files as they are now have been saved, and are in the store if they belong there.
async fn save(tenant: Tenant) -> Reply<Json<Status>> {
    let (sandbox, job) = (tenant.running().await?, tenant.job()?);
    job.status().volume.ok_or_else(|| invalid("the job has no `volume`"))?;
    job.save_volume(&sandbox, true).await.context("the volume cannot be saved")?;
    job.store_volume().await.context("the volume cannot be stored")?;
    Ok(Json(job.status()))
}

async fn release(tenant: Tenant) -> Reply<Json<Status>> {
    let job = tenant.job()?;
    if !job.status().volume.is_some_and(|volume| volume.is_final) {
        return Err(conflict("NotEnded", "the volume's last save has not been made"));
    }
    job.release_volume()?;
    Ok(Json(job.status()))
}
