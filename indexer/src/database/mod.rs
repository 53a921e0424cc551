//! The index's database, whose queries follow `ionet_sql`.

mod migrations;
mod pools;
mod totals;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use ionet_client::Pubkey;
use ionet_sql::Location;
pub use ionet_sql::{
    Amount, Connection, Engine, Field, Loader, Packed, Raw, Rows, Table, Transaction, UnknownSchema, Utf8,
    fold_case, pack,
};
use migrations::MIGRATIONS;
pub use pools::OtherWriter;
use pools::Pools;
use sqlx::{query, query_scalar};
use tokio::sync::Mutex;
pub use totals::Total;

/// A server takes a moment to notice that the last writer was killed.
const HANDOVER: Duration = Duration::from_secs(5);
const LOCK_RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Refuses to start beside another writer.
    Writer,
    /// Waits until there is no other writer, and then is the writer.
    Standby,
    /// Only reads.
    Replica,
}

#[derive(Clone)]
pub struct Database {
    pools: Arc<Pools>,
    /// This process's writers queue here, for however long it takes.
    turn: Arc<Mutex<()>>,
    role: Role,
    /// Where it is, without any password.
    name: Arc<str>,
}

impl Database {
    /// Opens and migrates the database, as its one writer.
    pub async fn open(url: &str, deployment: &[u8; 32]) -> Result<Self> {
        Self::open_as(Role::Writer, url, deployment).await
    }

    /// A database that was made for another deployment, or by another build, is refused.
    pub async fn open_as(role: Role, url: &str, deployment: &[u8; 32]) -> Result<Self> {
        let location = Location::parse(url)?;
        let name = location.to_string().into();
        let database = Self { pools: Arc::new(Pools::new(location)), turn: Arc::default(), role, name };
        let Err(error) = database.prepare(deployment).await else { return Ok(database) };
        database.close().await;
        let error = match error.downcast_ref() {
            Some(sqlx::Error::PoolTimedOut) => anyhow!("it does not accept connections"),
            _ => error,
        };
        Err(error.context(format!("cannot open the database {}", database.name)))
    }

    async fn prepare(&self, deployment: &[u8; 32]) -> Result<()> {
        let mut db = if self.role == Role::Replica {
            let mut db = self.read().await?;
            MIGRATIONS.require_current(&mut db).await?;
            db
        } else {
            let mut db = self.become_writer().await?;
            MIGRATIONS.run(&mut db).await?;
            let claim = "INSERT INTO deployment (only_row, id) VALUES (1, $1) ON CONFLICT DO NOTHING";
            query(claim).bind(deployment).execute(&mut *db).await?;
            db
        };
        let made_from: [u8; 32] = query_scalar("SELECT id FROM deployment").fetch_one(&mut *db).await?;
        ensure!(made_from == *deployment, "it was made from another network; delete it or name another");
        Ok(db.commit().await?)
    }

    async fn become_writer(&self) -> Result<Transaction> {
        let (started, mut is_standing_by) = (Instant::now(), false);
        loop {
            let error = match self.pools.begin_writing().await {
                Ok(connection) => return Ok(Transaction::new(connection, None)),
                Err(error) => error,
            };
            let is_taken = error.is::<OtherWriter>();
            if is_taken && self.role == Role::Standby && !std::mem::replace(&mut is_standing_by, true) {
                tracing::info!("standing by, since {error}");
            }
            // Once a standby has seen the database, it also outwaits a restart of it.
            if !(is_standing_by || is_taken && started.elapsed() < HANDOVER) {
                return Err(error);
            }
            tokio::time::sleep(LOCK_RETRY).await;
        }
    }

    /// Ties the database to one chain, since the same programs and mint can be on several.
    pub async fn require_chain(&self, genesis_hash: &[u8; 32]) -> Result<()> {
        let mut db = self.write().await?;
        let claim = "UPDATE deployment SET genesis_hash = $1 WHERE genesis_hash IS NULL";
        query(claim).bind(genesis_hash).execute(&mut *db).await?;
        let made_from: [u8; 32] =
            query_scalar("SELECT genesis_hash FROM deployment").fetch_one(&mut *db).await?;
        let [ours, theirs] = [made_from, *genesis_hash].map(Pubkey::new_from_array);
        ensure!(
            ours == theirs,
            "the database {} was made from another chain: its genesis hash is {ours}, and the RPC node's is {theirs}",
            self.name
        );
        Ok(db.commit().await?)
    }

    /// Fails with [`UnknownSchema`] if another build has migrated the database since it was opened.
    pub async fn require_known_schema(&self) -> Result<()> {
        MIGRATIONS.require_current(&mut *self.read().await?).await
    }

    /// One snapshot: all its queries see the same commits.
    pub async fn read(&self) -> sqlx::Result<Transaction> {
        Ok(Transaction::new(self.pools.begin_reading().await?, None))
    }

    pub fn may_write(&self) -> bool {
        self.role != Role::Replica
    }

    /// Waits until this process has no other write under way, so a task must not hold two.
    /// It fails with [`OtherWriter`] if another process is the writer.
    pub async fn write(&self) -> Result<Transaction> {
        ensure!(self.may_write(), "a replica never writes");
        let turn = self.turn.clone().lock_owned().await;
        let mut db = Transaction::new(self.pools.begin_writing().await?, Some(turn));
        // Another build may have been the writer while this one was cut off.
        MIGRATIONS.require_no_newer(&mut db).await?;
        Ok(db)
    }

    /// Waits for the transactions under way, and lets another process be the writer.
    pub async fn close(&self) {
        self.pools.close().await;
    }
}
