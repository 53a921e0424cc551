//! Reading and writing many rows at once: by `COPY` and arrays on PostgreSQL, and by statements of
//! several rows on SQLite. Names and SQL come from this program, never from its input.

use sqlx::any::AnyRow;
use sqlx::postgres::PgCopyIn;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, SqliteConnection, query};

use super::rows::{Cell, Kind};
use super::{Connection, Rows};

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";
const COPY_MESSAGE_BYTES: usize = 1 << 16;
/// Few sizes, so that few statements are prepared.
const SQLITE_ROWS_PER_STATEMENT: [usize; 2] = [32, 1];
const SQLITE_KEYS_PER_STATEMENT: usize = 64;

/// The columns that rows are written to. The primary key's come first.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub name: &'a str,
    pub key: &'a [&'a str],
    pub others: &'a [&'a str],
}

impl Table<'_> {
    fn target(&self) -> String {
        format!("{} ({})", self.name, [self.key, self.others].concat().join(", "))
    }
}

/// An insert under way, for more rows than fit in memory. Unless it is finished, the transaction
/// must be dropped.
pub struct Loader<'c>(Sink<'c>);

enum Sink<'c> {
    Copy(PgCopyIn<&'c mut PgConnection>),
    Statements(&'c mut SqliteConnection, String),
}

impl Loader<'_> {
    pub async fn send(&mut self, rows: &Rows) -> sqlx::Result<()> {
        match &mut self.0 {
            Sink::Copy(copy) => {
                for message in rows.as_bytes().chunks(COPY_MESSAGE_BYTES) {
                    copy.send(message).await?;
                }
                Ok(())
            }
            Sink::Statements(db, insert) => with_values(db, insert, "", rows).await,
        }
    }

    pub async fn finish(self) -> sqlx::Result<()> {
        if let Sink::Copy(mut copy) = self.0 {
            copy.send(COPY_TRAILER).await?;
            copy.finish().await?;
        }
        Ok(())
    }
}

impl Connection {
    pub async fn loader(&mut self, table: Table<'_>) -> sqlx::Result<Loader<'_>> {
        Ok(Loader(match self {
            Self::Postgres(db) => {
                let mut copy =
                    db.copy_in_raw(&format!("COPY {} FROM STDIN (FORMAT binary)", table.target())).await?;
                copy.send(COPY_HEADER).await?;
                Sink::Copy(copy)
            }
            Self::Sqlite(db) => Sink::Statements(db, format!("INSERT INTO {}", table.target())),
        }))
    }

    /// Adds rows that are known to be new.
    pub async fn insert(&mut self, table: Table<'_>, rows: &Rows) -> sqlx::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut loader = self.loader(table).await?;
        loader.send(rows).await?;
        loader.finish().await
    }

    /// Adds rows, or replaces these columns of those that exist. No key may come twice.
    pub async fn upsert(&mut self, table: Table<'_>, rows: &Rows) -> sqlx::Result<()> {
        let sets: Vec<String> =
            table.others.iter().map(|column| format!("{column} = excluded.{column}")).collect();
        let action =
            if sets.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {}", sets.join(", ")) };
        let conflict = format!("ON CONFLICT ({}) DO {action}", table.key.join(", "));
        self.with_rows(&format!("INSERT INTO {}", table.target()), &conflict, rows).await
    }

    /// Replaces these columns of the rows that exist. No key may come twice.
    pub async fn update(&mut self, table: Table<'_>, rows: &Rows) -> sqlx::Result<()> {
        let Table { name, key, others } = table;
        let sets: Vec<String> = others.iter().map(|column| format!("{column} = given.{column}")).collect();
        let matches: Vec<String> =
            key.iter().map(|column| format!("{name}.{column} = given.{column}")).collect();
        let head = format!("WITH {} AS (", Table { name: "given", ..table }.target());
        let tail =
            format!(") UPDATE {name} SET {} FROM given WHERE {}", sets.join(", "), matches.join(" AND "));
        self.with_rows(&head, &tail, rows).await
    }

    /// Each of `keys` has only the key's columns.
    pub async fn delete(&mut self, table: Table<'_>, keys: &Rows) -> sqlx::Result<()> {
        self.with_rows(
            &format!("DELETE FROM {} WHERE ({}) IN (", table.name, table.key.join(", ")),
            ")",
            keys,
        )
        .await
    }

    /// Runs a query that ends with a `BYTEA` column, as in `SELECT ... WHERE address`, for the rows
    /// in which that is one of `keys`. The keys must differ, and the rows come in no order.
    pub async fn fetch_among<T, K>(&mut self, select: &str, keys: &[K]) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, AnyRow>,
        K: AsRef<[u8]>,
    {
        let (keys, mut found): (Vec<&[u8]>, _) = (keys.iter().map(K::as_ref).collect(), Vec::new());
        match self {
            _ if keys.is_empty() => {}
            Self::Postgres(db) => {
                let select = query(AssertSqlSafe(format!("{select} = ANY($1)"))).bind(keys);
                for row in select.fetch_all(&mut **db).await? {
                    found.push(T::from_row(&AnyRow::try_from(&row)?)?);
                }
            }
            Self::Sqlite(db) => {
                let sql = format!("{select} IN ({})", ["?"; SQLITE_KEYS_PER_STATEMENT].join(", "));
                for keys in keys.chunks(SQLITE_KEYS_PER_STATEMENT) {
                    let mut select = query(AssertSqlSafe(sql.clone()));
                    for at in 0..SQLITE_KEYS_PER_STATEMENT {
                        select = select.bind(keys.get(at).copied());
                    }
                    for row in select.fetch_all(&mut **db).await? {
                        found.push(T::from_row(&AnyRow::try_from(&row)?)?);
                    }
                }
            }
        }
        Ok(found)
    }

    /// Runs the statement that has `rows` between `head` and `tail`.
    async fn with_rows(&mut self, head: &str, tail: &str, rows: &Rows) -> sqlx::Result<()> {
        match self {
            _ if rows.is_empty() => Ok(()),
            Self::Postgres(db) => with_arrays(db, head, tail, rows).await,
            Self::Sqlite(db) => with_values(db, head, tail, rows).await,
        }
    }
}

async fn with_arrays(db: &mut PgConnection, head: &str, tail: &str, rows: &Rows) -> sqlx::Result<()> {
    let (kinds, cells) = (rows.kinds(), rows.cells());
    let arrays: Vec<String> = (1..=kinds.len()).map(|at| format!("${at}")).collect();
    let mut statement =
        query(AssertSqlSafe(format!("{head} SELECT * FROM UNNEST({}) {tail}", arrays.join(", "))));
    for (at, kind) in kinds.iter().enumerate() {
        let column = cells[at..].iter().copied().step_by(kinds.len());
        statement = match kind {
            Kind::BigInt => statement.bind(column.map(Cell::integer).collect::<Vec<_>>()),
            Kind::Text => statement.bind(column.map(Cell::text).collect::<Vec<_>>()),
            Kind::Bytes => statement.bind(column.map(|cell| cell.0).collect::<Vec<_>>()),
        };
    }
    statement.execute(db).await.map(drop)
}

async fn with_values(db: &mut SqliteConnection, head: &str, tail: &str, rows: &Rows) -> sqlx::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let (kinds, cells) = (rows.kinds(), rows.cells());
    let (row, mut rest) = (format!("({})", vec!["?"; kinds.len()].join(", ")), &cells[..]);
    for count in SQLITE_ROWS_PER_STATEMENT {
        let sql = format!("{head} VALUES {} {tail}", vec![&*row; count].join(", "));
        while let Some((cells, after)) = rest.split_at_checked(count * kinds.len()) {
            let mut statement = query(AssertSqlSafe(sql.clone()));
            for (at, cell) in cells.iter().enumerate() {
                statement = match kinds[at % kinds.len()] {
                    Kind::BigInt => statement.bind(cell.integer()),
                    Kind::Text => statement.bind(cell.text()),
                    Kind::Bytes => statement.bind(cell.0),
                };
            }
            statement.execute(&mut *db).await?;
            rest = after;
        }
    }
    Ok(())
}
