//! Volumes as their renter keeps them: on this machine, or in a job's store.

mod copy;
mod holding;
mod node;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use ionet_egress::Egress;
use ionet_job::spec::CHECK_OBJECT;
use ionet_job::volume::{folder_in_store, folder_name};
use ionet_job::{Job, Store};
use ionet_store::volume::{Folder, Head, InBucket, Place};
use ionet_store::{Bucket, Patience};

use crate::{Claim, Error, ProgressStore, Renter, Result};

const LOCK_POLL: Duration = Duration::from_millis(50);
const MAX_LISTED_OBJECTS: usize = 1_000_000;

#[derive(Clone)]
pub struct Volume {
    pub name: String,
    progress: Arc<dyn ProgressStore>,
    /// With the renter's own keys. With none, it is kept where the progress store says.
    store: Option<Store>,
    egress: Egress,
}

impl Volume {
    /// It need not exist.
    pub fn new(name: &str, progress: Arc<dyn ProgressStore>, store: Option<Store>) -> Self {
        Self { name: name.into(), progress, store, egress: Egress::default() }
    }

    pub(crate) fn of_job(job: &Job, renter: &Renter) -> Result<Option<Self>> {
        match (&job.spec.volume, &job.name) {
            (None, _) => Ok(None),
            (Some(_), Some(name)) => Ok(Some(Self {
                egress: renter.egress.clone(),
                ..Self::new(name, renter.store.clone(), job.own_store())
            })),
            (Some(_), None) => Err(Error::InvalidJob(
                "a `volume` belongs to the job's `name`; give it one, or pass --name".into(),
            )),
        }
    }

    /// Each one's head, by name.
    pub async fn all(progress: &dyn ProgressStore, store: Option<&Store>) -> Result<Vec<Head>> {
        let mut places: Vec<Box<dyn Place>> = Vec::new();
        if let Some(store) = store {
            let bucket = Bucket::connect(store, &Egress::default(), Patience::CHECK)?;
            for object in bucket.list(&format!("{}volumes/", store.prefix), MAX_LISTED_OBJECTS).await? {
                let folder =
                    object.key.strip_prefix(&store.prefix).and_then(|key| key.strip_suffix("head.json"));
                places
                    .extend(folder.map(|folder| Box::new(InBucket::new(bucket.clone(), store, folder)) as _));
            }
        } else {
            for entry in std::fs::read_dir(progress.volumes_folder()).into_iter().flatten().flatten() {
                if entry.path().is_dir() {
                    places.push(Box::new(Folder::open(entry.path())?));
                }
            }
        }
        let mut heads = Vec::new();
        for place in places {
            heads.extend(place.head().await?);
        }
        heads.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(heads)
    }

    /// None if there is no such volume.
    pub async fn head(&self) -> Result<Option<Head>> {
        let Some(store) = &self.store else {
            let exists = self.kept_elsewhere().is_some()
                || self.progress.volumes_folder().join(folder_name(&self.name)).exists();
            return Ok(if exists { self.place()?.head().await? } else { None });
        };
        let head = self.place()?.head().await?;
        if head.is_none() {
            require_readable(store, &self.name, &self.egress).await?;
        }
        Ok(head)
    }

    /// It must not be a running job's, which [`Self::reclaim`] sees to.
    pub async fn remove(&self) -> Result<()> {
        let _alone = (self.claim_for_a_launch().await?, self.lock().await?);
        self.head().await?.ok_or_else(|| Error::UnknownVolume(self.name.clone()))?;
        self.place()?.remove().await?;
        Ok(self.folder()?.map_or(Ok(()), |folder| ionet_support::files::remove(folder.path()))?)
    }

    fn folder(&self) -> Result<Option<Folder>> {
        let path = self.progress.volumes_folder().join(folder_name(&self.name));
        Ok((self.store.is_none() && self.kept_elsewhere().is_none())
            .then(|| Folder::open(path))
            .transpose()?)
    }

    fn kept_elsewhere(&self) -> Option<Box<dyn Place>> {
        self.progress.volume_place(&folder_name(&self.name))
    }

    fn place(&self) -> Result<Box<dyn Place>> {
        Ok(match (&self.store, self.kept_elsewhere()) {
            (Some(store), _) => Box::new(InBucket::new(
                Bucket::connect(store, &self.egress, Patience::TRANSFER)?,
                store,
                &folder_in_store(&self.name),
            )),
            (None, Some(place)) => place,
            (None, None) => Box::new(self.folder()?.context("the volume has no folder")?),
        })
    }

    /// It is held while the head or the objects change.
    async fn lock(&self) -> Result<Claim> {
        loop {
            if let Some(claim) = self.progress.claim(&format!("volume-{}", folder_name(&self.name))).await? {
                return Ok(claim);
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// It is held until a job runs, since before that the chain cannot say that the volume is taken.
    pub(crate) async fn claim_for_a_launch(&self) -> Result<Claim> {
        let claim = self.progress.claim(&format!("launch-{}", folder_name(&self.name))).await?;
        claim.ok_or_else(|| {
            Error::InvalidInput(format!(
                "another command is starting a job on the volume `{}`, or changing it",
                self.name
            ))
        })
    }
}

/// To keys that may not read it, a volume looks missing, and it would be begun afresh over its saves.
async fn require_readable(store: &Store, name: &str, egress: &Egress) -> anyhow::Result<()> {
    let bucket = Bucket::connect(store, egress, Patience::CHECK)?;
    let key = format!("{}{}{CHECK_OBJECT}", store.prefix, folder_in_store(name));
    let address = || format!("s3://{}/{}{}", store.bucket, store.prefix, folder_in_store(name));
    bucket.put_empty(&key).await.with_context(|| format!("cannot write to {}", address()))?;
    let size = bucket.size_of(&key).await;
    bucket.delete(&key).await.ok();
    ensure!(size?.is_some(), "the store's keys may not read {}", address());
    Ok(())
}
