//! Telling an account's servers what has happened. Deliveries are signed as Standard Webhooks says.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ionet_client::display::time;
use ionet_sql::Connection;
use reqwest::Client;
use ring::hmac;
use serde_json::{Value, json};

use crate::{Cloud, new_id, now, run_all};

const PATIENCE: Duration = Duration::from_secs(10);
const WEBHOOKS_AT_ONCE: usize = 64;
/// A pass gives each server this long, so that a slow one delays the others little.
const TURN: Duration = Duration::from_secs(2);
const FIRST_REST_SECONDS: i64 = 5;
/// The rests double, so this many tries take about two days.
const MAX_TRIES: i64 = 16;

/// The event is kept with the change that it tells of, so neither happens without the other.
pub async fn send(db: &mut Connection, account: &str, kind: &str, data: Value) -> Result<()> {
    let webhooks: Vec<(String,)> = rows!(db, "SELECT id FROM webhooks WHERE account = $1", account)?;
    let body = json!({"type": kind, "timestamp": time(now()), "account": account, "data": data}).to_string();
    for (webhook,) in webhooks {
        execute!(
            db,
            "INSERT INTO deliveries (id, webhook, body, due_at) VALUES ($1, $2, $3, $4)",
            new_id("event"),
            webhook,
            &body,
            now()
        )?;
    }
    Ok(())
}

pub fn secret(cloud: &Cloud, webhook: &str) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(cloud.vault.derive("webhook", webhook)))
}

pub async fn pass(cloud: &Cloud) -> Result<()> {
    let due: Vec<(String, Vec<u8>)> = rows!(
        cloud.database.read().await?,
        "SELECT id, sealed_url FROM webhooks WHERE id IN (SELECT webhook FROM deliveries WHERE due_at <= $1)",
        now(),
    )?;
    if due.is_empty() {
        return Ok(());
    }
    let http = &cloud.egress.client().timeout(PATIENCE).build()?;
    let turns = Vec::from_iter(
        due.into_iter().map(|(webhook, sealed_url)| take_turn(cloud, http, webhook, sealed_url)),
    );
    run_all(turns, WEBHOOKS_AT_ONCE).await
}

async fn take_turn(cloud: &Cloud, http: &Client, webhook: String, sealed_url: Vec<u8>) -> Result<()> {
    let (url, began): (String, _) = (cloud.vault.open_json(&webhook, sealed_url)?, std::time::Instant::now());
    while began.elapsed() < TURN {
        let next: Option<(String, String, i64)> = row!(
            cloud.database.read().await?,
            "SELECT id, body, tries FROM deliveries WHERE webhook = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1",
            &webhook,
            now(),
        )?;
        let Some((id, body, tries)) = next else { break };
        let fault = deliver(cloud, http, &webhook, &url, &id, body)
            .await
            .err()
            .map(|error| error.root_cause().to_string());
        let mut db = cloud.database.write().await?;
        if fault.is_none() || tries + 1 >= MAX_TRIES {
            execute!(db, "DELETE FROM deliveries WHERE id = $1", &id)?;
        } else {
            execute!(
                db,
                "UPDATE deliveries SET tries = tries + 1, due_at = $2 WHERE id = $1",
                &id,
                now() + (FIRST_REST_SECONDS << tries)
            )?;
        }
        execute!(db, "UPDATE webhooks SET last_error = $2 WHERE id = $1", &webhook, &fault)?;
        db.commit().await?;
    }
    Ok(())
}

async fn deliver(
    cloud: &Cloud,
    http: &Client,
    webhook: &str,
    url: &str,
    id: &str,
    body: String,
) -> Result<()> {
    let (url, sent_at) = (url.parse()?, now());
    cloud.egress.check(&url)?;
    let key = hmac::Key::new(hmac::HMAC_SHA256, &cloud.vault.derive("webhook", webhook));
    let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{sent_at}.{body}").as_bytes()));
    let request = http
        .post(url)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", sent_at)
        .header("webhook-signature", format!("v1,{signature}"));
    let status = request.body(body).send().await.map_err(|error| anyhow!(error.without_url()))?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}
