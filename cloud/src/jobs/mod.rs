//! Jobs as rows. One is `queued` until a machine is on offer, and then one process owns it until it has ended.

pub mod faults;
mod inputs;
pub mod late_saves;
pub mod logs;
pub mod outputs;
mod progress;
pub mod queue;
mod run;
mod shown;
mod started;
pub mod submit;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
pub use inputs::{MAX_UPLOAD_BYTES, unpack_upload};
use ionet_client::Pubkey;
use ionet_job::{Job, SentJob};
use ionet_rent::{Error, IgnoreFiles, Options};
use ionet_sql::Connection;
pub use progress::Progress;
pub use queue::Queue;
use serde::{Deserialize, Serialize};
use serde_json::json;
pub use shown::{Filter, one, page};

use crate::wire::{JobError, JobState};
use crate::{Cloud, accounts, now, webhooks};

/// The meter adds more as the job goes on.
const FIRST_HOURS: u32 = 1;
/// A job may be queued for days, and must not shun a host that has come back for all that time.
const LOST_HOST_SECONDS: i64 = 600;
pub const STOPPED: &str = "Stopped";
const OUT_OF_CREDIT: &str = "OutOfCredit";

/// What a batch keeps sealed.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    sent: SentJob,
    skips_ignore_files: bool,
    devices: Vec<String>,
    accepts_older_volume: bool,
}

/// What is left of a job whose machine was lost.
#[derive(Serialize, Deserialize)]
pub struct Retry {
    retries: u32,
    hours: u32,
    budget: Option<u64>,
    waits: bool,
    seconds_left: Option<u32>,
    avoided_devices: Vec<String>,
    most_hourly: Option<u64>,
}

record! {
    pub struct JobRow {
        id: String,
        account: String,
        batch: String,
        lane: String,
        name: Option<String>,
        sealed_env: Vec<u8>,
        state: String,
        owner: Option<String>,
        stop: Option<String>,
        cluster: Option<String>,
        retry: Option<String>,
        added_hours: i64,
        hours: i64,
        queued_at: i64,
    }
}

/// Another process has taken the job, believing this one dead.
#[derive(Debug, thiserror::Error)]
#[error("another process has taken the job")]
pub struct NotOurs;

impl Submission {
    /// `inputs` is the folder that the upload is unpacked in.
    pub fn read(
        &self,
        secrets: BTreeMap<String, String>,
        inputs: Option<&Path>,
    ) -> Result<(Job, Options), Error> {
        let variables = secrets.into_iter().chain(self.sent.variables.clone()).collect();
        let job = SentJob { variables, ..self.sent.clone() }
            .read(inputs)
            .map_err(|error| Error::InvalidJob(error.to_string()))?;
        let options = Options {
            devices: addresses(&self.devices)?,
            again: true,
            waits: true,
            accepts_older_volume: self.accepts_older_volume,
            first_hours: Some(FIRST_HOURS),
            folder: inputs.map(Into::into).unwrap_or_default(),
            ignore_files: if self.skips_ignore_files { IgnoreFiles::None } else { IgnoreFiles::Inside },
            output_folders: Vec::new(),
            ..Options::default()
        };
        Ok((job, options))
    }
}

fn addresses(texts: &[String]) -> Result<Vec<Pubkey>, Error> {
    texts.iter().map(|text| ionet_client::values::address(text).map_err(Error::InvalidInput)).collect()
}

impl JobRow {
    pub async fn read(db: &mut Connection, id: &str) -> Result<Self> {
        row!(db, "SELECT * FROM jobs WHERE id = $1", id)?.with_context(|| format!("there is no job {id}"))
    }

    pub fn cluster(&self) -> Result<Option<Pubkey>> {
        Ok(self.cluster.as_deref().map(str::parse).transpose()?)
    }

    /// The job as it is to be booked next.
    async fn job(&self, cloud: &Cloud, inputs: Option<&Path>) -> Result<(Job, Options), Error> {
        let read = async {
            let batch: Option<(Option<Vec<u8>>, Option<i64>)> = row!(
                cloud.database.read().await?,
                "SELECT sealed, most_hourly FROM batches WHERE id = $1",
                &self.batch
            )?;
            let (sealed, most_hourly) = batch.unwrap_or_default();
            let submission: Submission =
                cloud.vault.open_json(&self.account, sealed.context("its batch is wiped")?)?;
            let env: BTreeMap<String, String> =
                cloud.vault.open_json(&self.account, self.sealed_env.clone())?;
            let retry: Option<Retry> = self.retry.as_deref().map(serde_json::from_str).transpose()?;
            anyhow::Ok((submission, most_hourly, env, retry, accounts::secrets(cloud, &self.account).await?))
        };
        let (submission, most_hourly, env, retry, secrets) = read.await?;
        let (mut job, mut options) = submission.read(secrets, inputs)?;
        options.most_hourly = most_hourly.map(i64::unsigned_abs);
        submit::adapt(cloud, &mut job, self.name.clone(), &env)?;
        if let Some(retry) = retry {
            (job.retries, job.hours, job.budget) = (retry.retries, retry.hours, retry.budget);
            (options.waits, options.seconds_left, options.most_hourly) =
                (retry.waits, retry.seconds_left, retry.most_hourly);
            options.accepts_older_volume = true;
            if now() < self.queued_at + LOST_HOST_SECONDS {
                options.avoided_devices = addresses(&retry.avoided_devices)?;
            }
        }
        Ok((job, options))
    }
}

/// A job's one result.
pub struct Outcome {
    pub exit_code: Option<i32>,
    pub error: Option<JobError>,
}

impl Outcome {
    pub fn failure(name: &str, message: impl ToString) -> Self {
        Self { exit_code: None, error: Some(JobError { name: name.into(), message: message.to_string() }) }
    }

    pub fn stopped(reason: &str) -> Self {
        Self::failure(
            reason,
            if reason == STOPPED {
                "it was stopped"
            } else {
                "a payment was taken back, and the account is in debt"
            },
        )
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.error.as_ref().is_some_and(|error| error.name == name)
    }

    /// Ends every queued job of that one's lane, which would otherwise fail one by one.
    pub async fn record_for_lane(&self, cloud: &Cloud, db: &mut Connection, row: &JobRow) -> Result<()> {
        let queued: Vec<(String,)> =
            rows!(db, "SELECT id FROM jobs WHERE lane = $1 AND state = 'queued'", &row.lane)?;
        for (job,) in queued {
            self.record(cloud, db, &row.account, &job).await?;
        }
        Ok(())
    }

    /// It needs the account's lock, and does nothing to a job that has a result.
    pub async fn record(&self, cloud: &Cloud, db: &mut Connection, account: &str, job: &str) -> Result<()> {
        let (name, message) =
            self.error.as_ref().map(|error| (&*error.name, error.message.replace('\0', ""))).unzip();
        let state = match name {
            None => JobState::Succeeded,
            Some(STOPPED) => JobState::Stopped,
            Some(_) => JobState::Failed,
        };
        let ended = execute!(
            db,
            "UPDATE jobs SET state = $2, exit_code = $3, error_name = $4, error_message = $5, ended_at = $6, owner = NULL,
             note = NULL, sealed_booking = NULL WHERE id = $1 AND ended_at IS NULL",
            job, state.name(), self.exit_code.map(i64::from), name, message, now(),
        )?;
        if ended == 1 && number!(db, "SELECT COUNT(*) FROM webhooks WHERE account = $1", account)? > 0 {
            let shown = one(cloud, db, account, job).await?;
            webhooks::send(db, account, "job.ended", json!(shown)).await?;
        }
        Ok(())
    }
}

/// A queued job ends at once, and its owner sees to any other. It needs the account's lock.
pub async fn stop(
    cloud: &Cloud,
    db: &mut Connection,
    account: &str,
    jobs: Vec<(String, String)>,
    reason: &str,
) -> Result<()> {
    for (job, state) in jobs {
        match state.parse()? {
            JobState::Queued => Outcome::stopped(reason).record(cloud, db, account, &job).await?,
            _ => {
                _ = execute!(
                    db,
                    "UPDATE jobs SET stop = $2 WHERE id = $1 AND stop IS NULL AND ended_at IS NULL",
                    &job,
                    reason
                )?
            }
        }
    }
    Ok(())
}

/// What waits in escrow is then the cloud's own money.
pub async fn stop_all_if_in_debt(cloud: &Cloud, db: &mut Connection, account: &str) -> Result<()> {
    let jobs = rows!(
        db,
        "SELECT jobs.id, state FROM accounts JOIN jobs ON account = accounts.id
         WHERE accounts.id = $1 AND credit < 0 AND state IN ('starting', 'running')",
        account,
    )?;
    stop(cloud, db, account, jobs, OUT_OF_CREDIT).await
}
