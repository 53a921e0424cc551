//! The limit on what a job writes. Engines have a hard quota only on XFS, and never for an image's
//! volumes, so the job is measured too.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result};
use bollard::models::ContainerCreateBody;
use bytesize::ByteSize;

use crate::api::Container;
use crate::confinement::{DISK_BYTES, LOG_BYTES, VOLUME};
use crate::engine::Kind;
use crate::sandbox::{Sandbox, State, lock};

/// Kept free for the host. This also stops what no measuring sees, such as a deleted file that is held open.
const RESERVE_BYTES: u64 = 512 << 20;
/// How far a job may pass its limit before it is stopped at once. Within it, the job is killed at its next
/// measurement, and is told why.
const OVERSHOOT_BYTES: u64 = 256 << 20;
const XFS_MAGIC: i128 = 0x5846_5342;
/// What a file counts for at least, so that empty ones cannot use up the inodes.
pub(crate) const MIN_FILE_BYTES: u64 = 4096;
/// The rest between two measurements, in lengths of the first: a job may have millions of files.
const REST_FACTOR: u32 = 10;

pub(crate) struct Space {
    pub free: u64,
    pub total: u64,
}

impl Space {
    pub fn is_nearly_full(&self) -> bool {
        self.free < RESERVE_BYTES
    }
}

/// Of the file system that holds `path`, or the nearest folder above it that can be seen.
pub(crate) fn space(path: &Path) -> Result<Space> {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    let disk = disk.with_context(|| format!("cannot measure the disk of {}", path.display()))?;
    Ok(Space {
        free: disk.f_bavail.saturating_mul(disk.f_frsize),
        total: disk.f_blocks.saturating_mul(disk.f_frsize),
    })
}

/// The job with a hard limit, if its store may have project quotas. An engine that has none refuses it.
pub(crate) fn with_quota(job: &ContainerCreateBody, store: &Path, limit: u64) -> Option<ContainerCreateBody> {
    let is_xfs = rustix::fs::statfs(store).is_ok_and(|disk| i128::from(disk.f_type) == XFS_MAGIC);
    let mut job = is_xfs.then(|| job.clone())?;
    let size = limit.saturating_add(OVERSHOOT_BYTES).to_string();
    job.host_config.as_mut()?.storage_opt = Some([("size".into(), size)].into());
    Some(job)
}

/// Where a job writes, and how much it may.
#[derive(Clone)]
pub(crate) struct Gauge {
    limit: u64,
    /// None where the engine must be asked instead. It counts the holes in a sparse file too.
    pub top_layer: Option<PathBuf>,
    mounts: Vec<PathBuf>,
    pub volume: Option<PathBuf>,
    /// Podman's, which has no limit of its own. What the worker has not read yet counts, beyond [`LOG_BYTES`].
    pub log: Option<PathBuf>,
    rests_until: Instant,
    /// What was left of the limit at the last measurement.
    pub room: u64,
    /// With less than this free on the disk, the job may be far over its limit.
    alarm_bytes: u64,
}

impl Sandbox {
    /// Call this every few seconds while the job runs. It kills a job that is over its disk, and gives
    /// the reason. It also closes any address that the host has gained to the job.
    pub async fn enforce_disk_limit(&self) -> Result<Option<String>> {
        if self.state().await? != State::Running {
            return Ok(None);
        }
        let Some(reason) = self.disk_excess(false).await? else {
            return self.refresh_firewall().await.map(|()| None);
        };
        self.end(Duration::ZERO, &reason).await?;
        Ok(Some(reason))
    }

    /// Whether so much of the disk has gone that the job should be measured at once. Asking costs nothing.
    pub fn disk_is_filling_fast(&self) -> bool {
        let alarm_bytes = lock(&self.memo().gauge).as_ref().map(|gauge| gauge.alarm_bytes);
        space(&self.engine.0.store)
            .is_ok_and(|space| space.is_nearly_full() || alarm_bytes.is_some_and(|alarm| space.free < alarm))
    }

    /// Says how the job is over its disk, if it is. Unless it `must_measure`, it may be too soon to look.
    pub(crate) async fn disk_excess(&self, must_measure: bool) -> Result<Option<String>> {
        let before = space(&self.engine.0.store)?;
        if before.is_nearly_full() {
            return Ok(Some("the host's disk is full".into()));
        }
        let (mut gauge, began) = (self.gauge().await?, Instant::now());
        if began < gauge.rests_until && before.free >= gauge.alarm_bytes && !must_measure {
            return Ok(None);
        }
        let paths = gauge.mounts.iter().chain(&gauge.top_layer).cloned().collect();
        let Some(mut used) = tokio::task::spawn_blocking(move || bytes_under(paths)).await? else {
            return Ok(Some("its folders are nested too deep for its disk to be measured".into()));
        };
        if gauge.top_layer.is_none() {
            let job = self.api().inspect_with_size(&self.job).await?;
            used = used.saturating_add(job.and_then(|job| job.size_rw).unwrap_or(0));
        }
        let unread_log =
            gauge.log.as_ref().and_then(|log| log.metadata().ok()).map_or(0, |log| log.blocks() * 512);
        used = used.saturating_add(unread_log.saturating_sub(LOG_BYTES));
        gauge.room = gauge.limit.saturating_sub(used);
        gauge.alarm_bytes = alarm_bytes(&before, gauge.room);
        gauge.rests_until = Instant::now() + began.elapsed() * REST_FACTOR;
        let excess =
            (used > gauge.limit).then(|| format!("it wrote more than its {} of disk", ByteSize(gauge.limit)));
        *lock(&self.memo().gauge) = Some(gauge);
        Ok(excess)
    }

    /// For a store that shows where a job writes only once it runs.
    pub(crate) async fn find_top_layer(&self) -> Result<()> {
        if self.gauge().await?.top_layer.is_none()
            && let Some(job) = self.api().inspect(&self.job).await?
            && let Some(gauge) = lock(&self.memo().gauge).as_mut()
        {
            gauge.top_layer = readable_top_layer(&job);
        }
        Ok(())
    }

    /// Remembered, since Docker cannot be asked during a copy.
    pub(crate) async fn gauge(&self) -> Result<Gauge> {
        let memo = self.memo();
        let known = lock(&memo.gauge).clone();
        if let Some(gauge) = known {
            return Ok(gauge);
        }
        let api = self.api();
        let (job, holder) = tokio::try_join!(api.inspect(&self.job), api.inspect(&self.holder))?;
        let job = job.context("the job has not been created")?;
        // The files in /etc are the holder's.
        let mounts: HashSet<PathBuf> =
            holder.iter().chain([&job]).flat_map(|one| one.writable_mounts()).collect();
        let limit = job
            .label(DISK_BYTES)
            .and_then(|bytes| bytes.parse().ok())
            .context("the job has no disk limit")?;
        let reads_log = self.engine.0.kind != Kind::Docker && self.engine.0.sees_processes;
        let gauge = Gauge {
            limit,
            top_layer: readable_top_layer(&job),
            mounts: mounts.into_iter().collect(),
            volume: job.label(VOLUME).and_then(|path| job.volume_at(path)),
            log: job.log_path.filter(|log| reads_log && log.parent().is_some_and(Path::is_dir)),
            rests_until: Instant::now(),
            room: 0,
            alarm_bytes: alarm_bytes(&space(&self.engine.0.store)?, limit),
        };
        *lock(&memo.gauge) = Some(gauge.clone());
        Ok(gauge)
    }
}

fn readable_top_layer(job: &Container) -> Option<PathBuf> {
    job.top_layer().filter(|folder| rustix::process::geteuid().is_root() && folder.is_dir())
}

fn alarm_bytes(disk: &Space, jobs_room: u64) -> u64 {
    disk.free.saturating_sub(jobs_room).saturating_sub(OVERSHOOT_BYTES)
}

/// The disk that these take, following no link. What vanishes meanwhile counts for nothing.
/// `None` if a path is too long to follow, since anything could be hidden there.
fn bytes_under(mut pending: Vec<PathBuf>) -> Option<u64> {
    let (mut bytes, mut linked) = (0u64, HashSet::new());
    let mut weigh = |file: &fs::Metadata| {
        let is_counted = !file.is_dir() && file.nlink() > 1 && !linked.insert(file.ino());
        if is_counted { 0 } else { file.blocks().saturating_mul(512).max(MIN_FILE_BYTES) }
    };
    while let Some(path) = pending.pop() {
        let file = match fs::symlink_metadata(&path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => return None,
            Err(_) => continue,
        };
        bytes = bytes.saturating_add(weigh(&file));
        let entries = file.is_dir().then(|| fs::read_dir(&path).ok()).flatten();
        for entry in entries.into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(file) if file.is_dir() => pending.push(entry.path()),
                Ok(file) => bytes = bytes.saturating_add(weigh(&file)),
                Err(_) => {}
            }
        }
    }
    Some(bytes)
}
