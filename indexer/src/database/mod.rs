//! The database: PostgreSQL or SQLite, behind one kind of connection.
//!
//! Queries are written once, against sqlx's `Any` types, with `$1` placeholders. A column is a
//! `BIGINT`, `TEXT` or `BYTEA`, and so is whatever a query selects: `Any` has no `NUMERIC`, which is
//! what PostgreSQL's `SUM` gives, and SQLite has no booleans.

mod bulk;
mod connection;
mod location;
mod migrations;
mod pools;
mod rows;
mod totals;
mod values;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use bulk::{Loader, Table};
pub use connection::{Connection, Engine, Transaction};
use location::Location;
pub use pools::OtherWriter;
use pools::Pools;
pub use rows::{Field, Rows};
use sqlx::{query, query_scalar};
use tokio::sync::Mutex;
pub use totals::Total;
pub use values::{Amount, Packed, Raw, Utf8, pack};

#[derive(Clone)]
pub struct Database {
    pools: Arc<Pools>,
    /// This process's writers queue here, for however long it takes.
    turn: Arc<Mutex<()>>,
    /// Where it is, without any password.
    name: Arc<str>,
}

impl Database {
    /// Opens and migrates the database, as its one writer.
    pub async fn open(url: &str, deployment: &[u8; 32]) -> Result<Self> {
        let location = Location::parse(url)?;
        let name: Arc<str> = location.to_string().into();
        let database = Self { pools: Arc::new(Pools::new(location)), turn: Arc::default(), name };
        let opened = database.prepare(deployment).await;
        opened.with_context(|| format!("cannot open the database {}", database.name))?;
        Ok(database)
    }

    async fn prepare(&self, deployment: &[u8; 32]) -> Result<()> {
        let mut db = self.write().await?;
        migrations::run(&mut db).await?;
        let claim = "INSERT INTO deployment (only_row, id) VALUES (1, $1) ON CONFLICT DO NOTHING";
        query(claim).bind(deployment).execute(&mut *db).await?;
        let made_from: [u8; 32] = query_scalar("SELECT id FROM deployment").fetch_one(&mut *db).await?;
        ensure!(made_from == *deployment, "it was made from another network; delete it or name another");
        Ok(db.commit().await?)
    }

    /// One snapshot: all its queries see the same commits.
    pub async fn read(&self) -> sqlx::Result<Transaction> {
        Ok(Transaction::new(self.pools.begin_reading().await?, None))
    }

    /// Waits until this process has no other write under way, so a task must not hold two.
    /// It fails with [`OtherWriter`] if another process is the writer.
    pub async fn write(&self) -> Result<Transaction> {
        let turn = self.turn.clone().lock_owned().await;
        Ok(Transaction::new(self.pools.begin_writing().await?, Some(turn)))
    }

    /// Waits for the transactions under way, and lets another process be the writer.
    pub async fn close(&self) {
        self.pools.close().await;
    }
}
