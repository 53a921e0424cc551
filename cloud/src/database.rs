//! The cloud's database, whose queries follow `ionet_sql`.
//!
//! Whatever changes an account's money or jobs first locks the account's row. So such changes take turns on
//! PostgreSQL as they do on SQLite, and none can deadlock with another.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_client::Pubkey;
use ionet_sql::{Connection, Engine, Location, Migrations, Transaction};
use sqlx::pool::PoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{PgPool, SqlitePool};

const MIGRATIONS: Migrations = Migrations(&[include_str!("../migrations/0001_cloud.sql")]);
const CONNECTIONS: u32 = 16;
const PATIENCE: Duration = Duration::from_secs(10);

/// Runs a statement, and gives how many rows it changed.
macro_rules! execute {
    ($db:expr, $sql:expr $(, $value:expr)* $(,)?) => {
        sqlx::query($sql)$(.bind($value))*.execute(&mut *$db).await.map(|done| done.rows_affected())
    };
}

/// Gives every row, as a tuple or a `record!`.
macro_rules! rows {
    ($db:expr, $sql:expr $(, $value:expr)* $(,)?) => {
        sqlx::query_as($sql)$(.bind($value))*.fetch_all(&mut *$db).await
    };
}

/// Gives the first row, if there is one.
macro_rules! row {
    ($db:expr, $sql:expr $(, $value:expr)* $(,)?) => {
        sqlx::query_as($sql)$(.bind($value))*.fetch_optional(&mut *$db).await
    };
}

/// Gives the one number that a query selects.
macro_rules! number {
    ($db:expr, $sql:expr $(, $value:expr)* $(,)?) => {
        sqlx::query_scalar::<_, i64>($sql)$(.bind($value))*.fetch_one(&mut *$db).await
    };
}

/// A struct whose fields are read from the columns of their names.
macro_rules! record {
    ($(#[$about:meta])* $shown:vis struct $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),* $(,)? }) => {
        $(#[$about])*
        $shown struct $name { $($(#[$note])* pub $field: $kind),* }

        impl sqlx::FromRow<'_, sqlx::any::AnyRow> for $name {
            fn from_row(row: &sqlx::any::AnyRow) -> sqlx::Result<Self> {
                Ok(Self { $($field: sqlx::Row::try_get(row, stringify!($field))?),* })
            }
        }
    };
}

pub enum Database {
    Postgres(PgPool),
    Sqlite { readers: SqlitePool, writer: SqlitePool },
}

fn pool<DB: sqlx::Database>(connections: u32) -> PoolOptions<DB> {
    PoolOptions::new().max_connections(connections).acquire_timeout(PATIENCE)
}

impl Database {
    /// Migrates it, and refuses one that another wallet has paid from.
    pub async fn open(url: &str, wallet: &Pubkey) -> Result<Self> {
        let location = Location::parse(url)?;
        let failed = format!("cannot open the database {location}");
        let database = match location {
            Location::Postgres(options) => Self::Postgres(pool(CONNECTIONS).connect_lazy_with(*options)),
            Location::Sqlite(path) => {
                // It is made here, so that only its owner can read it.
                if !path.exists() {
                    ionet_support::files::write_new(&path, &[]).with_context(|| failed.clone())?;
                }
                let options = SqliteConnectOptions::new().filename(path).busy_timeout(PATIENCE);
                let writing =
                    options.clone().journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
                let readers =
                    pool(CONNECTIONS).test_before_acquire(false).connect_lazy_with(options.read_only(true));
                Self::Sqlite { writer: pool(1).connect_lazy_with(writing), readers }
            }
        };
        database.prepare(wallet).await.context(failed)?;
        Ok(database)
    }

    async fn prepare(&self, wallet: &Pubkey) -> Result<()> {
        let mut db = self.write().await?;
        if db.engine() == Engine::Postgres {
            // Two processes may start at once.
            execute!(db, "SELECT COUNT(*) FROM pg_advisory_xact_lock(0)")?;
        }
        MIGRATIONS.run(&mut db).await?;
        let known: Option<(String,)> = row!(db, "SELECT wallet FROM cloud")?;
        match known {
            Some((known,)) => ensure!(
                known == wallet.to_string(),
                "its wallet is {known}, whose key also opens its secrets; pass that with --keypair"
            ),
            None => {
                _ = execute!(db, "INSERT INTO cloud (wallet, network) VALUES ($1, '')", wallet.to_string())?
            }
        }
        Ok(db.commit().await?)
    }

    pub async fn require_network(&self, id: &[u8; 32]) -> Result<()> {
        let mut db = self.write().await?;
        let matched =
            execute!(db, "UPDATE cloud SET network = $1 WHERE network IN ('', $1)", hex::encode(id))?;
        ensure!(
            matched == 1,
            "the database is that of a cloud on another network; name another with --database"
        );
        Ok(db.commit().await?)
    }

    pub async fn read(&self) -> sqlx::Result<Transaction> {
        let connection = match self {
            Self::Postgres(pool) => Connection::Postgres(
                pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?,
            ),
            Self::Sqlite { readers, .. } => Connection::Sqlite(readers.begin().await?),
        };
        Ok(Transaction::new(connection, None))
    }

    pub async fn write(&self) -> sqlx::Result<Transaction> {
        let connection = match self {
            Self::Postgres(pool) => Connection::Postgres(pool.begin().await?),
            Self::Sqlite { writer, .. } => Connection::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
        };
        Ok(Transaction::new(connection, None))
    }

    /// A write during which nothing else changes that account.
    pub async fn lock(&self, account: &str) -> sqlx::Result<Transaction> {
        let mut db = self.write().await?;
        if db.engine() == Engine::Postgres {
            execute!(db, "SELECT 1 FROM accounts WHERE id = $1 FOR UPDATE", account)?;
        }
        Ok(db)
    }
}

/// The first of so many numbers that the locked account has not used.
pub async fn take_numbers(db: &mut Connection, account: &str, count: i64) -> sqlx::Result<i64> {
    Ok(number!(
        db,
        "UPDATE accounts SET sequence = sequence + $2 WHERE id = $1 RETURNING sequence",
        account,
        count
    )? - count
        + 1)
}
