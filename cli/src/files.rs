//! Reading the small files that people save, and writing ours.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use ionet_client::Keypair;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::failure::failure;

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// A file's text, in UTF-8 or in the UTF-16 that Windows shells write. `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let unreadable =
        |cause: &dyn std::fmt::Display| failure("UnreadableFile", format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(&error)),
        Ok(length) if length as u64 > MAX_TEXT_BYTES => return Err(unreadable(&"it is over 1 MiB")),
        Ok(_) => {}
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.into()).ok(),
    };
    text.map(Some).ok_or_else(|| unreadable(&"it is not UTF-8 or UTF-16 text"))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = read_text(path)?.map(|text| serde_json::from_str(&text)).transpose();
    parsed.map_err(|error| failure("UnreadableFile", format!("{}: {error}", path.display())))
}

/// A key file in the Solana CLI's format. No error repeats any of its content.
pub fn read_key(path: &Path) -> Result<Keypair> {
    let shown = path.display();
    let text = read_text(path)?.ok_or_else(|| {
        failure(
            "KeyFileMissing",
            format!("there is no key file at {shown}; pass --keypair, or make one with `ionet wallet new`"),
        )
    })?;
    let key = serde_json::from_str::<Vec<u8>>(&text)
        .ok()
        .and_then(|bytes| Keypair::try_from(bytes.as_slice()).ok());
    key.ok_or_else(|| {
        failure("KeyFileInvalid", format!("{shown} is not a key file, which is a JSON array of 64 numbers"))
    })
}

fn encode_key(key: &Keypair) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(key.to_bytes().as_slice())?)
}

/// Writes a key that only its owner can read. It never replaces a file.
pub fn write_key(path: &Path, key: &Keypair) -> Result<()> {
    let file = staged(path, &encode_key(key)?)?;
    match file.persist_noclobber(path) {
        Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Err(failure(
            "KeyFileExists",
            format!("{} already exists; pass another --keypair", path.display()),
        )),
        other => other.map(drop).with_context(|| format!("cannot write {}", path.display())),
    }
}

/// Writes the whole file or none of it, so that its appearance can be a signal.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    staged(path, bytes)?.persist(path).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// Having nothing to remove is no error.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context(format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

fn staged(path: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let stage = || {
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all().map(|()| file)
    };
    stage().with_context(|| format!("cannot write {}", path.display()))
}
