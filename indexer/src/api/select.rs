//! A query with only the conditions that a request asks for, so that each can use its index.

use anyhow::{Result, anyhow};
use ionet_client::Pubkey;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::error::BoxDynError;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, FromRow, Type, query_as_with};

use crate::database::{Connection, Raw};
use crate::replies::Order;

/// A column of an index, and a value for it.
#[derive(Clone, Copy)]
pub enum Key {
    Number(&'static str, i64),
    Address(&'static str, Pubkey),
    Text(&'static str, &'static str),
}

impl Key {
    fn column(self) -> &'static str {
        let (Self::Number(column, _) | Self::Address(column, _) | Self::Text(column, _)) = self;
        column
    }
}

/// Its text is only ever the program's own: every value is bound.
pub struct Select {
    sql: String,
    arguments: Result<AnyArguments, BoxDynError>,
    /// A statement with a list in it is seldom repeated, and would push others out of the cache.
    has_list: bool,
    order: String,
}

impl Select {
    pub fn new(sql: &'static str) -> Self {
        Self {
            sql: sql.into(),
            arguments: Ok(AnyArguments::default()),
            has_list: false,
            order: String::new(),
        }
    }

    pub fn text(mut self, sql: &'static str) -> Self {
        self.sql.extend([" ", sql]);
        self
    }

    /// Appends `sql`, with `value` in place of its `?`.
    pub fn with<'q>(mut self, sql: &'static str, value: impl Encode<'q, Any> + Type<Any>) -> Self {
        self.arguments = self.arguments.and_then(|mut arguments| arguments.add(value).map(|()| arguments));
        let place = format!("${}", self.arguments.as_ref().map_or(0, Arguments::len));
        self.sql.extend([" ", &sql.replacen('?', &place, 1)]);
        self
    }

    pub fn with_any<'q>(self, sql: &'static str, value: Option<impl Encode<'q, Any> + Type<Any>>) -> Self {
        value.into_iter().fold(self, |select, value| select.with(sql, value))
    }

    fn with_key(self, sql: &'static str, key: Key) -> Self {
        match key {
            Key::Number(_, number) => self.with(sql, number),
            Key::Address(_, address) => self.with(sql, Raw(address)),
            Key::Text(_, text) => self.with(sql, text),
        }
    }

    /// Appends the `WHERE` for the rows of `group` that sort past `place`, which [`Self::first`] orders.
    ///
    /// The group is written as a range. Given an equality with a common value, PostgreSQL may walk
    /// another index in the same order and filter it, however far back that group's rows are.
    pub fn past(mut self, order: Order, group: Option<Key>, place: &[Key]) -> Self {
        let keys: Vec<Key> = group.iter().chain(place).copied().collect();
        let columns =
            |suffix| Vec::from_iter(keys.iter().map(|key| [key.column(), suffix].concat())).join(", ");
        let (past, within, direction) = match order {
            Order::Oldest => (">", "<= ?", ""),
            Order::Newest => ("<", ">= ?", " DESC"),
        };
        self.sql += &format!(" WHERE ({}) {past} (", columns(""));
        self.order = format!(" ORDER BY {}", columns(direction));
        let places = std::iter::once("?").chain(std::iter::repeat(", ?"));
        let select = places.zip(keys).fold(self, |select, (sql, key)| select.with_key(sql, key)).text(")");
        group
            .into_iter()
            .fold(select, |select, key| select.text("AND").text(key.column()).with_key(within, key))
    }

    pub fn first(mut self, rows: i64) -> Self {
        self.sql += &self.order;
        self.with("LIMIT ?", rows)
    }

    /// Appends `IN (...)`.
    pub fn among<'q>(mut self, values: impl IntoIterator<Item: Encode<'q, Any> + Type<Any>>) -> Self {
        self.has_list = true;
        // The null matches nothing, and keeps an empty list valid.
        values.into_iter().fold(self.text("IN (NULL"), |select, value| select.with(", ?", value)).text(")")
    }

    pub async fn rows<R>(self, db: &mut Connection) -> Result<Vec<R>>
    where
        R: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let arguments = self.arguments.map_err(|error| anyhow!(error))?;
        let query = query_as_with::<Any, R, _>(AssertSqlSafe(self.sql), arguments);
        Ok(query.persistent(!self.has_list).fetch_all(db).await?)
    }
}
