//! Seeing one job through. Each round begins from its row and the chain alone, as it would after a kill.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ionet_client::ClientError;
use ionet_rent::{Error, Event, Rental, Renter, RunningJob};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::faults::{is_final, is_our_outage, is_wallet_low, public_words};
use super::logs::LogWriter;
use super::{JobRow, NotOurs, Outcome, Progress, Retry, STOPPED, unpack_upload};
use crate::{Cloud, meter, now};

const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// A launch that finds no machine after all goes back to the queue, where waiting costs less.
const LONGEST_SEARCH: Duration = Duration::from_secs(30);
/// With this many declined and none started, the rest of a sweep would only waste fees and hosts' time.
const MOST_DECLINED: i64 = 3;
/// Each holds two copies of an upload on the disk.
static UNPACKING: Semaphore = Semaphore::const_new(4);

pub struct Run<'a> {
    pub cloud: &'a Cloud,
    pub row: JobRow,
    pub progress: Arc<Progress>,
    pub renter: Renter,
    pub log: LogWriter,
    pub stop: CancellationToken,
    finds_no_machine: watch::Receiver<bool>,
}

pub enum Next {
    End(Outcome),
    /// It holds why, and what is left of the job if its machine was lost.
    Queue(String, Option<Retry>),
}

/// Since when each part of the work has kept failing.
#[derive(Default)]
struct Failing {
    launch: Option<Instant>,
    fetch: Option<Instant>,
}

pub async fn to_its_end(cloud: &Cloud, id: &str, stop: CancellationToken) {
    let (mut rest, mut failing, log_turn) = (FIRST_REST, Failing::default(), Arc::new(Mutex::new(())));
    loop {
        let round = async {
            let Some(mut run) =
                Run::open(cloud, id, stop.clone(), log_turn.clone().lock_owned().await).await?
            else {
                return Ok(());
            };
            let next = Box::pin(run.round(&mut failing)).await?;
            Box::pin(run.conclude(next)).await
        };
        match round.await {
            Err(error) if !error.chain().any(|cause| cause.is::<NotOurs>()) => {
                tracing::warn!("{id}: {error:#}")
            }
            _ => return,
        }
        sleep(rest).await;
        rest = LONGEST_REST.min(rest * 2);
    }
}

impl<'a> Run<'a> {
    /// None if the job is not this process's.
    async fn open(
        cloud: &'a Cloud,
        id: &str,
        stop: CancellationToken,
        log_turn: OwnedMutexGuard<()>,
    ) -> Result<Option<Self>> {
        let row = JobRow::read(&mut *cloud.database.read().await?, id).await?;
        if row.owner.as_ref() != Some(&cloud.process) {
            return Ok(None);
        }
        row.stop.as_ref().inspect(|_| stop.cancel());
        let (progress, log) =
            (Progress::of_job(cloud, &row.account, id), LogWriter::open(cloud, &row, log_turn).await?);
        let (listening, job, to_log) = (cloud.clone(), row.id.clone(), log.clone());
        let (searching, finds_no_machine) = watch::channel(false);
        let renter = progress.renter(move |event| {
            let choose = |devices: &[_]| {
                searching.send_replace(devices.is_empty());
                listening.queue.note_choice(&job, devices.into());
            };
            match &event {
                Event::Booked { .. } => listening.queue.note_booked(&job),
                Event::Queued { .. } => choose(&[]),
                Event::Replanned { devices, .. } => choose(devices),
                _ => {}
            }
            to_log.write(event);
        });
        let renter = renter.pausing_logs(log.is_full());
        Ok(Some(Self { cloud, row, progress, renter, log, stop, finds_no_machine }))
    }

    /// An error means that another round is tried.
    async fn round(&mut self, failing: &mut Failing) -> Result<Next> {
        if let Some(rental) = self.started_rental().await? {
            return self.see_out(rental, None, &mut failing.fetch).await;
        }
        let error = match Box::pin(self.launch()).await {
            Ok(running) => {
                return self.see_out(running.rental.clone(), Some(running), &mut failing.fetch).await;
            }
            Err(error) => error,
        };
        if is_our_outage(&error) {
            failing.launch = None;
        }
        let (words, is_hopeless) = (
            public_words(&error),
            failing.launch.get_or_insert_with(Instant::now).elapsed() >= self.cloud.options.patience,
        );
        let gives_up = self.stop.is_cancelled() || is_final(&error) || is_wallet_low(&error) || is_hopeless;
        if gives_up && self.started_rental().await?.is_none() {
            // The chain's word on the meter is final only once the booking is stopped.
            if let Some(cluster) = self.row.cluster()? {
                self.renter.rental(cluster).call_off().await?;
            }
            if self.started_rental().await?.is_none() {
                return Ok(match error {
                    _ if self.stop.is_cancelled() => Next::End(self.stopped()),
                    Error::Interrupted { .. } => Next::Queue("no free machine fits it".into(), None),
                    _ if matches!(error, Error::NotFunded { .. }) || is_wallet_low(&error) => {
                        Next::Queue(words, None)
                    }
                    _ => Next::End(Outcome::failure(error.name(), words)),
                });
            }
        }
        self.log.note(words);
        Err(error.into())
    }

    async fn launch(&self) -> Result<RunningJob, Error> {
        let prepare = async {
            let upload = async {
                anyhow::Ok(row!(
                    self.cloud.database.read().await?,
                    "SELECT upload FROM batches WHERE id = $1",
                    &self.row.batch
                )?)
            };
            let inputs = match upload.await?.and_then(|(upload,): (Option<String>,)| upload) {
                Some(upload) => Some((
                    UNPACKING.acquire().await,
                    unpack_upload(self.cloud, &self.row.account, &upload).await?,
                )),
                None => None,
            };
            let (job, mut options) =
                self.row.job(self.cloud, inputs.as_ref().map(|(_, folder)| folder.path())).await?;
            options.being_booked = self.cloud.queue.chosen_by_others(&self.row.id);
            self.renter.prepare(&job, options).await
        };
        let launch = self
            .stop
            .run_until_cancelled(Box::pin(prepare))
            .await
            .ok_or(Error::Interrupted { was_booked: false })??;
        for reason in launch.inputs.reasons() {
            self.log.say(format!(
                "Left out of the inputs ({}): {}.",
                reason.heading(),
                launch.inputs.names_of(reason).unwrap_or_default()
            ));
        }
        let (stop, mut searching) = (self.stop.child_token(), self.finds_no_machine.clone());
        let end_a_long_search = async {
            while searching.wait_for(|&finds_none| finds_none).await.is_ok() {
                if timeout(LONGEST_SEARCH, searching.wait_for(|&finds_none| !finds_none)).await.is_err() {
                    stop.cancel();
                    break;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            started = Box::pin(launch.start(&stop)) => Ok(started?.job),
            never = end_a_long_search => never,
        }
    }

    pub async fn refresh(&mut self) -> Result<()> {
        self.row = JobRow::read(&mut *self.cloud.database.read().await?, &self.row.id).await?;
        Ok(())
    }

    /// The job's rental, if its meter has started. Such a job is never booked again, unless it is retried.
    async fn started_rental(&mut self) -> Result<Option<Rental>> {
        self.refresh().await?;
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

    pub fn stopped(&self) -> Outcome {
        Outcome::stopped(self.row.stop.as_deref().unwrap_or(STOPPED))
    }

    async fn conclude(self, next: Next) -> Result<()> {
        let Self { cloud, row, progress, log, renter, .. } = self;
        if let Err(error) = meter::tend_job(cloud, &row.account, &row.id).await {
            tracing::warn!("{}: its cost is left to the meter: {error:#}", row.id);
        }
        log.finish().await?;
        let ran = row.cluster()?.filter(|_| row.state == "running");
        let owes_volume = match ran {
            Some(cluster) => renter.rental(cluster).owed_volume().await?.is_some(),
            None => false,
        };
        let (mut db, job) = progress.lock_as_owner().await?;
        if owes_volume {
            execute!(
                db,
                "UPDATE rentals SET owes_volume_since = $2 WHERE cluster = $1",
                &row.cluster,
                now()
            )?;
        }
        match (next, JobRow::read(&mut db, job).await?.stop) {
            (Next::End(outcome), _) => {
                outcome.record(cloud, &mut db, &row.account, job).await?;
                let hopeless = "SELECT CASE WHEN COUNT(started_at) = 0 THEN COUNT(CASE WHEN error_name = 'Declined' THEN 1 END) ELSE 0 END
                                FROM jobs WHERE batch = $1";
                if outcome.is_named("Declined") && number!(db, hopeless, &row.batch)? >= MOST_DECLINED {
                    outcome.record_for_lane(cloud, &mut db, &row).await?;
                }
            }
            (Next::Queue(..), Some(reason)) => {
                Outcome::stopped(&reason).record(cloud, &mut db, &row.account, job).await?
            }
            (Next::Queue(note, retry), None) => {
                let requeue = "UPDATE jobs SET state = 'queued', owner = NULL, cluster = NULL, sealed_booking = NULL, note = $2 WHERE id = $1";
                execute!(db, requeue, job, note.replace('\0', ""))?;
                let Some(retry) = retry else {
                    return Ok(db.commit().await.map(|()| cloud.queue.rest_lane(&row.lane))?);
                };
                let sql =
                    "UPDATE jobs SET retry = $2, lane = id, added_hours = 0, queued_at = $3 WHERE id = $1";
                execute!(db, sql, job, serde_json::to_string(&retry)?, now())?;
            }
        }
        Ok(db.commit().await.map(|()| cloud.queue.wake_lanes())?)
    }
}
