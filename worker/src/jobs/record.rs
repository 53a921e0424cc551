//! What the worker keeps on disk of one lease's job, so that it can carry on after a restart.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ionet_client::Pubkey;
use ionet_client::api::base58;
use ionet_job::{Spec, Status};
use ionet_support::files;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::member::Membership;
use super::saving::Upload;
use super::volume::Kept;

pub const VERSION: u16 = 1;
const RESERVE_BYTES: u64 = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u16,
    #[serde(with = "base58")]
    pub lease: Pubkey,
    /// When the lease was reserved. A device may have had several in one cluster.
    pub reserved_at: i64,
    #[serde(with = "base58")]
    pub cluster: Pubkey,
    /// The renter and the delegate, in base58. They fetch the outputs after the cluster's account is gone.
    pub controllers: Vec<String>,
    /// Dropped when the job ends, with the secrets in it.
    pub spec: Option<Spec>,
    /// A cluster's job as it was hashed, for a replacement. It is dropped with the spec.
    #[serde(default)]
    pub spec_json: Option<String>,
    #[serde(default)]
    pub membership: Option<Membership>,
    pub status: Status,
    /// The most that the job may write.
    pub disk_bytes: u64,
    /// The chain's time at which the job began to run.
    #[serde(default)]
    pub running_since: Option<i64>,
    #[serde(default)]
    pub owed_upload: Option<Upload>,
    #[serde(default)]
    pub volume: Kept,
    /// Why the lease is to be declined. It goes on chain, so it says nothing of the job.
    pub objection: Option<String>,
    /// The chain's time at which the job was found to have exited.
    pub exited_at: Option<i64>,
    /// Whether the exit code is the host's doing, and not the job's.
    #[serde(default)]
    pub was_killed_by_host: bool,
}

/// One lease's folder.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Only a cluster's node keeps them.
    pub fn inputs(&self) -> PathBuf {
        self.0.join("inputs.tar")
    }

    pub fn outputs(&self) -> PathBuf {
        self.0.join("outputs.tar")
    }

    /// The volume's objects.
    pub fn volume(&self) -> PathBuf {
        self.0.join("volume")
    }

    /// The list of downloads, and each one until it is in the container.
    pub fn downloads(&self) -> PathBuf {
        self.0.join("downloads")
    }

    fn record(&self) -> PathBuf {
        self.0.join("job.json")
    }

    /// None if the worker was killed before it had written one.
    pub fn read(&self) -> Result<Option<Record>> {
        let path = self.record();
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                let record: Record = serde_json::from_slice(&bytes?)?;
                ensure!(record.version == VERSION, "it has version {}; upgrade ionet", record.version);
                Ok(Some(record))
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write(&self, record: &Record) -> Result<()> {
        let mut file = self.stage()?;
        file.write_all(&serde_json::to_vec(record)?)?;
        Self::keep(file, &self.record())
    }

    /// What a new file may take: at most `most_bytes`, and never the last of the host's disk.
    pub fn room(&self, most_bytes: u64) -> Result<u64> {
        Ok(self.free_bytes()?.saturating_sub(RESERVE_BYTES).min(most_bytes))
    }

    /// What one more job may leave. All of a device's jobs together keep at most half of the disk that would
    /// be free without them.
    pub fn room_to_keep(&self) -> Result<u64> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let files = self
            .0
            .parent()
            .into_iter()
            .flat_map(entries)
            .flat_map(|job| entries(&job.path()).chain(entries(&Self(job.path()).volume())));
        let kept =
            files.filter_map(|file| file.metadata().ok()).fold(0, |sum, file| file.len().saturating_add(sum));
        Ok(self.free_bytes()?.saturating_sub(kept) / 2)
    }

    fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.0)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// A file that only the worker's user can read, and that vanishes unless it is kept.
    pub fn stage(&self) -> Result<NamedTempFile> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created
            .and_then(|()| files::stage(&self.0))
            .with_context(|| format!("cannot write in {}", self.0.display()))
    }

    pub fn keep(file: NamedTempFile, path: &Path) -> Result<()> {
        files::keep(file, path).map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the half-written files of a process that was killed. They may hold secrets.
    pub fn clear_staged(&self) -> Result<()> {
        Ok(files::clear_staged(&self.0)?)
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_dir_all(&self.0).with_context(|| format!("cannot remove {}", self.0.display()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_released_record_opens_whole() {
        for bytes in ionet_testkit::released::frozen("job.json") {
            let scratch = tempfile::TempDir::new().unwrap();
            let folder = Folder(scratch.path().into());
            fs::write(folder.record(), &bytes).unwrap();
            let record = folder.read().unwrap().unwrap();
            let (then, now) =
                (serde_json::from_slice::<Value>(&bytes).unwrap(), serde_json::to_value(&record).unwrap());
            assert!(ionet_testkit::released::holds(&now, &then), "{now}");
            // A replacement is given this text, and a renter's older command sends the like.
            Spec::from_json(record.spec_json.unwrap().as_bytes()).unwrap();
        }
    }
}
