//! What a job earns its host, and when its lease should end.

use std::ops::Range;
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ionet_client::economics::hours::{MINUTE, after};
use ionet_job::Stage;

use super::Job;
use super::record::Record;

/// The exit status of a job that the host lost. Being negative, it forfeits no commitment's discount.
pub const LOST: i32 = -1;
/// A shell reports a death by a signal as this, plus the signal's number.
pub const SIGNALLED: i32 = 128;
/// Saving is billed for at most this long, and a second more for each whole `SAVED_BYTES_PER_SECOND`.
const SAVING_SECONDS: u32 = 10;
const SAVED_BYTES_PER_SECOND: u64 = 10_000_000;
/// A slow store holds the device unpaid for this long. Then the lease ends, and the upload goes on.
const SLOW_STORE_PATIENCE: u32 = 10 * MINUTE;

/// Waiting for other nodes is free for this long, which covers the usual search and a replacement's start.
/// A renter who asks for a longer search pays to hold the device through the rest of it.
const UNBILLED_WAIT: Duration = Duration::from_secs(45 * 60);
/// So many billed seconds earn one free second back. If a run of any length restored them all, a renter with
/// one node of their own could hold the others for nothing.
const BILLED_FOR_EACH_FREE: u32 = 6;

/// What is left of a cluster node's free wait.
pub(super) struct FreeWait {
    left: Duration,
    /// Since when the node has waited or worked.
    since: Instant,
    is_waiting: bool,
}

impl Default for FreeWait {
    fn default() -> Self {
        Self { left: UNBILLED_WAIT, since: Instant::now(), is_waiting: false }
    }
}

impl FreeWait {
    /// Books the time up to `now` as what it was spent on, and notes what follows.
    pub fn turn_to(&mut self, is_waiting: bool, now: Instant) {
        let time = now - self.since;
        let left = match self.is_waiting {
            true => self.left.saturating_sub(time),
            false => (self.left + time / BILLED_FOR_EACH_FREE).min(UNBILLED_WAIT),
        };
        *self = Self { left, since: now, is_waiting };
    }

    /// Whether the node is waiting, and has been for longer than is free.
    pub fn is_used_up(&self, now: Instant) -> bool {
        self.is_waiting && now - self.since >= self.left
    }
}

/// In seconds.
fn billed_for_saving(bytes: u64) -> u32 {
    u32::try_from(bytes / SAVED_BYTES_PER_SECOND).unwrap_or(u32::MAX).saturating_add(SAVING_SECONDS)
}

impl Record {
    fn exit_status(&self) -> i32 {
        self.status.exit_code.filter(|_| !self.was_killed_by_host).unwrap_or(LOST)
    }

    /// None until the job has exited.
    fn billed_until(&self) -> Option<i64> {
        let bytes = self.status.outputs.as_ref().map_or(0, |outputs| outputs.bytes);
        let saving = if self.exit_status() == LOST { 0 } else { billed_for_saving(bytes) };
        (self.status.stage >= Stage::Saving)
            .then(|| after(self.exited_at.unwrap_or(self.reserved_at), saving))
    }
}

impl Job {
    pub fn seconds_served(&self, period: Range<i64>) -> u32 {
        let record = self.record();
        let end = record.billed_until().map_or(period.end, |until| until.min(period.end));
        self.shared.uptimes.seconds_in(&record.lease, period.start..end)
    }

    /// Whether the outputs' size, and so what their saving may bill, is not known yet.
    pub fn is_measuring_outputs(&self) -> bool {
        let status = &self.record().status;
        status.stage == Stage::Saving && status.outputs.is_none()
    }

    /// The status to finish the lease with, if it is time for that.
    pub fn final_status(&self, now: i64) -> Option<i32> {
        let record = self.record();
        let is_overdue = record.billed_until().is_some_and(|until| now > after(until, SLOW_STORE_PATIENCE));
        let may_be_slow = record.status.outputs.is_some() || record.status.volume.is_some();
        let is_over = record.status.stage == Stage::Ended || (is_overdue && may_be_slow);
        is_over.then(|| record.exit_status())
    }

    /// Bills what follows, unless that is a free wait.
    pub(super) fn bill_from_now(&self, is_waiting: bool) {
        let now = Instant::now();
        let mut free_wait = self.free_wait();
        free_wait.turn_to(is_waiting, now);
        if is_waiting && !free_wait.is_used_up(now) {
            self.lose_sight();
        } else {
            self.see_up();
        }
    }

    /// Starts billing in the middle of a wait, if its free time is over.
    pub(super) fn bill_an_overlong_wait(&self) {
        if self.free_wait().is_used_up(Instant::now()) {
            self.see_up();
        }
    }

    /// Ends a wait without billing, for a job that may no longer be up.
    pub(super) fn end_wait(&self) {
        self.free_wait().turn_to(false, Instant::now());
    }

    fn free_wait(&self) -> MutexGuard<'_, FreeWait> {
        self.free_wait.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A job whose host has lost a card is not what was sold, however well it runs.
    pub(super) fn see_up(&self) {
        if self.shared.host.fault.borrow().is_some() {
            return self.lose_sight();
        }
        self.shared.uptimes.see_up(self.record().lease);
    }

    /// Nothing is billed from now until the job is seen up again.
    pub(super) fn lose_sight(&self) {
        self.shared.uptimes.lose_sight(&self.record().lease);
    }

    pub(super) fn is_in_sight(&self) -> bool {
        self.shared.uptimes.is_up(&self.record().lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Whether the free wait is used up after these turns of waiting and of work, which begin and end with a wait.
    fn is_used_up_after(turns: &[Duration]) -> bool {
        let mut wait = FreeWait::default();
        let mut now = Instant::now();
        for (number, time) in turns.iter().enumerate() {
            wait.turn_to(number % 2 == 0, now);
            now += *time;
        }
        wait.is_used_up(now)
    }

    #[test]
    fn it_runs_out_in_the_middle_of_one_long_wait() {
        assert_eq!([44, 45].map(|minutes| is_used_up_after(&[minutes * MINUTE])), [false, true]);
    }

    #[test]
    fn a_moment_of_running_buys_only_a_moment_of_waiting() {
        let after_running = |wait| is_used_up_after(&[45 * MINUTE, MINUTE, Duration::from_secs(wait)]);
        assert_eq!([9, 10].map(after_running), [false, true]);
    }

    #[test]
    fn hours_of_running_restore_it_and_no_more() {
        let after_a_day = |minutes| is_used_up_after(&[45 * MINUTE, 24 * 60 * MINUTE, minutes * MINUTE]);
        assert_eq!([44, 45].map(after_a_day), [false, true]);
    }

    #[test]
    fn saving_is_billed_by_the_size_of_the_outputs() {
        assert_eq!([0, 9_999_999, 1_000_000_000].map(billed_for_saving), [10, 10, 110]);
    }
}
