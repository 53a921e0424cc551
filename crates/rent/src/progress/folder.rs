//! A renter's progress as files: `bookings/KEY` and `rentals/CLUSTER.json`.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use async_trait::async_trait;
use ionet_client::Pubkey;
use ionet_support::files;
use serde::{Deserialize, Serialize};

use super::{Claim, ProgressStore, RentalRecord};
use crate::{Error, Result};

const VERSION: u16 = 1;
const BOOKINGS: &str = "bookings";
const RENTALS: &str = "rentals";

pub struct FolderStore(PathBuf);

#[derive(Serialize, Deserialize)]
struct RentalFile {
    version: u16,
    #[serde(flatten)]
    record: RentalRecord,
}

impl FolderStore {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    fn booking_path(&self, request_key: &str) -> PathBuf {
        self.0.join(BOOKINGS).join(request_key)
    }

    fn rental_path(&self, cluster: &Pubkey) -> PathBuf {
        self.0.join(RENTALS).join(format!("{cluster}.json"))
    }
}

#[async_trait]
impl ProgressStore for FolderStore {
    async fn claim(&self, request_key: &str) -> Result<Option<Claim>> {
        let path = self.booking_path(request_key).with_extension("lock");
        let lock =
            written(&path, fs::create_dir_all(self.0.join(BOOKINGS)).and_then(|()| File::create(&path)))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Box::new(lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    async fn booking(&self, request_key: &str) -> Result<Option<Vec<u8>>> {
        read(&self.booking_path(request_key))
    }

    async fn save_booking(&self, request_key: &str, bytes: &[u8]) -> Result<()> {
        let path = self.booking_path(request_key);
        written(&path, files::write(&path, bytes))
    }

    async fn remove_booking(&self, request_key: &str) -> Result<()> {
        let path = self.booking_path(request_key);
        written(&path, files::remove(&path))
    }

    async fn rental(&self, cluster: &Pubkey) -> Result<Option<RentalRecord>> {
        let path = self.rental_path(cluster);
        let Some(bytes) = read(&path)? else { return Ok(None) };
        // The parser's own words could quote an API key.
        let fault = match serde_json::from_slice(&bytes) {
            Ok(RentalFile { version: VERSION, record }) => return Ok(Some(record)),
            Ok(RentalFile { version, .. }) => format!("has version {version}; upgrade ionet"),
            Err(error) => format!("is damaged on line {}", error.line()),
        };
        Err(Error::UnreadableProgress(format!("{} {fault}", path.display())))
    }

    async fn rentals(&self) -> Result<Vec<(Pubkey, RentalRecord)>> {
        let files = fs::read_dir(self.0.join(RENTALS)).into_iter().flatten().flatten();
        let mut rentals = Vec::new();
        for cluster in files.filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()) {
            rentals.extend(self.rental(&cluster).await.ok().flatten().map(|record| (cluster, record)));
        }
        Ok(rentals)
    }

    async fn save_rental(&self, cluster: &Pubkey, record: &RentalRecord) -> Result<()> {
        let path = self.rental_path(cluster);
        let json = serde_json::to_vec_pretty(&RentalFile { version: VERSION, record: record.clone() });
        written(&path, files::write(&path, &json.map_err(io::Error::from)?))
    }

    async fn remove_rental(&self, cluster: &Pubkey) -> Result<()> {
        let path = self.rental_path(cluster);
        written(&path, files::remove(&path))
    }

    fn scratch_folder(&self) -> PathBuf {
        self.0.clone()
    }

    /// The folders inside count for a job that is kept in the folder itself.
    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.0.clone(), self.0.join(BOOKINGS), self.0.join(RENTALS), self.volumes_folder()]
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::UnreadableProgress(format!("{}: {error}", path.display()))),
    }
}

fn written<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    Ok(outcome.with_context(|| format!("cannot write {}", path.display()))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_rental_that_the_first_release_stored_opens_whole() {
        let (folder, cluster) = (tempfile::tempdir().unwrap(), Pubkey::new_unique());
        let store = FolderStore::new(folder.path());
        let stored = r#"{"version": 1, "forwards": [8888], "ray_token": "t",
            "endpoints": [{"port": 80, "url": "http://gateway/e/", "api_key": "k"}]}"#;
        files::write(&store.rental_path(&cluster), stored.as_bytes()).unwrap();
        let record = store.rental(&cluster).await.unwrap().unwrap();
        assert_eq!(
            (record.forwards, record.ray_token.unwrap(), &*record.endpoints[0].api_key),
            (vec![8888], "t".into(), "k")
        );
    }

    #[tokio::test]
    async fn a_claim_keeps_others_out_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let store = FolderStore::new(folder.path());
        let first = store.claim("job").await.unwrap();
        assert!(first.is_some() && store.claim("job").await.unwrap().is_none());
        drop(first);
        assert!(store.claim("job").await.unwrap().is_some());
    }
}
