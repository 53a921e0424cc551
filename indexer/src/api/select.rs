//! A query with only the conditions that a request asks for, so that each can use its index.

use anyhow::{Result, anyhow};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::error::BoxDynError;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, FromRow, Type, query_as_with};

use crate::database::Connection;

/// Its text is only ever the program's own: every value is bound.
pub struct Select {
    sql: String,
    arguments: Result<AnyArguments, BoxDynError>,
    /// A statement with a list in it is seldom repeated, and would push others out of the cache.
    has_list: bool,
}

impl Select {
    pub fn new(sql: &'static str) -> Self {
        Self { sql: sql.into(), arguments: Ok(AnyArguments::default()), has_list: false }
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
