//! A job whose meter has started: following it, and turning its end into a result or a retry.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ionet_client::Pubkey;
use ionet_client::economics::hours::HOUR;
use ionet_client::market::state::EndReason;
use ionet_job::status::KEPT_FOR;
use ionet_rent::{Allowance, Ended, Error, NodeChoice, Rental, RunningJob, Verdict};
use tokio::time::{Instant, sleep};

use super::faults::{is_our_outage, public_words};
use super::progress::mark_running;
use super::run::{Next, Run};
use super::{Outcome, Retry, outputs};
use crate::wire::JobError;
use crate::{Cloud, now};

const REST: Duration = Duration::from_secs(2);
/// After its rental's end, a node gets this many times the cloud's patience to hand over the result.
const FETCH_PATIENCES: u32 = 12;
const DEADLINE_POLL: Duration = Duration::from_secs(60);
const NOT_FETCHED: &str = "ResultNotFetched";

impl Run<'_> {
    /// An error means that another round is tried.
    pub async fn see_out(
        &mut self,
        rental: Rental,
        running: Option<RunningJob>,
        failing_since: &mut Option<Instant>,
    ) -> Result<Next> {
        self.cloud.queue.note_booked(&self.row.id);
        let (mut db, job) = self.progress.lock_as_owner().await?;
        mark_running(&mut db, job).await?;
        db.commit().await?;
        self.refresh().await?;
        self.log.begin(rental.cluster);

        let (cloud, stop) = (self.cloud, self.stop.clone());
        let stop_when_asked = async {
            stop.cancelled().await;
            while rental.call_off().await.is_err() {
                sleep(REST).await;
            }
            pending::<Infallible>().await
        };
        let outcome = tokio::select! {
            outcome = Box::pin(self.follow(&rental, running)) => outcome,
            never = stop_when_asked => match never {},
            () = until_overdue(cloud, rental.cluster) => return Ok(Next::End(Outcome::failure(NOT_FETCHED, "its node did not hand over the result in time"))),
        };
        let error = match outcome {
            Ok(next) => return Ok(next),
            Err(error) => error,
        };
        // The node keeps the result for a day, so the cloud's own trouble is waited out.
        if is_our_outage(&error) || rental.account().await?.status.end.is_none() {
            *failing_since = None;
        } else if failing_since.get_or_insert_with(Instant::now).elapsed()
            >= cloud.options.patience * FETCH_PATIENCES
        {
            return Ok(Next::End(Outcome::failure(NOT_FETCHED, public_words(&error))));
        }
        Err(error.into())
    }

    async fn follow(&mut self, rental: &Rental, running: Option<RunningJob>) -> Result<Next, Error> {
        let mut running = match running {
            Some(running) => running,
            None => find(rental).await?,
        };
        let followed = Box::pin(running.follow()).await;
        self.cloud.queue.wake_lanes();
        self.refresh().await?;
        let Ended { status, statuses, account } = match followed {
            // The job ran to its end, so it must not be run again.
            Err(Error::HostStoppedServing { account, .. })
                if account.status.end == Some(EndReason::Finished) =>
            {
                return Err(anyhow!("it has finished, and its node does not answer").into());
            }
            Err(loss @ Error::HostStoppedServing { .. }) => return self.retry(loss, running.device).await,
            followed => followed?,
        };
        // A guard or the chain gave the host up, and it came back in time to say that the job was cut short.
        let was_cut_short = matches!(Verdict::of_job(&status), Verdict::RentalEnded | Verdict::Failed(None));
        if was_cut_short && matches!(account.status.end, Some(EndReason::Stopped | EndReason::HostLost)) {
            let cause = "the host fell silent, so the rental was ended".into();
            let loss = Error::HostStoppedServing { cause, account: account.into(), was_lost: true };
            if let next @ Next::Queue(..) = self.retry(loss, running.device).await? {
                return Ok(next);
            }
        }
        let not_kept = outputs::collect(self.cloud, &self.row, &running, &statuses).await?;
        let warnings = status.outputs.iter().flat_map(|outputs| &outputs.warnings);
        for warning in warnings.chain(status.volume.iter().flat_map(|volume| &volume.fault)).chain(&not_kept)
        {
            self.log.say(format!("Warning: {warning}."));
        }
        let error = match Verdict::of_job(&status) {
            Verdict::RentalEnded | Verdict::Failed(None) if self.row.stop.is_some() => self.stopped().error,
            Verdict::RentalEnded if let Some(error) = self.why_unfunded().await? => Some(error),
            Verdict::Succeeded => {
                not_kept.map(|message| JobError { name: "OutputsIncomplete".into(), message })
            }
            verdict => verdict.fault().map(|(name, message)| {
                let message =
                    status.reason.as_ref().map_or(message.clone(), |reason| format!("{message}: {reason}"));
                JobError { name: name.into(), message }
            }),
        };
        Ok(Next::End(Outcome { exit_code: status.exit_code, error }))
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

    async fn allowance(&self) -> Result<Allowance> {
        let json: Option<(String,)> = row!(
            self.cloud.database.read().await?,
            "SELECT allowance FROM rentals WHERE cluster = $1",
            &self.row.cluster
        )?;
        Ok(serde_json::from_str(&json.unwrap_or_default().0)?)
    }

    async fn retry(&self, mut loss: Error, device: Pubkey) -> Result<Next, Error> {
        if self.row.stop.is_some() {
            return Ok(Next::End(self.stopped()));
        }
        // Nobody asked for a stop, so one that the chain shows was a guard's, in a process that has since died.
        if let Error::HostStoppedServing { account, was_lost, .. } = &mut loss {
            *was_lost = account.status.end != Some(EndReason::Expired);
        }
        let (mut job, mut options) = match self.row.job(self.cloud, None).await {
            // A secret that it names has been removed.
            Err(Error::InvalidJob(cause)) => {
                return Ok(Next::End(Outcome::failure(
                    loss.name(),
                    format!("{loss}. It cannot be run again: {cause}"),
                )));
            }
            read => read?,
        };
        let added = u32::try_from(self.row.added_hours).unwrap_or(0);
        (job.hours, options.seconds_left) =
            (job.hours + added, options.seconds_left.map(|left| left + added * HOUR));
        let Some((job, options)) =
            self.renter.retry((&job, &options), &loss, &[device], self.allowance().await?.most_hourly)
        else {
            return Ok(Next::End(Outcome::failure(loss.name(), &loss)));
        };
        let retry = Retry {
            retries: job.retries,
            hours: job.hours,
            budget: job.budget,
            waits: options.waits,
            seconds_left: options.seconds_left,
            avoided_devices: vec![device.to_string()],
            most_hourly: options.most_hourly,
        };
        Ok(Next::Queue(loss.to_string(), Some(retry)))
    }
}

/// A cluster none of whose nodes answers cannot be followed, and must still be guarded and healed.
async fn find(rental: &Rental) -> Result<RunningJob, Error> {
    let until_found = async {
        loop {
            match rental.job(NodeChoice::Head).await {
                Ok(running) => return running,
                Err(_) => sleep(REST).await,
            }
        }
    };
    tokio::select! {
        running = Box::pin(until_found) => Ok(running),
        _ = Box::pin(rental.guard()) => rental.job(NodeChoice::Head).await,
    }
}

/// A node could say for ever that it is saving. Past its rental's end it gets a day, or an hour once the job is stopped.
async fn until_overdue(cloud: &Cloud, cluster: Pubkey) {
    let is_overdue = || async {
        let sql = "SELECT COUNT(*) FROM rentals JOIN jobs ON jobs.id = job
                   WHERE rentals.cluster = $1 AND closed_at < CASE WHEN stop IS NULL THEN $2 ELSE $3 END";
        let [day_ago, hour_ago] = [KEPT_FOR, HOUR].map(|seconds| now() - i64::from(seconds));
        anyhow::Ok(number!(cloud.database.read().await?, sql, cluster.to_string(), day_ago, hour_ago)? > 0)
    };
    loop {
        sleep(DEADLINE_POLL).await;
        if is_overdue().await.unwrap_or(false) {
            return;
        }
    }
}
