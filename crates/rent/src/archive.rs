//! Files to and from a node, as tar archives.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use tempfile::TempDir;
use tokio::io::{AsyncRead, DuplexStream};
use tokio::task::spawn_blocking;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::inputs::{Entry, Kind, Selection};

const CHUNK_BYTES: u32 = 256 << 10;
/// An entry's own header, and the two blocks that give its exact time.
const HEADER_BYTES: u64 = 3 * 512;

/// An archive in a nameless file, so that an unreadable input is found before anything is paid or sent.
pub struct Archive {
    file: Arc<File>,
    pub bytes: u64,
}

impl Archive {
    /// The file is made in `scratch`.
    pub async fn new(selection: Selection, scratch: PathBuf) -> Result<Self> {
        spawn_blocking(move || {
            fs::create_dir_all(&scratch)?;
            let file = tempfile::tempfile_in(&scratch)?;
            pack(&selection, &file)?;
            Ok(Self { bytes: file.metadata()?.len(), file: file.into() })
        })
        .await?
    }

    /// Keeps an archive that a node sends.
    pub async fn receive(mut tar: impl AsyncRead + Unpin, scratch: &Path) -> Result<Self> {
        fs::create_dir_all(scratch)?;
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(scratch)?);
        let bytes = tokio::io::copy(&mut tar, &mut file).await?;
        Ok(Self { bytes, file: file.into_std().await.into() })
    }

    /// Any number may read at once.
    pub fn reader(&self) -> impl AsyncRead + Send + Unpin + use<> {
        StreamReader::new(self.chunks())
    }

    pub async fn sha256(&self) -> io::Result<[u8; 32]> {
        let hash =
            self.chunks().try_fold(Sha256::new(), |hash, chunk| async { Ok(hash.chain_update(chunk)) });
        Ok(hash.await?.finalize().into())
    }

    fn chunks(&self) -> BoxStream<'static, io::Result<Bytes>> {
        let (file, bytes) = (self.file.clone(), self.bytes);
        let read = move |offset: u64| {
            let file = file.clone();
            let read = spawn_blocking(move || {
                let mut chunk = vec![0; (bytes - offset).min(CHUNK_BYTES.into()) as usize];
                file.read_exact_at(&mut chunk, offset).map(|()| chunk.into())
            });
            async { read.await? }
        };
        stream::iter((0..bytes).step_by(CHUNK_BYTES as usize)).then(read).boxed()
    }
}

/// Gives `send` the archive while it is being made, with about how long it will be.
pub async fn stream<F: Future<Output = crate::Result<()>>>(
    selection: Selection,
    send: impl FnOnce(DuplexStream, u64) -> F,
) -> crate::Result<()> {
    let (writer, reader) = tokio::io::duplex(CHUNK_BYTES as usize);
    let size = |entry: &Entry| if let Kind::File { bytes } = entry.kind { bytes } else { 0 };
    let bytes =
        selection.entries.values().map(|entry| HEADER_BYTES + size(entry).next_multiple_of(512)).sum();
    let writer = SyncIoBridge::new(writer);
    let packing = spawn_blocking(move || pack(&selection, writer));
    let sent = send(reader, bytes).await;
    match packing.await.map_err(anyhow::Error::from)? {
        // The pipe broke because the sending had failed.
        Err(error) if is_broken_pipe(&error) && sent.is_err() => sent,
        packed => packed.map_err(Into::into).and(sent),
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn pack(selection: &Selection, to: impl Write) -> Result<()> {
    let mut builder = Builder::new(BufWriter::with_capacity(CHUNK_BYTES as usize, to));
    for (to, entry) in &selection.entries {
        append(&mut builder, to, entry)
            .with_context(|| format!("cannot read {}", entry.source(to).display()))?;
    }
    Ok(builder.into_inner()?.flush()?)
}

/// The renter's user and group mean nothing in the container, so the entry is root's.
fn append(builder: &mut Builder<impl Write>, to: &Path, entry: &Entry) -> Result<()> {
    let name =
        to.strip_prefix("/").ok().filter(|name| !name.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (mut header, (seconds, nanoseconds)) = (Header::new_gnu(), entry.modified);
    header.set_mode(entry.mode);
    header.set_mtime(seconds);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    // The header holds whole seconds, and a cache must tell apart two edits within one.
    builder.append_pax_extensions([("mtime", format!("{seconds}.{nanoseconds:09}").as_bytes())])?;
    match &entry.kind {
        Kind::Folder => {
            header.set_entry_type(EntryType::Directory);
            Ok(builder.append_data(&mut header, name, io::empty())?)
        }
        Kind::Link { target } => {
            header.set_entry_type(EntryType::Symlink);
            Ok(builder.append_link(&mut header, name, target)?)
        }
        Kind::File { .. } => {
            header.set_entry_type(EntryType::Regular);
            let file = File::open(entry.source(to))?;
            let bytes = file.metadata()?.len();
            header.set_size(bytes);
            // A file that grows meanwhile goes as it was when it was opened.
            let mut content = file.take(bytes);
            builder.append_data(&mut header, name, &mut content)?;
            ensure!(content.limit() == 0, "it shrank while it was being read");
            Ok(())
        }
    }
}

/// Unpacks into a new folder inside `folder`. A node writes the archive, so nothing in it may land elsewhere.
pub async fn stage(tar: impl AsyncRead + Send + Unpin + 'static, folder: &Path) -> Result<TempDir> {
    let unwritable = || format!("cannot write in {}", folder.display());
    fs::create_dir_all(folder).with_context(unwritable)?;
    let staged = tempfile::Builder::new().prefix(".ionet-").tempdir_in(folder).with_context(unwritable)?;
    let mut source = SyncIoBridge::new(tar);
    let unpack = move || {
        tar::Archive::new(&mut source).unpack(&staged)?;
        // An archive that was cut between two files looks whole, but its stream does not.
        io::copy(&mut source, &mut io::sink()).map(|_| staged)
    };
    spawn_blocking(unpack).await?.context("the files did not all arrive")
}

/// Moves a file, or a folder's contents, over what is at `to`. It never follows a link.
pub fn merge(from: &Path, to: &Path) -> Result<()> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.is_dir());
    if !(is_folder(from) && is_folder(to)) {
        return fs::rename(from, to).with_context(|| format!("cannot write {}", to.display()));
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        merge(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

/// Reads only as far as the archive's first entry.
pub async fn begins_with_folder(tar: impl AsyncRead + Send + Unpin + 'static) -> Result<bool> {
    let source = SyncIoBridge::new(tar);
    spawn_blocking(move || {
        let mut archive = tar::Archive::new(source);
        let first = archive.entries()?.next().transpose()?;
        Ok(first.is_some_and(|entry| entry.header().entry_type().is_dir()))
    })
    .await?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(entries: &[(&str, Option<&str>)]) -> io::Cursor<Vec<u8>> {
        let mut builder = Builder::new(Vec::new());
        for (path, link) in entries {
            let mut header = Header::new_gnu();
            // Set directly, because the builder refuses `..`.
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_size(0);
            header.set_mode(0o644);
            if let Some(target) = link {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        io::Cursor::new(builder.into_inner().unwrap())
    }

    #[tokio::test]
    async fn a_nodes_archive_writes_nothing_outside_its_folder() {
        let root = TempDir::new().unwrap();
        let (inside, outside) = (root.path().join("in"), root.path().join("out"));
        fs::create_dir(&outside).unwrap();
        let link = ("link", outside.to_str());

        assert!(stage(archive(&[link, ("link/planted", None)]), &inside).await.is_err());
        merge(stage(archive(&[("../../out/planted", None), link]), &inside).await.unwrap().path(), &inside)
            .unwrap();
        // A second copy finds the link of the first in its way.
        assert!(
            merge(stage(archive(&[("link/planted", None)]), &inside).await.unwrap().path(), &inside).is_err()
        );
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }
}
