//! Images made of this machine's own programs, which need no download.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use tar::{Builder, EntryType, Header};

use crate::api::{found, plainly};
use crate::confinement::HOLDER_IMAGE;
use crate::engine::Engine;
use crate::reference::{IMPORTED, Reference};

const ACCOUNTS: [(&str, &str); 2] =
    [("etc/passwd", "root:x:0:0::/root:/bin/sh\n"), ("etc/group", "root:x:0:\n")];

impl Engine {
    /// Makes an image, under `localhost/ionet/`, with these programs of the PATH in /bin, and their
    /// libraries. Any renter of this host may run it.
    pub async fn import_host_programs(&self, image: &str, programs: &[&str]) -> Result<()> {
        let reference = Reference::parse(image)?;
        ensure!(reference.is_imported(), "an imported image's name must start with {IMPORTED}");
        let programs: Vec<String> = programs.iter().map(|&name| name.into()).collect();
        let archive = tokio::task::spawn_blocking(move || archive(&programs)).await??;
        let replaced = self.stored_image(image).await.ok();
        let options = CreateImageOptions {
            from_src: Some("-".into()),
            repo: Some(reference.to_string()),
            ..Default::default()
        };
        let reports =
            self.0.api.docker.create_image(Some(options), Some(bollard::body_full(archive.into())), None);
        reports
            .try_collect::<Vec<_>>()
            .await
            .map_err(plainly)
            .with_context(|| format!("cannot import {image}"))?;
        let imported = self.stored_image(image).await?;
        // Another worker on this engine may be about to use the holder's image that was there.
        if let Some((_, id)) = replaced.filter(|replaced| *replaced != imported && image != HOLDER_IMAGE) {
            // It stays if a container still uses it.
            self.remove_name(&id).await.ok();
        }
        Ok(())
    }

    pub(crate) async fn provide_holder_image(&self) -> Result<()> {
        match found(self.0.api.docker.inspect_image(HOLDER_IMAGE).await)? {
            Some(_) => Ok(()),
            None => self.import_host_programs(HOLDER_IMAGE, &["sleep"]).await,
        }
    }
}

fn archive(programs: &[String]) -> Result<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    let mut add = |path: &Path, kind, mode, bytes: &[u8]| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes)
    };
    let mut files = BTreeSet::new();
    for name in programs {
        let program = locate(name)?;
        for library in libraries(&program) {
            files.insert((library.strip_prefix("/")?.to_owned(), library));
        }
        // A program that is named by its whole path keeps that.
        files.insert((Path::new("/bin").join(name).strip_prefix("/")?.to_owned(), program));
    }
    let parents = files.iter().flat_map(|(inside, _)| inside.ancestors().skip(1)).filter(|path| *path != "");
    for folder in parents.chain(["etc", "root"].map(Path::new)).collect::<BTreeSet<_>>() {
        add(folder, EntryType::Directory, 0o755, &[])?;
    }
    add(Path::new("tmp"), EntryType::Directory, 0o1777, &[])?;
    for (path, text) in ACCOUNTS {
        add(Path::new(path), EntryType::Regular, 0o644, text.as_bytes())?;
    }
    for (inside, outside) in &files {
        let bytes = fs::read(outside).with_context(|| format!("cannot read {}", outside.display()))?;
        add(inside, EntryType::Regular, 0o755, &bytes)?;
    }
    Ok(archive.into_inner()?)
}

fn locate(name: &str) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = ["/usr/bin".into(), "/bin".into()].into_iter().chain(env::split_paths(&path));
    let mut places = folders.map(|folder: PathBuf| folder.join(name));
    places.find(|program| program.is_file()).with_context(|| format!("`{name}` is not on the PATH"))
}

/// Empty for a static program.
fn libraries(program: &Path) -> Vec<PathBuf> {
    let listing =
        Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH").env_remove("LD_PRELOAD").output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing
        .split_whitespace()
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}
