//! Copying between volumes, and between a volume and a plain folder.

use std::path::Path;

use anyhow::Context;
use ionet_job::Saved;
use ionet_store::volume::{Folder, Head, Scan};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::Volume;
use crate::{Error, Result};

impl Volume {
    /// Writes its latest save as plain files, in a folder that is new or empty. It appears whole or not at all.
    pub async fn export(&self, to: &Path) -> Result<Saved> {
        if to.exists() && std::fs::read_dir(to).map_or(true, |mut entries| entries.next().is_some()) {
            return Err(Error::InvalidInput(format!(
                "{} is not an empty folder; name a new one",
                to.display()
            )));
        }
        let _alone = self.lock().await?;
        let (saved, (objects, _scratch)) = (self.latest().await?, self.workspace()?);
        objects.fetch(&*self.place()?, &saved, u64::MAX, |_, _| {}).await?;
        let to = std::path::absolute(to)?;
        let beside = to.parent().context("name a folder below /")?;
        let staged =
            std::fs::create_dir_all(beside).and_then(|()| TempDir::with_prefix_in(".ionet-", beside));
        let staged = staged.with_context(|| format!("cannot write in {}", beside.display()))?;
        let restore = move || {
            objects.restore(&saved, staged.path(), None, u64::MAX)?;
            anyhow::Ok(std::fs::rename(staged.path(), to)?)
        };
        spawn_blocking(restore).await.map_err(anyhow::Error::from)??;
        Ok(saved)
    }

    /// Makes this volume, which must not exist, of a folder's files.
    pub async fn import(&self, from: &Path) -> Result<Saved> {
        if !from.is_dir() {
            return Err(Error::InvalidInput(format!("{} is not a folder", from.display())));
        }
        let (tree, (objects, _scratch)) = (from.to_owned(), self.scratch()?);
        let fill = async {
            let objects = objects.clone();
            let scan = move || {
                objects.save(Scan {
                    tree: &tree,
                    last: None,
                    is_live: false,
                    disk_bytes: u64::MAX,
                    room_bytes: u64::MAX,
                })
            };
            anyhow::Ok(spawn_blocking(scan).await??.saved)
        };
        self.create(&objects, fill).await
    }

    /// Makes this volume, which must not exist, of another's latest save.
    pub async fn copy_from(&self, source: &Self) -> Result<Saved> {
        let (objects, _scratch) = self.scratch()?;
        let fill = async {
            let _alone = source.lock().await?;
            let saved = source.latest().await?;
            objects.fetch(&*source.place()?, &saved, u64::MAX, |_, _| {}).await.map(|()| saved)
        };
        self.create(&objects, fill).await
    }

    /// `fill` puts a save in `objects`.
    async fn create(
        &self,
        objects: &Folder,
        fill: impl Future<Output = anyhow::Result<Saved>>,
    ) -> Result<Saved> {
        let _alone = self.claim_for_a_launch().await?;
        if self.head().await?.is_some() {
            return Err(Error::InvalidInput(format!(
                "the volume `{}` exists; remove it first, or choose another name",
                self.name
            )));
        }
        let (saved, place) = (fill.await?, self.place()?);
        place.take(objects, &objects.objects_of(&saved).await?).await?;
        let mut head = Head::empty(&self.name);
        head.saved = Some(saved);
        place.write_head(&head).await?;
        Ok(saved)
    }

    async fn latest(&self) -> Result<Saved> {
        self.head().await?.and_then(|head| head.saved).ok_or_else(|| Error::UnknownVolume(self.name.clone()))
    }

    /// A folder of this machine that can hold its objects: its own, or one that goes with the second value.
    pub(super) fn workspace(&self) -> Result<(Folder, Option<TempDir>)> {
        self.folder()?.map_or_else(|| self.scratch(), |own| Ok((own, None)))
    }

    fn scratch(&self) -> Result<(Folder, Option<TempDir>)> {
        std::fs::create_dir_all(self.progress.scratch_folder())?;
        let scratch = TempDir::new_in(self.progress.scratch_folder())?;
        Ok((Folder::open(scratch.path().into())?, Some(scratch)))
    }
}
