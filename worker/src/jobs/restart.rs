//! Starting a job on one machine again when it exits.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;
use ionet_job::Restart;
use ionet_sandbox::{Sandbox, State};
use tokio::time::timeout;

use super::Job;
use super::job::Order;

const FIRST_REST: Duration = Duration::from_millis(100);
/// A run that is shorter doubles the rest that follows it.
const SHORT_RUN: Duration = Duration::from_secs(10);
/// The rests are not billed, so a job that never gets going cannot go on holding its host.
const MAX_SHORT_RUNS: u32 = 10;

pub struct Restarts {
    policy: Option<Restart>,
    started_at: Instant,
    short_runs: u32,
}

impl Restarts {
    pub fn new(policy: Option<Restart>) -> Self {
        Self { policy, started_at: Instant::now(), short_runs: 0 }
    }
}

impl Job {
    /// Breaks, with the reason to give, if the job stays ended.
    pub(super) async fn restart(
        &self,
        sandbox: &Sandbox,
        restarts: &mut Restarts,
        code: i32,
        reason: Option<String>,
    ) -> Result<ControlFlow<Option<String>>> {
        let count = self.status().restarts;
        let is_due = |policy: Restart| {
            (code != 0 || policy.after_success) && policy.most.is_none_or(|most| count < most)
        };
        if !restarts.policy.is_some_and(is_due) || self.must_end() {
            return Ok(ControlFlow::Break(reason));
        }
        restarts.short_runs =
            if restarts.started_at.elapsed() < SHORT_RUN { restarts.short_runs + 1 } else { 0 };
        if restarts.short_runs >= MAX_SHORT_RUNS {
            let cause =
                format!("it exited within {} seconds, {MAX_SHORT_RUNS} times in a row", SHORT_RUN.as_secs());
            return Ok(ControlFlow::Break(Some(cause)));
        }
        self.lose_sight();
        let has_ended =
            timeout(FIRST_REST * (1 << restarts.short_runs), self.ordered(Order::End)).await.is_ok();
        if has_ended {
            self.see_up();
            return Ok(ControlFlow::Break(reason));
        }
        self.update(|record| record.status.restarts = count.saturating_add(1))?;
        restarts.started_at = Instant::now();
        match sandbox.restart().await {
            Err(cause) if sandbox.state().await? != State::Running => {
                Ok(ControlFlow::Break(Some(format!("it cannot start again: {cause:#}"))))
            }
            _ => {
                self.see_up();
                Ok(ControlFlow::Continue(()))
            }
        }
    }
}
