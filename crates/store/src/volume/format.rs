//! A save: its entries depth first, with each folder's in the order of their names' bytes, and then its packs.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};

pub(super) const MAGIC: &[u8; 8] = b"ionetvl1";
pub(super) const CHUNK_BYTES: usize = 256 << 10;
pub(super) const PACK_BYTES: usize = 16 << 20;
/// Each level holds a file descriptor.
pub(super) const MAX_DEPTH: usize = 200;
pub(super) const MAX_FILE_BYTES: u64 = 1 << 40;
/// The entry of the largest file fits.
const MAX_RECORD_BYTES: u64 = 256 << 20;
/// In the mode of a file whose entry is the save before's, since it was being rewritten.
pub(super) const HELD_BACK: u32 = 1 << 31;
/// The pack of a chunk of zeros, which is stored nowhere.
pub(super) const NO_PACK: u64 = 0;

/// Seconds and nanoseconds since 1970.
pub(super) type Time = (i64, u32);

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Record {
    Entry(Entry),
    Pack(Pack),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Entry {
    /// How many folders lie between it and the volume's own.
    pub depth: u16,
    pub name: Vec<u8>,
    pub mode: u32,
    pub modified: Time,
    pub content: Content,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Content {
    Folder,
    File(Vec<Chunk>),
    Link(Vec<u8>),
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Chunk {
    pub hash: [u8; 16],
    pub bytes: u32,
    pub pack: u64,
    pub offset: u32,
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Pack {
    pub id: u64,
    pub bytes: u32,
    /// Those that this save still needs.
    pub live_bytes: u32,
}

pub(super) fn hash_chunk(bytes: &[u8]) -> [u8; 16] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes")
}

pub(super) fn size_of_file(chunks: &[Chunk]) -> u64 {
    chunks.iter().map(|chunk| u64::from(chunk.bytes)).sum()
}

pub fn save_name(hash: &[u8; 32]) -> String {
    format!("{}.save", hex::encode(hash))
}

pub(super) fn pack_name(id: u64) -> String {
    format!("{id:016x}.pack")
}

/// Whether it is the name of a save or a pack, and so of nothing else in a folder.
pub fn is_object(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, kind)| {
        matches!((stem.len(), kind), (64, "save") | (16, "pack"))
            && stem.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// A host wrote the save, so each entry is checked to name one thing inside a folder that came before it.
pub(super) struct Reader {
    file: BufReader<File>,
    /// The last entry's.
    pub path: Vec<Vec<u8>>,
    most_depth: usize,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file =
            BufReader::with_capacity(CHUNK_BYTES, File::open(path).context("the volume's save is missing")?);
        let mut magic = [0; 8];
        file.read_exact(&mut magic)?;
        ensure!(magic == *MAGIC, "the volume was saved in a later format; upgrade ionet");
        Ok(Self { file, path: Vec::new(), most_depth: 0 })
    }

    pub fn next_record(&mut self) -> Result<Option<Record>> {
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let record = Record::deserialize_reader(&mut (&mut self.file).take(MAX_RECORD_BYTES));
        let record = record.context("the volume's save is damaged")?;
        if let Record::Entry(Entry { depth, name, content, .. }) = &record {
            let is_plain = !matches!(&name[..], b"" | b"." | b"..") && !name.contains(&b'/');
            let depth = usize::from(*depth);
            ensure!(
                is_plain && depth <= self.most_depth.min(MAX_DEPTH),
                "the volume's save names a path outside it"
            );
            self.most_depth = depth + usize::from(matches!(content, Content::Folder));
            self.path.truncate(depth);
            self.path.push(name.clone());
        }
        Ok(Some(record))
    }

    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        Ok(match self.next_record()? {
            Some(Record::Entry(entry)) => Some(entry),
            _ => None,
        })
    }

    pub fn packs(mut self) -> Result<Vec<Pack>> {
        let mut packs = Vec::new();
        while let Some(record) = self.next_record()? {
            if let Record::Pack(pack) = record {
                ensure!(pack.bytes as usize <= PACK_BYTES, "the volume's save is damaged");
                packs.push(pack);
            }
        }
        Ok(packs)
    }
}
