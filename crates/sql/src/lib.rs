//! PostgreSQL or SQLite, behind one kind of connection.
//!
//! Queries are written once, against sqlx's `Any` types, with `$1` placeholders. A column is a
//! `BIGINT`, `TEXT` or `BYTEA`, and so is whatever a query selects: `Any` has no `NUMERIC`, which is
//! what PostgreSQL's `SUM` gives, and SQLite has no booleans.

mod bulk;
mod connection;
mod location;
mod migrations;
mod rows;
mod values;

pub use bulk::{Loader, Table};
pub use connection::{Connection, Engine, Transaction, is_outage};
pub use location::Location;
pub use migrations::{Migrations, UnknownSchema};
pub use rows::{Field, Rows};
pub use values::{Amount, Packed, Raw, Utf8, fold_case, pack};
