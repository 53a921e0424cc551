//! A transaction on either engine. sqlx's own `AnyConnection` hides the driver, and with it `COPY`.

use std::future::ready;
use std::ops::{Deref, DerefMut};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, Either, Error, Execute, Executor, Postgres, SqlStr, Sqlite};
use sqlx_core::any::AnyConnectionBackend;
use tokio::sync::OwnedMutexGuard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Sqlite,
}

/// What a query runs on. It is always inside a [`Transaction`].
#[derive(Debug)]
pub enum Connection {
    Postgres(sqlx::Transaction<'static, Postgres>),
    Sqlite(sqlx::Transaction<'static, Sqlite>),
}

/// Dropping it rolls it back.
pub struct Transaction {
    connection: Connection,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Transaction {
    pub fn new(connection: Connection, turn: Option<OwnedMutexGuard<()>>) -> Self {
        Self { connection, _turn: turn }
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self.connection {
            Connection::Postgres(db) => db.commit().await,
            Connection::Sqlite(db) => db.commit().await,
        }
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Connection {
    /// For the few statements that only one engine has.
    pub fn engine(&self) -> Engine {
        match self {
            Self::Postgres(_) => Engine::Postgres,
            Self::Sqlite(_) => Engine::Sqlite,
        }
    }

    fn backend(&mut self) -> &mut dyn AnyConnectionBackend {
        match self {
            Self::Postgres(db) => &mut **db,
            Self::Sqlite(db) => &mut **db,
        }
    }
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        mut query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        match (query.persistent(), query.take_arguments()) {
            (keep, Ok(arguments)) => self.backend().fetch_many(query.sql(), keep, arguments),
            (_, Err(error)) => stream::once(ready(Err(Error::Encode(error)))).boxed(),
        }
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, mut query: E) -> BoxFuture<'e, sqlx::Result<Option<AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        match (query.persistent(), query.take_arguments()) {
            (keep, Ok(arguments)) => self.backend().fetch_optional(query.sql(), keep, arguments),
            (_, Err(error)) => ready(Err(Error::Encode(error))).boxed(),
        }
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<AnyStatement>>
    where
        'c: 'e,
    {
        self.backend().prepare_with(sql, parameters)
    }
}

/// Whether the same query may work later.
pub fn is_outage(error: &sqlx::Error) -> bool {
    use sqlx::Error::*;
    match error {
        Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => true,
        Database(error) => error.code().is_some_and(|code| match code.len() {
            // PostgreSQL: connections, a standby's conflicts, resources, and shutdown or cancelling.
            5 => ["08", "40", "53", "57"].iter().any(|class| code.starts_with(class)),
            // SQLite, in the low byte: busy, locked, an I/O error, and a file that will not open.
            _ => code.parse().is_ok_and(|code: u32| [5, 6, 10, 14].contains(&(code & 0xff))),
        }),
        _ => false,
    }
}
