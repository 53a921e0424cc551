//! The oracle's turn of the cranks.

use std::time::Duration;

use anyhow::Result;
use ionet_client::ReadAt;
use ionet_cranks::{Cranks, Openings, Rentals, Upkeep};
use tokio::time::Instant;

use crate::Shared;

/// A notification can be lost, so the rentals are listed again this often at least.
const LONGEST_AGE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Cranking {
    openings: Openings,
    has_divided: bool,
    /// The rentals as the last pass left them, if it had no step to take.
    unchanged: Option<(ReadAt, Rentals)>,
}

impl Cranking {
    pub async fn pass(&mut self, oracle: &Shared) -> Result<i64> {
        let Shared { client, key, ledger, .. } = oracle;
        let (began, clock) = (Instant::now(), client.clock().await?);
        let now = clock.unix_timestamp;
        let (read_at, rentals) = match self.unchanged.take() {
            Some((read_at, rentals)) if ledger.news.is_current(read_at, LONGEST_AGE) => (read_at, rentals),
            _ => (ReadAt { began, slot: clock.slot }, Rentals::read(client).await?),
        };
        let upkeep = client.tend_rentals(&rentals, key, &self.openings, now).await;
        self.unchanged = (upkeep.done.is_empty() && upkeep.errors.is_empty()).then_some((read_at, rentals));
        log(upkeep);
        if !self.has_divided {
            let division = client.divide_stored_rent(key, &self.openings).await;
            let division =
                division.unwrap_or_else(|error| Upkeep { errors: vec![error], ..Upkeep::default() });
            self.has_divided = division.errors.is_empty();
            log(division);
        }
        // Second, so that a fault in the ledger holds up nobody's rent.
        ledger.catch_up().await?;
        let unsettled = Vec::from_iter(ledger.read().unsettled().iter().copied());
        log(client.tend_devices(&unsettled, key, &self.openings, now).await?);
        Ok(now)
    }
}

fn log(upkeep: Upkeep) {
    for done in upkeep.done {
        tracing::info!("crank: {:?} for {} in {}", done.step, done.account, done.signature);
    }
    for error in upkeep.errors {
        tracing::warn!("crank: {error}");
    }
}
