//! Where a worker keeps its files in a home folder. Several workers can share one.

use std::path::{Path, PathBuf};

use ionet_client::Pubkey;

/// Where `device register` keeps the worker key that it makes.
pub fn worker_key_path(home: &Path, device: &Pubkey) -> PathBuf {
    home.join("workers").join(format!("{device}.json"))
}

/// The file of [`crate::pauses::Pauses`], which every worker with this home obeys.
pub fn pauses_path(home: &Path) -> PathBuf {
    home.join("pauses.json")
}

pub(crate) fn cards_path(home: &Path) -> PathBuf {
    home.join("cards.json")
}

pub(crate) fn jobs_path(home: &Path, device: &Pubkey) -> PathBuf {
    home.join("jobs").join(device.to_string())
}

pub(crate) fn receipts_path(home: &Path, device: &Pubkey) -> PathBuf {
    home.join("receipts").join(device.to_string())
}

pub(crate) fn uptime_path(home: &Path, device: &Pubkey) -> PathBuf {
    home.join("uptime").join(format!("{device}.json"))
}
