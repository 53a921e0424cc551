//! All that comes before the meter: the checks, the image, the container, its volume and its downloads.

use anyhow::Result;
use ionet_client::declines;
use ionet_job::{Progress, Spec, Stage};
use ionet_sandbox::Engine;

use super::Job;
use crate::store;

/// Why a job cannot be taken: for the chain, and in full for the renter.
pub type Unfit = (&'static str, anyhow::Error);

fn because(objection: &'static str) -> impl Fn(anyhow::Error) -> Unfit {
    move |cause| (objection, cause)
}

impl Job {
    /// Gives the stage that follows.
    pub(super) async fn prepare(&self) -> Result<Stage, Unfit> {
        let (spec, host) = (self.spec().map_err(because("the worker lost the job"))?, &self.shared.host);
        let engine = host.engine().await.map_err(because("this host has no container engine"))?;
        self.check(engine, &spec).await?;
        let login = spec.registry.as_ref().map(|login| (login.username.as_str(), login.password.as_str()));
        let report = |done_bytes, total_bytes| {
            self.report(|status| status.pull = Some(Progress { done_bytes, total_bytes }))
        };
        engine.pull(&spec.image, login, report).await.map_err(because(declines::BAD_IMAGE))?;
        // After the pull, which takes disk, and after the last tenant's container has given its own back.
        self.shared.last_tenant_gone(self).await;
        let fitted = host.workload(&spec).await.and_then(|mut workload| {
            workload.disk_bytes = self.disk_that_can_be_kept(&spec, workload.disk_bytes)?;
            Ok(workload)
        });
        let workload = fitted.map_err(because(declines::DOES_NOT_FIT))?;
        let created = async {
            self.update(|record| record.disk_bytes = workload.disk_bytes)?;
            if spec.cluster.is_none() {
                return self.sandbox().await?.create(&workload).await;
            }
            self.seated().await;
            self.create_as_member(workload).await
        };
        created.await.map_err(because(declines::BAD_CONTAINER))?;
        if spec.cluster.is_none() {
            self.restore_volume(&spec).await.map_err(because(declines::BAD_VOLUME))?;
            self.download(&spec).await.map_err(because(declines::BAD_INPUT))?;
            return Ok(if spec.has_inputs { Stage::Receiving } else { Stage::Ready });
        }
        let raised = async { self.sandbox().await?.raise_mesh(host.mesh_port()).await };
        raised.await.map_err(because(declines::NO_MESH))?;
        Ok(if spec.has_inputs { Stage::Receiving } else { Stage::Joining })
    }

    async fn check(&self, engine: &Engine, spec: &Spec) -> Result<(), Unfit> {
        let host = &self.shared.host;
        host.check_owners_key(engine).map_err(because("this host is not ready for jobs"))?;
        host.check_gpus(engine).await.map_err(because("this host cannot give a job its GPUs"))?;
        if spec.volume.is_some() || spec.idle_seconds.is_some() {
            engine.require_root("a `volume` or `idle`").map_err(because(declines::DOES_NOT_FIT))?;
        }
        if let Some(store) = &spec.store {
            let checked = store::check(store, host.allowed_networks()).await;
            checked.map_err(because(declines::STORE_UNWRITABLE))?;
            if spec.cluster.as_ref().is_some_and(|topology| topology.state.is_some()) {
                let lease = self.record().lease.to_string();
                let checked = store::check_reading(store, &lease, host.allowed_networks()).await;
                checked.map_err(because(declines::STORE_UNREADABLE))?;
            }
        }
        if spec.cluster.is_some() {
            host.check_mesh().await.map_err(because(declines::NO_MESH))?;
        }
        Ok(())
    }
}
