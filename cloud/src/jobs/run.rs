//! Seeing one job through. Each round begins from its row and the chain alone, as it would after a kill.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ionet_client::economics::hours::HOUR;
use ionet_client::market::state::EndReason;
use ionet_client::{ClientError, Pubkey};
use ionet_rent::{Allowance, Ended, Error, Event, NodeChoice, Rental, Renter, RunningJob, Verdict};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::logs::LogWriter;
use super::{JobRow, NotOurs, Outcome, Progress, Retry, outputs, unpack_upload};
use crate::wire::JobError;
use crate::{Cloud, meter, now};

const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);

struct Run<'a> {
    cloud: &'a Cloud,
    row: JobRow,
    progress: Arc<Progress>,
    renter: Renter,
    log: LogWriter,
    stop: CancellationToken,
}

enum Next {
    End(Outcome),
    /// It holds why, and what is left of the job if its machine was lost.
    Queue(String, Option<Retry>),
}

/// Whether trying again would give the same.
pub fn is_final(error: &Error) -> bool {
    let may_pass = matches!(
        error,
        Error::Chain(_)
            | Error::Node(_)
            | Error::Other(_)
            | Error::NotCalledOff { .. }
            | Error::InsufficientFunds { .. }
    );
    !may_pass && !error.is_shortage()
}

/// An error of the cloud's own can name its servers and folders, so only its log has that.
pub fn public_words(error: &Error) -> String {
    let is_ours = |cause: &(dyn std::error::Error + 'static)| {
        cause.is::<sqlx::Error>() || cause.is::<object_store::Error>() || cause.is::<std::io::Error>()
    };
    let words = match error {
        Error::Other(error) if !error.chain().any(is_ours) => return format!("{error:#}"),
        Error::Other(_) => "the cloud cannot use its database, store or disk",
        error if error.name() == "InsufficientFunds" => {
            "the cloud's own wallet is too low, which its operator must mend"
        }
        error if error.is_outage() => "the cloud cannot reach the chain or the indexer",
        error => return error.to_string(),
    };
    tracing::warn!("{words}: {error:#}");
    words.into()
}

pub async fn to_its_end(cloud: &Cloud, id: &str, stop: CancellationToken) {
    let (mut rest, mut failing_since) = (FIRST_REST, None);
    loop {
        let round = async {
            let Some(mut run) = Run::open(cloud, id, stop.clone()).await? else { return Ok(()) };
            let next = match Box::pin(run.round()).await {
                Ok(next) => next,
                Err(error) => {
                    Box::pin(run.after(error, failing_since.get_or_insert_with(Instant::now))).await?
                }
            };
            Box::pin(run.conclude(next)).await
        };
        match round.await {
            Err(error) if !error.is::<NotOurs>() => tracing::warn!("{id}: {error:#}"),
            _ => return,
        }
        sleep(rest).await;
        rest = LONGEST_REST.min(rest * 2);
    }
}

impl<'a> Run<'a> {
    /// None if the job is not this process's.
    async fn open(cloud: &'a Cloud, id: &str, stop: CancellationToken) -> Result<Option<Self>> {
        let row = JobRow::read(&mut *cloud.database.read().await?, id).await?;
        if row.owner.as_ref() != Some(&cloud.process) {
            return Ok(None);
        }
        row.stop.as_ref().inspect(|_| stop.cancel());
        let (progress, log) =
            (Progress::of_job(cloud, &row.account, id), LogWriter::open(cloud, &row).await?);
        let (listening, job, to_log) = (cloud.clone(), row.id.clone(), log.clone());
        let renter = progress.renter(move |event| {
            match &event {
                Event::Booked { .. } => listening.queue.note_booked(&job),
                Event::Queued { .. } => listening.queue.note_choice(&job, Vec::new()),
                Event::Replanned { devices, .. } => listening.queue.note_choice(&job, devices.clone()),
                _ => {}
            }
            to_log.write(event);
        });
        Ok(Some(Self { cloud, row, progress, renter, log, stop }))
    }

    async fn round(&mut self) -> Result<Next, Error> {
        let running = match self.started_rental().await? {
            Some(rental) => rental.job(NodeChoice::Head).await?,
            None if self.stop.is_cancelled() => return Err(Error::Interrupted { was_booked: false }),
            None => Box::pin(self.launch()).await?,
        };
        self.cloud.queue.note_booked(&self.row.id);
        self.log.begin(running.rental.cluster).await;
        self.mark_running().await?;
        Box::pin(self.follow(running)).await
    }

    async fn launch(&self) -> Result<RunningJob, Error> {
        let upload = async {
            anyhow::Ok(row!(
                self.cloud.database.read().await?,
                "SELECT upload FROM batches WHERE id = $1",
                &self.row.batch
            )?)
        };
        let inputs = match upload.await?.and_then(|(upload,): (Option<String>,)| upload) {
            Some(upload) => Some(unpack_upload(self.cloud, &self.row.account, &upload).await?),
            None => None,
        };
        let (job, mut options) =
            self.row.job(self.cloud, inputs.as_ref().map(|folder| folder.path())).await?;
        options.being_booked = self.cloud.queue.chosen_by_others(&self.row.id);
        let launch = self.stop.run_until_cancelled(Box::pin(self.renter.prepare(&job, options))).await;
        let launch = launch.ok_or(Error::Interrupted { was_booked: false })??;
        for reason in launch.inputs.reasons() {
            self.log.say(format!(
                "Left out of the inputs ({}): {}.",
                reason.heading(),
                launch.inputs.names_of(reason).unwrap_or_default()
            ));
        }
        drop(inputs);
        Ok(Box::pin(launch.start(&self.stop)).await?.job)
    }

    /// The job's rental, if its meter has started. Such a job is never booked again, unless it is retried.
    async fn started_rental(&mut self) -> Result<Option<Rental>, Error> {
        self.row =
            async { JobRow::read(&mut *self.cloud.database.read().await?, &self.row.id).await }.await?;
        let Some(rental) = self.row.cluster()?.map(|cluster| self.renter.rental(cluster)) else {
            return Ok(None);
        };
        if self.row.state == "running" {
            return Ok(Some(rental));
        }
        match rental.account().await {
            Err(Error::Chain(ClientError::AccountNotFound { .. })) => Ok(None),
            account => Ok((account?.status.started_at != 0).then_some(rental)),
        }
    }

    async fn mark_running(&self) -> Result<()> {
        let (mut db, job) = self.progress.lock_as_owner().await?;
        execute!(
            db,
            "UPDATE jobs SET state = 'running', started_at = COALESCE(started_at, $2), note = NULL, sealed_booking = NULL WHERE id = $1",
            job,
            now()
        )?;
        Ok(db.commit().await?)
    }

    async fn follow(&mut self, mut running: RunningJob) -> Result<Next, Error> {
        let (rental, device) = (running.rental.clone(), running.device);
        let stop_when_asked = async {
            self.stop.cancelled().await;
            while rental.call_off().await.is_err() {
                sleep(FIRST_REST * 4).await;
            }
            std::future::pending().await
        };
        let followed = tokio::select! {
            followed = Box::pin(running.follow()) => followed,
            never = stop_when_asked => never,
        };
        self.cloud.queue.wake_lanes();
        self.started_rental().await?;
        let Ended { status, statuses, .. } = match followed {
            Err(loss @ Error::HostStoppedServing { .. }) => return self.retry(loss, device).await,
            followed => followed?,
        };
        outputs::collect(self.cloud, &self.row, &running, &statuses).await?;
        for warning in status
            .outputs
            .iter()
            .flat_map(|outputs| &outputs.warnings)
            .chain(status.volume.iter().flat_map(|volume| &volume.fault))
        {
            self.log.say(format!("Warning: {warning}."));
        }
        let error = match Verdict::of_job(&status) {
            Verdict::RentalEnded | Verdict::Failed(None) if self.row.stop.is_some() => self.stopped().error,
            Verdict::RentalEnded if let Some(error) = self.why_unfunded().await? => Some(error),
            verdict => verdict.fault().map(|(name, message)| {
                let message =
                    status.reason.as_ref().map_or(message.clone(), |reason| format!("{message}: {reason}"));
                JobError { name: name.into(), message }
            }),
        };
        Ok(Next::End(Outcome { exit_code: status.exit_code, error }))
    }

    fn stopped(&self) -> Outcome {
        Outcome::stopped(self.row.stop.as_deref().unwrap_or(super::STOPPED))
    }

    async fn why_unfunded(&self) -> Result<Option<JobError>> {
        let sql = "SELECT warning_name, warning FROM rentals WHERE cluster = $1 AND warning IS NOT NULL";
        let warning: Option<(String, String)> =
            row!(self.cloud.database.read().await?, sql, &self.row.cluster)?;
        Ok(warning.map(|(name, cause)| JobError {
            name,
            message: format!("its next hour could not be funded: {cause}"),
        }))
    }

    async fn retry(&self, mut loss: Error, device: Pubkey) -> Result<Next, Error> {
        if self.row.stop.is_some() {
            return Ok(Next::End(self.stopped()));
        }
        // Nobody asked for a stop, so one that the chain shows was a guard's, in a process that has since died.
        if let Error::HostStoppedServing { account, was_lost, .. } = &mut loss {
            *was_lost = account.status.end != Some(EndReason::Expired);
        }
        let allowance = async {
            let json: Option<(String,)> = row!(
                self.cloud.database.read().await?,
                "SELECT allowance FROM rentals WHERE cluster = $1",
                &self.row.cluster
            )?;
            anyhow::Ok(serde_json::from_str::<Allowance>(&json.unwrap_or_default().0)?)
        };
        let (most_hourly, (mut job, mut options)) =
            (allowance.await?.most_hourly, self.row.job(self.cloud, None).await?);
        let added = u32::try_from(self.row.added_hours).unwrap_or(0);
        (job.hours, options.seconds_left) =
            (job.hours + added, options.seconds_left.map(|left| left + added * HOUR));
        let Some((job, options)) = self.renter.retry((&job, &options), &loss, &[device], most_hourly) else {
            return Ok(Next::End(Outcome::failure(loss.name(), &loss)));
        };
        let avoided_devices = vec![device.to_string()];
        let (waits, seconds_left, most_hourly) = (options.waits, options.seconds_left, options.most_hourly);
        let retry = Retry {
            retries: job.retries,
            hours: job.hours,
            budget: job.budget,
            waits,
            seconds_left,
            avoided_devices,
            avoided_at: now(),
            most_hourly,
        };
        Ok(Next::Queue(loss.to_string(), Some(retry)))
    }

    /// What follows a round that failed. An error means that another is tried.
    async fn after(&mut self, error: Error, failing_since: &mut Instant) -> Result<Next> {
        if matches!(&error, Error::Other(error) if error.is::<NotOurs>()) {
            return Err(NotOurs.into());
        }
        let (was_running, words) = (self.row.state == "running", public_words(&error));
        if self.started_rental().await?.is_none()
            && (self.stop.is_cancelled() || is_final(&error) || error.name() == "InsufficientFunds")
        {
            // The chain's word on the meter is final only once the booking is stopped.
            self.call_off().await?;
            if self.started_rental().await?.is_none() {
                return Ok(match error {
                    _ if self.stop.is_cancelled() => Next::End(self.stopped()),
                    Error::NotFunded { .. } => Next::Queue(words, None),
                    _ if !is_final(&error) => Next::Queue(words, None),
                    _ => Next::End(Outcome::failure(error.name(), words)),
                });
            }
        }
        let rental = self.started_rental().await?;
        let is_guarded = match &rental {
            Some(rental) => {
                !was_running
                    || rental.account().await.is_ok_and(|account| {
                        account.status.end.is_none() && !matches!(error, Error::InvalidInput(_))
                    })
            }
            None => false,
        };
        if error.is_outage() || is_guarded {
            *failing_since = Instant::now();
        }
        if failing_since.elapsed() < self.cloud.options.patience {
            self.log.note(words);
            return Err(error.into());
        }
        self.call_off().await?;
        Ok(Next::End(Outcome::failure(
            if rental.is_some() { "ResultNotFetched" } else { error.name() },
            words,
        )))
    }

    async fn call_off(&self) -> Result<()> {
        match self.row.cluster()? {
            Some(cluster) => Ok(self.renter.rental(cluster).call_off().await?),
            None => Ok(()),
        }
    }

    async fn conclude(self, next: Next) -> Result<()> {
        let Self { cloud, row, progress, log, .. } = self;
        if let Err(error) = meter::tend_job(cloud, &row.account, &row.id).await {
            tracing::warn!("{}: its cost is left to the meter: {error:#}", row.id);
        }
        log.finish().await?;
        let (mut db, job) = progress.lock_as_owner().await?;
        match (next, JobRow::read(&mut db, job).await?.stop) {
            (Next::End(outcome), _) => outcome.record(cloud, &mut db, &row.account, job).await?,
            (Next::Queue(..), Some(reason)) => {
                Outcome::stopped(&reason).record(cloud, &mut db, &row.account, job).await?
            }
            (Next::Queue(note, retry), None) => {
                execute!(
                    db,
                    "UPDATE jobs SET state = 'queued', owner = NULL, cluster = NULL, sealed_booking = NULL, note = $2 WHERE id = $1",
                    job,
                    note.replace('\0', "")
                )?;
                match retry {
                    Some(retry) => {
                        _ = execute!(
                            db,
                            "UPDATE jobs SET retry = $2, lane = id, added_hours = 0 WHERE id = $1",
                            job,
                            serde_json::to_string(&retry)?
                        )?
                    }
                    None => return Ok(db.commit().await.map(|()| cloud.queue.rest_lane(&row.lane))?),
                }
            }
        }
        Ok(db.commit().await.map(|()| cloud.queue.wake_lanes())?)
    }
}
