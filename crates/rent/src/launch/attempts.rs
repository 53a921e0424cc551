//! Booking one machine after another until the job runs. A job whose meter has started is never booked again.

use std::time::Duration;

use ionet_client::market::error::MarketError;
use ionet_client::{Booking, ClientError, Pubkey, declines};
use tokio::time::{Instant, sleep};

use super::seal::SealedJob;
use super::start::Start;
use super::{Launch, Plan, Started};
use crate::search::SHORT_REST;
use crate::{Allowance, CancellationToken, Error, Event, Rental, RentalRecord, Result, book};

/// Each costs transaction fees, and holds account rent until its start deadline.
const MAX_FAILED_STARTS: usize = 5;
/// A launch that waits for one machine has no such limit, since its refusals fail in simulation and cost nothing.
const MAX_REFUSALS: usize = 20;
pub(super) const FAILED_HOST_REST: Duration = Duration::from_mins(10);
const UNFIT_HOST_REST: Duration = Duration::from_hours(24);
/// The other machines of a cluster that was called off are on offer again only once the indexer has seen that.
const INDEXER_LAG: Duration = Duration::from_secs(15);
const FIRST_QUEUE_REST: Duration = Duration::from_secs(1);
const LONGEST_QUEUE_REST: Duration = Duration::from_secs(10);
/// These would most likely happen on any host, so only one more is tried.
const FAULTS_OF_THE_JOB: [&str; 7] = [
    declines::BAD_INPUT,
    declines::BAD_VOLUME,
    declines::STORE_UNWRITABLE,
    declines::STORE_UNREADABLE,
    declines::BAD_IMAGE,
    declines::BAD_CONTAINER,
    declines::SLOW_INPUTS,
];

pub(super) struct Attempt {
    pub booking: Booking,
    pub sealed: SealedJob,
}

enum Outcome {
    Started(Box<Started>),
    /// The chain refused a device, and no deposit is left.
    Refused(Error),
    /// The booking was called off before its meter started.
    Failed {
        device: Option<Pubkey>,
        reason: Option<String>,
    },
}

impl Launch {
    /// Returns once the job runs. If `stop` is cancelled before that, the booking is called off and refunded.
    /// After any other failure to reach the chain, preparing the same job again takes the booking up.
    pub async fn start(mut self, stop: &CancellationToken) -> Result<Started> {
        let (mut refusals, mut failed_starts, mut faults_of_the_job) = (0, 0, 0);
        let (mut last_failure, mut relisted_by) = (None, Instant::now());
        loop {
            let attempt = match self.first_attempt.take() {
                Some(attempt) => attempt,
                None => match stop.run_until_cancelled(self.next_attempt(relisted_by)).await {
                    Some(Err(error)) if error.is_shortage() => return Err(last_failure.unwrap_or(error)),
                    found => found.ok_or(Error::Interrupted { was_booked: false })??,
                },
            };
            let outcome = self.try_attempt(&attempt, stop).await?;
            if attempt.booking.request.devices.len() > 1 && self.search.request.devices.is_empty() {
                relisted_by = Instant::now() + INDEXER_LAG;
            }
            match outcome {
                Outcome::Started(started) => return Ok(*started),
                Outcome::Refused(refusal) => {
                    refusals += 1;
                    if refusals >= MAX_REFUSALS && !(self.waits && attempt.booking.request.devices.len() == 1)
                    {
                        return Err(refusal);
                    }
                }
                Outcome::Failed { device, reason } => {
                    let begins =
                        |fault: &str| reason.as_ref().is_some_and(|reason| reason.starts_with(fault));
                    if FAULTS_OF_THE_JOB.into_iter().any(begins) {
                        faults_of_the_job += 1;
                        self.waits = false;
                    }
                    failed_starts += 1;
                    let failure = book::declined(reason.as_deref());
                    if faults_of_the_job > 1 || failed_starts >= MAX_FAILED_STARTS {
                        return Err(failure);
                    }
                    if let Some(device) = device {
                        let is_unfit = [declines::DOES_NOT_FIT, declines::NO_MESH].into_iter().any(begins);
                        self.search
                            .leave_alone(device, if is_unfit { UNFIT_HOST_REST } else { FAILED_HOST_REST });
                    }
                    let reason = reason.unwrap_or("a node dropped out".into());
                    self.renter.emit(Event::CalledOff { cluster: attempt.booking.cluster, reason });
                    last_failure = Some(failure);
                }
            }
        }
    }

    pub(super) async fn plan_attempt(&mut self) -> Result<(Plan, Attempt)> {
        let plan = Plan::make(&self.renter, &self.job, &mut self.search).await?;
        plan.priced.require_funds(&self.renter.client).await?;
        // The first plan sets the price for all that follow.
        self.search.most_hourly = plan.most_hourly;
        let mut booking = plan.priced.booking.clone();
        let sealed = self.seal(&mut booking).await?;
        Ok((plan, Attempt { booking, sealed }))
    }

    /// A launch that waits also waits out the chain and the indexer.
    async fn next_attempt(&mut self, relisted_by: Instant) -> Result<Attempt> {
        let mut rest = FIRST_QUEUE_REST;
        loop {
            match self.plan_attempt().await {
                Ok((plan, attempt)) => {
                    let hourly = attempt.booking.args.order.hourly_budget;
                    self.renter.emit(Event::Replanned { devices: plan.addresses().into(), hourly });
                    return Ok(attempt);
                }
                Err(error) if error.is_shortage() && Instant::now() < relisted_by => {
                    sleep(FIRST_QUEUE_REST).await
                }
                Err(error) if self.waits && (error.is_shortage() || error.is_outage()) => {
                    if rest == FIRST_QUEUE_REST {
                        self.renter.emit(Event::Queued { reason: error.to_string() });
                    }
                    // The rests differ, so that those who wait together do not all race for each machine.
                    sleep(rest.mul_f64(rand::random_range(0.5..1.5))).await;
                    rest = (rest * 5 / 4).min(LONGEST_QUEUE_REST);
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn try_attempt(&mut self, attempt: &Attempt, stop: &CancellationToken) -> Result<Outcome> {
        let Attempt { booking, sealed } = attempt;
        let rental = self.renter.rental(booking.cluster);
        self.renter.store.approve(booking, Allowance::of(&self.job, sealed.most_hourly)).await?;
        let mut record = self.record_of(sealed);
        self.renter.store.save_rental(&booking.cluster, &record).await?;
        if let Some(volume) = &self.volume {
            volume.give_to(&self.renter, booking.cluster, self.accepts_older_volume).await?;
        }
        self.pending.save(booking, sealed).await?;
        // Each step is harmless to repeat, and none is gone back to.
        let signatures = loop {
            match self.pending.send(booking, &self.renter.key).await {
                Err(error) if self.waits_out(&error, stop).await => {}
                Err(Error::Chain(refusal)) if self.passes_over(&refusal) => {
                    return Ok(Outcome::Refused(refusal.into()));
                }
                // A first node that declines before the others are booked ends the cluster.
                Err(Error::Chain(refusal)) if refusal.is_refusal() && booking.request.devices.len() > 1 => {
                    let decline = book::first_decline(&self.renter.client, &booking.cluster).await?;
                    let (device, reason) = decline.ok_or(refusal)?;
                    return Ok(Outcome::Failed { device: Some(device), reason: Some(reason) });
                }
                sent => break sent?,
            }
        };
        self.renter.emit(Event::Booked { cluster: booking.cluster });
        let start = loop {
            match stop.run_until_cancelled(self.until_running(&rental, attempt)).await {
                Some(Err(error)) if self.waits_out(&error, stop).await => {}
                Some(Err(_)) if stop.is_cancelled() => break None,
                start => break start.transpose()?,
            }
        };
        self.renter.emit(Event::ProgressEnded);
        if let Some(Start::Running(job)) = start {
            let devices = booking.request.devices.clone();
            record.started_on = Some(devices[0].to_string());
            self.renter.store.save_rental(&booking.cluster, &record).await?;
            self.pending.clear().await?;
            return Ok(Outcome::Started(Box::new(Started {
                job: *job,
                devices,
                record,
                signatures,
                most_hourly: sealed.most_hourly,
            })));
        }
        loop {
            match self.give_up(&rental, start.as_ref()).await {
                Err(error) if self.waits_out(&error, stop).await => {}
                Err(error) if error.is_outage() => {
                    return Err(Error::NotCalledOff { cluster: rental.cluster, cause: error.into() });
                }
                outcome => return outcome,
            }
        }
    }

    /// Whether the step that failed should be taken again, after a rest that this takes.
    async fn waits_out(&self, error: &Error, stop: &CancellationToken) -> bool {
        self.waits && error.is_outage() && stop.run_until_cancelled(sleep(FIRST_QUEUE_REST)).await.is_some()
    }

    /// With no `start`, the launch was interrupted.
    async fn give_up(&self, rental: &Rental, start: Option<&Start>) -> Result<Outcome> {
        if start.is_none() && rental.account().await?.status.started_at != 0 {
            self.pending.clear().await?;
            return Err(Error::LeftRunning { cluster: rental.cluster });
        }
        rental.call_off().await?;
        self.pending.clear().await?;
        match start {
            Some(Start::Failed { device, reason }) => failed(rental, *device, reason.clone()).await,
            Some(Start::Stopped(reason)) => Err(rental.host_stopped_serving(Some(reason.clone())).await),
            _ => Err(Error::Interrupted { was_booked: true }),
        }
    }

    /// Whether a refusal is about one machine, so that another may do.
    fn passes_over(&mut self, refusal: &ClientError) -> bool {
        let Some(device) = refusal.refused_device() else { return false };
        let reason = if refusal.is(MarketError::DeviceOccupied) {
            "has just been rented by someone else"
        } else if self.search.request.devices.is_empty() {
            self.search.leave_alone(device, SHORT_REST);
            "is no longer on offer"
        } else {
            return false;
        };
        self.renter.emit(Event::PassedOver { device, reason: reason.into() });
        true
    }

    fn record_of(&self, sealed: &SealedJob) -> RentalRecord {
        RentalRecord {
            name: self.job.name.clone(),
            booked_at_micros: chrono::Utc::now().timestamp_micros(),
            network: Some(hex::encode(self.renter.client.id())),
            forwards: self.job.forwards.clone(),
            endpoints: sealed.endpoints.clone(),
            ray_token: sealed.ray_token.clone(),
            fingerprint: Some(self.fingerprint.clone()),
            store_hours: sealed.store_hours,
            has_volume: self.volume.is_some(),
            started_on: None,
        }
    }
}

/// It is called once the booking has been stopped, when the chain's word on the meter is final.
async fn failed(rental: &Rental, device: Option<Pubkey>, reason: Option<String>) -> Result<Outcome> {
    if rental.account().await?.status.started_at != 0 {
        let cause = "the job started just as its booking was called off, so it may have run in part";
        return Err(rental.host_stopped_serving(Some(cause.into())).await);
    }
    let (declined_by, on_chain) = book::first_decline(&rental.renter.client, &rental.cluster).await?.unzip();
    // The declining node's own words add detail to the chain's. Any other node knows only that the rental has ended.
    let reason = match on_chain {
        Some(on_chain) if !reason.as_ref().is_some_and(|reason| reason.starts_with(&on_chain)) => {
            Some(on_chain)
        }
        _ => reason,
    };
    Ok(Outcome::Failed { device: declined_by.or(device), reason })
}
