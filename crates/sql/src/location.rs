//! Reading a database's URL. It may hold a password, so no part of it is repeated unchecked.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx_core::Url;

const FORMS: &str = "the database URL must be postgres://USER:PASSWORD@HOST:PORT/NAME or sqlite://PATH";
/// sqlx logs the value of a parameter that it does not know, and that may be a password.
const PARAMETERS: [&str; 11] = [
    "application_name",
    "dbname",
    "host",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

pub enum Location {
    Postgres(Box<PgConnectOptions>),
    Sqlite(PathBuf),
}

impl Location {
    pub fn parse(url: &str) -> Result<Self> {
        if let Some(path) = url.strip_prefix("sqlite://") {
            ensure!(!path.is_empty() && path != ":memory:", FORMS);
            return Ok(Self::Sqlite(path.into()));
        }
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        // A bare `/` or `#` in a password ends the authority, and the rest would pass for a name.
        let is_whole =
            |url: &Url| url.has_authority() && !url.path().contains('@') && url.fragment().is_none();
        let url =
            url.filter(is_whole).with_context(|| format!("{FORMS}, with the password percent-encoded"))?;
        ensure!(
            url.query_pairs().all(|(key, _)| PARAMETERS.contains(&&*key)),
            "the database URL has an unknown parameter; the known ones are {}",
            PARAMETERS.join(", ")
        );
        let options = PgConnectOptions::from_url(&url).ok();
        Ok(Self::Postgres(Box::new(options.context("the database URL has an invalid `port` or `sslmode`")?)))
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Postgres(options) => {
                let name = options.get_database().unwrap_or(options.get_username());
                write!(formatter, "{name} at {}:{}", options.get_host(), options.get_port())
            }
            Self::Sqlite(path) => path.display().fmt(formatter),
        }
    }
}
