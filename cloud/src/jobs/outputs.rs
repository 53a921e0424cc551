//! A job's outputs: each node's archive as it came, and an index by which one file can be read without the rest.

use std::collections::HashMap;
use std::fs::File;
use std::io::Seek;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use ionet_rent::{Error, RunningJob, Statuses};
use object_store::GetResult;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tar::EntryType;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::JobRow;
use super::inputs::require_short_headers;
use crate::wire::{OutputArchive, OutputFile, Outputs};
use crate::{Cloud, objects};

/// Of one node.
const MAX_BYTES: u64 = 100_000_000_000;
const MAX_LISTED_FILES: usize = 10_000;
const MAX_LISTED_NAME_BYTES: usize = 1_024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Index {
    pub outputs: Outputs,
    /// For each listed file, its archive's number and where it begins in that.
    places: Vec<(usize, u64)>,
    fault: Option<String>,
}

fn index_path(account: &str, job: &str) -> Path {
    objects::of_job(account, job).join("outputs.json")
}

fn archive_path(account: &str, job: &str, number: usize) -> Path {
    objects::of_job(account, job).join(format!("outputs-{number}.tar"))
}

/// Gives why some node's outputs cannot be kept, if so. The index is written last, so a kill leaves all or none.
pub async fn collect(
    cloud: &Cloud,
    row: &JobRow,
    running: &RunningJob,
    statuses: &Statuses,
) -> Result<Option<String>, Error> {
    let (sources, kept) =
        (running.output_sources(statuses).await?, Index::read(cloud, &row.account, &row.id).await?);
    if sources.is_empty() || !kept.outputs.archives.is_empty() {
        return Ok(kept.fault);
    }
    let mut index = Index::default();
    for (node, folder) in sources {
        let mut file = tokio::fs::File::from_std(cloud.scratch.file()?);
        let (mut archive, mut bytes) =
            (BufReader::with_capacity(1 << 20, node.outputs().await?.take(MAX_BYTES + 1)), 0);
        loop {
            let chunk = archive
                .fill_buf()
                .await
                .map_err(|cause| anyhow::anyhow!("the outputs did not all arrive: {cause}"))?;
            let length = chunk.len();
            if length == 0 {
                break;
            }
            file.write_all(chunk).await?;
            archive.consume(length);
            bytes += length as u64;
        }
        file.flush().await?;
        let (mut file, number) = (file.into_std().await, index.outputs.archives.len());
        let list = move || {
            let listed = index.with_archive(&mut file, OutputArchive { folder, bytes });
            (index, listed, file)
        };
        let (before, listed, file) = tokio::task::spawn_blocking(list).await.map_err(anyhow::Error::from)?;
        index = listed.unwrap_or_else(|cause| Index {
            fault: Some(format!("a node's outputs cannot be kept: {cause:#}")),
            ..before
        });
        if index.outputs.archives.len() > number {
            cloud
                .objects
                .put(&archive_path(&row.account, &row.id, number), tokio::fs::File::from_std(file))
                .await?;
        }
    }
    let json = serde_json::to_vec(&index).map_err(anyhow::Error::from)?;
    cloud.objects.put(&index_path(&row.account, &row.id), &json[..]).await?;
    Ok(index.fault)
}

impl Index {
    pub async fn read(cloud: &Cloud, account: &str, job: &str) -> Result<Self> {
        match cloud.objects.get(&index_path(account, job), None).await? {
            Some(object) => Ok(serde_json::from_slice(&object.bytes().await?)?),
            None => Ok(Self::default()),
        }
    }

    fn with_archive(&self, file: &mut File, archive: OutputArchive) -> Result<Self> {
        ensure!(archive.bytes <= MAX_BYTES, "they are over 100 GB; give the job a `store`");
        require_short_headers(file)?;
        let (mut index, number) = (self.clone(), self.outputs.archives.len());
        let OutputArchive { folder, bytes: size } = &archive;
        let mut listed = HashMap::new();
        for entry in tar::Archive::new(&mut *file).entries_with_seek()? {
            let entry = entry?;
            let named =
                |path: &std::path::Path| std::path::Path::new(folder).join(path).display().to_string();
            let content = match entry.header().entry_type() {
                EntryType::Regular => Some((entry.raw_file_position(), entry.size())),
                EntryType::Link => listed.get(&named(&entry.link_name()?.unwrap_or_default())).copied(),
                _ => continue,
            };
            index.outputs.file_count += 1;
            let (path, Some((start, bytes))) = (named(&entry.path()?), content) else { continue };
            ensure!(start.saturating_add(bytes) <= *size, "it is cut short");
            if index.places.len() < MAX_LISTED_FILES && path.len() <= MAX_LISTED_NAME_BYTES {
                listed.insert(path.clone(), (start, bytes));
                index.outputs.files.push(OutputFile { path, bytes });
                index.places.push((number, start));
            }
        }
        index.outputs.archives.push(archive);
        Ok(file.rewind().map(|()| index)?)
    }

    /// Its archive's number, and its bytes there.
    pub fn find(&self, path: &str) -> Option<(usize, Range<u64>)> {
        let (file, &(number, start)) =
            self.outputs.files.iter().zip(&self.places).rfind(|(file, _)| file.path == path)?;
        Some((number, start..start + file.bytes))
    }
}

pub async fn fetch(
    cloud: &Cloud,
    account: &str,
    job: &str,
    number: usize,
    range: Option<Range<u64>>,
) -> Result<GetResult> {
    cloud
        .objects
        .get(&archive_path(account, job, number), range)
        .await?
        .context("an archive of outputs is missing")
}
