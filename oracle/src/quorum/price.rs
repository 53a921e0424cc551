//! Putting the price of $IO on chain once an hour, for the cap on idle rewards.

use anyhow::Result;
use ionet_client::economics::hours::{MINUTE, hour_at};

use crate::Shared;

const LONGEST_REST: i64 = 5 * MINUTE as i64;

#[derive(Default)]
pub(super) struct Recorder {
    /// The ledger sees a record only once it is final, so this keeps it from being sent again meanwhile.
    sent_hour: u32,
    /// The hour and the time of the first try that failed in it, and the time for the next.
    failed: (u32, i64, i64),
}

impl Recorder {
    /// Returns whether it sent one. A feed that is down holds up no root: the last price stands.
    pub async fn pass(&mut self, oracle: &Shared, time: i64) -> Result<bool> {
        let launched_at = oracle.ledger.read().network()?.launched_at;
        let hour = hour_at(launched_at, time);
        let is_recorded = hour == self.sent_hour || oracle.ledger.read().priced_hour(hour) == Some(hour);
        let (failed_hour, failed_at, next_try) = self.failed;
        if launched_at == 0 || is_recorded || (failed_hour == hour && time < next_try) {
            return Ok(false);
        }
        match record(oracle).await {
            Ok(()) => self.sent_hour = hour,
            Err(error) if failed_hour != hour => {
                tracing::warn!("cannot record hour {hour}'s price of $IO yet: {error:#}");
                self.failed = (hour, time, time);
            }
            // Each rest is half of the outage so far, so that a dead feed costs few calls.
            Err(_) => self.failed = (hour, failed_at, time + ((time - failed_at) / 2).min(LONGEST_REST)),
        }
        Ok(self.sent_hour == hour)
    }
}

async fn record(oracle: &Shared) -> Result<()> {
    let client = &oracle.client;
    let io_token = client.fetch_token(&client.io_mint).await?;
    client.send(&[client.price_record(&io_token)], &oracle.key, &[]).await?;
    Ok(())
}
