//! The object store, where each account has a prefix. No host gets a key to it: their bytes come through the tunnel.

use std::path::Path as FilePath;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use ionet_store::volume::{Place, Source};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{GetOptions, GetResult, ObjectStore, ObjectStoreExt};
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};
use tokio_util::io::StreamReader;

/// S3 takes 10,000 parts, which at this size hold the largest outputs.
const PART_BYTES: usize = 16 << 20;
const PARTS_AT_ONCE: usize = 2;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Objects(Arc<dyn ObjectStore>);

pub fn of_job(account: &str, job: &str) -> Path {
    Path::from_iter([account, "jobs", job])
}

pub fn of_upload(account: &str, upload: &str) -> Path {
    Path::from_iter([account, "uploads", upload])
}

pub fn of_volumes(account: &str) -> Path {
    Path::from_iter([account, "volumes"])
}

impl Objects {
    pub fn open(place: Option<&str>, usual: &FilePath) -> Result<Self> {
        if let Some(rest) = place.and_then(|place| place.strip_prefix("s3://")) {
            #[expect(deprecated, reason = "it lacks post-quantum algorithms, like every TLS client here")]
            let provider = tokio_rustls::rustls::crypto::ring::default_provider();
            provider.install_default().ok();
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            // The operator's endpoint says whether it has TLS.
            let bucket =
                AmazonS3Builder::from_env().with_bucket_name(bucket).with_allow_http(true).build()?;
            return Ok(Self(Arc::new(PrefixStore::new(bucket, prefix))));
        }
        ensure!(
            place.is_none_or(|place| !place.contains("://")),
            "--store takes a folder, or s3://BUCKET/PREFIX"
        );
        let folder = ionet_store::volume::Folder::open(place.map_or(usual, FilePath::new).into())?;
        Ok(Self(Arc::new(
            LocalFileSystem::new_with_prefix(folder.path())?.with_fsync(true).with_automatic_cleanup(true),
        )))
    }

    /// The object appears whole or not at all.
    pub async fn put(&self, path: &Path, bytes: impl AsyncRead + Unpin) -> Result<u64> {
        let mut writer = BufWriter::with_capacity(self.0.clone(), path.clone(), PART_BYTES)
            .with_max_concurrency(PARTS_AT_ONCE);
        match tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, bytes), &mut writer).await {
            Ok(count) => Ok(writer.shutdown().await.map(|()| count)?),
            Err(error) => {
                writer.abort().await.ok();
                Err(error.into())
            }
        }
    }

    /// None if there is no such object.
    pub async fn get(&self, path: &Path, range: Option<std::ops::Range<u64>>) -> Result<Option<GetResult>> {
        match self
            .0
            .get_opts(path, GetOptions { range: range.map(Into::into), ..GetOptions::default() })
            .await
        {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub async fn reader(&self, path: &Path) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let object = self.get(path, None).await?.with_context(|| format!("the store lacks {path}"))?;
        Ok(StreamReader::new(object.into_stream()))
    }

    pub async fn delete(&self, path: &Path) -> Result<()> {
        match self.0.delete(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    pub async fn delete_under(&self, prefix: &Path) -> Result<()> {
        let paths = self.0.list(Some(prefix)).map_ok(|object| object.location).boxed();
        Ok(self.0.delete_stream(paths).try_for_each(async |_| Ok(())).await?)
    }

    pub fn volume(&self, account: &str, folder: &str) -> Box<dyn Place> {
        Box::new(VolumePlace { objects: self.clone(), prefix: of_volumes(account).join(folder) })
    }

    pub async fn volumes(&self, account: &str) -> Result<Vec<Box<dyn Place>>> {
        let folders = self.0.list_with_delimiter(Some(&of_volumes(account))).await?.common_prefixes;
        Ok(folders
            .into_iter()
            .map(|prefix| Box::new(VolumePlace { objects: self.clone(), prefix }) as _)
            .collect())
    }
}

struct VolumePlace {
    objects: Objects,
    prefix: Path,
}

#[async_trait]
impl Source for VolumePlace {
    async fn get(&self, name: &str, to: &FilePath, most_bytes: u64) -> Result<bool> {
        let Some(object) = self.objects.get(&self.prefix.clone().join(name), None).await? else {
            return Ok(false);
        };
        ensure!(object.meta.size <= most_bytes, "the volume's {name} is larger than its save lists");
        let mut file = File::create(to).await?;
        tokio::io::copy_buf(&mut StreamReader::new(object.into_stream()), &mut file).await?;
        Ok(file.flush().await.map(|()| true)?)
    }
}

#[async_trait]
impl Place for VolumePlace {
    fn address(&self) -> String {
        "the cloud's store".into()
    }

    async fn put(&self, name: &str, from: &FilePath) -> Result<()> {
        self.objects.put(&self.prefix.clone().join(name), File::open(from).await?).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        self.objects.delete(&self.prefix.clone().join(name)).await
    }

    async fn names(&self) -> Result<Vec<String>> {
        let objects = self.objects.0.list(Some(&self.prefix));
        Ok(objects
            .map_ok(|object| object.location.filename().unwrap_or_default().to_owned())
            .try_collect()
            .await?)
    }

    /// Whoever writes it holds the volume's claim, so there is no later generation to fear.
    async fn put_head(&self, json: &FilePath, _generation: u64) -> Result<()> {
        self.put("head.json", json).await
    }
}
