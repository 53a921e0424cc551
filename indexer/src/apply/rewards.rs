//! The rewards program's events.

use anyhow::Result;
use ionet_client::Signature;
use ionet_client::events::{PayoutChanged, RootPosted, RootVetoed};
use sqlx::query;

use super::{Accounts, ClaimantRow};
use crate::database::{Connection, Raw, pack};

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

pub async fn root_vetoed(db: &mut Connection, event: &RootVetoed) -> Result<()> {
    let hour = i64::from(event.hour);
    query("UPDATE epochs SET vetoed_at = $2 WHERE hour = $1 AND vetoed_at IS NULL")
        .bind(hour)
        .bind(event.stamp.time)
        .execute(db)
        .await?;
    Ok(())
}

impl Accounts {
    pub(super) fn payout_changed(&mut self, event: &PayoutChanged) {
        let claimed = self.claimants.get(&event.wallet).map_or(0, |claimant| claimant.claimed);
        self.claimants.set(event.wallet, ClaimantRow { destination: event.destination, claimed });
    }
}
