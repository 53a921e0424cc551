//! This process's room on the disk, for files on their way between a node and the object store.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tempfile::TempDir;

pub struct Scratch {
    folder: TempDir,
    _shared_lock: File,
}

impl Scratch {
    /// What a killed process left there goes first, unless another is using `root`.
    pub fn open(root: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        let lock = File::open(root)?;
        if lock.try_lock().is_ok() {
            fs::read_dir(root)?.try_for_each(|entry| ionet_support::files::remove(&entry?.path()))?;
        }
        lock.lock_shared()?;
        Ok(Self { folder: TempDir::new_in(root.canonicalize()?)?, _shared_lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn folder(&self) -> io::Result<TempDir> {
        TempDir::new_in(self.path())
    }

    /// It has no name.
    pub fn file(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.path())
    }
}
