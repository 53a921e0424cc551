//! Where a volume is kept between runs: a folder of the renter's, or a folder of their bucket.

use std::collections::HashSet;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_job::Saved;
use ionet_support::files;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Folder, Source, is_object};
use crate::{Bucket, MAX_REQUESTS};

const VERSION: u16 = 1;
const HEAD: &str = "head.json";
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_OBJECTS: usize = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    version: u16,
    pub name: String,
    /// None until the first save.
    pub saved: Option<Saved>,
    /// The job that has the volume, until its last save is here.
    pub run: Option<Run>,
    /// It grows with each job that takes the volume, and no job writes over a later one's head.
    pub generation: u64,
    /// Why the last job's last save failed, if it did.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The network's id, in hex.
    pub network: String,
    pub cluster: String,
}

impl Head {
    pub fn empty(name: &str) -> Self {
        Self { version: VERSION, name: name.into(), saved: None, run: None, generation: 0, fault: None }
    }

    /// For the next job, or for whoever else writes the volume.
    pub fn passed_to(self, run: Option<Run>) -> Self {
        // By the clock too, so that a volume that is removed and made again begins above its old self.
        let now = UNIX_EPOCH.elapsed().map_or(0, |age| age.as_millis() as u64);
        Self { run, generation: self.generation.saturating_add(1).max(now), fault: None, ..self }
    }

    pub fn is_held_by(&self, cluster: &str) -> bool {
        self.run.as_ref().is_some_and(|run| run.cluster == cluster)
    }
}

#[async_trait]
pub trait Place: Source {
    /// For people.
    fn address(&self) -> String;
    async fn put(&self, name: &str, from: &Path) -> Result<()>;
    async fn delete(&self, name: &str) -> Result<()>;
    async fn names(&self) -> Result<Vec<String>>;
    async fn put_head(&self, json: &Path, generation: u64) -> Result<()>;

    async fn head(&self) -> Result<Option<Head>> {
        let file = NamedTempFile::new()?;
        let read = async {
            if !self.get(HEAD, file.path(), MAX_HEAD_BYTES).await? {
                return Ok(None);
            }
            let head: Head = serde_json::from_slice(&std::fs::read(file.path())?)?;
            ensure!(head.version == VERSION, "it has version {}; upgrade ionet", head.version);
            Ok(Some(head))
        };
        read.await.with_context(|| format!("cannot read the volume at {}", self.address()))
    }

    async fn write_head(&self, head: &Head) -> Result<()> {
        let file = NamedTempFile::new()?;
        std::fs::write(file.path(), serde_json::to_vec_pretty(head)?)?;
        self.put_head(file.path(), head.generation).await
    }

    /// Takes over those of these objects that `from` has. Each leaves `from` as it arrives, but for a save.
    async fn take(&self, from: &Folder, objects: &[(String, u64)]) -> Result<()> {
        let held = objects
            .iter()
            .map(|(name, _)| (name.clone(), from.path().join(name)))
            .filter(|(_, path)| path.exists());
        let take = |(name, path): (String, std::path::PathBuf)| async move {
            self.put(&name, &path).await?;
            anyhow::Ok(if name.ends_with(".pack") { std::fs::remove_file(path) } else { Ok(()) }?)
        };
        stream::iter(Vec::from_iter(held)).map(take).buffer_unordered(MAX_REQUESTS).try_collect().await
    }

    /// Deletes those of `names` that are objects, and are not `needed`.
    async fn discard(&self, mut names: Vec<String>, needed: &[(String, u64)]) -> Result<()> {
        let needed: HashSet<&String> = needed.iter().map(|(name, _)| name).collect();
        names.retain(|name| is_object(name) && !needed.contains(name));
        let deletions = stream::iter(names).map(|name| async move { self.delete(&name).await });
        deletions.buffer_unordered(MAX_REQUESTS).try_collect().await
    }

    /// The head goes first, so that a kill leaves no volume with parts missing.
    async fn remove(&self) -> Result<()> {
        let names = self.names().await?;
        self.delete(HEAD).await?;
        self.discard(names, &[]).await
    }
}

#[async_trait]
impl Place for Folder {
    fn address(&self) -> String {
        self.path().display().to_string()
    }

    async fn put(&self, name: &str, from: &Path) -> Result<()> {
        let (staged, path) = (files::stage(self.path())?, self.path().join(name));
        tokio::fs::copy(from, staged.path()).await?;
        Ok(tokio::task::spawn_blocking(move || files::keep(staged, &path)).await?.map(drop)?)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        Ok(files::remove(&self.path().join(name))?)
    }

    async fn names(&self) -> Result<Vec<String>> {
        std::fs::read_dir(self.path())?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    /// Whoever writes a folder holds its lock, so there is no later generation to fear.
    async fn put_head(&self, json: &Path, _generation: u64) -> Result<()> {
        self.put(HEAD, json).await
    }
}

pub struct InBucket {
    bucket: Bucket,
    address: String,
    prefix: String,
}

impl InBucket {
    /// `folder` lies under the store's prefix, and ends in a slash.
    pub fn new(bucket: Bucket, store: &ionet_job::Store, folder: &str) -> Self {
        let prefix = format!("{}{folder}", store.prefix);
        Self { bucket, address: format!("s3://{}/{prefix}", store.bucket), prefix }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

#[async_trait]
impl Source for InBucket {
    async fn get(&self, name: &str, to: &Path, most_bytes: u64) -> Result<bool> {
        Ok(self.bucket.get(&self.key(name), to, most_bytes).await?)
    }
}

#[async_trait]
impl Place for InBucket {
    fn address(&self) -> String {
        self.address.clone()
    }

    async fn put(&self, name: &str, from: &Path) -> Result<()> {
        self.bucket.put_file(&self.key(name), from).await
    }

    async fn delete(&self, name: &str) -> Result<()> {
        Ok(self.bucket.delete(&self.key(name)).await?)
    }

    async fn names(&self) -> Result<Vec<String>> {
        let objects = self.bucket.list(&self.prefix, MAX_OBJECTS).await?;
        Ok(objects
            .iter()
            .filter_map(|object| object.key.strip_prefix(&self.prefix))
            .map(String::from)
            .collect())
    }

    async fn put_head(&self, json: &Path, generation: u64) -> Result<()> {
        self.bucket.fenced(generation).put_file(&self.key(HEAD), json).await
    }
}
