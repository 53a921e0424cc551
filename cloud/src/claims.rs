//! Names that only one task holds at a time, among all the processes that share a database.
//!
//! On PostgreSQL they are advisory locks of one session, so a killed process frees its own at once. On SQLite only one
//! process may serve.

use std::collections::HashSet;
use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ionet_client::sha256;
use sqlx::{PgConnection, query, query_scalar};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::database::Database;
use crate::lock;

const PING: Duration = Duration::from_secs(2);
/// It is well under the minute in which the server gives up on a silent session, and frees its locks.
const PATIENCE: Duration = Duration::from_secs(20);
const KEEPALIVES: &str =
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

enum Order {
    Lock(String, oneshot::Sender<Option<Claim>>),
    Unlock(String),
}

#[derive(Clone)]
pub struct Claims(Arc<Inner>);

struct Inner {
    held: Mutex<HashSet<String>>,
    session: Option<mpsc::UnboundedSender<Order>>,
    failure: watch::Sender<Option<String>>,
    _only_process: Option<File>,
}

/// It ends when it is dropped.
pub struct Claim(Claims, String);

impl Claims {
    pub async fn open(database: &Database) -> Result<Self> {
        let inner = |session, file| Inner {
            held: Mutex::default(),
            session,
            failure: watch::Sender::new(None),
            _only_process: file,
        };
        match database {
            Database::Sqlite { writer, .. } => {
                // Closing any handle to the database itself would drop SQLite's locks.
                let file = File::create(
                    writer.connect_options().get_filename().canonicalize()?.with_added_extension("lock"),
                )?;
                ensure!(
                    file.try_lock().is_ok(),
                    "another cloud has this SQLite database; several can share only PostgreSQL"
                );
                Ok(Self(Arc::new(inner(None, Some(file)))))
            }
            Database::Postgres(pool) => {
                let mut session = pool.acquire().await?.detach();
                sqlx::raw_sql(KEEPALIVES).execute(&mut session).await?;
                let (sender, orders) = mpsc::unbounded_channel();
                let claims = Self(Arc::new(inner(Some(sender), None)));
                tokio::spawn(claims.clone().keep(session, orders));
                Ok(claims)
            }
        }
    }

    /// None while another holds it.
    pub async fn try_claim(&self, name: &str) -> Result<Option<Claim>> {
        let Some(session) = &self.0.session else { return Ok(self.take(name.into())) };
        let (sender, answer) = oneshot::channel();
        session.send(Order::Lock(name.into(), sender)).ok();
        answer.await.context("the connection to the database was lost")
    }

    pub async fn wait_for(&self, name: &str) -> Result<Claim> {
        loop {
            match self.try_claim(name).await? {
                Some(claim) => return Ok(claim),
                None => sleep(PING / 20).await,
            }
        }
    }

    /// Others may then take this process's work, so it must stop.
    pub async fn until_lost(&self) -> anyhow::Error {
        let failure =
            self.0.failure.subscribe().wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        anyhow!("the connection to the database was lost: {}", failure.unwrap_or_default())
    }

    fn take(&self, name: String) -> Option<Claim> {
        let is_free = lock(&self.0.held).insert(name.clone());
        is_free.then(|| Claim(self.clone(), name))
    }

    async fn keep(self, mut session: PgConnection, mut orders: mpsc::UnboundedReceiver<Order>) {
        let failure = loop {
            let order = timeout(PING, orders.recv()).await.ok().flatten();
            match timeout(PATIENCE, self.obey(&mut session, order)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => break error.to_string(),
                Err(_) => break "it does not answer".into(),
            }
        };
        self.0.failure.send_replace(Some(failure));
    }

    async fn obey(&self, session: &mut PgConnection, order: Option<Order>) -> sqlx::Result<()> {
        let key = |name: &str| {
            let hash = sha256(name.as_bytes());
            i64::from_le_bytes(std::array::from_fn(|at| hash[at]))
        };
        match order {
            Some(Order::Lock(name, answer)) => {
                // A session may take its own lock twice.
                let is_held_here = lock(&self.0.held).contains(&name);
                let is_ours = !is_held_here
                    && query_scalar("SELECT pg_try_advisory_lock($1)")
                        .bind(key(&name))
                        .fetch_one(session)
                        .await?;
                answer.send(is_ours.then(|| self.take(name)).flatten()).ok();
            }
            Some(Order::Unlock(name)) => {
                _ = query("SELECT pg_advisory_unlock($1)").bind(key(&name)).execute(session).await?
            }
            None => _ = query("SELECT 1").execute(session).await?,
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Self(Claims(inner), name) = self;
        lock(&inner.held).remove(name);
        if let Some(session) = &inner.session {
            session.send(Order::Unlock(std::mem::take(name))).ok();
        }
    }
}
