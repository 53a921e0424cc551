//! The node API, as docs/reference/node-api.md gives it.

use std::io;

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use bytesize::ByteSize;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use ionet_job::spec::{self, NO_JOB};
use ionet_job::{Outputs, Stage, Status};
use ionet_sandbox::NoSuchPath;
use ionet_tunnel::{Denial, Refusal, upgrade};
use serde::Deserialize;
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::access::{Tenant, conflict, invalid};
use super::{Jobs, sftp, shell};

pub type Reply<T = Response> = Result<T, Refusal>;

const CHUNK_BYTES: usize = 64 << 10;
const TAR: &str = "application/x-tar";
const JSON_LINES: &str = "application/x-ndjson";

impl Jobs {
    pub fn router(&self) -> Router {
        Router::new()
            .route("/v1/jobs/{cluster}", get(status).put(submit))
            .route("/v1/jobs/{cluster}/inputs", put(inputs))
            .route("/v1/jobs/{cluster}/logs", get(logs))
            .route("/v1/jobs/{cluster}/outputs", get(outputs))
            .route("/v1/jobs/{cluster}/files", get(download).put(upload))
            .route("/v1/jobs/{cluster}/exec", post(exec))
            .route("/v1/jobs/{cluster}/ports/{port}", post(port))
            .route("/v1/jobs/{cluster}/sftp", post(sftp))
            .route("/v1/jobs/{cluster}/downloads", put(super::downloads::receive))
            .merge(Self::volume_routes())
            .merge(Self::member_routes())
            .with_state(self.clone())
    }
}

async fn submit(State(jobs): State<Jobs>, tenant: Tenant, body: Body) -> Reply<Json<Status>> {
    if let Some(job) = &tenant.job {
        return Ok(Json(job.status()));
    }
    let awaited = tenant.lease.filter(|(lease, cluster)| lease.awaits_worker(cluster, tenant.now));
    let (lease, cluster) =
        awaited.ok_or_else(|| Denial::LeaseEnded.saying("the lease no longer waits for a job"))?;
    let json = axum::body::to_bytes(body, spec::MAX_BYTES).await;
    let json = json.map_err(|_| invalid(format!("a job may take {} KiB", spec::MAX_BYTES >> 10)))?;
    if spec::hash(&json) != cluster.order.spec_hash {
        return Err(conflict("WrongJob", "that is not the job whose hash the booking holds"));
    }
    Ok(Json(jobs.accept(&lease, &cluster, str::from_utf8(&json).map_err(invalid)?)?.status()))
}

async fn status(tenant: Tenant) -> Reply<Json<Status>> {
    Ok(Json(match (&tenant.job, &tenant.lease) {
        (None, Some((lease, cluster))) if cluster.order.spec_hash == NO_JOB => {
            let stage = if lease.is_running(cluster, tenant.now) { Stage::Running } else { Stage::Waiting };
            Status { stage, ..Status::default() }
        }
        (job, _) => job.as_ref().map(|job| job.status()).unwrap_or_default(),
    }))
}

async fn inputs(tenant: Tenant, body: Body) -> Reply<()> {
    let job = tenant.job()?;
    // Two healers may send them at once, and the second must not reach a job that has started.
    let _alone = job.staging.lock().await;
    if job.stage() != Stage::Receiving {
        return Err(Denial::NotReceiving.saying("the node is not waiting for input files"));
    }
    let (most, sha256) = {
        let record = job.record();
        (record.disk_bytes, record.topology().map(|topology| topology.inputs_sha256))
    };
    let (unpacked, next) = match sha256 {
        Some(sha256) => tokio::select! {
            kept = job.keep_inputs(body, sha256) => (kept, Stage::Joining),
            () = job.reached(Stage::Ended) => return Err(Denial::NotReceiving.saying("the rental has ended")),
        },
        None => (job.sandbox().await?.upload("/", at_most(most, body)).await, Stage::Ready),
    };
    unpacked.map_err(unpacking_failed)?;
    // The rental may have ended meanwhile.
    Ok(job.update(|record| record.status.stage = record.status.stage.max(next))?)
}

#[derive(Deserialize)]
struct LogQuery {
    #[serde(default)]
    follow: bool,
    after: Option<String>,
}

async fn logs(tenant: Tenant, Query(LogQuery { follow, after }): Query<LogQuery>) -> Reply {
    let job = tenant.job()?;
    // The last lines of a job that has exited may still be on their way from the engine.
    let follow = follow || job.stage() == Stage::Saving;
    Ok(streamed(JSON_LINES, job.log.read(after, follow)))
}

async fn outputs(tenant: Tenant) -> Reply {
    let job = tenant.job()?;
    match job.status() {
        Status { outputs: Some(Outputs { bytes: 1.., .. }), .. } => {
            Ok(streamed_file(File::open(job.folder.outputs()).await.context("the outputs are gone")?))
        }
        Status { stage: Stage::Ended, .. } => Err(Denial::NoOutputs.saying("the job kept no outputs")),
        _ => Err(conflict("NotEnded", "the job has not ended; copy its files with `ionet cluster cp`")),
    }
}

#[derive(Deserialize)]
struct FileQuery {
    path: String,
}

async fn download(tenant: Tenant, Query(FileQuery { path }): Query<FileQuery>) -> Reply {
    spec::check_path(&path).map_err(invalid)?;
    let mut chunks = tenant.running().await?.download_with_links_followed(&path);
    match chunks.next().await.transpose() {
        Err(error) if error.is::<NoSuchPath>() => Err(no_such_path(&path)),
        first => Ok(streamed(TAR, stream::iter(first?.map(Ok)).chain(chunks))),
    }
}

async fn upload(tenant: Tenant, Query(FileQuery { path }): Query<FileQuery>, body: Body) -> Reply<()> {
    spec::check_path(&path).map_err(invalid)?;
    let most = tenant.job()?.record().disk_bytes;
    match tenant.running().await?.upload(&path, at_most(most, body)).await {
        Err(error) if error.is::<NoSuchPath>() => Err(no_such_path(&path)),
        outcome => outcome.map_err(unpacking_failed),
    }
}

async fn exec(tenant: Tenant, request: Request) -> Reply {
    let (sandbox, job) = (tenant.running().await?, tenant.job()?.clone());
    Ok(upgrade(request, move |stream| shell::serve(job, sandbox, stream)))
}

async fn sftp(tenant: Tenant, request: Request) -> Reply {
    let (sandbox, job) = (tenant.running().await?, tenant.job()?.clone());
    job.shared.host.engine().await?.require_root("SFTP")?;
    Ok(upgrade(request, move |stream| sftp::serve(job, sandbox, stream)))
}

async fn port(tenant: Tenant, Path((_, port)): Path<(String, u16)>, request: Request) -> Reply {
    let mut socket = tenant.running().await?.dial(port).await.map_err(|cause| {
        Refusal::new(StatusCode::BAD_GATEWAY, "PortClosed", format!("the job's port {port}: {cause:#}"))
    })?;
    Ok(upgrade(request, async move |mut stream| {
        tokio::io::copy_bidirectional_with_sizes(&mut socket, &mut stream, CHUNK_BYTES, CHUNK_BYTES).await?;
        Ok(())
    }))
}

fn streamed(
    kind: &'static str,
    chunks: impl Stream<Item = anyhow::Result<Bytes>> + Send + 'static,
) -> Response {
    ([(header::CONTENT_TYPE, kind)], Body::from_stream(chunks)).into_response()
}

pub fn streamed_file(archive: File) -> Response {
    streamed(TAR, ReaderStream::with_capacity(archive, CHUNK_BYTES).err_into())
}

pub fn at_most(most: u64, body: Body) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    let mut room = most;
    body.into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        let too_large =
            || io::Error::other(format!("they are larger than the job's disk, {}", ByteSize(most)));
        room = room.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        Ok(chunk)
    })
}

fn no_such_path(path: &str) -> Refusal {
    Denial::NoSuchPath.saying(format!("the container has no {path}"))
}

fn unpacking_failed(cause: anyhow::Error) -> Refusal {
    invalid(format!("the files cannot be unpacked: {cause:#}"))
}
