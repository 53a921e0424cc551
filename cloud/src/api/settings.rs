//! An account's secrets and webhooks. Neither a secret nor a webhook's path is ever read back.

use axum::Json;
use axum::extract::State;
use url::Url;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Write};
use crate::accounts::keys::Caller;
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Empty, List, NewWebhook, Secret, SecretValue, Webhook};
use crate::{Cloud, new_id, now, webhooks};

const MAX_SECRETS: i64 = 100;
const MAX_SECRET_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 100;
const MAX_WEBHOOKS: i64 = 10;
const MAX_URL_BYTES: usize = 2_000;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(secrets))
        .routes(routes!(set_secret, remove_secret))
        .routes(routes!(webhooks, add_webhook))
        .routes(routes!(remove_webhook))
}

/// The names of the account's secrets.
#[utoipa::path(
    get, path = "/v1/secrets", security(("key" = ["read"])),
    responses((status = OK, body = List<Secret>))
)]
async fn secrets(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Secret>> {
    let sql = "SELECT name, updated_at FROM secrets WHERE account = $1 ORDER BY name";
    let rows: Vec<(String, i64)> = rows!(cloud.database.read().await?, sql, &caller.account)?;
    Ok(Json(rows.into_iter().map(|(name, updated_at)| Secret { name, updated_at }).collect()))
}

/// Keeps a secret, which any of the account's jobs can then name as a variable.
#[utoipa::path(
    put, path = "/v1/secrets/{name}", security(("key" = ["admin"])),
    params(("name" = String, Path)), request_body = SecretValue, responses((status = OK, body = Secret))
)]
async fn set_secret(Id(name): Id, Write(turn, SecretValue { value }): Write<SecretValue>) -> Reply<Secret> {
    if name.len() > MAX_NAME_BYTES || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Refusal::invalid(
            "a secret's name takes up to 100 letters, digits and underscores, like HF_TOKEN",
        ));
    }
    if !(1..=MAX_SECRET_BYTES).contains(&value.len()) || value.contains('\0') {
        return Err(Refusal::invalid("a secret takes 1 byte to 64 KiB, and no zero byte"));
    }
    let (mut db, updated_at) = (turn.begin().await?, now());
    execute!(
        db,
        "INSERT INTO secrets (account, name, sealed, updated_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (account, name) DO UPDATE SET sealed = $3, updated_at = $4",
        turn.account(),
        &name,
        turn.cloud.vault.seal_json(turn.account(), &value)?,
        updated_at,
    )?;
    require_room(
        number!(db, "SELECT COUNT(*) FROM secrets WHERE account = $1", turn.account())?,
        MAX_SECRETS,
        "secrets",
    )?;
    turn.finish(db, Secret { name, updated_at }).await
}

/// Removes a secret. A job that names it and has yet to be booked then fails.
#[utoipa::path(
    delete, path = "/v1/secrets/{name}", security(("key" = ["admin"])),
    params(("name" = String, Path)), responses((status = OK, body = Empty))
)]
async fn remove_secret(Id(name): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    turn.remove("DELETE FROM secrets WHERE account = $1 AND name = $2", &name, "such secret").await
}

/// The account's webhooks.
#[utoipa::path(
    get, path = "/v1/webhooks", security(("key" = ["admin"])),
    responses((status = OK, body = List<Webhook>))
)]
async fn webhooks(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Webhook>> {
    let sql = "SELECT id, sealed_url, last_error, created_at FROM webhooks WHERE account = $1 ORDER BY created_at, id";
    let rows: Vec<(String, Vec<u8>, Option<String>, i64)> =
        rows!(cloud.database.read().await?, sql, &caller.account)?;
    let shown = |(id, sealed, last_error, created_at): (String, _, _, _)| {
        let origin =
            Url::parse(&cloud.vault.open_json::<String>(&id, sealed)?)?.origin().ascii_serialization();
        Ok(Webhook { id, origin, last_error, created_at, secret: None })
    };
    rows.into_iter().map(shown).collect::<Result<_>>().map(Json)
}

/// Has `job.ended`, `job.ending` and `credit.low` sent to a public URL.
#[utoipa::path(
    post, path = "/v1/webhooks", security(("key" = ["admin"])),
    request_body = NewWebhook, responses((status = OK, body = Webhook))
)]
async fn add_webhook(Write(turn, NewWebhook { url }): Write<NewWebhook>) -> Reply<Webhook> {
    let url = Url::parse(url.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && url.as_str().len() <= MAX_URL_BYTES);
    let (url, cloud) = (
        url.ok_or_else(|| {
            Refusal::invalid("a webhook takes an https:// or http:// URL of up to 2,000 bytes")
        })?,
        &turn.cloud,
    );
    cloud.egress.check_with_lookup(&url).await.map_err(Refusal::invalid)?;
    let (mut db, id, created_at) = (turn.begin().await?, new_id("webhook"), now());
    let sealed = cloud.vault.seal_json(&id, &url.as_str())?;
    execute!(
        db,
        "INSERT INTO webhooks (id, account, sealed_url, created_at) VALUES ($1, $2, $3, $4)",
        &id,
        turn.account(),
        sealed,
        created_at
    )?;
    require_room(
        number!(db, "SELECT COUNT(*) FROM webhooks WHERE account = $1", turn.account())?,
        MAX_WEBHOOKS,
        "webhooks",
    )?;
    let secret = Some(webhooks::secret(cloud, &id));
    turn.finish(
        db,
        Webhook { id, origin: url.origin().ascii_serialization(), last_error: None, created_at, secret },
    )
    .await
}

/// Removes a webhook, with what has not been delivered to it.
#[utoipa::path(
    delete, path = "/v1/webhooks/{id}", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = OK, body = Empty))
)]
async fn remove_webhook(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    turn.remove("DELETE FROM webhooks WHERE account = $1 AND id = $2", &id, "such webhook").await
}
