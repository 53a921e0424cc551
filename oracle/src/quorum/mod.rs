//! What the oracles sign together: each hour's root, and slash cases.
//!
//! Each oracle works out alone what is due, from windows that it has rechecked and a ledger of its own.
//! It signs only a motion that it has reached itself, so a doctored file is never even read.

mod ballot;
mod roots;
mod slashes;

use std::sync::Arc;

use anyhow::Result;
pub(crate) use ballot::{Agreed, carry};
pub use ballot::{Motion, Request, Vote};
use ionet_client::economics::hours::{MINUTE, hour_at, hour_start};
use roots::Roots;
use slashes::Slashes;
pub use slashes::{Evidence, STRIKE_HOURS, STRIKES, Strike};
use tokio::time::Instant;

use crate::{Shared, rank};

/// Each rank waits this much longer to propose, so that the oracles do not all pay for the same transaction.
const STAGGER_SECONDS: u32 = MINUTE;

/// A motion that this oracle agrees to.
struct Due {
    motion: Motion,
    /// The hour that ranks its proposers.
    hour: u32,
    since: i64,
}

#[derive(Default)]
pub(crate) struct Quorum {
    roots: Roots,
    slashes: Slashes,
    tidied_hour: u32,
}

impl Quorum {
    pub async fn pass(&mut self, oracle: &Arc<Shared>) -> Result<i64> {
        let (read_at, time) = (Instant::now(), oracle.ledger.catch_up().await?);
        // Evidence that cannot be read must not hold up the rewards, nor the other way round.
        let (roots, slashes) = (self.roots.due(oracle, time).await, self.slashes.due(oracle, time).await);
        let due = || roots.iter().chain(&slashes).flatten();
        oracle.agreed.replace(due().map(|due| due.motion).collect(), read_at);

        let posted = async {
            // The best that a quorum will sign. Any other would be refused once it is posted.
            let mut outcome = Ok(());
            for root in roots.iter().flatten() {
                match propose(oracle, root, time).await {
                    Ok(()) => return Ok(()),
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
            outcome
        };
        let mut outcome = posted.await;
        for case in slashes.iter().flatten() {
            outcome = outcome.and(propose(oracle, case, time).await);
        }
        self.tidy(oracle, time).await?;
        roots.and(slashes).and(outcome).map(|()| time)
    }

    /// Once an hour, forgets what nothing can need again and saves the ledger.
    async fn tidy(&mut self, oracle: &Arc<Shared>, time: i64) -> Result<()> {
        let launched_at = oracle.ledger.read().network()?.launched_at;
        if launched_at == 0 || hour_at(launched_at, time) == self.tidied_hour {
            return Ok(());
        }
        let oracle = oracle.clone();
        let tidy = move || {
            let matured = oracle.ledger.read().recent_roots(time, 1).first().map_or(0, |root| root.hour);
            oracle.ledger.write().forget_before(horizon(launched_at, matured));
            oracle.store.prune(matured.saturating_sub(oracle.keep_hours.max(STRIKE_HOURS)))?;
            let bytes = borsh::to_vec(&*oracle.ledger.read())?;
            oracle.store.save_ledger(&bytes)
        };
        tokio::task::spawn_blocking(tidy).await??;
        self.tidied_hour = hour_at(launched_at, time);
        Ok(())
    }
}

/// The earliest time that an oracle can be asked about, given the hour of the newest matured root.
pub(crate) fn horizon(launched_at: i64, matured_hour: u32) -> i64 {
    hour_start(launched_at, matured_hour.saturating_sub(STRIKE_HOURS).max(1))
}

/// Does nothing before this oracle's turn.
async fn propose(oracle: &Shared, due: &Due, time: i64) -> Result<()> {
    let oracles = oracle.ledger.read().network()?.settings.oracles.clone();
    let wait = rank(&oracles, &oracle.address(), due.hour).map(|rank| i64::from(rank * STAGGER_SECONDS));
    if wait.is_some_and(|wait| time >= due.since + wait) {
        let signature = carry(oracle, due.motion).await?;
        tracing::info!("{} went through in {signature}", due.motion);
    }
    Ok(())
}
