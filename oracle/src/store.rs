//! The oracle's folder. Each file is written whole or not at all, so a crash leaves no half.
//!
//! ```text
//! NETWORK/windows/HOUR      a window whose hour has not been posted
//! NETWORK/posted/HOUR       the same file afterwards; move it back to post a vetoed hour again
//! NETWORK/transcripts/HOUR  the window's record, then each device's transcript
//! NETWORK/epochs/HASH       epoch files
//! ```

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::epoch::{EpochFile, HourRules, Sighting};
use ionet_client::sha256;

const VERSION: u16 = 1;
/// Thirty days.
const TRANSCRIPT_HOURS: u32 = 720;

/// All that an hour's file needs, apart from the stake, which is known only once the hour is over.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Window {
    pub rules: HourRules,
    pub sightings: Vec<Sighting>,
}

#[derive(Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

impl Store {
    /// Each network has a folder of its own, so one's totals can never be posted to another.
    pub fn open(folder: &Path, network: &[u8; 32]) -> Result<Self> {
        let folder = folder.join(hex::encode(&network[..8]));
        for part in ["windows", "posted", "transcripts", "epochs"] {
            fs::create_dir_all(folder.join(part))
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(Self { folder })
    }

    pub fn has_window(&self, hour: u32) -> bool {
        self.path("windows", hour).exists() || self.path("posted", hour).exists()
    }

    pub fn save_window(&self, window: &Window, evidence: &[Vec<u8>]) -> Result<()> {
        let hour = window.rules.hour;
        write(&self.path("transcripts", hour), &borsh::to_vec(&(VERSION, evidence))?)?;
        for old in self.hours("transcripts")?.into_iter().filter(|old| old + TRANSCRIPT_HOURS <= hour) {
            fs::remove_file(self.path("transcripts", old))?;
        }
        write(&self.path("windows", hour), &borsh::to_vec(&(VERSION, window))?)
    }

    /// Oldest first.
    pub fn unposted_hours(&self) -> Result<Vec<u32>> {
        self.hours("windows")
    }

    pub fn window(&self, hour: u32) -> Result<Window> {
        let path = self.path("windows", hour);
        let bytes = fs::read(&path)?;
        ensure!(
            bytes.starts_with(&VERSION.to_le_bytes()),
            "{} is of another version; upgrade ionet",
            path.display()
        );
        borsh::from_slice(&bytes[2..])
            .with_context(|| format!("{} is damaged; remove it to skip the hour", path.display()))
    }

    pub fn mark_posted(&self, hour: u32) -> Result<()> {
        Ok(fs::rename(self.path("windows", hour), self.path("posted", hour))?)
    }

    pub fn epoch_path(&self, hash: &[u8; 32]) -> PathBuf {
        self.path("epochs", hex::encode(hash))
    }

    pub fn save_epoch(&self, bytes: &[u8]) -> Result<()> {
        write(&self.epoch_path(&sha256(bytes)), bytes)
    }

    /// `None` if the file is missing or damaged.
    pub fn epoch(&self, hash: &[u8; 32]) -> Option<EpochFile> {
        EpochFile::decode_checked(&fs::read(self.epoch_path(hash)).ok()?, hash).ok()
    }

    fn path(&self, part: &str, name: impl ToString) -> PathBuf {
        self.folder.join(part).join(name.to_string())
    }

    fn hours(&self, part: &str) -> Result<Vec<u32>> {
        let entries = fs::read_dir(self.folder.join(part))?;
        let mut hours: Vec<u32> =
            entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        hours.sort_unstable();
        Ok(hours)
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("a stored file has a folder")?)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}
