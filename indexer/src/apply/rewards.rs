//! The rewards program's events.

use anyhow::Result;
use ionet_client::Signature;
use ionet_client::events::{PayoutChanged, RewardClaimed, RootPosted, RootVetoed};
use sqlx::query;

use crate::database::{Amount, Connection, Raw, Total, pack};

pub async fn root_posted(db: &mut Connection, event: &RootPosted, signature: Signature) -> Result<()> {
    query("INSERT INTO epochs (sequence, hour, signature, state) VALUES ($1, $2, $3, $4)")
        .bind(i64::try_from(event.stamp.sequence)?)
        .bind(i64::from(event.hour))
        .bind(Raw(signature))
        .bind(pack(event))
        .execute(db)
        .await?;
    Ok(())
}

/// The file stays, so that anyone can see what was vetoed.
pub async fn root_vetoed(db: &mut Connection, event: &RootVetoed) -> Result<()> {
    let hour = i64::from(event.hour);
    query("UPDATE epochs SET vetoed_at = $2 WHERE hour = $1 AND vetoed_at IS NULL")
        .bind(hour)
        .bind(event.stamp.time)
        .execute(&mut *db)
        .await?;
    query("DELETE FROM epoch_lines WHERE hour = $1").bind(hour).execute(db).await?;
    Ok(())
}

pub async fn payout_changed(db: &mut Connection, event: &PayoutChanged) -> Result<()> {
    query(
        "INSERT INTO claimants (wallet, destination, claimed) VALUES ($1, $2, $3)
         ON CONFLICT (wallet) DO UPDATE SET destination = $2",
    )
    .bind(Raw(event.wallet))
    .bind(Raw(event.destination))
    .bind(Amount(0))
    .execute(db)
    .await?;
    Ok(())
}

pub async fn reward_claimed(db: &mut Connection, event: &RewardClaimed) -> Result<()> {
    query("UPDATE claimants SET claimed = $2 WHERE wallet = $1")
        .bind(Raw(event.wallet))
        .bind(Amount(event.claimed))
        .execute(&mut *db)
        .await?;
    Total::Claimed.add(db, event.amount).await
}
