//! Reading a request. Whatever is not understood is refused, so that a slip never widens a search.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{self, FromRequestParts};
use axum::http::request::Parts;
use ionet_client::Pubkey;
use ionet_client::api::{Page, base58};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::App;
use super::error::Refusal;
use crate::database::Raw;
use crate::view::View;

pub const DEFAULT_LIMIT: u32 = 50;
pub const MAX_LIMIT: u32 = 200;
/// The most rows read for one page, under a filter that no index answers.
pub const SCAN_ROWS: i64 = 1_000;

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Refusal> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| {
            let text = rejection.body_text();
            Refusal::BadRequest(text.trim_start_matches("Failed to deserialize query string: ").into())
        })
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let path = extract::Path::from_request_parts(parts, app).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Refusal::BadRequest(rejection.body_text()))
    }
}

impl FromRequestParts<App> for View {
    type Rejection = Refusal;

    async fn from_request_parts(_: &mut Parts, app: &App) -> Result<Self, Refusal> {
        app.view().await
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct Address(#[serde(with = "base58")] pub Pubkey);

impl Address {
    pub fn raw(self) -> Raw<Pubkey> {
        Raw(self.0)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    pub limit: Option<u32>,
    /// The last page's `next`.
    pub cursor: Option<String>,
}

/// Pages by the last row's sort key, so that rows which come or go meanwhile shift nothing.
pub struct Pager<K> {
    pub limit: u32,
    pub after: Option<K>,
}

impl<K: FromStr + Display> Pager<K> {
    pub fn new(limit: Option<u32>, cursor: Option<&str>) -> Result<Self, Refusal> {
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Refusal::BadRequest(format!("`limit` must be from 1 to {MAX_LIMIT}")));
        }
        let after = cursor.map(str::parse).transpose();
        let after =
            after.map_err(|_| Refusal::BadRequest("`cursor` must be the `next` of this list".into()))?;
        Ok(Self { limit, after })
    }

    /// One more than a page, which shows whether another follows.
    pub fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub fn most(&self) -> usize {
        self.limit as usize
    }

    pub fn page<T>(&self, mut rows: Vec<(K, T)>) -> Page<T> {
        let has_more = rows.len() > self.limit as usize;
        rows.truncate(self.limit as usize);
        let next = rows.last().filter(|_| has_more).map(|(key, _)| key.to_string());
        Page { items: rows.into_iter().map(|(_, item)| item).collect(), next }
    }

    /// The page of a search that may have given up at `read_to`, before the page was full.
    pub fn short_page<T>(&self, rows: Vec<(K, T)>, read_to: Option<K>) -> Page<T> {
        let Page { items, next } = self.page(rows);
        Page { items, next: next.or_else(|| read_to.map(|key| key.to_string())) }
    }
}

/// A sort key, and the address that orders its ties.
#[derive(Clone)]
pub struct Ranked<R>(pub R, pub Pubkey);

impl<R: Display> Display for Ranked<R> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

impl<R: FromStr> FromStr for Ranked<R> {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (rank, id) = text.split_once('.').ok_or(())?;
        Ok(Self(rank.parse().map_err(drop)?, id.parse().map_err(drop)?))
    }
}

impl Pager<Ranked<i64>> {
    /// Where to go on from, or `start` on the first page.
    pub fn after_or(&self, start: i64) -> Ranked<i64> {
        self.after.clone().unwrap_or(Ranked(start, Pubkey::default()))
    }
}

impl Pager<Pubkey> {
    /// The address to go on from, or bytes that sort before every address.
    pub fn after_address(&self) -> Vec<u8> {
        self.after.map(|address| address.to_bytes().to_vec()).unwrap_or_default()
    }
}
