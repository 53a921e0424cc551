//! Opening the database, and how values are stored in it. Only this file names the SQL engine.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::economics::Checked;
use sqlx::error::BoxDynError;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::pool::PoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::types::Text;
use sqlx::{Decode, Pool, SqlSafeStr, Type, query, query_scalar};

pub type Engine = sqlx::Sqlite;
pub type Connection = sqlx::SqliteConnection;
pub type Transaction = sqlx::Transaction<'static, Engine>;

const MIGRATIONS: [(&str, &str); 1] = [("index", include_str!("../migrations/0001_index.sql"))];
const READERS: u32 = 8;

#[derive(Clone)]
pub struct Database {
    /// One connection, so that writers queue instead of failing on a lock.
    pub writer: Pool<Engine>,
    pub readers: Pool<Engine>,
}

impl Database {
    pub async fn open(url: &str, deployment: &[u8; 32]) -> Result<Self> {
        // The URL is not repeated, since another engine's may hold a password.
        let path = url.strip_prefix("sqlite://").filter(|path| !path.is_empty() && *path != ":memory:");
        let path =
            Path::new(path.context("the database URL must be sqlite://PATH; only SQLite is supported")?);
        let database = Self::migrated(path)
            .await
            .with_context(|| format!("cannot open the database {}", path.display()))?;

        let id = hex::encode(deployment);
        let claim = "INSERT INTO deployment (only_row, id) VALUES (1, $1) ON CONFLICT DO NOTHING";
        query(claim).bind(&id).execute(&database.writer).await?;
        let made_from: String = query_scalar("SELECT id FROM deployment").fetch_one(&database.writer).await?;
        ensure!(
            made_from == id,
            "the database {} was made from another network; delete it or name another",
            path.display()
        );
        Ok(database)
    }

    async fn migrated(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            tokio::fs::create_dir_all(folder).await?;
        }
        // A power cut can lose the last commits, but only together with their cursors.
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal);
        let writer = PoolOptions::<Engine>::new().max_connections(1).connect_with(options.clone()).await?;
        let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        Migrator::with_migrations(migrations.collect()).run(&writer).await?;
        let readers = PoolOptions::<Engine>::new().max_connections(READERS).connect_with(options).await?;
        Ok(Self { writer, readers })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// Reads a `state` column.
pub struct Packed<T>(pub T);

impl<T> Type<Engine> for Packed<T> {
    fn type_info() -> <Engine as sqlx::Database>::TypeInfo {
        <Vec<u8> as Type<Engine>>::type_info()
    }
}

impl<'r, T: BorshDeserialize> Decode<'r, Engine> for Packed<T> {
    fn decode(value: <Engine as sqlx::Database>::ValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(borsh::from_slice(<&[u8] as Decode<Engine>>::decode(value)?)?))
    }
}

pub fn pack(state: &impl BorshSerialize) -> Vec<u8> {
    borsh::to_vec(state).expect("a vector takes any write")
}

/// An amount as text that sorts as the number does.
pub fn sortable(amount: u64) -> String {
    format!("{amount:020}")
}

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
        Ok(amount.fetch_optional(db).await?.map_or(0, |Text(amount): Text<u64>| amount))
    }

    pub async fn add(self, db: &mut Connection, amount: u64) -> Result<()> {
        self.replace_part(db, 0, amount).await
    }

    /// Follows one of the sum's parts from `old` to `new`.
    pub async fn replace_part(self, db: &mut Connection, old: u64, new: u64) -> Result<()> {
        let amount = self.read(db).await?.minus(old)?.plus(new)?;
        query(
            "INSERT INTO totals (name, amount) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET amount = $2",
        )
        .bind(self.name())
        .bind(sortable(amount))
        .execute(db)
        .await?;
        Ok(())
    }
}
