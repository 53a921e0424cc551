//! The seconds that a lease may bill, and what they cost.

use ionet_client::market::state::Report;
use ionet_client::staking::state::Params;

#[derive(Default)]
pub(super) struct Meter {
    /// How far the worker has reported, once the meter runs.
    reported_to: Option<i64>,
    expires_at: Option<i64>,
    ended_at: Option<i64>,
    stopped_by_renter: bool,
    pub served: i64,
    /// The cost of the seconds served before the last funding.
    spent: u64,
    /// The seconds served since then, out of those that `budget` pays for.
    used: i64,
    funded: i64,
    budget: u64,
}

impl Meter {
    pub fn start(&mut self, now: i64) {
        self.reported_to = Some(now);
    }

    pub fn expire_at(&mut self, time: i64) {
        self.expires_at = Some(time);
    }

    fn cutoff(&self) -> i64 {
        self.expires_at.into_iter().chain(self.ended_at).min().unwrap_or(i64::MAX)
    }

    pub fn is_over(&self, now: i64) -> bool {
        now >= self.cutoff()
    }

    pub fn is_silent(&self, now: i64, limit: u32) -> bool {
        self.reported_to.is_some_and(|time| now - time > limit.into())
    }

    pub fn end(&mut self, time: i64) {
        self.ended_at.get_or_insert(time);
    }

    pub fn stop(&mut self, now: i64) {
        self.stopped_by_renter |= !self.is_over(now);
        self.end(now);
    }

    pub fn finish(&mut self) {
        self.end(self.reported_to.expect("the meter ran"));
    }

    /// What is left of the old budget is spread evenly with the new.
    pub fn fund(&mut self, seconds: i64, budget: u64) {
        let spent = self.rent(self.used);
        (self.funded, self.budget) = (self.funded - self.used + seconds, self.budget - spent + budget);
        (self.spent, self.used) = (self.spent + spent, 0);
    }

    /// Returns false if the report came after a gap, and so bills nothing.
    pub fn report(&mut self, report: &Report, params: &Params, now: i64) -> bool {
        let (from, cutoff) = (self.reported_to.expect("a report was taken before the start"), self.cutoff());
        assert!(
            report.through <= now && i64::from(report.seconds) <= report.through - from,
            "a report ran ahead"
        );
        assert!(now - cutoff <= params.checkpoint_grace.into(), "a report was taken after the grace");
        if now.min(cutoff) - from > params.checkpoint_gap.into() {
            self.reported_to = Some(now);
            return false;
        }
        let through = report.through.min(cutoff);
        let billed = (through - from).min(report.seconds.into());
        (self.served, self.used, self.reported_to) =
            (self.served + billed, self.used + billed, Some(through));
        true
    }

    pub fn cost(&self) -> u64 {
        self.spent + self.rent(self.used)
    }

    /// What the renter owes for stopping, before `committed_until`, a host that reported to the end.
    pub fn forfeit(&self, discount_bps: u16, committed_until: i64, params: &Params) -> u64 {
        let current = self.reported_to.is_some_and(|time| time >= self.cutoff());
        if !(self.stopped_by_renter && current && self.cutoff() < committed_until) {
            return 0;
        }
        let saved = u128::from(self.cost()) * u128::from(discount_bps) / u128::from(10_000 - discount_bps);
        (saved as u64).min(self.rent(params.forfeit_limit.into())).min(self.budget - self.rent(self.used))
    }

    fn rent(&self, seconds: i64) -> u64 {
        (u128::from(self.budget) * seconds.min(self.funded) as u128 / self.funded.max(1) as u128) as u64
    }
}
