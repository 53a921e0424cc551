//! Fetching a volume's last save from a node that was out of reach when its job ended.

use std::time::Duration;

use anyhow::Result;
use ionet_job::volume::KEPT_FOR;

use super::Progress;
use crate::{Cloud, now, run_all};

const AT_ONCE: usize = 8;
/// What has arrived by then stays, and the next pass goes on from it.
const TURN: Duration = Duration::from_mins(10);

pub async fn pass(cloud: &Cloud) -> Result<()> {
    let sql = "SELECT account, cluster, owes_volume_since FROM rentals WHERE owes_volume_since IS NOT NULL";
    let owing: Vec<(String, String, i64)> = rows!(cloud.database.read().await?, sql)?;
    let turns = Vec::from_iter(
        owing.into_iter().map(|(account, cluster, since)| fetch(cloud, account, cluster, since)),
    );
    run_all(turns, AT_ONCE).await
}

async fn fetch(cloud: &Cloud, account: String, cluster: String, since: i64) -> Result<()> {
    let rental = Progress::of_account(cloud, &account).renter(drop).rental(cluster.parse()?);
    if rental.owed_volume().await?.is_some() && now() < since + i64::from(KEPT_FOR) {
        tokio::time::timeout(TURN, Box::pin(rental.until_volume_is_saved(Duration::ZERO))).await.ok();
        return Ok(());
    }
    let mut db = cloud.database.write().await?;
    execute!(db, "UPDATE rentals SET owes_volume_since = NULL WHERE cluster = $1", cluster)?;
    Ok(db.commit().await?)
}
