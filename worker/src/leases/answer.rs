//! Answering a new lease before its deadline, since a device that gives no answer is barred.

use std::time::Duration;

use anyhow::Result;
use ionet_client::economics::hours::{MINUTE, after, seconds_between};
use ionet_client::market::state::{Cluster, Lease};
use ionet_client::{Keyed, Signer, declines};
use ionet_job::spec::NO_JOB;
use ionet_job::{Progress, Stage};
use tokio::time::timeout;

use super::Leases;
use crate::pauses::Pauses;

/// A renter who sends no job holds the device for no longer than this.
const WAIT_FOR_JOB: u32 = 4 * MINUTE;
/// It declines this long before the deadline, which leaves time for a transaction to expire and be sent again.
const DEADLINE_MARGIN: u32 = 2 * MINUTE;

/// A pull's rate is judged only after this long.
const PULL_TRIAL: u32 = 3 * MINUTE;

/// Whether the layers that are known would not arrive in time at twice the rate so far. The renter can then move on.
fn is_hopeless(Progress { done_bytes, total_bytes }: Progress, lease: &Lease, now: i64) -> bool {
    let (taken, left) =
        (seconds_between(lease.terms.reserved_at, now), seconds_between(now, lease.terms.ready_deadline));
    let due = total_bytes.saturating_sub(done_bytes);
    taken >= PULL_TRIAL && u128::from(due) * u128::from(taken) > 2 * u128::from(done_bytes) * u128::from(left)
}

enum Answer {
    Ready,
    /// With the reason to decline, should the time run out.
    NotYet(&'static str),
    Decline(String),
}

impl Leases {
    pub(super) async fn answer(
        &self,
        lease: &Keyed<Lease>,
        cluster: &Cluster,
        pauses: Option<&Pauses>,
        now: i64,
    ) -> Result<()> {
        let seconds_left = seconds_between(after(now, DEADLINE_MARGIN), lease.terms.ready_deadline);
        match self.decide(lease, cluster, pauses, now) {
            Answer::NotYet(_) if seconds_left > 0 => return Ok(()),
            Answer::NotYet(reason) => self.decline(lease, reason).await?,
            Answer::Decline(reason) => self.decline(lease, &reason).await?,
            Answer::Ready if self.has_stopped_proving(seconds_left).await => {
                self.send(&[self.client.lease_ready(self.config.key.pubkey(), lease)]).await?;
                tracing::info!("ready for lease {}", lease.address);
            }
            Answer::Ready => self.decline(lease, declines::STILL_BUSY).await?,
        }
        self.jobs.hurry();
        Ok(())
    }

    fn decide(&self, lease: &Keyed<Lease>, cluster: &Cluster, pauses: Option<&Pauses>, now: i64) -> Answer {
        let decline = |reason: &str| Answer::Decline(reason.into());
        // The meter may start as late as the deadline.
        let start = cluster.started_at().unwrap_or(lease.terms.ready_deadline);
        let length = seconds_between(now, after(start, lease.status.term_seconds));
        if let Some(fault) = &*self.config.fault.borrow() {
            return decline(fault);
        } else if pauses.is_none_or(|pauses| pauses.within(length)) {
            return decline("paused during that time");
        } else if cluster.order.spec_hash == NO_JOB {
            let is_busy = self.jobs.any_is_running();
            return if is_busy { Answer::NotYet(declines::STILL_BUSY) } else { Answer::Ready };
        }
        let Some(job) = self.jobs.of_lease(&lease.address) else {
            let is_late = now >= after(lease.terms.reserved_at, WAIT_FOR_JOB);
            return if is_late {
                decline(declines::NO_JOB_SENT)
            } else {
                Answer::NotYet(declines::NO_JOB_SENT)
            };
        };
        let record = job.record();
        match record.status.stage {
            Stage::Ready => Answer::Ready,
            Stage::Ended => decline(record.objection.as_deref().unwrap_or(declines::CALLED_OFF)),
            Stage::Receiving => Answer::NotYet(declines::SLOW_INPUTS),
            Stage::Joining => Answer::NotYet(declines::SLOW_PEERS),
            _ if record.disk_bytes > 0 && record.topology().is_none() => {
                Answer::NotYet(declines::SLOW_INPUTS)
            }
            _ if record.status.pull.is_some_and(|pull| is_hopeless(pull, lease, now)) => {
                decline(declines::SLOW_IMAGE)
            }
            _ => Answer::NotYet(declines::SLOW_IMAGE),
        }
    }

    /// Turns new proofs away, and waits at most `seconds` for one that is under way.
    async fn has_stopped_proving(&self, seconds: u32) -> bool {
        self.responder.set_busy(true);
        let stopped = self.responder.wait_until(|status| !status.proving);
        !self.responder.status().proving
            || timeout(Duration::from_secs(seconds.into()), stopped).await.is_ok()
    }

    async fn decline(&self, lease: &Keyed<Lease>, reason: &str) -> Result<()> {
        let (client, worker) = (&self.client, self.config.key.pubkey());
        self.send(&[client.lease_decline(worker, lease, reason), client.lease_settle(lease)]).await?;
        self.metrics.declined_leases.inc();
        tracing::info!("declined lease {}: {reason}", lease.address);
        Ok(())
    }
}
