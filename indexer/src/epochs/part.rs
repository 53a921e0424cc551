//! Writing a part of a shelf, and dropping one.
//!
//! A part is filled in short transactions, so that events are written in between. On PostgreSQL it
//! is a table of its own, which is indexed when it is full and then attached as a partition.

use std::time::Duration;

use anyhow::{Result, ensure};
use ionet_client::Pubkey;
use ionet_client::epoch::GROUP;
use sqlx::{AssertSqlSafe, query, query_scalar, raw_sql};

use super::shelf::{Section, Shelf};
use crate::database::{Connection, Database, Engine, Rows, Table};

/// Two such rows fill a page of PostgreSQL's.
const BLOCK_BYTES: usize = 3_980;
/// How much is written in one turn at the database.
pub const BYTES_PER_TURN: usize = 4 << 20;
const READER_POLL: Duration = Duration::from_millis(20);
const READER_POLLS: u32 = 50;

/// Cuts a section's entries into blocks. It makes at least one, whose key is empty.
pub struct Packer {
    part: i64,
    section: Section,
    place: i64,
    first_key: Vec<u8>,
    body: Vec<u8>,
    entries: usize,
}

impl Packer {
    pub fn new(part: i64, section: Section) -> Self {
        Self { part, section, place: 0, first_key: Vec::new(), body: Vec::new(), entries: 0 }
    }

    pub fn push(&mut self, key: &Pubkey, entry: &[u8], rows: &mut Rows) {
        let is_full = match self.section {
            // These blocks are also the groups of leaves of a Merkle tree.
            Section::Wallets | Section::Attested => self.entries == GROUP,
            _ => self.entries > 0 && self.body.len() + entry.len() > BLOCK_BYTES,
        };
        if is_full {
            self.close(rows);
            (self.place, self.first_key, self.entries) = (self.place + 1, key.to_bytes().to_vec(), 0);
            self.body.clear();
        }
        self.body.extend_from_slice(entry);
        self.entries += 1;
    }

    pub fn close(&self, rows: &mut Rows) {
        push_block(rows, self.part, self.section, self.place, &self.first_key, &self.body);
    }
}

pub fn push_block(rows: &mut Rows, part: i64, section: Section, place: i64, first_key: &[u8], body: &[u8]) {
    rows.push(&[&part, &(section as u8), &first_key, &place, &body]);
}

/// A part that no reader can see yet.
pub struct Draft {
    shelf: Shelf,
    part: i64,
    blocks: i64,
}

impl Draft {
    pub fn new(shelf: Shelf, part: i64) -> Self {
        Self { shelf, part, blocks: 0 }
    }

    pub async fn append(&mut self, database: &Database, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut db = database.write().await?;
        // Only the commit that makes it live need wait for the disk.
        on_postgres(&mut db, "SET LOCAL synchronous_commit = off".into()).await?;
        if self.blocks == 0 {
            self.create(&mut db).await?;
        }
        let name = match db.engine() {
            Engine::Postgres => partition(self.shelf, self.part),
            Engine::Sqlite => self.shelf.table().into(),
        };
        let table = Table { name: &name, key: &["part", "section", "first_key"], others: &["place", "body"] };
        db.insert(table, rows).await?;
        self.advance(&mut db, rows.len().try_into()?, false).await?;
        Ok(db.commit().await?)
    }

    /// Readers see it once the caller commits.
    pub async fn publish(mut self, db: &mut Connection) -> Result<()> {
        self.advance(db, 0, true).await?;
        let (table, part, partition) = (self.shelf.table(), self.part, partition(self.shelf, self.part));
        let attach = format!(
            "ALTER TABLE {partition} ADD PRIMARY KEY (part, section, first_key);
             ALTER TABLE {table} ATTACH PARTITION {partition} FOR VALUES IN ({part})"
        );
        Ok(on_postgres(db, attach).await?)
    }

    async fn create(&self, db: &mut Connection) -> Result<()> {
        erase(db, self.shelf, self.part).await?;
        let listed = query("INSERT INTO parts (shelf, part, live, blocks) VALUES ($1, $2, 0, 0)");
        listed.bind(self.shelf.table()).bind(self.part).execute(&mut *db).await?;
        // The check spares attaching a scan. Blocks stay in their rows, and hashes do not compress.
        let (table, part, partition) = (self.shelf.table(), self.part, partition(self.shelf, self.part));
        let create = format!(
            "CREATE TABLE {partition} (LIKE {table}, CHECK (part = {part})) WITH (toast_tuple_target = 8160);
             ALTER TABLE {partition} ALTER body SET STORAGE EXTERNAL"
        );
        Ok(on_postgres(db, create).await?)
    }

    /// The count catches blocks that a restart of the server lost between two turns.
    async fn advance(&mut self, db: &mut Connection, added: i64, live: bool) -> Result<()> {
        let counted = query(
            "UPDATE parts SET blocks = $4, live = $5 WHERE shelf = $1 AND part = $2 AND blocks = $3 AND live = 0",
        )
        .bind(self.shelf.table())
        .bind(self.part)
        .bind(self.blocks)
        .bind(self.blocks + added)
        .bind(i64::from(live));
        ensure!(
            counted.execute(db).await?.rows_affected() == 1,
            "the database lost blocks as they were written"
        );
        self.blocks += added;
        Ok(())
    }
}

fn partition(shelf: Shelf, part: i64) -> String {
    format!("{}_{part}", shelf.table())
}

async fn on_postgres(db: &mut Connection, sql: String) -> sqlx::Result<()> {
    if db.engine() == Engine::Postgres {
        raw_sql(AssertSqlSafe(sql)).execute(db).await?;
    }
    Ok(())
}

/// Hides the parts from `first` to `last`, which [`drop_retired`] then removes.
pub async fn retire(db: &mut Connection, shelf: Shelf, [first, last]: [i64; 2]) -> sqlx::Result<()> {
    let hide = query("UPDATE parts SET live = 0 WHERE shelf = $1 AND part BETWEEN $2 AND $3 AND live = 1");
    hide.bind(shelf.table()).bind(first).bind(last).execute(db).await.map(drop)
}

/// Removes every part that is not live, so no [`Draft`] may be under way.
pub async fn drop_retired(database: &Database) -> Result<()> {
    for shelf in Shelf::ALL {
        let retired =
            query_scalar("SELECT part FROM parts WHERE shelf = $1 AND live = 0").bind(shelf.table());
        let retired: Vec<i64> = retired.fetch_all(&mut *database.read().await?).await?;
        if !retired.is_empty() {
            outwait_readers(database).await?;
        }
        for part in retired {
            let mut db = database.write().await?;
            erase(&mut db, shelf, part).await?;
            db.commit().await?;
        }
    }
    Ok(())
}

/// Gives the requests whose snapshots may still name a retired part a second to finish.
async fn outwait_readers(database: &Database) -> Result<()> {
    let mut db = database.read().await?;
    if db.engine() == Engine::Sqlite {
        return Ok(());
    }
    let now = query_scalar("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text");
    let now: String = now.fetch_one(&mut *db).await?;
    drop(db);
    for _ in 0..READER_POLLS {
        let older = query_scalar(
            "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
               AND backend_type = 'client backend' AND age(backend_xmin) > age($1::xid)",
        );
        let older: i64 = older.bind(&now).fetch_one(&mut *database.read().await?).await?;
        if older == 0 {
            break;
        }
        tokio::time::sleep(READER_POLL).await;
    }
    Ok(())
}

async fn erase(db: &mut Connection, shelf: Shelf, part: i64) -> Result<()> {
    let erase = match db.engine() {
        // New readers queue behind a drop that waits, so it gives up instead, until the next pass.
        Engine::Postgres => {
            format!("SET LOCAL lock_timeout = '1s'; DROP TABLE IF EXISTS {}", partition(shelf, part))
        }
        Engine::Sqlite => format!("DELETE FROM {} WHERE part = {part}", shelf.table()),
    };
    raw_sql(AssertSqlSafe(erase)).execute(&mut *db).await?;
    query("DELETE FROM parts WHERE shelf = $1 AND part = $2")
        .bind(shelf.table())
        .bind(part)
        .execute(db)
        .await?;
    Ok(())
}
