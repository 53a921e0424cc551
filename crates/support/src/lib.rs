//! What several crates need: text as people write and read it, durable files, sizes and rate limits.

pub mod csv;
pub mod files;
pub mod number;
pub mod printable;
pub mod rate;
pub mod secrets;
pub mod sheet;
pub mod spreadsheet;
pub mod suggest;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

const MAX_BYTES: u64 = 1 << 20;
/// Most files then take one read.
const USUAL_BYTES: usize = 8 << 10;

/// A small file's text, in UTF-8 or in the UTF-16 that Windows shells write.
pub fn read(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(path)?;
    let (encoding, mark_bytes) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_bytes..]);
    text.map(String::from).ok_or_else(|| io::Error::other("it is not UTF-8 or UTF-16 text"))
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    let is_small = File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BYTES;
    if is_small { Ok(bytes) } else { Err(io::Error::other("it is over 1 MiB")) }
}
