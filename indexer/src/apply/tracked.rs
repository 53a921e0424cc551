//! One table's rows while a batch is applied: read at once, changed in memory, written at once.

use std::collections::HashMap;

use anyhow::Result;
use ionet_client::Pubkey;
use sqlx::any::AnyRow;

use crate::database::{Connection, Rows, Table};

/// A row of a table whose key is an address.
pub trait Stored: Clone + Send + Sync {
    const TABLE: Table<'static>;
    /// What [`Self::read`] takes, after the key.
    const READ: &'static str;

    fn read(row: &AnyRow) -> sqlx::Result<Self>;

    fn write(&self, key: &Pubkey, rows: &mut Rows) -> Result<()>;
}

/// A row as the batch found it and as it leaves it. `None` means that there is no such row.
pub struct Change<'a, T> {
    pub key: &'a Pubkey,
    pub before: Option<&'a T>,
    pub after: Option<&'a T>,
}

pub struct Tracked<T> {
    before: HashMap<Pubkey, T>,
    after: HashMap<Pubkey, Option<T>>,
}

impl<T> Default for Tracked<T> {
    fn default() -> Self {
        Self { before: HashMap::new(), after: HashMap::new() }
    }
}

impl<T: Stored> Tracked<T> {
    /// Must be given every key that will be used, since any other row is taken not to exist.
    pub async fn load(db: &mut Connection, mut keys: Vec<Pubkey>) -> Result<Self> {
        keys.sort_unstable();
        keys.dedup();
        let (table, key) = (T::TABLE.name, T::TABLE.key[0]);
        let select = format!("SELECT {key}, {} FROM {table} WHERE {key}", T::READ);
        let rows: Vec<Keyed<T>> = db.fetch_among(&select, &keys).await?;
        Ok(Self { before: rows.into_iter().map(|Keyed(key, row)| (key, row)).collect(), ..Self::default() })
    }

    /// The row as the events so far have left it.
    pub fn get(&self, key: &Pubkey) -> Option<&T> {
        self.after.get(key).map_or_else(|| self.before.get(key), Option::as_ref)
    }

    /// The rows that were loaded, as they were.
    pub fn found(&self) -> impl Iterator<Item = &T> {
        self.before.values()
    }

    /// The rows that the batch has changed, in the order of their keys.
    pub fn changes(&self) -> Vec<Change<'_, T>> {
        let change =
            |(key, after)| Change { key, before: self.before.get(key), after: Option::as_ref(after) };
        let mut changes: Vec<_> = self.after.iter().map(change).collect();
        changes.sort_unstable_by_key(|change| change.key);
        changes
    }

    pub fn edit(&mut self, key: Pubkey) -> Result<&mut T> {
        let row = self.after.entry(key).or_insert_with(|| self.before.get(&key).cloned());
        row.as_mut()
            .ok_or_else(|| anyhow::anyhow!("an event changes {key}, which is not in `{}`", T::TABLE.name))
    }

    pub fn set(&mut self, key: Pubkey, row: T) {
        self.after.insert(key, Some(row));
    }

    pub fn remove(&mut self, key: Pubkey) {
        self.after.insert(key, None);
    }

    pub async fn write(&self, db: &mut Connection) -> Result<()> {
        let [mut added, mut changed, mut removed] = <[Rows; 3]>::default();
        for Change { key, before, after } in self.changes() {
            match (before, after) {
                (None, Some(row)) => row.write(key, &mut added)?,
                (Some(_), Some(row)) => row.write(key, &mut changed)?,
                (Some(_), None) => removed.push(&[key]),
                (None, None) => {}
            }
        }
        db.insert(T::TABLE, &added).await?;
        db.update(T::TABLE, &changed).await?;
        Ok(db.delete(T::TABLE, &removed).await?)
    }
}

struct Keyed<T>(Pubkey, T);

impl<T: Stored> sqlx::FromRow<'_, AnyRow> for Keyed<T> {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self(Pubkey::new_from_array(sqlx::Row::try_get(row, 0)?), T::read(row)?))
    }
}
