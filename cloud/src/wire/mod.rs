//! The API's requests and replies.

use std::fmt;

use ionet_client::economics::{MicroUsd, decimal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An enum that JSON and the database spell alike.
macro_rules! named {
    ($(#[$about:meta])* pub enum $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal),* $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$note])* $variant),* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => anyhow::bail!("`{text}` is not one of {}", [$($text),*].join(", ")),
                }
            }
        }
    };
}

mod accounts;
mod jobs;
mod money;

pub use accounts::*;
pub use jobs::*;
pub use money::*;

/// No amount that a client names may pass a billion dollars.
const MOST_DOLLARS: u64 = 1_000_000_000_000_000;

/// Dollars as a decimal string, with at most six decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "12.5")]
pub struct Dollars(pub i64);

impl fmt::Display for Dollars {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(formatter, "{sign}{}", decimal::format(self.0.unsigned_abs(), MicroUsd::DECIMALS))
    }
}

impl From<Dollars> for String {
    fn from(amount: Dollars) -> Self {
        amount.to_string()
    }
}

impl TryFrom<String> for Dollars {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (sign, size) = text.trim().strip_prefix('-').map_or((1, text.trim()), |size| (-1, size));
        match ionet_client::values::dollars(size)? {
            size @ ..=MOST_DOLLARS => Ok(Self(sign * size as i64)),
            _ => Err(format!("`{text}` is too many dollars")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` for the rest, if there is any.
    pub next: Option<String>,
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next: None }
    }
}

/// The body of a request or reply that has nothing to say.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Info {
    pub open_signup: bool,
    pub takes_cards: bool,
    /// The indexer, which has the offers and the receipts.
    pub explorer_url: String,
    /// It pays for every rental.
    pub wallet: String,
    /// How long an ended job keeps its log and outputs.
    pub keep_days: u16,
}
