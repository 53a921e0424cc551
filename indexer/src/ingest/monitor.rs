//! The periodic comparison with the chain's accounts, and its alarm.

use std::time::Duration;

use anyhow::Result;
use ionet_client::api::{Difference, Reconciliation};
use tokio::sync::watch;
use tokio::time::sleep;

use super::events::Events;
use crate::health::wall_clock;
use crate::reconcile::{self, Stored};

const RETRY: Duration = Duration::from_secs(60);

/// Compares for ever, each time that one is due and ingest is current.
pub async fn run(events: &Events, interval: Duration, mut is_current: watch::Receiver<bool>) {
    // A restart does not repeat a long comparison, unless that is to clear an alarm.
    let last = async { Stored::read(&mut *events.database.read().await?).await };
    if let Ok(Some(Stored { finished_at, report: Reconciliation { ok: true, .. } })) = last.await {
        let age = u64::try_from(wall_clock() - finished_at).unwrap_or(0);
        sleep(interval.saturating_sub(Duration::from_secs(age))).await;
    }
    while is_current.wait_for(|is_current| *is_current).await.is_ok() {
        let rest = match check(events).await {
            Ok(()) => interval,
            Err(error) => {
                tracing::warn!("cannot compare the index with the chain: {error:#}");
                events.metrics.failed_comparisons.inc();
                interval.min(RETRY)
            }
        };
        sleep(rest).await;
    }
}

/// An account's last event can be missed with no gap to show it, so those that differ are searched.
async fn check(events: &Events) -> Result<()> {
    loop {
        let report = reconcile::compare(&events.client, &events.database, usize::MAX).await?;
        for difference in &report.differences {
            tracing::error!("ALARM: {difference}");
        }
        let may_lack_events =
            |found: &&Difference| matches!(&*found.field, "sequence" | "open") || found.kind == "lot";
        let mut accounts: Vec<_> =
            report.differences.iter().filter(may_lack_events).map(|found| found.account).collect();
        let mut db = events.database.write().await?;
        Stored { finished_at: wall_clock(), report }.write(&mut db).await?;
        db.commit().await?;

        accounts.dedup();
        let mut is_mended = false;
        for account in accounts {
            is_mended |= events.mend(account).await?;
        }
        if !is_mended {
            return Ok(());
        }
    }
}
