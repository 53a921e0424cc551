//! A volume's objects in a folder of this machine, where saves are made and restored.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_job::Saved;
use ionet_support::files;
use tokio::task::spawn_blocking;

use super::format::{Reader, is_object, pack_name, save_name};
use crate::MAX_REQUESTS;

const MAX_SAVE_BYTES: u64 = 8 << 30;

/// Where objects can be fetched from.
#[async_trait]
pub trait Source: Send + Sync {
    /// Gives false if there is no such object. It fails for one that is over `most_bytes`.
    async fn get(&self, name: &str, to: &Path, most_bytes: u64) -> Result<bool>;
}

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    /// It is made if it is missing, for its owner alone.
    pub fn open(path: PathBuf) -> Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn save_path(&self, saved: &Saved) -> PathBuf {
        self.0.join(save_name(&saved.hash))
    }

    /// The names and sizes of all that a save needs, with the save itself last.
    pub async fn objects_of(&self, saved: &Saved) -> Result<Vec<(String, u64)>> {
        let path = self.save_path(saved);
        let own = (save_name(&saved.hash), path.metadata().context("the volume's save is missing")?.len());
        let packs = spawn_blocking(move || Reader::open(&path)?.packs()).await??;
        Ok(packs.iter().map(|pack| (pack_name(pack.id), pack.bytes.into())).chain([own]).collect())
    }

    /// Fetches the save, without its packs.
    pub async fn fetch_save(&self, source: &dyn Source, saved: &Saved, most_bytes: u64) -> Result<()> {
        let path = self.save_path(saved);
        if path.exists() {
            return Ok(());
        }
        let staged = files::stage(&self.0)?;
        let is_found =
            source.get(&save_name(&saved.hash), staged.path(), most_bytes.min(MAX_SAVE_BYTES)).await?;
        ensure!(is_found, "the volume's save is missing");
        let hash = saved.hash;
        spawn_blocking(move || {
            let is_whole =
                blake3::Hasher::new().update_reader(File::open(staged.path())?)?.finalize() == hash;
            ensure!(is_whole, "the volume's save is damaged");
            Ok(files::keep(staged, &path).map(drop)?)
        })
        .await?
    }

    /// Fetches what it lacks of a save. After a failure, what has arrived stays. `progress` gets the bytes done and due.
    pub async fn fetch(
        &self,
        source: &dyn Source,
        saved: &Saved,
        most_bytes: u64,
        progress: impl Fn(u64, u64) + Sync,
    ) -> Result<()> {
        self.fetch_save(source, saved, most_bytes).await?;
        let mut lacking = self.objects_of(saved).await?;
        lacking.retain(|(name, _)| !self.0.join(name).exists());
        let (done, due) = (AtomicU64::new(0), lacking.iter().map(|(_, bytes)| bytes).sum());
        ensure!(due <= most_bytes, "the disk has no room for the volume's {}", bytesize::ByteSize(due));
        let (done, progress) = (&done, &progress);
        let fetch = |(name, bytes): (String, u64)| async move {
            self.fetch_object(source, &name, bytes).await?;
            progress(done.fetch_add(bytes, Ordering::Relaxed) + bytes, due);
            Ok(())
        };
        stream::iter(lacking).map(fetch).buffer_unordered(MAX_REQUESTS).try_collect().await
    }

    pub async fn fetch_object(&self, source: &dyn Source, name: &str, bytes: u64) -> Result<()> {
        let (staged, path) = (files::stage(&self.0)?, self.0.join(name));
        ensure!(source.get(name, staged.path(), bytes).await?, "the volume's {name} is missing");
        ensure!(staged.path().metadata()?.len() == bytes, "the volume's {name} is cut short");
        Ok(spawn_blocking(move || files::keep(staged, &path)).await?.map(drop)?)
    }

    /// Removes every other object, and what a killed process left half written.
    pub fn keep_only<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let kept: HashSet<&str> = names.into_iter().map(String::as_str).collect();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(|name| is_object(name) && !kept.contains(name)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(files::clear_staged(&self.0)?)
    }
}

#[async_trait]
impl Source for Folder {
    async fn get(&self, name: &str, to: &Path, _most_bytes: u64) -> Result<bool> {
        let path = self.0.join(name);
        Ok(path.exists() && tokio::fs::copy(path, to).await.map(|_| true)?)
    }
}
