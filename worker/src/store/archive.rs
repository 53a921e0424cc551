//! Where each file lies in a tar archive, so that it can be sent from there, and sent again.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ionet_store::Extent;
use tar::{Archive, EntryType};

const MAX_FILES: usize = 100_000;
/// As in Linux.
const MAX_HOPS: u8 = 40;

pub struct Member {
    pub name: String,
    pub extent: Extent,
}

/// The regular files, under each of their names. A bucket has no links, so each of those becomes a copy.
pub fn members(path: &Path) -> Result<Vec<Member>> {
    let file = File::open(path).context("cannot open the outputs' archive")?;
    let (length, mut archive, mut extents) = (file.metadata()?.len(), Archive::new(file), BTreeMap::new());
    let mut links = BTreeMap::new();
    for entry in archive.entries_with_seek()? {
        let entry = entry.context("the outputs' archive is damaged")?;
        let name = object_name(&entry.path_bytes());
        let extent = match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {
                Extent { start: entry.raw_file_position(), bytes: entry.size() }
            }
            EntryType::Link => {
                let first_name = entry.link_name_bytes().map(|bytes| object_name(&bytes)).unwrap_or_default();
                *extents.get(&first_name).with_context(|| format!("{name:?} is linked to no output"))?
            }
            EntryType::Symlink => {
                let target = entry.link_name_bytes().filter(|target| !target.starts_with(b"/"));
                links.extend(target.map(|target| (name, object_name(&target))));
                continue;
            }
            EntryType::GNUSparse => bail!("{name:?} was archived as a sparse file"),
            _ => continue,
        };
        ensure!(
            extent.bytes <= length.saturating_sub(extent.start),
            "the outputs' archive ends within {name:?}"
        );
        extents.insert(name, extent);
        ensure!(
            extents.len() <= MAX_FILES,
            "the outputs have over {MAX_FILES} files; have the job pack them"
        );
    }
    let copies: Vec<_> =
        links.keys().flat_map(|link| copies(link, &links, &extents)).take(MAX_FILES).collect();
    Ok(extents.into_iter().chain(copies).map(|(name, extent)| Member { name, extent }).collect())
}

/// The files that a symbolic link leads to, as they are named through it.
fn copies(
    link: &str,
    links: &BTreeMap<String, String>,
    files: &BTreeMap<String, Extent>,
) -> Vec<(String, Extent)> {
    let Some(real) = resolve(link, links).filter(|real| !link.starts_with(&format!("{real}/"))) else {
        return Vec::new();
    };
    // `0` is the character after `/`.
    let inside = files.range(format!("{real}/")..format!("{real}0"));
    let found = files.get_key_value(&real).into_iter().chain(inside);
    found.map(|(name, extent)| (format!("{link}{}", &name[real.len()..]), *extent)).collect()
}

/// None for a loop, and for a name that leaves the archive.
fn resolve(name: &str, links: &BTreeMap<String, String>) -> Option<String> {
    let (mut rest, mut real, mut hops): (Vec<&str>, Vec<&str>, _) =
        (name.rsplit('/').collect(), Vec::new(), 0..MAX_HOPS);
    while let Some(part) = rest.pop() {
        match part {
            "" => continue,
            ".." => real.truncate(real.len().checked_sub(1)?),
            _ => real.push(part),
        }
        if let Some(target) = links.get(&real.join("/")) {
            hops.next()?;
            real.pop();
            rest.extend(target.rsplit('/'));
        }
    }
    Some(real.join("/"))
}

/// A key must be UTF-8, so any other byte is written as `%XX`.
fn object_name(path: &[u8]) -> String {
    let mut text = String::new();
    for chunk in path.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}
