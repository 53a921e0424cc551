//! A renter's progress in SQL, as one account sees it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use ionet_client::{Booking, Pubkey};
use ionet_rent::{Allowance, Claim, Error, Event, ProgressStore, RentalRecord, Renter, Result};
use ionet_sql::{Connection, Transaction};
use ionet_store::volume::Place;

use super::NotOurs;
use crate::ledger::{Purse, Shortfall};
use crate::{Cloud, now};

pub struct Progress {
    cloud: Cloud,
    account: String,
    /// Without one, nothing can be booked.
    job: Option<String>,
}

impl Progress {
    pub fn of_account(cloud: &Cloud, account: &str) -> Arc<Self> {
        Arc::new(Self { cloud: cloud.clone(), account: account.into(), job: None })
    }

    pub(super) fn of_job(cloud: &Cloud, account: &str, job: &str) -> Arc<Self> {
        Arc::new(Self { cloud: cloud.clone(), account: account.into(), job: Some(job.into()) })
    }

    pub fn renter(self: &Arc<Self>, listener: impl Fn(Event) + Send + Sync + 'static) -> Renter {
        self.cloud.renter.with_progress(self.clone(), listener)
    }

    /// It fails once the job is another process's, so a process that was only asleep can change nothing.
    pub(super) async fn lock_as_owner(&self) -> anyhow::Result<(Transaction, &str)> {
        let (mut db, job) =
            (self.cloud.database.lock(&self.account).await?, self.job.as_deref().context("there is no job")?);
        ensure!(
            execute!(
                db,
                "UPDATE jobs SET owner = $2 WHERE id = $1 AND owner = $2",
                job,
                &self.cloud.process
            )? == 1,
            NotOurs
        );
        Ok((db, job))
    }

    async fn hold_for(&self, booking: &Booking, allowance: Allowance) -> anyhow::Result<Option<Shortfall>> {
        let ((mut db, job), cluster, order) =
            (self.lock_as_owner().await?, booking.cluster.to_string(), booking.args.order);
        execute!(
            db,
            "INSERT INTO rentals (cluster, account, job, allowance, start_deadline, hourly) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (cluster) DO UPDATE SET closed_at = NULL",
            &cluster, &self.account, job, serde_json::to_string(&allowance)?, order.start_deadline, i64::try_from(order.hourly_budget)?,
        )?;
        execute!(db, "UPDATE jobs SET cluster = $2 WHERE id = $1", job, &cluster)?;
        let shortfall =
            Purse::of_job(&mut db, job).await?.hold(&mut db, &cluster, booking.args.max_deposit).await?;
        if shortfall.is_none() {
            db.commit().await?;
        }
        Ok(shortfall)
    }

    async fn set_booking(&self, bytes: Option<&[u8]>) -> anyhow::Result<()> {
        let (mut db, job) = self.lock_as_owner().await?;
        execute!(
            db,
            "UPDATE jobs SET sealed_booking = $2 WHERE id = $1",
            job,
            bytes.map(|bytes| self.cloud.vault.seal(job, bytes.into()))
        )?;
        Ok(db.commit().await?)
    }

    async fn read_booking(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let job = self.job.as_deref().context("there is no job")?;
        let sealed =
            row!(self.cloud.database.read().await?, "SELECT sealed_booking FROM jobs WHERE id = $1", job)?;
        sealed.and_then(|(sealed,)| sealed).map(|sealed| self.cloud.vault.open(job, sealed)).transpose()
    }

    async fn read_record(&self, cluster: &Pubkey) -> anyhow::Result<Option<RentalRecord>> {
        let mut db = self.cloud.database.read().await?;
        let sealed = row!(
            db,
            "SELECT sealed_record FROM rentals WHERE cluster = $1 AND account = $2",
            cluster.to_string(),
            &self.account
        )?;
        sealed
            .and_then(|(sealed,)| sealed)
            .map(|sealed| self.cloud.vault.open_json(&self.account, sealed))
            .transpose()
    }

    async fn read_namesakes(&self) -> anyhow::Result<Vec<(Pubkey, RentalRecord)>> {
        let sealed: Vec<(String, Vec<u8>)> = rows!(
            self.cloud.database.read().await?,
            "SELECT rentals.cluster, sealed_record FROM jobs JOIN rentals ON rentals.cluster = jobs.cluster
             WHERE jobs.account = $1 AND name = (SELECT name FROM jobs WHERE id = $2) AND jobs.id <> $2
             AND closed_at IS NULL AND sealed_record IS NOT NULL",
            &self.account,
            &self.job,
        )?;
        sealed
            .into_iter()
            .map(|(cluster, sealed)| {
                Ok((cluster.parse()?, self.cloud.vault.open_json(&self.account, sealed)?))
            })
            .collect()
    }

    async fn write_record(&self, cluster: &Pubkey, record: &RentalRecord) -> anyhow::Result<()> {
        let (mut db, job) = self.lock_as_owner().await?;
        // This comes before the booking is forgotten, so that a node that lags cannot make the job look unbooked.
        if record.started_on.is_some() {
            mark_running(&mut db, job).await?;
        }
        execute!(
            db,
            "UPDATE rentals SET sealed_record = $2 WHERE cluster = $1",
            cluster.to_string(),
            self.cloud.vault.seal_json(&self.account, record)?
        )?;
        Ok(db.commit().await?)
    }

    /// The meter still watches the cluster until its deadline, in case a transaction lands late.
    async fn release(&self, cluster: &Pubkey) -> anyhow::Result<()> {
        let ((mut db, job), cluster) = (self.lock_as_owner().await?, cluster.to_string());
        Purse::of_job(&mut db, job).await?.release(&mut db, &cluster).await?;
        execute!(db, "UPDATE jobs SET cluster = NULL WHERE id = $1 AND cluster = $2", job, &cluster)?;
        Ok(db.commit().await?)
    }
}

pub(super) async fn mark_running(db: &mut Connection, job: &str) -> anyhow::Result<()> {
    let sql = "UPDATE jobs SET state = 'running', started_at = COALESCE(started_at, $2), note = NULL, sealed_booking = NULL WHERE id = $1";
    Ok(execute!(db, sql, job, now()).map(drop)?)
}

/// A job has one booking at a time, so a request's key is not needed to find it.
#[async_trait]
impl ProgressStore for Progress {
    async fn claim(&self, request_key: &str) -> Result<Option<Claim>> {
        let claim = self.cloud.claims.try_claim(&format!("{}/{request_key}", self.account)).await?;
        Ok(claim.map(|claim| Box::new(claim) as Claim))
    }

    async fn booking(&self, _request_key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read_booking().await?)
    }

    async fn save_booking(&self, _request_key: &str, bytes: &[u8]) -> Result<()> {
        Ok(self.set_booking(Some(bytes)).await?)
    }

    async fn remove_booking(&self, _request_key: &str) -> Result<()> {
        Ok(self.set_booking(None).await?)
    }

    async fn approve(&self, booking: &Booking, allowance: Allowance) -> Result<()> {
        self.hold_for(booking, allowance)
            .await?
            .map_or(Ok(()), |Shortfall { name, message }| Err(Error::NotFunded { name, message }))
    }

    async fn rental(&self, cluster: &Pubkey) -> Result<Option<RentalRecord>> {
        Ok(self.read_record(cluster).await?)
    }

    /// Only the open ones of other jobs with this job's name, since no others can be in its way.
    async fn rentals(&self) -> Result<Vec<(Pubkey, RentalRecord)>> {
        Ok(self.read_namesakes().await?)
    }

    async fn save_rental(&self, cluster: &Pubkey, record: &RentalRecord) -> Result<()> {
        Ok(self.write_record(cluster, record).await?)
    }

    async fn remove_rental(&self, cluster: &Pubkey) -> Result<()> {
        Ok(self.release(cluster).await?)
    }

    fn scratch_folder(&self) -> PathBuf {
        self.cloud.scratch.path().into()
    }

    fn volume_place(&self, folder: &str) -> Option<Box<dyn Place>> {
        Some(self.cloud.objects.volume(&self.account, folder))
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
