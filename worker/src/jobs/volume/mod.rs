//! A job's volume on its node: restoring it, saving it, and getting each save to the store or to the renter.

mod routes;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_job::{Progress, Saved, Spec, Stage, Store, VolumeStatus};
use ionet_sandbox::Sandbox;
use ionet_store::volume::{self, Head, InBucket, Place, Scan, Scanned};
use ionet_store::{Failure, Patience};
use ionet_support::files;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::Job;
use super::record::Record;
use crate::store;

/// The rest after a save, in lengths of that save, so that saving takes little of the host.
const REST_FACTOR: u32 = 4;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LAST_TRIES: u32 = 3;
const SLOWEST_PACK: Duration = Duration::from_secs(300);

/// What the worker keeps on disk of a volume.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kept {
    /// The save that the job begins with.
    first: Option<Saved>,
    is_restored: bool,
    latest: Option<Scanned>,
    scan_fault: Option<String>,
    /// Whether no save will follow `latest`.
    is_last: bool,
    /// Whether that one has gone where it was owed.
    pub(super) is_released: bool,
    /// It outlasts the spec, and holds the store's keys until the last save is there.
    target: Option<Target>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Target {
    store: Store,
    folder: String,
    /// As it was last written.
    head: Head,
    /// What only the save before the head's needs. A renter may have read that head, and be about to take it over.
    stale: Vec<String>,
}

impl Record {
    fn volume_status(&mut self) -> &mut VolumeStatus {
        self.status.volume.get_or_insert_default()
    }
}

impl Job {
    fn volume_objects(&self) -> Result<volume::Folder> {
        volume::Folder::open(self.folder.volume())
    }

    async fn volume_in_store(&self, store: &Store, folder: &str) -> Result<InBucket> {
        let bucket = store::connect(store, self.shared.host.allowed_networks(), Patience::TRANSFER).await?;
        Ok(InBucket::new(bucket, store, folder))
    }

    /// Whether the job has left a save that no other will follow.
    pub(super) fn volume_is_owed(&self) -> bool {
        self.record().volume.is_last
    }

    pub(super) async fn restore_volume(&self, spec: &Spec) -> Result<()> {
        let Some(asked) = spec.volume.as_ref().filter(|_| !self.record().volume.is_restored) else {
            return Ok(());
        };
        let (objects, disk_bytes) = (self.volume_objects()?, self.record().disk_bytes);
        let mut target = None;
        let first = match spec.store.clone().zip(asked.folder.clone()) {
            Some((store, folder)) => {
                let (place, cluster) =
                    (self.volume_in_store(&store, &folder).await?, self.record().cluster.to_string());
                let head = place.head().await?.context("the store's keys may not read it")?;
                ensure!(head.is_held_by(&cluster), "another job has taken it");
                let report = |done_bytes, total_bytes| {
                    self.report(|status| status.fetch = Some(Progress { done_bytes, total_bytes }))
                };
                if let Some(saved) = &head.saved {
                    objects.fetch(&place, saved, self.folder.room(u64::MAX)?, report).await?;
                }
                target.insert(Target { store, folder, head, stale: Vec::new() }).head.saved
            }
            None => {
                let has_arrived =
                    |record: &Record| record.status.volume.as_ref().is_none_or(|volume| !volume.is_awaited);
                self.records().wait_for(has_arrived).await?.volume.first
            }
        };
        let mut latest = None;
        if let Some(saved) = first {
            let sandbox = self.sandbox().await?;
            let (tree, owner, objects) =
                (sandbox.volume_folder().await?, sandbox.owner_on_host().await?, objects.clone());
            let restore = move || {
                // The engine has put the image's own files there, which only a new volume begins with.
                for entry in std::fs::read_dir(&tree)? {
                    let entry = entry?;
                    if entry.file_type()?.is_dir() {
                        std::fs::remove_dir_all(entry.path())
                    } else {
                        std::fs::remove_file(entry.path())
                    }?;
                }
                objects.restore(&saved, &tree, Some(owner), disk_bytes)
            };
            latest = Some(spawn_blocking(restore).await??);
        }
        self.update(|record| {
            record.volume = Kept { first, is_restored: true, latest, target, ..Kept::default() };
            record.volume_status().saved = first;
        })?;
        // Whoever sent the packs still has them.
        objects.keep_only(&first.map(|saved| volume::save_name(&saved.hash)))
    }

    /// For a job with no volume, it does nothing.
    pub(super) async fn keep_saving_volume(self: &Arc<Self>, sandbox: &Sandbox, spec: &Spec) -> Infallible {
        let Some(asked) = &spec.volume else { return std::future::pending().await };
        let mut took = Duration::ZERO;
        loop {
            sleep(Duration::from_secs(asked.every_seconds.into()).max(took * REST_FACTOR)).await;
            // A new save would delete packs from under a renter whose link is slower than the job's writing.
            while self.volume_read_at.borrow().is_some_and(|at| at.elapsed() < SLOWEST_PACK) {
                sleep(FIRST_RETRY).await;
            }
            let began = Instant::now();
            self.save_volume(sandbox, true).await.ok();
            took = began.elapsed();
        }
    }

    /// If it fails, the save before it stands, and the status says why.
    pub(super) async fn save_volume_at_last(self: &Arc<Self>, sandbox: &Sandbox, spec: &Spec) -> Result<()> {
        if spec.volume.is_none() || self.volume_is_owed() {
            return Ok(());
        }
        for _ in 0..LAST_TRIES {
            if self.save_volume(sandbox, false).await.is_ok() {
                break;
            }
            sleep(FIRST_RETRY).await;
        }
        self.update(|record| {
            record.volume.is_last = true;
            record.volume_status().is_final = record.volume.target.is_none();
        })
    }

    /// A task of its own does it, since a scan cannot be called off, and the next must not begin beside it.
    async fn save_volume(self: &Arc<Self>, sandbox: &Sandbox, is_live: bool) -> Result<()> {
        let (job, sandbox) = (self.clone(), sandbox.clone());
        let save = async move {
            let _alone = job.staging.lock().await;
            if job.volume_is_owed() {
                return Ok(());
            }
            let scanned = job.scan_volume(&sandbox, is_live).await;
            job.update(|record| {
                record.volume.scan_fault = scanned.as_ref().err().map(|cause| format!("{cause:#}"));
                record.volume_status().fault = record.volume.scan_fault.clone();
                record.volume.latest = scanned.as_ref().ok().copied().or(record.volume.latest);
                if record.volume.target.is_none() {
                    record.volume_status().saved = record.volume.latest.map(|latest| latest.saved);
                }
            })?;
            job.tidy_volume().await?;
            scanned.map(drop)
        };
        tokio::spawn(save).await?
    }

    async fn scan_volume(&self, sandbox: &Sandbox, is_live: bool) -> Result<Scanned> {
        let (objects, tree, room_bytes) =
            (self.volume_objects()?, sandbox.volume_folder().await?, self.folder.room(u64::MAX)?);
        let (last, disk_bytes) = (self.record().volume.latest, self.record().disk_bytes);
        // A job that was stopped for its disk has a little more than that.
        let room_bytes = room_bytes.min(disk_bytes.saturating_mul(2));
        spawn_blocking(move || objects.save(Scan { tree: &tree, last, is_live, disk_bytes, room_bytes }))
            .await?
    }

    /// Leaves what the latest save needs, and the list of what the store has.
    async fn tidy_volume(&self) -> Result<()> {
        let (objects, kept) = (self.volume_objects()?, self.record().volume.clone());
        let stored = kept.target.and_then(|target| target.head.saved);
        let mut names = Vec::from_iter(stored.map(|saved| volume::save_name(&saved.hash)));
        if let Some(latest) = kept.latest {
            names.extend(objects.objects_of(&latest.saved).await?.into_iter().map(|(name, _)| name));
        }
        objects.keep_only(&names)
    }

    /// Sends each save to the store, unbilled once the job has ended, until the last is there or is no longer kept.
    pub(super) async fn keep_storing_volume(&self) {
        let mut rest = FIRST_RETRY;
        loop {
            let is_due = |record: &Record| match &record.volume {
                Kept { target: Some(target), latest, is_last, .. } => {
                    *is_last || latest.map(|latest| latest.saved) != target.head.saved
                }
                _ => record.status.stage == Stage::Ended,
            };
            self.records().wait_for(is_due).await.ok();
            let is_kept = self.status().kept_until.is_none_or(|until| self.shared.clock.now() < until);
            if !is_kept || self.record().volume.target.is_none() {
                return;
            }
            let Err(cause) = self.store_volume().await else {
                rest = FIRST_RETRY;
                continue;
            };
            let is_taken = matches!(cause.downcast_ref(), Some(Failure::Superseded));
            let fault = if is_taken { "another job has taken it".into() } else { format!("{cause:#}") };
            self.report(|status| status.volume.get_or_insert_default().fault = Some(fault));
            if is_taken && self.volume_is_owed() {
                return self.release_volume().unwrap_or_else(|error| tracing::warn!("{error:#}"));
            }
            sleep(rest).await;
            rest = (rest * 2).min(LONGEST_RETRY);
        }
    }

    async fn store_volume(&self) -> Result<()> {
        let _alone = self.staging.lock().await;
        let Kept { target: Some(mut target), latest, is_last, .. } = self.record().volume.clone() else {
            return Ok(());
        };
        if !is_last && latest.map(|latest| latest.saved) == target.head.saved {
            return Ok(());
        }
        let (place, objects) =
            (self.volume_in_store(&target.store, &target.folder).await?, self.volume_objects()?);
        let mut lists = [Vec::new(), Vec::new()];
        for (list, saved) in lists.iter_mut().zip([target.head.saved, latest.map(|latest| latest.saved)]) {
            if let Some(saved) = saved {
                *list = objects.objects_of(&saved).await?;
            }
        }
        let [old, new] = lists;
        // The fence alone would let a head be written where the volume has been removed.
        if place.head().await?.is_none_or(|head| head.generation != target.head.generation) {
            return Err(Failure::Superseded.into());
        }
        place.take(&objects, &new).await?;
        target.head.saved = latest.map(|latest| latest.saved);
        target.head.run = target.head.run.filter(|_| !is_last);
        target.head.fault = self.record().volume.scan_fault.clone().filter(|_| is_last);
        place.write_head(&target.head).await?;
        // The next run clears whatever this leaves.
        place.discard(std::mem::take(&mut target.stale), &[&old[..], &new].concat()).await.ok();
        let needed = std::collections::HashSet::<&String>::from_iter(new.iter().map(|(name, _)| name));
        target.stale = old.into_iter().map(|(name, _)| name).filter(|name| !needed.contains(name)).collect();
        self.update(|record| {
            let fault = record.volume.scan_fault.clone();
            *record.volume_status() = VolumeStatus {
                saved: target.head.saved,
                is_in_store: true,
                fault,
                ..VolumeStatus::default()
            };
            record.volume.target = Some(target);
        })?;
        if is_last { self.release_volume() } else { self.tidy_volume().await }
    }

    /// The last save has gone where it was owed.
    fn release_volume(&self) -> Result<()> {
        self.update(|record| {
            if !record.volume.is_released {
                let sooner = i64::from(ionet_job::volume::KEPT_FOR - ionet_job::status::KEPT_FOR);
                record.status.kept_until = record.status.kept_until.map(|until| until - sooner);
            }
            record.volume = Kept { is_last: true, is_released: true, ..Kept::default() };
            record.volume_status().is_final = true;
        })?;
        Ok(files::remove(&self.folder.volume())?)
    }
}
