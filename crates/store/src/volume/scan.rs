//! Making a save of a tree of files, with new packs for only the chunks that the last save lacks.
//!
//! A job changes the tree meanwhile, and a worker reads it as root. So every step is relative to an open folder, and
//! follows no link.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use borsh::BorshSerialize;
use bytesize::ByteSize;
use ionet_job::Saved;
use ionet_support::files;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, openat, readlinkat, statat};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::Folder;
use super::format::*;

/// A file's times come from a clock that is up to a tick behind.
pub(super) const CLOCK_TICK: Duration = Duration::from_millis(20);
/// A file of at least this size, which has shrunk and has only just been written to, is taken to be half rewritten.
const CHECKPOINT_BYTES: u64 = 1 << 20;
const REWRITING: Duration = Duration::from_secs(5);
/// Holes and hard links take no disk, and must not make a save endless.
const MAX_BYTES_PER_DISK_BYTE: u64 = 16;

pub struct Scan<'a> {
    pub tree: &'a Path,
    pub last: Option<Scanned>,
    /// Whether a job may be writing to the tree.
    pub is_live: bool,
    /// The most that the tree can take on its disk.
    pub disk_bytes: u64,
    /// The most that the new packs may take.
    pub room_bytes: u64,
}

/// A save, and how it stands to the tree that it was made of or restored to.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Scanned {
    pub saved: Saved,
    /// A file that last changed before this is as the save has it.
    pub true_before: SystemTime,
}

impl Folder {
    /// It blocks. If nothing has changed, the save is the last one.
    pub fn save(&self, scan: Scan) -> Result<Scanned> {
        let began = SystemTime::now();
        // A write through a memory map changes a file's times only if its page was clean.
        #[cfg(target_os = "linux")]
        if scan.is_live {
            rustix::fs::syncfs(File::open(scan.tree)?)?;
        }
        let read_last = || scan.last.map(|last| Reader::open(&self.save_path(&last.saved))).transpose();
        let old_packs = read_last()?.map(Reader::packs).transpose()?.unwrap_or_default();
        // What is left in a pack that is mostly dead gets packed again, so that the old one can go.
        let kept_packs = old_packs.iter().filter(|pack| pack.live_bytes >= pack.bytes / 2);
        let mut scanner = Scanner {
            packer: Packer {
                folder: self,
                known: kept_packs.map(|pack| (pack.id, pack.bytes)).collect(),
                live: BTreeMap::new(),
                id: new_pack_id(),
                buffer: Vec::new(),
                room_bytes: scan.room_bytes,
            },
            last: read_last()?,
            last_entry: None,
            output: BufWriter::with_capacity(CHUNK_BYTES, files::stage(self.path())?),
            path: Vec::new(),
            buffer: Vec::with_capacity(CHUNK_BYTES),
            totals: (0, 0),
            scan: &scan,
        };
        scanner.output.write_all(MAGIC)?;
        scanner.advance_last()?;
        let walked = scanner.walk(File::open(scan.tree)?.into());
        walked.with_context(|| {
            format!("cannot save {:?}", String::from_utf8_lossy(&scanner.path.join(&b'/')))
        })?;

        let Scanner { mut packer, mut output, totals: (count, bytes), .. } = scanner;
        packer.seal()?;
        let sizes: HashMap<u64, u32> =
            old_packs.iter().map(|pack| (pack.id, pack.bytes)).chain(packer.known).collect();
        for (id, live_bytes) in packer.live {
            Record::Pack(Pack { id, bytes: sizes[&id], live_bytes }).serialize(&mut output)?;
        }
        let mut staged = output.into_inner()?;
        staged.rewind()?;
        let hash = *blake3::Hasher::new().update_reader(&staged)?.finalize().as_bytes();
        let true_before = began - CLOCK_TICK;
        if let Some(last) = scan.last.filter(|last| last.saved.hash == hash) {
            return Ok(Scanned { true_before, ..last });
        }
        let saved =
            Saved { hash, files: count, bytes, at: began.duration_since(UNIX_EPOCH)?.as_secs().try_into()? };
        files::keep(staged, &self.save_path(&saved))?;
        Ok(Scanned { saved, true_before })
    }
}

struct Scanner<'a> {
    scan: &'a Scan<'a>,
    packer: Packer<'a>,
    /// Both saves are in one order, so the last is read alongside, and neither is held in memory.
    last: Option<Reader>,
    last_entry: Option<Entry>,
    output: BufWriter<NamedTempFile>,
    path: Vec<Vec<u8>>,
    buffer: Vec<u8>,
    /// Of files, and of their bytes.
    totals: (u64, u64),
}

impl Scanner<'_> {
    fn walk(&mut self, folder: OwnedFd) -> Result<()> {
        ensure!(self.path.len() <= MAX_DEPTH, "it is nested over {MAX_DEPTH} folders deep");
        let names = Dir::read_from(&folder)?.map(|entry| entry.map(|entry| entry.file_name().to_owned()));
        let mut names: Vec<CString> = names.collect::<Result<_, _>>()?;
        names.retain(|name| !matches!(name.as_bytes(), b"." | b".."));
        names.sort_unstable();
        for name in names {
            self.path.push(name.as_bytes().into());
            self.visit(&folder, &name)?;
            self.path.pop();
        }
        Ok(())
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields have other types on other systems")]
    fn visit(&mut self, folder: &OwnedFd, name: &CStr) -> Result<()> {
        let Some(about) = unless_gone(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))? else {
            return Ok(());
        };
        let mut entry = Entry {
            depth: (self.path.len() - 1).try_into()?,
            name: name.to_bytes().into(),
            mode: about.st_mode as u32 & 0o7777,
            modified: (about.st_mtime as i64, about.st_mtime_nsec as u32),
            content: Content::Folder,
        };
        match FileType::from_raw_mode(about.st_mode) {
            FileType::Directory => {
                let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                let Some(inner) = unless_gone(openat(folder, name, flags, Mode::empty()))? else {
                    return Ok(());
                };
                self.write(entry)?;
                self.walk(inner)
            }
            FileType::Symlink => {
                let Some(target) = unless_gone(readlinkat(folder, name, Vec::new()))? else { return Ok(()) };
                self.write(Entry { content: Content::Link(target.into_bytes()), ..entry })
            }
            FileType::RegularFile => {
                let (modified, mode, old) = self.last_file()?.unwrap_or_default();
                let is_usable = old.iter().all(|chunk| self.packer.holds(chunk));
                let was_held_back = mode & HELD_BACK != 0;
                let is_same = modified == entry.modified && !was_held_back && self.is_untouched(&about, &old);
                // Only once, since a database that has shrunk may never rest.
                if !was_held_back && self.is_half_rewritten(&about, &old) {
                    (entry.modified, entry.mode) = (modified, entry.mode | HELD_BACK);
                } else if !(is_same && is_usable) {
                    let Some(file) = open_file(folder, name)? else { return Ok(()) };
                    let chunks = self.read(file, &old)?;
                    return self.write(Entry { content: Content::File(chunks), ..entry });
                }
                self.write(Entry { content: Content::File(old), ..entry })
            }
            // Sockets, pipes and devices hold no data.
            _ => Ok(()),
        }
    }

    fn is_untouched(&self, about: &Stat, old: &[Chunk]) -> bool {
        let is_older = self.scan.last.is_some_and(|last| changed_at(about) < last.true_before);
        is_older && about.st_size as u64 == size_of_file(old)
    }

    /// Its last whole copy is worth more than the start of its next.
    fn is_half_rewritten(&self, about: &Stat, old: &[Chunk]) -> bool {
        let (old_bytes, is_fresh) = (size_of_file(old), changed_at(about) + REWRITING > SystemTime::now());
        self.scan.is_live && old_bytes >= CHECKPOINT_BYTES && (about.st_size as u64) < old_bytes && is_fresh
    }

    /// A file that grows meanwhile is read only as far as it was.
    fn read(&mut self, file: File, old: &[Chunk]) -> Result<Vec<Chunk>> {
        let bytes = file.metadata()?.len();
        let most = self.scan.disk_bytes.saturating_mul(MAX_BYTES_PER_DISK_BYTE).saturating_sub(self.totals.1);
        ensure!(bytes <= MAX_FILE_BYTES, "it is over {}", ByteSize(MAX_FILE_BYTES));
        ensure!(
            bytes <= most,
            "with their holes and hard links, the files are over {MAX_BYTES_PER_DISK_BYTE} times the job's disk"
        );
        let (mut file, mut chunks) = (file.take(bytes), Vec::new());
        loop {
            self.buffer.clear();
            if (&mut file).take(CHUNK_BYTES as u64).read_to_end(&mut self.buffer)? == 0 {
                return Ok(chunks);
            }
            let hash = hash_chunk(&self.buffer);
            chunks.push(
                match old.get(chunks.len()).filter(|old| old.hash == hash && self.packer.holds(old)) {
                    Some(&unchanged) => unchanged,
                    None => self.packer.add(hash, &self.buffer)?,
                },
            );
        }
    }

    fn write(&mut self, entry: Entry) -> Result<()> {
        if let Content::File(chunks) = &entry.content {
            self.totals = (self.totals.0 + 1, self.totals.1 + size_of_file(chunks));
            for chunk in chunks.iter().filter(|chunk| chunk.pack != NO_PACK) {
                let live = self.packer.live.entry(chunk.pack).or_default();
                *live = live.saturating_add(chunk.bytes);
            }
        }
        Ok(Record::Entry(entry).serialize(&mut self.output)?)
    }

    /// The last save's file at the present path: its time, its mode and its chunks.
    fn last_file(&mut self) -> Result<Option<(Time, u32, Vec<Chunk>)>> {
        while self.last_entry.is_some() && self.last.as_ref().is_some_and(|last| last.path < self.path) {
            self.advance_last()?;
        }
        let is_here = self.last.as_ref().is_some_and(|last| last.path == self.path);
        Ok(match self.last_entry.as_mut().filter(|_| is_here) {
            Some(Entry { content: Content::File(chunks), modified, mode, .. }) => {
                Some((*modified, *mode, std::mem::take(chunks)))
            }
            _ => None,
        })
    }

    fn advance_last(&mut self) -> Result<()> {
        self.last_entry = self.last.as_mut().map(Reader::next_entry).transpose()?.flatten();
        Ok(())
    }
}

struct Packer<'a> {
    folder: &'a Folder,
    /// The sizes of the packs whose chunks may be used.
    known: HashMap<u64, u32>,
    live: BTreeMap<u64, u32>,
    /// The pack that is being filled.
    id: u64,
    buffer: Vec<u8>,
    room_bytes: u64,
}

impl Packer<'_> {
    fn holds(&self, chunk: &Chunk) -> bool {
        chunk.pack == NO_PACK || self.known.contains_key(&chunk.pack)
    }

    fn add(&mut self, hash: [u8; 16], data: &[u8]) -> Result<Chunk> {
        static ZEROS: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];
        let bytes = data.len() as u32;
        if *data == ZEROS[..data.len()] {
            return Ok(Chunk { hash, bytes, pack: NO_PACK, offset: 0 });
        }
        self.room_bytes =
            self.room_bytes.checked_sub(bytes.into()).context("the disk has no room for its changes")?;
        if self.buffer.len() + data.len() > PACK_BYTES {
            self.seal()?;
        }
        let offset = self.buffer.len() as u32;
        self.buffer.extend_from_slice(data);
        Ok(Chunk { hash, bytes, pack: self.id, offset })
    }

    fn seal(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            files::write(&self.folder.path().join(pack_name(self.id)), &self.buffer)?;
            self.known.insert(std::mem::replace(&mut self.id, new_pack_id()), self.buffer.len() as u32);
            self.buffer.clear();
        }
        Ok(())
    }
}

fn new_pack_id() -> u64 {
    rand::random_range(NO_PACK + 1..=u64::MAX)
}

/// No program can set this time back.
fn changed_at(about: &Stat) -> SystemTime {
    UNIX_EPOCH + Duration::new(about.st_ctime as u64, about.st_ctime_nsec as u32)
}

/// None if the job has just removed the name, or given it to something of another kind.
fn unless_gone<T>(outcome: Result<T, Errno>) -> Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::INVAL) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// Merely opening a device can act on it, and a job can swap one in. So the name is pinned and looked at first.
#[cfg(target_os = "linux")]
fn open_file(folder: &OwnedFd, name: &CStr) -> Result<Option<File>> {
    use std::os::fd::AsRawFd;
    let pinned =
        unless_gone(openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()))?;
    let Some(pinned) = pinned.map(File::from) else { return Ok(None) };
    let reopen = || File::open(format!("/proc/self/fd/{}", pinned.as_raw_fd()));
    Ok(pinned.metadata()?.is_file().then(reopen).transpose()?)
}

/// No job runs on another system, so the files are the renter's own.
#[cfg(not(target_os = "linux"))]
fn open_file(folder: &OwnedFd, name: &CStr) -> Result<Option<File>> {
    Ok(unless_gone(openat(folder, name, OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()))?.map(File::from))
}
