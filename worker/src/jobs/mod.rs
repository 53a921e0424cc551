//! Renters' jobs: which there are, who may reach them, and what their leases call for.

mod access;
mod billing;
mod clock;
mod downloads;
mod grace;
mod host;
mod idle;
mod job;
mod member;
mod prepare;
mod proof;
mod record;
mod restart;
mod routes;
mod saving;
mod sftp;
mod share;
mod shell;
mod uptime;
mod volume;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
pub use billing::LOST;
pub use clock::Clock;
pub use host::{Allowance, Host};
use ionet_client::market::state::{Cluster, EndReason, Lease};
use ionet_client::{Keyed, Pubkey};
use ionet_job::{Endpoint, Spec, Stage, Status, VolumeStatus};
use ionet_sandbox::Sandbox;
use ionet_tunnel::{Refusal, Tunnel};
pub use job::Job;
use job::Order;
use record::{Folder, Record};
pub use share::Share;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
pub use uptime::Uptimes;

/// A node that lags may not have a lease yet, so one reading without it does not end a job.
pub const READINGS_TO_BE_GONE: u8 = 3;
/// The least time between two readings of the chain that callers ask for.
const REFRESH_REST: Duration = Duration::from_millis(250);
const REFRESH_PATIENCE: Duration = Duration::from_secs(15);
const TENANT_POLL: Duration = Duration::from_millis(200);

/// What every job needs from the worker.
#[derive(Clone)]
struct Shared {
    host: Host,
    clock: Clock,
    uptimes: Uptimes,
    /// Asks for a pass over the leases now.
    hurry: Arc<Notify>,
    /// Makes that pass read the chain, even if no subscription has reported a change.
    wants_a_reading: Arc<AtomicBool>,
    held: Arc<Mutex<HashMap<Pubkey, Held>>>,
    tunnel: watch::Sender<Option<Tunnel>>,
}

struct Held {
    job: Arc<Job>,
    driver: AbortOnDropHandle<()>,
    readings_without_lease: u8,
}

/// The device's open leases, oldest first.
#[derive(Default)]
struct Reading {
    leases: Vec<(Keyed<Lease>, Cluster)>,
    now: i64,
}

#[derive(Clone)]
pub struct Jobs {
    folder: PathBuf,
    shared: Shared,
    reading: watch::Sender<Reading>,
    refreshing: Arc<tokio::sync::Mutex<()>>,
}

impl Shared {
    fn held(&self) -> MutexGuard<'_, HashMap<Pubkey, Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn jobs(&self) -> Vec<Arc<Job>> {
        self.held().values().map(|held| held.job.clone()).collect()
    }

    async fn last_tenant_gone(&self, newcomer: &Job) {
        while self.jobs().iter().any(|job| !std::ptr::eq(&**job, newcomer) && job.stage() == Stage::Running) {
            tokio::time::sleep(TENANT_POLL).await;
        }
    }
}

impl Jobs {
    /// Takes up the jobs that an earlier process left in `folder`.
    pub fn open(folder: PathBuf, host: Host, clock: Clock, uptimes: Uptimes) -> Result<Self> {
        let shared = Shared {
            host,
            clock,
            uptimes,
            hurry: Arc::default(),
            wants_a_reading: Arc::default(),
            held: Arc::default(),
            tunnel: watch::Sender::default(),
        };
        let jobs = Self { folder, shared, reading: watch::Sender::default(), refreshing: Arc::default() };
        let entries = match std::fs::read_dir(&jobs.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(jobs),
            entries => entries.with_context(|| format!("cannot read {}", jobs.folder.display()))?,
        };
        for entry in entries {
            let folder = Folder(entry?.path());
            match folder.read()? {
                Some(record) => {
                    folder.clear_staged()?;
                    jobs.hold(&mut jobs.shared.held(), folder, record);
                }
                None => folder.remove()?,
            }
        }
        Ok(jobs)
    }

    /// Removes this device's containers that belong to no job.
    pub async fn remove_orphans(&self) -> Result<()> {
        let engine = self.shared.host.engine().await?;
        for name in engine.sandboxes().await? {
            if name.parse().ok().and_then(|lease| self.of_lease(&lease)).is_none() {
                tracing::info!("removing the container of lease {name}, which has no job");
                engine.sandbox(&name).remove().await?;
            }
        }
        Ok(())
    }

    /// Leaves every container as it is, for the next process.
    pub fn let_go(&self) {
        self.shared.held().drain().for_each(|(_, held)| held.job.mesh.leave());
    }

    /// For reaching a cluster's other nodes.
    pub fn use_tunnel(&self, tunnel: Tunnel) {
        self.shared.tunnel.send_replace(Some(tunnel));
    }

    /// Resolves when a job or a caller wants the leases looked at.
    pub async fn wants_a_pass(&self) {
        self.shared.hurry.notified().await;
        self.shared.wants_a_reading.store(true, Ordering::Relaxed);
    }

    /// Whether one has wanted that since the last call.
    pub fn take_hurry(&self) -> bool {
        self.shared.wants_a_reading.swap(false, Ordering::Relaxed)
    }

    pub fn hurry(&self) {
        self.shared.hurry.notify_one();
    }

    pub fn of_lease(&self, lease: &Pubkey) -> Option<Arc<Job>> {
        self.shared.held().get(lease).map(|held| held.job.clone())
    }

    /// The leases that have a job here, less those whose accounts are known to be closed.
    pub fn open_leases(&self) -> Vec<Pubkey> {
        let held = self.shared.held();
        let open = held.iter().filter(|(_, held)| held.readings_without_lease < READINGS_TO_BE_GONE);
        open.map(|(lease, _)| *lease).collect()
    }

    /// A finished lease may close before the next reading, and its job must not be taken for a replaced one.
    pub fn note_finished(&self, lease: &Pubkey) {
        if let Some(job) = self.of_lease(lease) {
            job.order(Order::End);
        }
    }

    pub fn uptimes(&self) -> &Uptimes {
        &self.shared.uptimes
    }

    fn of_cluster(&self, cluster: &Pubkey) -> Option<Arc<Job>> {
        let jobs = self.shared.jobs().into_iter();
        jobs.filter(|job| job.record().cluster == *cluster).max_by_key(|job| job.record().reserved_at)
    }

    pub fn any_is_running(&self) -> bool {
        self.shared.jobs().iter().any(|job| job.stage() == Stage::Running)
    }

    /// A running job's public port, with its lease and container.
    pub async fn endpoint(&self, cluster: &Pubkey, port: u16) -> Option<(Pubkey, Endpoint, Sandbox)> {
        let job =
            self.of_cluster(cluster).filter(|job| job.stage() == Stage::Running && job.record().is_head())?;
        let (lease, endpoint) = {
            let record = job.record();
            (record.lease, *record.spec.as_ref()?.endpoints.iter().find(|endpoint| endpoint.port == port)?)
        };
        job.note_use();
        Some((lease, endpoint, job.sandbox().await.ok()?))
    }

    /// Tells each job what its lease calls for, and forgets those whose outputs have been kept long enough.
    pub fn follow(&self, leases: &[(Keyed<Lease>, Cluster)], now: i64) -> Result<()> {
        self.reading.send_replace(Reading { leases: leases.to_vec(), now });
        let (mut outcome, mut held) = (Ok(()), self.shared.held());
        for (address, Held { job, readings_without_lease: missed, .. }) in held.iter_mut() {
            let Some((lease, cluster)) = leases.iter().find(|(lease, _)| lease.address == *address) else {
                *missed = missed.saturating_add(1);
                if *missed >= READINGS_TO_BE_GONE {
                    job.unseat();
                    job.order(Order::End);
                }
                continue;
            };
            *missed = 0;
            if lease.status.end == Some(EndReason::Replaced) {
                job.unseat();
            }
            // Past that, nothing could be billed even if the renter had extended the lease unseen.
            let cutoff = lease.cutoff(cluster).map_or(i64::MAX, |(cutoff, _)| cutoff);
            job.set_last_moment(cutoff.saturating_add(cluster.rules.checkpoint_gap.into()));
            job.order(order_for(lease, cluster, now));
            if job.record().controllers != controllers(cluster) {
                outcome = job.update(|record| record.controllers = controllers(cluster)).and(outcome);
            }
        }
        // After the jobs have their new last moments.
        self.shared.clock.set(now);
        let is_stale = |held: &Held| {
            let is_past = held.job.record().status.kept_until.is_some_and(|until| now >= until);
            is_past && held.readings_without_lease > 0 && held.driver.is_finished()
        };
        for (_, stale) in held.extract_if(|_, held| is_stale(held)) {
            outcome = stale.job.folder.remove().and(outcome);
        }
        outcome
    }

    /// Waits for a reading of the chain that began after this call, if one can be had.
    async fn refresh(&self) {
        let mut readings = self.reading.subscribe();
        let read_twice = async {
            // The first reading to end may have been under way already.
            for _ in 0..2 {
                tokio::select! {
                    _ = readings.changed() => continue,
                    _turn = self.refreshing.lock() => {
                        self.hurry();
                        let rest = tokio::time::sleep(REFRESH_REST);
                        tokio::join!(readings.changed(), rest).0.ok();
                    }
                }
            }
        };
        tokio::time::timeout(REFRESH_PATIENCE, read_twice).await.ok();
    }

    /// Starts on a lease's job, unless it has one already.
    fn accept(&self, lease: &Keyed<Lease>, cluster: &Cluster, json: &str) -> Result<Arc<Job>, Refusal> {
        let spec = Spec::from_json(json.as_bytes()).map_err(access::invalid)?;
        let mut held = self.shared.held();
        if let Some(held) = held.get(&lease.address) {
            return Ok(held.job.clone());
        }
        let volume = spec.volume.as_ref().map(|volume| VolumeStatus {
            is_awaited: volume.folder.is_none(),
            is_in_store: volume.folder.is_some(),
            ..VolumeStatus::default()
        });
        let status = Status {
            stage: Stage::Pulling,
            awaits_downloads: spec.has_downloads,
            volume,
            ..Status::default()
        };
        let record = Record {
            version: record::VERSION,
            lease: lease.address,
            reserved_at: lease.terms.reserved_at,
            cluster: lease.cluster,
            controllers: controllers(cluster),
            spec_json: spec.cluster.is_some().then(|| json.into()),
            spec: Some(spec),
            membership: None,
            status,
            volume: Default::default(),
            disk_bytes: 0,
            running_since: None,
            owed_upload: None,
            objection: None,
            exited_at: None,
            was_killed_by_host: false,
        };
        let folder = Folder(self.folder.join(lease.address.to_string()));
        folder.write(&record)?;
        Ok(self.hold(&mut held, folder, record))
    }

    fn hold(&self, held: &mut HashMap<Pubkey, Held>, folder: Folder, record: Record) -> Arc<Job> {
        let (lease, job) = (record.lease, Job::new(folder, record, self.shared.clone()));
        let driver = AbortOnDropHandle::new(tokio::spawn(job.clone().drive()));
        held.insert(lease, Held { job: job.clone(), driver, readings_without_lease: 0 });
        job
    }
}

fn controllers(cluster: &Cluster) -> Vec<String> {
    [cluster.renter].into_iter().chain(cluster.delegate).map(|key| key.to_string()).collect()
}

fn order_for(lease: &Lease, cluster: &Cluster, now: i64) -> Order {
    let is_over = lease.status.end.is_some()
        || cluster.status.end.is_some()
        || lease.cutoff(cluster).is_some_and(|(cutoff, _)| now >= cutoff);
    match (is_over, lease.is_running(cluster, now)) {
        (true, _) => Order::End,
        (false, true) => Order::Run,
        (false, false) => Order::Prepare,
    }
}
