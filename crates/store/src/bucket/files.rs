//! Sending a file, or a stretch of one, whole or in parts.

use std::io::{self, SeekFrom};
use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::{Bucket, Failure, MAX_REQUESTS};

/// A larger file goes in parts, so that a retry repeats little.
const PART_BYTES: u64 = 16 << 20;
const MAX_PARTS: u64 = 10_000;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Extent {
    pub start: u64,
    pub bytes: u64,
}

impl Extent {
    fn first(bytes: u64) -> Self {
        Self { start: 0, bytes }
    }

    fn split(self, part_bytes: u64) -> Vec<Self> {
        let offsets = (0..self.bytes.div_ceil(part_bytes)).map(|part| part * part_bytes);
        offsets
            .map(|offset| Self { start: self.start + offset, bytes: part_bytes.min(self.bytes - offset) })
            .collect()
    }

    pub(super) async fn body(self, archive: &Path) -> io::Result<reqwest::Body> {
        let mut file = tokio::fs::File::open(archive).await?;
        file.seek(SeekFrom::Start(self.start)).await?;
        Ok(reqwest::Body::wrap_stream(ReaderStream::with_capacity(file.take(self.bytes), CHUNK_BYTES)))
    }
}

impl Bucket {
    pub async fn put(&self, key: &str, file: &Path, extent: Extent) -> Result<()> {
        ensure!(key.split('/').all(|part| ![".", ".."].contains(&part)), "its name has a `.` or `..` part");
        if extent.bytes <= PART_BYTES {
            return Ok(self.put_whole(key, file, extent).await?);
        }
        match self.put_in_parts(key, file, extent).await {
            // Either a finished upload's reply was lost or the store has dropped it, and the key may not read.
            Err(failure) if failure.has_code("NoSuchUpload") => {
                Ok(self.put_in_parts(key, file, extent).await?)
            }
            outcome => Ok(outcome?),
        }
    }

    pub async fn put_file(&self, key: &str, file: &Path) -> Result<()> {
        self.put(key, file, Extent::first(file.metadata()?.len())).await
    }

    async fn put_in_parts(&self, key: &str, file: &Path, extent: Extent) -> Result<(), Failure> {
        let upload = self.begin(key).await?;
        let parts = (1..).zip(extent.split(PART_BYTES.max(extent.bytes.div_ceil(MAX_PARTS))));
        let parts = stream::iter(parts).map(|(number, part)| self.put_part(key, &upload, number, file, part));
        let outcome = match parts.buffered(MAX_REQUESTS).try_collect::<Vec<_>>().await {
            Ok(tags) => self.finish(key, &upload, &tags).await,
            Err(failure) => Err(failure),
        };
        if outcome.is_err() {
            // The renter would pay for parts that no listing shows.
            self.abort(key, &upload).await.ok();
        }
        outcome
    }
}
