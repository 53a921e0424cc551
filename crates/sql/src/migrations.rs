//! A schema's files. They are written for PostgreSQL, and SQLite reads `BYTEA` as `BLOB`.
//!
//! Where the engines differ, a line `-- On PostgreSQL:` or `-- On SQLite:` keeps what follows to
//! that engine, until a line `-- On both:`. It may stand inside a statement.

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, query, query_scalar, raw_sql};

use crate::{Connection, Engine};

/// In order. A database records the hash of each that it has run.
pub struct Migrations(pub &'static [&'static str]);

#[derive(Debug, thiserror::Error)]
pub enum UnknownSchema {
    #[error("the database's schema is newer than this program's; upgrade ionet")]
    Newer,
    #[error("the database's schema is missing or older than this program's; start this build's writer first")]
    Older,
    #[error("the database's schema is from another build of ionet, or another service; name another")]
    Foreign,
}

fn statements(file: &str, engine: Engine) -> String {
    let (mut sql, mut applies) = (String::new(), true);
    for line in file.lines().map(str::trim) {
        match line {
            "-- On PostgreSQL:" => applies = engine == Engine::Postgres,
            "-- On SQLite:" => applies = engine == Engine::Sqlite,
            "-- On both:" => applies = true,
            _ if applies && !line.is_empty() && !line.starts_with("--") => sql.extend([line, "\n"]),
            _ => {}
        }
    }
    match engine {
        Engine::Postgres => sql,
        Engine::Sqlite => sql.replace("BYTEA", "BLOB"),
    }
}

fn hash(sql: &str) -> [u8; 32] {
    Sha256::digest(sql).into()
}

impl Migrations {
    /// The migrations that the database lacks. It is refused if it has run any that this build has not.
    async fn pending(&self, db: &mut Connection) -> Result<Vec<(i64, String)>> {
        let ran: Vec<Vec<u8>> =
            query_scalar("SELECT hash FROM migrations ORDER BY version").fetch_all(&mut *db).await?;
        let mut known: Vec<_> = (1..).zip(self.0.iter().map(|file| statements(file, db.engine()))).collect();
        ensure!(ran.iter().zip(&known).all(|(ran, (_, sql))| *ran == hash(sql)), UnknownSchema::Foreign);
        ensure!(ran.len() <= known.len(), UnknownSchema::Newer);
        Ok(known.split_off(ran.len()))
    }

    pub async fn require_current(&self, db: &mut Connection) -> Result<()> {
        let ledgers = match db.engine() {
            Engine::Postgres => "SELECT COUNT(to_regclass('migrations'))",
            Engine::Sqlite => "SELECT COUNT(*) FROM sqlite_schema WHERE name = 'migrations'",
        };
        let ledgers: i64 = query_scalar(ledgers).fetch_one(&mut *db).await?;
        ensure!(ledgers == 1 && self.pending(db).await?.is_empty(), UnknownSchema::Older);
        Ok(())
    }

    /// Cheap enough for every write.
    pub async fn require_no_newer(&self, db: &mut Connection) -> Result<()> {
        let ran: i64 = query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(db).await?;
        ensure!(usize::try_from(ran)? <= self.0.len(), UnknownSchema::Newer);
        Ok(())
    }

    pub async fn run(&self, db: &mut Connection) -> Result<()> {
        let ledger =
            "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, hash BYTEA NOT NULL)";
        raw_sql(AssertSqlSafe(statements(ledger, db.engine()))).execute(&mut *db).await?;
        for (version, sql) in self.pending(db).await? {
            let record = query("INSERT INTO migrations (version, hash) VALUES ($1, $2)");
            record.bind(version).bind(hash(&sql).to_vec()).execute(&mut *db).await?;
            raw_sql(AssertSqlSafe(sql)).execute(&mut *db).await?;
        }
        Ok(())
    }
}
