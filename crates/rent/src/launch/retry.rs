//! What is left of a job whose machine was lost.

use ionet_client::Pubkey;
use ionet_client::economics::hours::{HOUR, seconds_between};
use ionet_job::Job;

use super::Options;
use crate::{Error, Event, Renter};

impl Renter {
    /// The job and options to prepare next, if `error` is the loss of the job's host and it has `retries` left. They keep
    /// to the agreed price, and to what is left of its hours and budget. The other two are those of [`crate::Started`].
    pub fn retry(
        &self,
        (job, options): (&Job, &Options),
        error: &Error,
        devices: &[Pubkey],
        most_hourly: Option<u64>,
    ) -> Option<(Job, Options)> {
        let Error::HostStoppedServing { account, was_lost: true, .. } = error else { return None };
        let (retries, funded) =
            (job.retries.checked_sub(1)?, options.seconds_left.unwrap_or(job.hours * HOUR));
        let status = account.status;
        let left = funded.saturating_sub(seconds_between(status.started_at, status.ended_at));
        if left == 0 || !options.devices.is_empty() {
            return None;
        }
        let budget =
            job.budget.map(|budget| (u128::from(budget) * u128::from(left) / u128::from(funded)) as u64);
        // A part of an hour is booked whole, unless that could pass the budget.
        let hours = if budget.is_some() { (left / HOUR).max(1) } else { left.div_ceil(HOUR) };
        self.emit(Event::Retrying { retries_left: retries });
        let options = Options {
            // What is left of a budget may buy no whole hour, however long one waits.
            waits: budget.is_none() || left >= HOUR,
            seconds_left: Some(left),
            accepts_older_volume: true,
            avoided_devices: [&options.avoided_devices, devices].concat(),
            most_hourly,
            ..options.clone()
        };
        Some((Job { retries, hours, budget, ..job.clone() }, options))
    }
}
