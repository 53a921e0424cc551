//! The part of Stripe's API that Checkout, refunds and disputes need. Its amounts are in cents.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder, StatusCode};
use ring::hmac;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::StripeKeys;

/// The replies keep their shape, whatever version the operator's Stripe account has.
const VERSION: &str = "2025-03-31.basil";
const PATIENCE: Duration = Duration::from_secs(20);
const TOLERANCE_SECONDS: u64 = 300;
const REFUND_MARK: &str = "ionet_refund";

pub struct Stripe {
    keys: StripeKeys,
    http: Client,
}

#[derive(Deserialize)]
pub struct Session {
    pub id: String,
    pub url: Option<String>,
    pub status: String,
    pub payment_status: String,
    pub payment_intent: Option<String>,
}

/// A refund or a dispute.
#[derive(Deserialize)]
pub struct Reversal {
    pub amount: i64,
    pub status: String,
    #[serde(default)]
    metadata: HashMap<String, String>,
}

impl Reversal {
    pub fn is_refund_of_ours(&self, id: &str) -> bool {
        self.metadata.get(REFUND_MARK).is_some_and(|mark| mark == id)
    }
}

/// Stripe has refused the request itself, so it had no effect.
#[derive(Debug, thiserror::Error)]
#[error("Stripe refused: {0}")]
pub struct Refused(String);

impl Stripe {
    pub fn new(keys: StripeKeys) -> Result<Self> {
        Ok(Self { keys, http: Client::builder().timeout(PATIENCE).build()? })
    }

    /// Asking again for the same payment gives the same session.
    pub async fn open_session(
        &self,
        payment: &str,
        cents: i64,
        return_url: &str,
        expires_at: i64,
    ) -> Result<Session> {
        let form = [
            ("mode", "payment"),
            ("payment_method_types[0]", "card"),
            ("client_reference_id", payment),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", "usd"),
            ("line_items[0][price_data][unit_amount]", &cents.to_string()),
            ("line_items[0][price_data][product_data][name]", "IO Cloud credit"),
            ("success_url", &format!("{return_url}?paid={payment}")),
            ("cancel_url", return_url),
            ("expires_at", &expires_at.to_string()),
        ];
        self.ask(self.http.post(self.url("checkout/sessions")).header("idempotency-key", payment).form(&form))
            .await
    }

    pub async fn session(&self, id: &str) -> Result<Session> {
        self.ask(self.http.get(self.url(&format!("checkout/sessions/{id}")))).await
    }

    pub async fn refund(&self, intent: &str, cents: i64, id: &str) -> Result<Reversal> {
        let form = [
            ("payment_intent", intent),
            ("amount", &cents.to_string()),
            (&format!("metadata[{REFUND_MARK}]"), id),
        ];
        self.ask(self.http.post(self.url("refunds")).header("idempotency-key", id).form(&form)).await
    }

    /// `kind` is `refunds` or `disputes`.
    pub async fn reversals(&self, kind: &str, intent: &str) -> Result<Vec<Reversal>> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<serde_json::Value>,
            has_more: bool,
        }
        let mut all: Vec<serde_json::Value> = Vec::new();
        loop {
            let after =
                Vec::from_iter(all.last().and_then(|last| Some(("starting_after", last["id"].as_str()?))));
            let request = self
                .http
                .get(self.url(kind))
                .query(&[("payment_intent", intent), ("limit", "100")])
                .query(&after);
            let page: List = self.ask(request).await?;
            all.extend(page.data);
            if !page.has_more {
                return Ok(serde_json::from_value(all.into())?);
            }
        }
    }

    /// Whether a webhook's `Stripe-Signature` is for this body, and recent.
    pub fn has_signed(&self, header: &str, body: &[u8], now: i64) -> bool {
        let values = |wanted| {
            header
                .split(',')
                .filter_map(|pair| pair.trim().split_once('='))
                .filter(move |(name, _)| *name == wanted)
                .map(|(_, value)| value)
        };
        let Some(time) = values("t")
            .find(|time| time.parse().is_ok_and(|time: i64| time.abs_diff(now) <= TOLERANCE_SECONDS))
        else {
            return false;
        };
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.keys.webhook_secret.as_bytes());
        let signed = [time.as_bytes(), b".", body].concat();
        // There are two while the secret is being rolled.
        values("v1")
            .take(4)
            .filter_map(|tag| hex::decode(tag).ok())
            .any(|tag| hmac::verify(&key, &signed, &tag).is_ok())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/v1/{path}", self.keys.url.trim_end_matches('/'))
    }

    async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response =
            request.bearer_auth(&self.keys.secret_key).header("stripe-version", VERSION).send().await?;
        let status = response.status();
        if [StatusCode::BAD_REQUEST, StatusCode::PAYMENT_REQUIRED].contains(&status) {
            let body: serde_json::Value = response.json().await?;
            return Err(
                Refused(body["error"]["message"].as_str().unwrap_or("it gives no reason").into()).into()
            );
        }
        ensure!(status.is_success(), "Stripe answered {status}");
        Ok(response.json().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_only_for_its_body_and_for_five_minutes() {
        let stripe = Stripe::new(StripeKeys {
            url: String::new(),
            secret_key: String::new(),
            webhook_secret: "whsec_test".into(),
        })
        .unwrap();
        // Stripe's Python library made this one.
        let header = "t=1800000000,v1=00,v1=45705be2a45ab5acdd1395cc695e9e7073125385ec24194921c401dff44176f8";
        assert!(stripe.has_signed(header, br#"{"id":"evt_1"}"#, 1_800_000_300));
        assert!(!stripe.has_signed(header, br#"{"id":"evt_2"}"#, 1_800_000_000));
        assert!(!stripe.has_signed(header, br#"{"id":"evt_1"}"#, 1_800_000_301));
    }
}
