//! Only a cluster's renter and delegate get in.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use ionet_client::market::state::{Cluster, Lease};
use ionet_client::{Keyed, Pubkey};
use ionet_job::Stage;
use ionet_sandbox::Sandbox;
use ionet_tunnel::{Denial, Grant, Peer, Refusal};

use super::{Job, Jobs};

/// A caller who controls the cluster in the path.
pub struct Tenant {
    /// The device's latest lease in the cluster, while its account is open.
    pub lease: Option<(Keyed<Lease>, Cluster)>,
    pub job: Option<Arc<Job>>,
    /// The chain's time when the lease was read.
    pub now: i64,
}

impl Jobs {
    fn tenant(&self, cluster: &Pubkey, signer: &Pubkey) -> Option<Tenant> {
        let (lease, now) = {
            let reading = self.reading.borrow();
            (reading.leases.iter().rfind(|(lease, _)| lease.cluster == *cluster).cloned(), reading.now)
        };
        let (job, is_welcome) = match &lease {
            Some((lease, cluster)) => (self.of_lease(&lease.address), cluster.is_controlled_by(signer)),
            None => {
                let job = self.of_cluster(cluster)?;
                let is_welcome = job.record().controllers.contains(&signer.to_string());
                (Some(job), is_welcome)
            }
        };
        is_welcome.then_some(Tenant { lease, job, now })
    }
}

impl FromRequestParts<Jobs> for Tenant {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, jobs: &Jobs) -> Result<Self, Refusal> {
        let path = Path::<HashMap<String, String>>::from_request_parts(request, jobs).await.ok();
        let cluster: Pubkey = path
            .and_then(|path| path.get("cluster")?.parse().ok())
            .ok_or_else(|| invalid("the path does not name a cluster"))?;
        let Peer(peer) = request.extensions.get().ok_or_else(|| invalid("the caller has no key"))?;
        let grant = Grant::from_headers(&request.headers)?;
        let signer = grant.verify(cluster.as_array(), peer, jobs.shared.clock.now())?.into();
        let mut readings = jobs.reading.subscribe();
        let known =
            async { while jobs.tenant(&cluster, &signer).is_none() && readings.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = known => {}
            // The booking, or the naming of a delegate, may be newer than the last reading.
            () = jobs.refresh() => {}
        }
        jobs.tenant(&cluster, &signer).ok_or_else(|| {
            let message = format!("this node holds nothing of cluster {cluster} for {signer}: the key is not its renter's or delegate's, or the rental is long over");
            Denial::NotRenterOrDelegate.saying(message)
        })
    }
}

impl Tenant {
    pub fn job(&self) -> Result<&Arc<Job>, Refusal> {
        self.job
            .as_ref()
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "NoJob", "this node has been sent no job"))
    }

    pub async fn running(&self) -> Result<Sandbox, Refusal> {
        let job = self.job()?;
        match job.stage() {
            Stage::Running => {
                job.note_use();
                Ok(job.sandbox().await?)
            }
            stage if stage < Stage::Running => Err(conflict("NotRunning", "the job has not started")),
            _ => Err(conflict("NotRunning", "the job has ended; only its logs and outputs are left")),
        }
    }
}

pub fn invalid(message: impl ToString) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, "InvalidInput", message.to_string())
}

pub fn conflict(name: &str, message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::CONFLICT, name, message)
}
