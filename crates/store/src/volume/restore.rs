//! Making a tree of files from a save.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use ionet_job::Saved;
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

use super::format::*;
use super::scan::CLOCK_TICK;
use super::{Folder, Scanned};

/// What an entry counts for at least, so that empty ones cannot use up the inodes.
const MIN_ENTRY_BYTES: u64 = 512;

/// A user and a group.
pub type Owner = (u32, u32);

struct Restorer<'a> {
    folder: &'a Folder,
    owner: Option<Owner>,
    /// The pack that was read last.
    pack: Option<(u64, File)>,
    buffer: Vec<u8>,
}

impl Folder {
    /// It blocks. `tree` must be empty, and nothing else may write to it meanwhile. Every chunk is checked.
    pub fn restore(
        &self,
        saved: &Saved,
        tree: &Path,
        owner: Option<Owner>,
        most_bytes: u64,
    ) -> Result<Scanned> {
        let mut restorer = Restorer { folder: self, owner, pack: None, buffer: Vec::new() };
        let (root, mut reader) = (OwnedFd::from(File::open(tree)?), Reader::open(&self.save_path(saved))?);
        // A folder gets its mode and time only once it has been filled.
        let (mut open, mut room) = (Vec::<(OwnedFd, Entry)>::new(), most_bytes);
        loop {
            let entry = reader.next_entry()?;
            for (folder, entry) in open.drain(entry.as_ref().map_or(0, |entry| entry.depth.into())..).rev() {
                restorer.finish(&folder, &entry)?;
            }
            let Some(entry) = entry else { break };
            room = room
                .checked_sub(size_on_disk(&entry))
                .with_context(|| format!("it is over {}", ByteSize(most_bytes)))?;
            let made = restorer.make(open.last().map_or(&root, |(folder, _)| folder), &entry);
            let named = || format!("cannot restore {:?}", String::from_utf8_lossy(&reader.path.join(&b'/')));
            open.extend(made.with_context(named)?.map(|folder| (folder, entry)));
        }
        let true_before = SystemTime::now();
        // So that whatever changes next has a later time.
        std::thread::sleep(CLOCK_TICK);
        Ok(Scanned { saved: *saved, true_before })
    }
}

impl Restorer<'_> {
    /// Gives the folder, if the entry is one. No step takes a name that exists, so none can follow a link.
    fn make(&mut self, parent: &OwnedFd, entry: &Entry) -> Result<Option<OwnedFd>> {
        let (name, usual) = (&entry.name[..], OFlags::NOFOLLOW | OFlags::CLOEXEC);
        match &entry.content {
            Content::Folder => {
                fs::mkdirat(parent, name, Mode::RWXU)?;
                return Ok(Some(fs::openat(parent, name, usual | OFlags::DIRECTORY, Mode::empty())?));
            }
            Content::Link(target) => {
                fs::symlinkat(&target[..], parent, name)?;
                if let Some((user, group)) = self.ids() {
                    fs::chownat(parent, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?;
                }
                fs::utimensat(parent, name, &times(entry), AtFlags::SYMLINK_NOFOLLOW)?;
            }
            Content::File(chunks) => {
                let flags = usual | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let file = File::from(fs::openat(parent, name, flags, Mode::RUSR)?);
                self.fill(&file, chunks)?;
                self.finish(&file.into(), entry)?;
            }
        }
        Ok(None)
    }

    fn fill(&mut self, file: &File, chunks: &[Chunk]) -> Result<()> {
        let mut offset = 0;
        for chunk in chunks {
            ensure!(chunk.bytes as usize <= CHUNK_BYTES, "its save is damaged");
            if chunk.pack != NO_PACK {
                let pack = match self.pack.take().filter(|(id, _)| *id == chunk.pack) {
                    Some((_, pack)) => pack,
                    None => File::open(self.folder.path().join(pack_name(chunk.pack)))
                        .context("its pack is missing")?,
                };
                self.buffer.resize(chunk.bytes as usize, 0);
                pack.read_exact_at(&mut self.buffer, chunk.offset.into()).context("its pack is cut short")?;
                ensure!(hash_chunk(&self.buffer) == chunk.hash, "its pack is damaged");
                file.write_all_at(&self.buffer, offset)?;
                self.pack = Some((chunk.pack, pack));
            }
            offset += u64::from(chunk.bytes);
        }
        Ok(file.set_len(offset)?)
    }

    fn finish(&self, made: &OwnedFd, entry: &Entry) -> Result<()> {
        if let Some((user, group)) = self.ids() {
            fs::fchown(made, Some(user), Some(group))?;
        }
        // A host's save must not leave a program that runs as whoever restored it.
        let allowed = if matches!(entry.content, Content::Folder) { 0o3777 } else { 0o777 };
        fs::fchmod(made, Mode::from_raw_mode((entry.mode & allowed) as _))?;
        Ok(fs::futimens(made, &times(entry))?)
    }

    fn ids(&self) -> Option<(Uid, Gid)> {
        self.owner.map(|(user, group)| (Uid::from_raw(user), Gid::from_raw(group)))
    }
}

fn size_on_disk(entry: &Entry) -> u64 {
    let chunks = if let Content::File(chunks) = &entry.content { &chunks[..] } else { &[] };
    let stored = chunks.iter().filter(|chunk| chunk.pack != NO_PACK).map(|chunk| u64::from(chunk.bytes));
    stored.sum::<u64>().max(MIN_ENTRY_BYTES)
}

fn times(entry: &Entry) -> Timestamps {
    let time = Timespec { tv_sec: entry.modified.0, tv_nsec: entry.modified.1.into() };
    Timestamps { last_access: time, last_modification: time }
}
