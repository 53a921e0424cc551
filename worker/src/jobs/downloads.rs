//! Fetching the inputs that a job names by URL, before its meter starts.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use axum::body::Body;
use backon::{ExponentialBuilder, Retryable};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_job::spec::{MAX_DOWNLOADS, check_path};
use ionet_job::{Download, Progress, Spec};
use ionet_sandbox::Web;
use ionet_support::files;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderMap, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE};
use reqwest::{Method, StatusCode};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::Job;
use super::access::{Tenant, invalid};
use super::routes::Reply;

const LIST: &str = "list.json";
const MAX_LIST_BYTES: usize = 96 << 20;
const AT_ONCE: usize = 8;
const CHUNK_BYTES: usize = 256 << 10;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const RETRIES: usize = 6;

#[derive(Debug, thiserror::Error)]
#[error("its server answered {0}")]
struct Refused(StatusCode);

pub async fn receive(tenant: Tenant, body: Body) -> Reply<()> {
    let job = tenant.job()?;
    if !job.status().awaits_downloads {
        return Ok(());
    }
    let json = axum::body::to_bytes(body, MAX_LIST_BYTES).await;
    let json =
        json.map_err(|_| invalid(format!("the list of downloads may take {} MiB", MAX_LIST_BYTES >> 20)))?;
    let list: Vec<Download> =
        serde_json::from_slice(&json).map_err(|_| invalid("that is no list of downloads"))?;
    if list.len() > MAX_DOWNLOADS {
        return Err(invalid(format!("a job may have {MAX_DOWNLOADS} downloads")));
    }
    list.iter().try_for_each(|download| check_path(&download.to)).map_err(invalid)?;
    files::write(&job.folder.downloads().join(LIST), &json).map_err(anyhow::Error::from)?;
    Ok(job.update(|record| record.status.awaits_downloads = false)?)
}

struct Fetcher<'a> {
    job: &'a Job,
    spec: &'a Spec,
    web: Web,
    done_bytes: AtomicU64,
    total_bytes: AtomicU64,
    most_bytes: u64,
}

impl Job {
    /// They wait in the job's folder, so that a worker that restarts goes on where it was.
    pub(super) async fn download(&self, spec: &Spec) -> Result<()> {
        if !spec.has_downloads {
            return Ok(());
        }
        self.records().wait_for(|record| !record.status.awaits_downloads).await?;
        let folder = self.folder.downloads();
        let list: Vec<Download> = serde_json::from_slice(&std::fs::read(folder.join(LIST))?)?;
        let total_bytes = list.iter().filter_map(|download| download.bytes).fold(0, u64::saturating_add);
        let disk_bytes = self.record().disk_bytes;
        ensure!(
            total_bytes <= disk_bytes,
            "they take {}, and the job's disk is {}",
            ByteSize(total_bytes),
            ByteSize(disk_bytes)
        );
        let fetcher = &Fetcher {
            job: self,
            spec,
            web: Web::new(self.shared.host.allowed_networks().into(), std::iter::empty())?,
            done_bytes: AtomicU64::new(0),
            total_bytes: total_bytes.into(),
            most_bytes: disk_bytes,
        };
        let staged = Vec::from_iter(
            list.into_iter()
                .enumerate()
                .map(|(number, download)| (folder.join(number.to_string()), download)),
        );
        let fetch = |number: usize| {
            let (path, download) = &staged[number];
            async move { fetcher.fetch(download, path).await.with_context(|| download.to.clone()) }
        };
        stream::iter(0..staged.len()).map(fetch).buffer_unordered(AT_ONCE).try_collect::<()>().await?;

        let (reader, writer) = tokio::io::duplex(CHUNK_BYTES);
        let writer = SyncIoBridge::new(writer);
        let packing = spawn_blocking(move || pack(staged, writer));
        self.sandbox().await?.upload("/", ReaderStream::with_capacity(reader, CHUNK_BYTES)).await?;
        Ok(packing.await??)
    }
}

impl Fetcher<'_> {
    async fn fetch(&self, download: &Download, path: &Path) -> Result<()> {
        let part = path.with_extension("part");
        let held = [path, &part].iter().find_map(|path| path.metadata().ok());
        self.count(held.map_or(0, |about| about.len()))?;
        if path.exists() {
            return Ok(());
        }
        let may_pass = |error: &anyhow::Error| match error.downcast_ref() {
            Some(Refused(status)) => matches!(status.as_u16(), 408 | 429 | 500..),
            None => error.is::<reqwest::Error>(),
        };
        let size = || part.metadata().map_or(0, |about| about.len());
        loop {
            let before = size();
            let rests = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_times(RETRIES);
            match (|| self.resume(download, &part)).retry(rests).when(may_pass).await {
                Ok(()) => break,
                // A link that drops again and again, and still gets somewhere, is not given up.
                Err(error) if may_pass(&error) && size() > before => {}
                Err(error) => return Err(error),
            }
        }
        ensure!(download.bytes.is_none_or(|bytes| bytes == size()), "it has changed since it was listed");
        Ok(std::fs::rename(part, path)?)
    }

    /// Asks for what `part` lacks, if the file is still the one that it began.
    async fn resume(&self, download: &Download, part: &Path) -> Result<()> {
        let mut file = tokio::fs::File::options().create(true).append(true).open(part).await?;
        let (held, version_path) = (file.metadata().await?.len(), part.with_extension("version"));
        let mut headers = HeaderMap::new();
        if let Some(version) =
            std::fs::read(&version_path).ok().filter(|version| held > 0 && !version.is_empty())
        {
            headers.extend([(RANGE, format!("bytes={held}-").try_into()?), (IF_RANGE, version.try_into()?)]);
        }
        let token =
            download.token.as_ref().and_then(|name| self.spec.secrets.get(name).or(self.spec.env.get(name)));
        let login = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose()?;
        let url = download.url.parse().context("it has no URL")?;
        let mut response = self.web.follow(Method::GET, url, &headers, login).await?;
        let range = response.headers().get(CONTENT_RANGE).map_or(&[][..], HeaderValue::as_bytes);
        match response.status() {
            StatusCode::PARTIAL_CONTENT if range.starts_with(format!("bytes {held}-").as_bytes()) => {}
            StatusCode::RANGE_NOT_SATISFIABLE if range == format!("bytes */{held}").as_bytes() => {
                return Ok(());
            }
            StatusCode::OK => {
                file.set_len(0).await?;
                self.done_bytes.fetch_sub(held, Ordering::Relaxed);
                let version = response.headers().get(ETAG).or(response.headers().get(LAST_MODIFIED));
                if download.bytes.is_none() && !version_path.exists() {
                    self.total_bytes.fetch_add(
                        response.content_length().unwrap_or(0).min(self.most_bytes),
                        Ordering::Relaxed,
                    );
                }
                std::fs::write(version_path, version.map_or(&[][..], HeaderValue::as_bytes))?;
            }
            status => bail!(Refused(status)),
        }
        let copied = async {
            while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
                self.count(chunk.len() as u64)?;
                file.write_all(&chunk).await?;
            }
            anyhow::Ok(())
        };
        let outcome = copied.await;
        file.flush().await?;
        outcome
    }

    fn count(&self, bytes: u64) -> Result<()> {
        let done_bytes = self.done_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        ensure!(
            done_bytes <= self.most_bytes,
            "the downloads are over the job's disk, {}",
            ByteSize(self.most_bytes)
        );
        ensure!(self.job.folder.room(bytes)? == bytes, "the host's disk is full");
        let total_bytes = self.total_bytes.load(Ordering::Relaxed).max(done_bytes);
        self.job.report(|status| status.fetch = Some(Progress { done_bytes, total_bytes }));
        Ok(())
    }
}

/// Each file goes once it is packed, so that the disk never holds them all twice.
fn pack(
    staged: Vec<(PathBuf, Download)>,
    writer: SyncIoBridge<impl tokio::io::AsyncWrite + Unpin>,
) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(CHUNK_BYTES, writer));
    for (path, download) in staged {
        let (file, mut header) = (std::fs::File::open(&path)?, tar::Header::new_gnu());
        header.set_size(file.metadata()?.len());
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs()));
        archive.append_data(&mut header, download.to.trim_start_matches('/'), file)?;
        std::fs::remove_file(path)?;
    }
    archive.into_inner()?.into_inner()?.shutdown()
}
