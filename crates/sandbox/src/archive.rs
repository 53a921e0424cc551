//! Rewriting tar archives as they stream.

use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tar::{Archive, Builder, Entry, EntryType, Header};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::io::{StreamReader, SyncIoBridge};

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
pub(crate) struct Owner {
    pub user: u64,
    pub group: u64,
}

impl Owner {
    pub fn take(self, header: &mut Header) {
        header.set_uid(self.user);
        header.set_gid(self.group);
    }

    /// `user` is an image's, and `passwd` the text of its /etc/passwd.
    pub fn named(user: &str, passwd: &str) -> Option<Self> {
        let (user, group) = user.split_once(':').unwrap_or((user, ""));
        let account = passwd.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, id, group, ..] if name == user || id == user => Some((id, group)),
            _ => None,
        });
        let (id, own_group) = account.unwrap_or((user, "0"));
        Some(Self { user: id.parse().ok()?, group: group.parse().or(own_group.parse()).ok()? })
    }
}

/// A header with the entry's kind, size, mode and time, and no name yet.
pub(crate) fn header_like(entry: &Entry<impl Read>, owner: Owner) -> io::Result<Header> {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry.header().entry_type());
    header.set_size(entry.size());
    header.set_mode(entry.header().mode()?);
    header.set_mtime(entry.header().mtime()?);
    owner.take(&mut header);
    Ok(header)
}

/// For a blocking thread.
pub(crate) fn reader(chunks: BoxStream<'static, Result<Bytes>>) -> impl Read {
    SyncIoBridge::new(StreamReader::new(chunks.map_err(io::Error::other)))
}

/// What `write` writes on a blocking thread, and then its error if it fails.
pub(crate) fn streamed(
    write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static,
) -> BoxStream<'static, Result<Bytes>> {
    let (sender, receiver) = mpsc::channel(4);
    let writing = spawn_blocking(move || {
        let mut writer = BufWriter::with_capacity(CHUNK_BYTES, Chunks(sender));
        write(&mut writer)?;
        Ok(writer.flush()?)
    });
    until_done(receiver, writing)
}

/// The chunks that a task sends, and then its error if it fails.
pub(crate) fn until_done(
    chunks: mpsc::Receiver<Bytes>,
    task: tokio::task::JoinHandle<Result<()>>,
) -> BoxStream<'static, Result<Bytes>> {
    let all = stream::try_unfold((chunks, task), |(mut chunks, task)| async move {
        match chunks.recv().await {
            Some(chunk) => Ok(Some((chunk, (chunks, task)))),
            None => task.await?.map(|()| None),
        }
    });
    all.boxed()
}

struct Chunks(mpsc::Sender<Bytes>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The folders between `workdir` and an entry become the owner's too, where an engine would make them root's.
pub(crate) fn owned_by(
    owner: Owner,
    workdir: Option<PathBuf>,
    tar: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> BoxStream<'static, Result<Bytes>> {
    let tar = tar.err_into().boxed();
    streamed(move |writer| {
        let (mut builder, mut folders) = (Builder::new(writer), HashSet::new());
        for entry in Archive::new(reader(tar)).entries()? {
            let mut entry = entry?;
            let (mut header, path) = (header_like(&entry, owner)?, entry.path()?.into_owned());
            let name = path.strip_prefix("/").unwrap_or(&path);
            let is_below =
                |folder: &&Path| workdir.as_ref().is_some_and(|top| folder.starts_with(top) && folder != top);
            for folder in Vec::from_iter(name.ancestors().take_while(is_below)).into_iter().rev() {
                let is_new =
                    (folder != name || header.entry_type().is_dir()) && folders.insert(folder.to_owned());
                if is_new && folder != name {
                    let mut made = header.clone();
                    made.set_entry_type(EntryType::Directory);
                    made.set_mode(0o755);
                    made.set_size(0);
                    builder.append_data(&mut made, folder, io::empty())?;
                }
            }
            // The header holds only whole seconds.
            let time =
                entry.pax_extensions()?.into_iter().flatten().flatten().find(|one| one.key() == Ok("mtime"));
            builder.append_pax_extensions(time.map(|time| ("mtime", time.value_bytes())))?;
            match entry.link_name()?.map(|target| target.into_owned()) {
                Some(target) => builder.append_link(&mut header, name, target)?,
                None if name == Path::new("") || header.entry_type() == EntryType::XGlobalHeader => {}
                None => builder.append_data(&mut header, name, entry)?,
            }
        }
        Ok(builder.finish()?)
    })
}

/// The start of an archive's first file.
pub(crate) async fn first_text(tar: BoxStream<'static, Result<Bytes>>, most_bytes: u64) -> Result<String> {
    spawn_blocking(move || {
        let mut archive = Archive::new(reader(tar));
        let file = archive.entries()?.next().context("the archive is empty")??;
        Ok(io::read_to_string(file.take(most_bytes))?)
    })
    .await?
}
