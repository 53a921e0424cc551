//! Where on the chain the index begins.

use anyhow::Result;
use sqlx::{query, query_as};

use crate::database::Connection;

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The index has the events of this slot and all after it.
    pub first_slot: u64,
    /// The chain's time when the index began from the accounts, unless it has every event.
    pub restored_at: Option<i64>,
}

impl Origin {
    pub async fn read(db: &mut Connection) -> Result<Option<Self>> {
        let row: Option<(i64, Option<i64>)> =
            query_as("SELECT first_slot, restored_at FROM origin").fetch_optional(db).await?;
        let Some((first_slot, restored_at)) = row else { return Ok(None) };
        Ok(Some(Self { first_slot: first_slot.try_into()?, restored_at }))
    }

    pub async fn write(&self, db: &mut Connection) -> Result<()> {
        query("INSERT INTO origin (only_row, first_slot, restored_at) VALUES (1, $1, $2)")
            .bind(i64::try_from(self.first_slot)?)
            .bind(self.restored_at)
            .execute(db)
            .await?;
        Ok(())
    }
}
