//! Unpacking an archive in a running job, several times as fast as an engine does.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use rustix::thread::CapabilitySet;
use tar::{Archive, Entry, EntryType};
use tokio::sync::mpsc;

use crate::archive;
use crate::disk::MIN_FILE_BYTES;
use crate::sandbox::Sandbox;

const BUFFER_BYTES: usize = 256 << 10;

impl Sandbox {
    /// Gives the disk that the files may take. They become the job's user's, wherever they go.
    pub(crate) async fn unpack_inside(
        &self,
        folder: &str,
        tar: BoxStream<'static, Result<Bytes>>,
    ) -> Result<u64> {
        // The thread cannot be cancelled, so it reads through a channel that ends when this is dropped.
        let (sender, mut chunks) = mpsc::channel(4);
        let source = archive::reader(stream::poll_fn(move |task| chunks.poll_recv(task)).boxed());
        let (folder, overrides) =
            (PathBuf::from(folder), CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER);
        let unpacked = self.among_files_with(overrides, move || unpack(&folder, source));
        tokio::join!(unpacked, feed(tar, sender)).0.context("cannot unpack the archive")
    }
}

async fn feed(mut tar: BoxStream<'static, Result<Bytes>>, to: mpsc::Sender<Result<Bytes>>) {
    loop {
        let chunk = tokio::select! {
            chunk = tar.next() => chunk,
            () = to.closed() => None,
        };
        let Some(chunk) = chunk else { return };
        to.send(chunk).await.ok();
    }
}

fn unpack(folder: &Path, tar: impl Read) -> Result<u64> {
    let (mut archive, mut bytes) = (Archive::new(BufReader::with_capacity(BUFFER_BYTES, tar)), 0u64);
    let mut buffer = vec![0; BUFFER_BYTES];
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive broke off")?;
        let path = within(folder, &entry.path()?);
        bytes = bytes.saturating_add(entry.size().saturating_add(MIN_FILE_BYTES));
        write(&mut entry, folder, &path, &mut buffer)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    // An archive that was cut between two files looks whole, but its stream does not.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context("the archive broke off")?;
    Ok(bytes)
}

/// The thread sees only the job's files, so no name can lead to the host's.
fn within(folder: &Path, name: &Path) -> PathBuf {
    folder.components().chain(name.strip_prefix("/").unwrap_or(name).components()).collect()
}

fn write(entry: &mut Entry<impl Read>, folder: &Path, path: &Path, buffer: &mut [u8]) -> Result<()> {
    let mode = entry.header().mode()? & 0o777;
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    match entry.header().entry_type() {
        EntryType::Directory if path.is_dir() => Ok(()),
        EntryType::Directory => {
            replacing(path, || fs::create_dir(path))?;
            Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
        }
        EntryType::Symlink => Ok(replacing(path, || symlink(&target, path))?),
        EntryType::Link => Ok(replacing(path, || fs::hard_link(within(folder, &target), path))?),
        EntryType::Regular => {
            let modified = modified(entry)?;
            let file =
                replacing(path, || OpenOptions::new().write(true).create_new(true).mode(mode).open(path))?;
            fill(&file, entry, buffer)?;
            // The mask has taken these two away.
            if mode & 0o022 != 0 {
                file.set_permissions(Permissions::from_mode(mode))?;
            }
            Ok(file.set_modified(modified)?)
        }
        EntryType::XGlobalHeader => Ok(()),
        _ => bail!("it is no file, folder or link"),
    }
}

/// Makes the missing folders above `path`, or removes the file that is in its place, if `create` needs that.
fn replacing<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path))?
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::remove_file(path)?,
        outcome => return outcome,
    }
    create()
}

fn fill(mut file: &File, entry: &mut Entry<impl Read>, buffer: &mut [u8]) -> Result<()> {
    let mut left = entry.size();
    while left > 0 {
        let part = &mut buffer[..left.min(BUFFER_BYTES as u64) as usize];
        entry.read_exact(part).context("the archive broke off")?;
        file.write_all(part)?;
        left -= part.len() as u64;
    }
    Ok(())
}

/// The header holds only whole seconds.
fn modified(entry: &mut Entry<impl Read>) -> Result<SystemTime> {
    let exact = entry.pax_extensions()?.into_iter().flatten().flatten().find(|one| one.key() == Ok("mtime"));
    let fraction =
        exact.and_then(|time| format!("{:0<9.9}", time.value().ok()?.split_once('.')?.1).parse().ok());
    let age = Duration::from_secs(entry.header().mtime()?)
        .saturating_add(Duration::from_nanos(fraction.unwrap_or(0)));
    UNIX_EPOCH.checked_add(age).context("its time is out of range")
}
