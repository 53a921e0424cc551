//! Reading a request, and making a write happen once for each idempotency key.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use ionet_http::{BodyError, BodyFault, BodyLimits};
use ionet_sql::{Connection, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use utoipa::IntoParams;

use crate::accounts::keys::Caller;
use crate::refusal::{Refusal, Reply, Result};
use crate::wire::Empty;
use crate::{Cloud, now};

pub const MAX_KEY_BYTES: usize = 200;
const MAX_BODY_BYTES: u64 = 1 << 20;
const MAX_SWEEP_BYTES: u64 = 8 << 20;
const SILENCE: Duration = Duration::from_secs(60);
const MAX_PAGE: i64 = 1_000;

impl FromRequestParts<Cloud> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Cloud) -> Result<Self> {
        Ok(parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| anyhow::anyhow!("{} names no scope", parts.uri.path()))?)
    }
}

pub fn refused_body(error: BodyError) -> Refusal {
    let (status, name) = error.refusal();
    Refusal::new(status, name, error)
}

pub fn limited(body: Body, bytes: u64, within: Duration) -> Result<(Body, BodyFault)> {
    BodyLimits { bytes, silence: SILENCE, deadline: Instant::now() + within }
        .apply(body)
        .map_err(refused_body)
}

pub async fn whole(body: Body, most: u64) -> Result<Bytes> {
    let (body, fault) = limited(body, most, SILENCE)?;
    axum::body::to_bytes(body, usize::MAX)
        .await
        .map_err(|_| refused_body(fault.get().copied().unwrap_or(BodyError::BrokeOff)))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes })
        .map_err(|error| Refusal::invalid(format!("the body is not as the API describes it: {error}")))
}

/// The JSON of a request that changes nothing, or that has no account.
pub struct Given<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Cloud> for Given<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Cloud) -> Result<Self> {
        parse(&whole(request.into_body(), MAX_BODY_BYTES).await?).map(Self)
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Cloud> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Cloud) -> Result<Self> {
        require_no_zero_byte(parts)?;
        axum::extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|error| Refusal::invalid(error.body_text()))
    }
}

/// The one part of a route that varies.
pub struct Id(pub String);

impl FromRequestParts<Cloud> for Id {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, cloud: &Cloud) -> Result<Self> {
        require_no_zero_byte(parts)?;
        axum::extract::Path::from_request_parts(parts, cloud)
            .await
            .map(|path| Self(path.0))
            .map_err(|error| Refusal::invalid(error.body_text()))
    }
}

/// PostgreSQL's text cannot hold one.
fn require_no_zero_byte(parts: &Parts) -> Result<()> {
    if parts.uri.to_string().contains("%00") {
        Err(Refusal::invalid("a URL may hold no zero byte"))
    } else {
        Ok(())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<i64>,
    /// From 1 to 1,000. By default, 100.
    limit: Option<i64>,
}

impl Page {
    /// The number below which the page lies, and its size.
    pub fn bounds(&self) -> Result<(i64, i64)> {
        let limit = Some(self.limit.unwrap_or(100)).filter(|limit| (1..=MAX_PAGE).contains(limit));
        Ok((
            self.cursor.unwrap_or(i64::MAX),
            limit.ok_or_else(|| Refusal::invalid("`limit` goes from 1 to 1000"))?,
        ))
    }
}

/// One write. Its reply is kept in the transaction that makes its change, so a kill cannot part the two.
pub struct Turn {
    pub cloud: Cloud,
    pub caller: Caller,
    key: Option<String>,
    request_hash: Vec<u8>,
}

/// A write with its JSON.
pub struct Write<T>(pub Turn, pub T);

impl<T: DeserializeOwned + Send> FromRequest<Cloud> for Write<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, cloud: &Cloud) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let bytes =
            whole(body, if parts.uri.path() == "/v1/sweeps" { MAX_SWEEP_BYTES } else { MAX_BODY_BYTES })
                .await?;
        Ok(Self(Turn::new(cloud, &mut parts, &bytes).await?, parse(&bytes)?))
    }
}

/// For a write whose body is too large to be compared.
impl FromRequestParts<Cloud> for Turn {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, cloud: &Cloud) -> Result<Self> {
        let length = parts.headers.get("content-length").map(|length| length.as_bytes().to_vec());
        Self::new(cloud, parts, &length.unwrap_or_default()).await
    }
}

impl Turn {
    async fn new(cloud: &Cloud, parts: &mut Parts, body: &[u8]) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, cloud).await?;
        let key = parts.headers.get("idempotency-key").map(|key| {
            let text = key.to_str().ok().filter(|text| (1..=MAX_KEY_BYTES).contains(&text.len()));
            text.map(String::from).ok_or_else(|| {
                Refusal::invalid(format!("an Idempotency-Key takes 1 to {MAX_KEY_BYTES} ASCII characters"))
            })
        });
        // The salt keeps a stored hash from being tried against guesses at a password or a secret.
        let request = format!("{} {} {}\n", caller.key, parts.method, parts.uri);
        let request_hash = Sha256::new()
            .chain_update(cloud.vault.derive("requests", &caller.account))
            .chain_update(request)
            .chain_update(body);
        let turn = Self {
            cloud: cloud.clone(),
            caller,
            key: key.transpose()?,
            request_hash: request_hash.finalize().to_vec(),
        };
        if turn.key.is_some() {
            turn.require_new(&mut *cloud.database.read().await?).await?;
        }
        Ok(turn)
    }

    pub fn account(&self) -> &str {
        &self.caller.account
    }

    /// The same for each try of one request, and otherwise new.
    pub fn lasting_id(&self, kind: &str) -> String {
        let Some(key) = &self.key else { return crate::new_id(kind) };
        let hash = Sha256::new().chain_update(&self.request_hash).chain_update(key).finalize();
        format!("{kind}_{}", bs58::encode(&hash[..12]).into_string())
    }

    /// Locks the account.
    pub async fn begin(&self) -> Result<Transaction> {
        let mut db = self.cloud.database.lock(self.account()).await?;
        self.require_new(&mut db).await.map(|()| db)
    }

    pub async fn finish<R: Serialize + Send>(&self, mut db: Transaction, reply: R) -> Reply<R> {
        if let Some(key) = &self.key {
            let sealed = self.cloud.vault.seal_json(self.account(), &reply)?;
            execute!(
                db,
                "INSERT INTO replies (account, idempotency_key, request_hash, sealed, created_at) VALUES ($1, $2, $3, $4, $5)",
                self.account(),
                key,
                &self.request_hash,
                sealed,
                now(),
            )?;
        }
        db.commit().await?;
        Ok(Json(reply))
    }

    /// `sql` takes the account and the id, and must change a row.
    pub async fn remove(&self, sql: &'static str, id: &str, what: &str) -> Reply<Empty> {
        let mut db = self.begin().await?;
        match execute!(db, sql, self.account(), id)? {
            0 => Err(Refusal::missing(what)),
            _ => self.finish(db, Empty {}).await,
        }
    }

    /// For a write that has happened outside the database.
    pub async fn done<R: Serialize + Send>(&self, reply: R) -> Reply<R> {
        self.finish(self.begin().await?, reply).await
    }

    async fn require_new(&self, db: &mut Connection) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        let earlier: Option<(Vec<u8>, Vec<u8>)> = row!(
            db,
            "SELECT request_hash, sealed FROM replies WHERE account = $1 AND idempotency_key = $2",
            self.account(),
            key
        )?;
        match earlier {
            None => Ok(()),
            Some((hash, sealed)) if hash == self.request_hash => {
                Err(Refusal::Replay(self.cloud.vault.open(self.account(), sealed)?))
            }
            Some(_) => Err(Refusal::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "IdempotencyKeyReused",
                "that Idempotency-Key was used for another request; take a new one",
            )),
        }
    }
}
