//! Each engine's connections, and its way of allowing only one writer.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};
use ionet_sql::Location;
use sqlx::pool::PoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{PgPool, SqlitePool, query_scalar};

use super::Connection;

const READERS: u32 = 8;
/// How long to wait for a free connection, or for a server that is down.
const PATIENCE: Duration = Duration::from_secs(5);
/// The advisory lock's key, which is "ionet" in ASCII.
const WRITER_LOCK: i64 = 0x69_6f_6e_65_74;
const WRITER_SETTINGS: [(&str, &str); 6] = [
    // A plan kept from when a table was small would scan it for ever.
    ("plan_cache_mode", "force_custom_plan"),
    ("jit", "off"),
    // The default is for spinning disks, and prefers reading a whole table to a batch of lookups.
    ("random_page_cost", "1.1"),
    // The server frees the lock within a minute of the writer's machine vanishing.
    ("tcp_keepalives_idle", "30"),
    ("tcp_keepalives_interval", "10"),
    ("tcp_keepalives_count", "3"),
];

#[derive(Debug, thiserror::Error)]
#[error("another indexer is the writer; there can be only one")]
pub struct OtherWriter;

pub enum Pools {
    Postgres { readers: PgPool, writer: PgPool },
    Sqlite { readers: SqlitePool, writer: SqlitePool, path: PathBuf, lock: Mutex<Option<File>> },
}

fn readers<DB: sqlx::Database>() -> PoolOptions<DB> {
    PoolOptions::new().max_connections(READERS).acquire_timeout(PATIENCE)
}

/// One connection that is never retired, since on PostgreSQL it holds the lock.
fn writer<DB: sqlx::Database>() -> PoolOptions<DB> {
    readers().max_connections(1).idle_timeout(None).max_lifetime(None)
}

impl Pools {
    /// Connects to nothing until it is asked for a transaction.
    pub fn new(location: Location) -> Self {
        match location {
            Location::Postgres(options) => Self::Postgres {
                writer: writer().connect_lazy_with(options.clone().options(WRITER_SETTINGS)),
                readers: readers().connect_lazy_with(*options),
            },
            Location::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(&path);
                // A power cut can lose the last commits, but only together with their cursors.
                let writing = options
                    .clone()
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Normal);
                Self::Sqlite {
                    writer: writer().connect_lazy_with(writing),
                    readers: readers().connect_lazy_with(options.read_only(true)),
                    path,
                    lock: Mutex::default(),
                }
            }
        }
    }

    pub async fn begin_reading(&self) -> sqlx::Result<Connection> {
        Ok(match self {
            Self::Postgres { readers, .. } => Connection::Postgres(
                readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?,
            ),
            Self::Sqlite { readers, .. } => Connection::Sqlite(readers.begin().await?),
        })
    }

    pub async fn begin_writing(&self) -> Result<Connection> {
        match self {
            // The lock belongs to the session that writes, so whoever loses it has lost their
            // transaction too. Asking each time takes it again after a reconnect.
            Self::Postgres { writer, .. } => {
                let mut db = writer.begin().await?;
                let lock = query_scalar("SELECT pg_try_advisory_lock($1)").bind(WRITER_LOCK);
                let is_ours: bool = lock.fetch_one(&mut *db).await?;
                ensure!(is_ours, OtherWriter);
                Ok(Connection::Postgres(db))
            }
            Self::Sqlite { writer, path, lock, .. } => {
                keep_locked(path, &mut lock.lock().expect("its holders do not panic"))?;
                Ok(Connection::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?))
            }
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Postgres { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
            Self::Sqlite { readers, writer, lock, .. } => {
                readers.close().await;
                writer.close().await;
                lock.lock().expect("its holders do not panic").take();
            }
        }
    }
}

/// The lock is on a file of its own: closing any handle to the database would drop SQLite's locks.
fn keep_locked(database: &Path, held: &mut Option<File>) -> Result<()> {
    if held.is_some() {
        return Ok(());
    }
    if let Some(folder) = database.parent() {
        fs::create_dir_all(folder)?;
    }
    // A link to the database leads to the same lock.
    let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
    path.push("-lock");
    let file = File::create(path)?;
    match file.try_lock() {
        Ok(()) => *held = Some(file),
        Err(TryLockError::WouldBlock) => return Err(OtherWriter.into()),
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(())
}
