//! The last periodic comparison.

use anyhow::Result;
use ionet_client::api::Reconciliation;
use sqlx::{query, query_as};

use crate::database::Connection;

pub struct Stored {
    /// By the writer's clock.
    pub finished_at: i64,
    pub report: Reconciliation,
}

impl Stored {
    pub async fn read(db: &mut Connection) -> Result<Option<Self>> {
        let row: Option<(i64, Vec<u8>)> =
            query_as("SELECT finished_at, report FROM comparison").fetch_optional(db).await?;
        let Some((finished_at, report)) = row else { return Ok(None) };
        Ok(Some(Self { finished_at, report: serde_json::from_slice(&report)? }))
    }

    pub async fn write(&self, db: &mut Connection) -> Result<()> {
        query(
            "INSERT INTO comparison (only_row, finished_at, report) VALUES (1, $1, $2)
             ON CONFLICT (only_row) DO UPDATE SET finished_at = $1, report = $2",
        )
        .bind(self.finished_at)
        .bind(serde_json::to_vec(&self.report)?)
        .execute(db)
        .await?;
        Ok(())
    }

    pub fn alarm(&self) -> Option<String> {
        let differences = &self.report.differences;
        let (first, count) = (differences.first()?, differences.len());
        Some(format!("the last comparison with the chain found {count} differences; the first: {first}"))
    }
}
