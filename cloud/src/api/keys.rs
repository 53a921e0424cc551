//! API keys.

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Write};
use crate::accounts::keys::{self, Caller};
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Dollars, Empty, Key, List, NewKey, Scope};
use crate::{Cloud, accounts, now};

const MAX_KEYS: i64 = 1_000;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new().routes(routes!(keys, make_key)).routes(routes!(revoke_key))
}

/// A `run` key that could make keys could pass its own limit. A member who has signed in has no limit to pass.
fn require_may_manage(caller: &Caller) -> Result<()> {
    if caller.is_signed_in || caller.scope == Scope::Admin {
        Ok(())
    } else {
        Err(Refusal::forbidden("only an `admin` key, or someone who has signed in, can manage keys"))
    }
}

/// The caller's own keys, or for an admin all of the team's.
#[utoipa::path(
    get, path = "/v1/keys", security(("key" = ["read"])),
    responses((status = OK, body = List<Key>))
)]
async fn keys(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Key>> {
    record! {
        struct Row { id: String, name: String, scope: String, email: String, spending_limit: Option<i64>, committed: i64, created_at: i64 }
    }
    require_may_manage(&caller)?;
    let sql = "SELECT * FROM keys WHERE account = $1 AND expires_at IS NULL AND revoked_at IS NULL AND ($2 = 'admin' OR email = $3) ORDER BY created_at, id";
    let rows: Vec<Row> =
        rows!(cloud.database.read().await?, sql, &caller.account, caller.scope.name(), &caller.email)?;
    let shown = |Row { id, name, scope, email, spending_limit, committed, created_at }| {
        let email = Some(email).filter(|email| !email.is_empty());
        Ok(Key {
            id,
            name,
            scope: scope.parse()?,
            email,
            spending_limit: spending_limit.map(Dollars),
            spent: Dollars(committed),
            created_at,
            secret: None,
        })
    };
    rows.into_iter().map(shown).collect::<Result<_>>().map(Json)
}

/// Makes a key with at most the caller's own scope. It takes an `admin` key, or a sign-in.
#[utoipa::path(
    post, path = "/v1/keys", security(("key" = ["read"])),
    request_body = NewKey, responses((status = OK, body = Key))
)]
async fn make_key(Write(turn, NewKey { name, scope, spending_limit }): Write<NewKey>) -> Reply<Key> {
    let (caller, name) = (&turn.caller, accounts::valid_name("a key's name", &name)?);
    require_may_manage(caller)?;
    if scope > caller.scope {
        return Err(Refusal::forbidden(format!(
            "your role allows keys up to the scope `{}`",
            caller.scope.name()
        )));
    }
    if spending_limit.is_some_and(|limit| scope != Scope::Run || limit.0 <= 0) {
        return Err(Refusal::invalid(
            "a spending limit is over 0, and for a `run` key: an `admin` key could make itself another",
        ));
    }
    let mut db = turn.begin().await?;
    let key = keys::NewKey {
        account: &caller.account,
        email: &caller.email,
        name: &name,
        scope,
        spending_limit: spending_limit.map(|limit| limit.0),
        expires_at: None,
    };
    let (id, secret) = key.insert(&mut db).await?;
    let count = number!(
        db,
        "SELECT COUNT(*) FROM keys WHERE account = $1 AND expires_at IS NULL AND revoked_at IS NULL",
        &caller.account
    )?;
    require_room(count, MAX_KEYS, "keys")?;
    let email = Some(caller.email.clone()).filter(|email| !email.is_empty());
    turn.finish(
        db,
        Key {
            id,
            name,
            scope,
            email,
            spending_limit,
            spent: Dollars(0),
            created_at: now(),
            secret: Some(secret),
        },
    )
    .await
}

/// Revokes a key at once. Its jobs go on.
#[utoipa::path(
    delete, path = "/v1/keys/{id}", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = OK, body = Empty))
)]
async fn revoke_key(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    let caller = &turn.caller;
    require_may_manage(caller)?;
    let mut db = turn.begin().await?;
    let sql = "UPDATE keys SET revoked_at = COALESCE(revoked_at, $5) WHERE account = $1 AND id = $2 AND ($3 = 'admin' OR email = $4)";
    match execute!(db, sql, &caller.account, id, caller.scope.name(), &caller.email, now())? {
        0 => Err(Refusal::missing("such key")),
        _ => turn.finish(db, Empty {}).await,
    }
}
