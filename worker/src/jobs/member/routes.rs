//! The node API's routes for clusters: the renter's, the other nodes', and two that anyone may ask.

use std::sync::Arc;

use anyhow::Context;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use futures_util::TryStreamExt;
use ionet_client::Pubkey;
use ionet_job::topology::{Reach, Readiness};
use ionet_job::{Roster, Slot, Stage, Status, roster};
use ionet_tunnel::{Peer, Public, Refusal, upgrade};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::Membership;
use crate::jobs::access::{Tenant, conflict, invalid};
use crate::jobs::record::Folder;
use crate::jobs::routes::{Reply, at_most, streamed_file};
use crate::jobs::{Job, Jobs};

const MAX_BEAT_BYTES: usize = 4 << 10;

impl Jobs {
    pub(in crate::jobs) fn member_routes() -> Router<Self> {
        let public = Router::new().route("/v1/host", get(host)).route("/v1/heads/{cluster}", get(head));
        public
            .route_layer(map_response(async |reply: Response| (Extension(Public), reply)))
            .route("/v1/jobs/{cluster}/roster", put(seat))
            .route("/v1/jobs/{cluster}/spec", get(spec))
            .route("/v1/jobs/{cluster}/inputs", get(inputs))
            .route("/v1/mesh/{cluster}/beat", post(beat))
            .route("/v1/mesh/{cluster}/packets", post(packets))
    }

    fn named(&self, cluster: &str) -> Option<Arc<Job>> {
        self.of_cluster(&cluster.parse().ok()?)
    }

    /// The job, and the caller's slot in its roster.
    fn fellow(&self, cluster: &str, Peer(caller): &Peer) -> Reply<(Arc<Job>, Slot)> {
        let found = self.named(cluster).and_then(|job| job.mesh.slot_of(caller).map(|slot| (job, slot)));
        found.ok_or_else(not_in_roster)
    }
}

impl Job {
    /// Keeps the archive, for a restart and for a replacement.
    pub(in crate::jobs) async fn keep_inputs(&self, body: Body, sha256: [u8; 32]) -> anyhow::Result<()> {
        let (staged, mut hash, most) = (self.folder.stage()?, Sha256::new(), self.room()?);
        let (mut file, mut chunks) = (File::from_std(staged.reopen()?), std::pin::pin!(at_most(most, body)));
        while let Some(chunk) = chunks.try_next().await? {
            hash.update(&chunk);
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        anyhow::ensure!(hash.finalize()[..] == sha256, "they are not the ones whose hash the job holds");
        let path = self.folder.inputs();
        tokio::task::spawn_blocking(move || Folder::keep(staged, &path)).await??;
        self.unpack_inputs().await
    }
}

fn not_in_roster() -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, "NotInRoster", "this node has no cluster with your key in its roster")
}

async fn host(State(jobs): State<Jobs>) -> Json<Readiness> {
    let addresses =
        jobs.shared.tunnel.borrow().as_ref().map(|tunnel| tunnel.own_addresses()).unwrap_or_default();
    let reach = match addresses.iter().map(|&address| ionet_egress::is_public(address)).max() {
        Some(true) => Reach::Open,
        Some(false) => Reach::Private,
        None => Reach::RelayOnly,
    };
    Json(Readiness { can_mesh: jobs.shared.host.check_mesh().await.is_ok(), reach })
}

async fn head(State(jobs): State<Jobs>, Path(cluster): Path<String>) -> Reply<Json<Value>> {
    let is_head =
        jobs.named(&cluster).is_some_and(|job| job.stage() == Stage::Running && job.record().is_head());
    let refusal =
        || Refusal::new(StatusCode::NOT_FOUND, "NotHead", "this node is not that cluster's running head");
    is_head.then(|| Json(json!({}))).ok_or_else(refusal)
}

async fn seat(tenant: Tenant, body: Body) -> Reply<Json<Status>> {
    let (job, json) = (tenant.job()?, axum::body::to_bytes(body, roster::MAX_BYTES).await.map_err(invalid)?);
    let roster: Roster = serde_json::from_slice(&json).map_err(invalid)?;
    let (lease, is_member) = {
        let record = job.record();
        (record.lease.to_string(), record.topology().is_some())
    };
    let Some((_, cluster)) = tenant.lease.as_ref().filter(|_| is_member) else {
        return Ok(Json(job.status()));
    };
    let is_sound = roster.has_size(cluster.order.nodes)
        && roster.holders().all(|(_, holder)| holder.worker.parse::<Pubkey>().is_ok());
    let slot = roster.slot_of(&lease).filter(|_| is_sound);
    let slot = slot.ok_or_else(|| {
        conflict("WrongRoster", "that is not a roster of this cluster with this node in it")
    })?;
    job.update(|record| match &mut record.membership {
        Some(own) if roster.follows(&own.roster) => own.roster = roster,
        Some(_) => {}
        None => record.membership = Some(Membership { slot, roster, ..Membership::default() }),
    })?;
    Ok(Json(job.status()))
}

async fn spec(tenant: Tenant) -> Reply<String> {
    let json = tenant.job()?.record().spec_json.clone();
    json.ok_or_else(|| conflict("NotKept", "only a cluster's node keeps its job, until that ends"))
}

async fn inputs(tenant: Tenant) -> Reply {
    let path = tenant.job()?.folder.inputs();
    let file = File::open(path).await.map_err(|_| conflict("NotKept", "this node keeps no input files"))?;
    Ok(streamed_file(file))
}

async fn beat(
    State(jobs): State<Jobs>,
    Path(cluster): Path<String>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Reply<Json<crate::mesh::Beat>> {
    let (job, slot) = jobs.fellow(&cluster, &peer)?;
    let json = axum::body::to_bytes(body, MAX_BEAT_BYTES).await.context("a beat broke off")?;
    job.mesh.answer(slot, serde_json::from_slice(&json).map_err(invalid)?).map(Json).ok_or_else(not_in_roster)
}

async fn packets(
    State(jobs): State<Jobs>,
    Path(cluster): Path<String>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Reply {
    let (job, slot) = jobs.fellow(&cluster, &peer)?;
    Ok(upgrade(request, async move |stream| {
        job.mesh.carry(slot, stream);
        Ok(())
    }))
}
