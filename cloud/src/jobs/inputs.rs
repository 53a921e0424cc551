//! Unpacking an upload, so that renting can treat it as it treats a renter's own files.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::{Component, Path};

use anyhow::{Context, ensure};
use ionet_rent::Error;
use tar::{Archive, EntryType, PaxExtensions};
use tempfile::TempDir;
use tokio_util::io::SyncIoBridge;

use crate::{Cloud, objects};

const MAX_ENTRIES: usize = 1_000_000;
pub const MAX_UPLOAD_BYTES: u64 = 10_000_000_000;
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_LINKS: usize = 100_000;
const MAX_LINK_BYTES: usize = 1_024;

pub async fn unpack_upload(cloud: &Cloud, account: &str, upload: &str) -> Result<TempDir, Error> {
    let (folder, mut file) = (cloud.scratch.folder()?, cloud.scratch.file()?);
    let mut source = SyncIoBridge::new(cloud.objects.reader(&objects::of_upload(account, upload)).await?);
    let work = move || {
        // It is fetched first, so that a store's failure is not taken for a fault of the archive.
        std::io::copy(&mut source, &mut file)?;
        let unpacked =
            require_short_headers(&mut file).and_then(|()| unpack(BufReader::new(file), folder.path()));
        let within = |cause: String| cause.replace(&format!("{}/", folder.path().display()), "");
        unpacked.map_err(|cause| {
            Error::InvalidJob(format!("its upload cannot be unpacked: {}", within(format!("{cause:#}"))))
        })?;
        Ok(folder)
    };
    tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?
}

/// The library reads a long name whole, however long it claims to be. It leaves the file at its start.
pub fn require_short_headers(file: &mut File) -> anyhow::Result<()> {
    file.rewind()?;
    for entry in Archive::new(&mut *file).entries_with_seek()?.raw(true) {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let is_header = kind.is_gnu_longname() || kind.is_gnu_longlink() || kind.is_pax_local_extensions();
        ensure!(
            !kind.is_gnu_sparse() && (!is_header || entry.size() <= MAX_HEADER_BYTES),
            "it has a sparse file, or a header of over 64 KiB"
        );
        // With a size that differs from the plain header's, what follows would be read otherwise than it is here.
        if kind.is_pax_local_extensions() {
            let mut records = Vec::new();
            entry.read_to_end(&mut records)?;
            ensure!(
                PaxExtensions::new(&records).flatten().all(|record| record.key() != Ok("size")),
                "it gives a size in a PAX header; use GNU tar's format"
            );
        }
    }
    Ok(file.rewind()?)
}

/// Nothing in the folder leads out of it afterwards, so whatever reads it can be shown no file of the cloud's.
fn unpack(tar: impl Read, folder: &Path) -> anyhow::Result<()> {
    let (mut links, mut bytes) = (Vec::new(), 0u64);
    for (count, entry) in Archive::new(tar).entries()?.enumerate() {
        let mut entry = entry?;
        let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        ensure!(count < MAX_ENTRIES, "it holds over {MAX_ENTRIES} files");
        ensure!(
            name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "{} is not a relative path",
            name.display()
        );
        let link_bytes = entry.link_name_bytes().map_or(0, |target| target.len() + name.as_os_str().len());
        ensure!(
            links.len() < MAX_LINKS && link_bytes <= MAX_LINK_BYTES,
            "it has over {MAX_LINKS} links, or one of over 1 KiB"
        );
        match kind {
            // Links come last, so that no file is written through one.
            EntryType::Symlink => {
                links.push((name, entry.link_name()?.context("a link has no target")?.into_owned()))
            }
            // A folder's own mode could keep what follows out of it.
            EntryType::Directory => std::fs::create_dir_all(folder.join(name))?,
            EntryType::Regular | EntryType::Link => {
                entry.unpack_in(folder)?;
                // Each hard link is sent to the node as a copy.
                bytes = bytes.saturating_add(folder.join(&name).metadata()?.len());
                ensure!(bytes <= MAX_UPLOAD_BYTES, "its files are over 10 GB");
            }
            _ => anyhow::bail!("{} is no plain file, folder or link", name.display()),
        }
    }
    for (name, target) in &links {
        let (path, parent) = (folder.join(name), folder.join(name.parent().context("a link has no name")?));
        let depth = name.components().filter(|part| matches!(part, Component::Normal(_))).count() - 1;
        // With every `..` at its start, and no link above it, a target leads where it seems to.
        let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
        let is_inside = ups <= depth
            && target
                .components()
                .skip(ups)
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            is_inside,
            "the link {} leads out of the inputs; name what it leads to as an input",
            name.display()
        );
        ensure!(
            !parent.ancestors().take(depth).any(Path::is_symlink),
            "{} lies behind a link",
            name.display()
        );
        std::fs::create_dir_all(parent)?;
        std::os::unix::fs::symlink(target, path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpacks(links: &[(&str, &str)]) -> bool {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, target) in links {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(EntryType::Symlink);
            header.set_size(0);
            builder.append_link(&mut header, name, target).unwrap();
        }
        unpack(&builder.into_inner().unwrap()[..], TempDir::new().unwrap().path()).is_ok()
    }

    #[test]
    fn a_name_that_would_fill_the_memory_is_refused_unread() {
        let passes = |length: usize| {
            let (mut builder, mut header) =
                (tar::Builder::new(tempfile::tempfile().unwrap()), tar::Header::new_gnu());
            header.set_size(0);
            builder.append_data(&mut header, "a".repeat(length), std::io::empty()).unwrap();
            require_short_headers(&mut builder.into_inner().unwrap()).is_ok()
        };
        assert_eq!([passes(1_000), passes(100_000)], [true, false]);
    }

    #[test]
    fn no_link_may_lead_out_of_the_upload_by_any_way() {
        assert!(unpacks(&[("0/code/data", "../../1/data"), ("0/code/latest", "run/7")]));
        for links in [
            &[("0/code/key", "/etc/hostname")][..],
            &[("0/code/up", "../../..")],
            &[("0/top", ".."), ("0/out", "top/..")],
            &[("0/top", ".."), ("0/top/out", "../..")],
        ] {
            assert!(!unpacks(links), "{links:?}");
        }
    }
}
