use anyhow::Result;
use ionet_client::economics::Checked;
use sqlx::{query, query_scalar};

use super::{Amount, Connection};

/// A sum that is kept as events arrive, so that reading it does not grow with the network.
#[derive(Clone, Copy)]
pub enum Total {
    Staked,
    Burned,
    Claimed,
    Inferences,
}

impl Total {
    fn name(self) -> &'static str {
        match self {
            Self::Staked => "staked",
            Self::Burned => "burned",
            Self::Claimed => "claimed",
            Self::Inferences => "inferences",
        }
    }

    pub async fn read(self, db: &mut Connection) -> sqlx::Result<u64> {
        let amount = query_scalar("SELECT amount FROM totals WHERE name = $1").bind(self.name());
        Ok(amount.fetch_optional(db).await?.map_or(0, |Amount(amount)| amount))
    }

    /// Follows one of the sum's parts from `old` to `new`.
    pub async fn replace_part(self, db: &mut Connection, old: u64, new: u64) -> Result<()> {
        let amount = self.read(db).await?.minus(old)?.plus(new)?;
        query(
            "INSERT INTO totals (name, amount) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET amount = $2",
        )
        .bind(self.name())
        .bind(Amount(amount))
        .execute(db)
        .await?;
        Ok(())
    }
}
