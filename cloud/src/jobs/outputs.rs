//! A job's outputs: each node's archive as it came, and an index by which one file can be read without the rest.

use std::fs::File;
use std::io::Seek;
use std::ops::Range;

use anyhow::{Context, Result};
use ionet_rent::{Error, RunningJob, Statuses};
use object_store::GetResult;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::JobRow;
use crate::wire::{OutputArchive, OutputFile, Outputs};
use crate::{Cloud, objects};

/// Of one node.
const MAX_BYTES: u64 = 100_000_000_000;
const MAX_LISTED_FILES: usize = 10_000;
const MAX_LISTED_NAME_BYTES: usize = 1_024;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub outputs: Outputs,
    /// For each listed file, its archive's number and where it begins in that.
    places: Vec<(usize, u64)>,
}

fn index_path(account: &str, job: &str) -> Path {
    objects::of_job(account, job).join("outputs.json")
}

fn archive_path(account: &str, job: &str, number: usize) -> Path {
    objects::of_job(account, job).join(format!("outputs-{number}.tar"))
}

/// The index is written last, so a kill leaves all of the outputs or none.
pub async fn collect(
    cloud: &Cloud,
    row: &JobRow,
    running: &RunningJob,
    statuses: &Statuses,
) -> Result<(), Error> {
    let sources = running.output_sources(statuses).await?;
    if sources.is_empty() || cloud.objects.get(&index_path(&row.account, &row.id), None).await?.is_some() {
        return Ok(());
    }
    let mut index = Index::default();
    for (number, (node, folder)) in sources.into_iter().enumerate() {
        let mut file = tokio::fs::File::from_std(cloud.scratch.file()?);
        let mut archive = BufReader::with_capacity(1 << 20, node.outputs().await?.take(MAX_BYTES + 1));
        let copied = tokio::io::copy_buf(&mut archive, &mut file).await;
        let bytes = copied.map_err(|cause| anyhow::anyhow!("the outputs did not all arrive: {cause}"))?;
        if bytes > MAX_BYTES {
            return Err(Error::InvalidJob(
                "a node's outputs are over the 100 GB that the cloud keeps; give the job a `store`".into(),
            ));
        }
        file.flush().await?;
        index.outputs.archives.push(OutputArchive { folder, bytes });
        let mut file = file.into_std().await;
        let listed = tokio::task::spawn_blocking(move || index.list(&mut file).map(|()| (index, file))).await;
        (index, file) = listed
            .map_err(anyhow::Error::from)?
            .map_err(|cause| anyhow::anyhow!("the node's archive is damaged: {cause}"))?;
        cloud
            .objects
            .put(&archive_path(&row.account, &row.id, number), tokio::fs::File::from_std(file))
            .await?;
    }
    let json = serde_json::to_vec(&index).map_err(anyhow::Error::from)?;
    Ok(cloud.objects.put(&index_path(&row.account, &row.id), &json[..]).await.map(drop)?)
}

impl Index {
    pub async fn read(cloud: &Cloud, account: &str, job: &str) -> Result<Self> {
        match cloud.objects.get(&index_path(account, job), None).await? {
            Some(object) => Ok(serde_json::from_slice(&object.bytes().await?)?),
            None => Ok(Self::default()),
        }
    }

    /// Adds the files of the latest archive.
    fn list(&mut self, file: &mut File) -> Result<()> {
        let number = self.outputs.archives.len() - 1;
        let OutputArchive { folder, bytes: size } = &self.outputs.archives[number];
        file.rewind()?;
        for entry in tar::Archive::new(&mut *file).entries_with_seek()? {
            let entry = entry?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            anyhow::ensure!(
                entry.raw_file_position().saturating_add(entry.size()) <= *size,
                "it is cut short"
            );
            self.outputs.file_count += 1;
            let path = std::path::Path::new(folder).join(entry.path()?).display().to_string();
            if self.places.len() < MAX_LISTED_FILES && path.len() <= MAX_LISTED_NAME_BYTES {
                self.outputs.files.push(OutputFile { path, bytes: entry.size() });
                self.places.push((number, entry.raw_file_position()));
            }
        }
        Ok(file.rewind()?)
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
