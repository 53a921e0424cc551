//! A simulated Stripe, which takes no card and moves no money. It has what the cloud uses of Checkout, refunds and
//! disputes, and sends each event twice and in no order, as Stripe may.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use axum::extract::{Form, Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use ionet_cloud::StripeKeys;
use rand::seq::IndexedRandom;
use ring::hmac;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::listen;

const LONGEST_DELAY_MILLIS: u64 = 1_000;

type Fields = HashMap<String, String>;
type Reply<T> = Result<T, (StatusCode, Json<Value>)>;

#[derive(Clone)]
pub struct SimulatedStripe {
    pub keys: StripeKeys,
    clouds: Arc<[String]>,
    books: Arc<Mutex<Books>>,
    stop: CancellationToken,
    runtime: Handle,
}

#[derive(Default)]
struct Books {
    /// Sessions, refunds and disputes, the oldest first.
    objects: Vec<Value>,
    /// The id that each idempotency key made.
    made: HashMap<String, String>,
}

impl Books {
    fn find(&mut self, field: &str, value: &str) -> Reply<&mut Value> {
        self.objects
            .iter_mut()
            .find(|object| object[field] == value)
            .ok_or_else(|| refusal(StatusCode::NOT_FOUND, "No such object"))
    }

    fn of_intent(&self, kind: &str, intent: &str) -> Vec<Value> {
        self.objects
            .iter()
            .filter(|object| object["object"] == kind && object["payment_intent"] == intent)
            .cloned()
            .collect()
    }
}

fn refusal(status: StatusCode, message: &str) -> (StatusCode, Json<Value>) {
    (status, Json(json!({"error": {"type": "invalid_request_error", "message": message}})))
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:032x}", rand::random::<u128>())
}

fn cents(fields: &Fields, name: &str) -> Reply<i64> {
    fields
        .get(name)
        .and_then(|text| text.parse().ok())
        .filter(|&cents| cents > 0)
        .ok_or_else(|| refusal(StatusCode::BAD_REQUEST, "Invalid integer"))
}

impl SimulatedStripe {
    /// Each event goes to any of the `clouds`, and again until one takes it.
    pub async fn start(clouds: Vec<String>, stop: CancellationToken) -> Result<Self> {
        let (listener, url) = listen(Ipv4Addr::LOCALHOST, None).await?;
        let keys = StripeKeys { url, secret_key: new_id("sk_test"), webhook_secret: new_id("whsec") };
        let stripe = Self {
            keys,
            clouds: clouds.into(),
            books: Arc::default(),
            stop: stop.clone(),
            runtime: Handle::current(),
        };
        let router = Router::new()
            .route("/v1/checkout/sessions", post(open_session))
            .route("/v1/checkout/sessions/{id}", get(session))
            .route("/v1/{list}", get(list).post(refund))
            .route("/pay/{id}", get(page).post(pay))
            .with_state(stripe.clone());
        tokio::spawn(stop.run_until_cancelled_owned(axum::serve(listener, router).into_future()));
        Ok(stripe)
    }

    /// Opens or moves on a dispute of all of the payment whose page that is. `status` is like `needs_response` or `won`.
    pub fn dispute(&self, checkout_url: &str, status: &str) -> Option<()> {
        let mut books = self.books();
        let session = books.find("url", checkout_url).ok()?.clone();
        let intent = session["payment_intent"].as_str()?;
        books.objects.retain(|object| !(object["object"] == "dispute" && object["payment_intent"] == intent));
        let dispute = json!({"id": format!("dp_{intent}"), "object": "dispute", "amount": session["amount_total"], "payment_intent": intent, "status": status});
        self.announce("charge.dispute.updated", books.objects.push_mut(dispute));
        Some(())
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, headers: &HeaderMap) -> Reply<MutexGuard<'_, Books>> {
        let is_known = headers
            .get("authorization")
            .is_some_and(|given| *given == format!("Bearer {}", self.keys.secret_key));
        is_known
            .then(|| self.books())
            .ok_or_else(|| refusal(StatusCode::UNAUTHORIZED, "Invalid API Key provided"))
    }

    fn create(
        &self,
        headers: &HeaderMap,
        make: impl FnOnce(&mut Books) -> Reply<Value>,
    ) -> Reply<Json<Value>> {
        let (mut books, key) =
            (self.admit(headers)?, headers.get("idempotency-key").and_then(|key| key.to_str().ok()));
        if let Some(id) = key.and_then(|key| books.made.get(key)).cloned() {
            return Ok(Json(books.find("id", &id)?.clone()));
        }
        let object = make(&mut books)?;
        books.made.extend(key.zip(object["id"].as_str()).map(|(key, id)| (key.into(), id.into())));
        Ok(Json(books.objects.push_mut(object).clone()))
    }

    fn announce(&self, kind: &str, object: &Value) {
        let body = json!({"id": new_id("evt"), "object": "event", "type": kind, "data": {"object": object}})
            .to_string();
        for _ in 0..2 {
            self.runtime
                .spawn(self.stop.clone().run_until_cancelled_owned(self.clone().deliver(body.clone())));
        }
    }

    async fn deliver(self, body: String) -> Option<()> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.keys.webhook_secret.as_bytes());
        let http = reqwest::Client::builder().no_proxy().build().ok()?;
        loop {
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..LONGEST_DELAY_MILLIS))).await;
            let (cloud, time) = (self.clouds.choose(&mut rand::rng())?, UNIX_EPOCH.elapsed().ok()?.as_secs());
            let signature =
                format!("t={time},v1={}", hex::encode(hmac::sign(&key, format!("{time}.{body}").as_bytes())));
            let request =
                http.post(format!("{cloud}/v1/stripe/events")).header("stripe-signature", signature);
            if request.body(body.clone()).send().await.is_ok_and(|reply| reply.status().is_success()) {
                return Some(());
            }
        }
    }
}

async fn open_session(
    State(stripe): State<SimulatedStripe>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Reply<Json<Value>> {
    let id = new_id("cs_test");
    stripe.create(&headers, |_| {
        Ok(json!({
            "url": format!("{}/pay/{id}", stripe.keys.url),
            "id": id,
            "object": "checkout.session",
            "amount_total": cents(&fields, "line_items[0][price_data][unit_amount]")?,
            "client_reference_id": fields.get("client_reference_id"),
            "success_url": fields.get("success_url"),
            "status": "open",
            "payment_status": "unpaid",
            "payment_intent": null,
        }))
    })
}

async fn session(
    State(stripe): State<SimulatedStripe>,
    headers: HeaderMap,
    Path(id): Path<String>,
) -> Reply<Json<Value>> {
    Ok(Json(stripe.admit(&headers)?.find("id", &id)?.clone()))
}

async fn list(
    State(stripe): State<SimulatedStripe>,
    headers: HeaderMap,
    Path(kinds): Path<String>,
    Query(fields): Query<Fields>,
) -> Reply<Json<Value>> {
    let data = stripe
        .admit(&headers)?
        .of_intent(kinds.trim_end_matches('s'), fields.get("payment_intent").map_or("", String::as_str));
    Ok(Json(json!({"object": "list", "data": data, "has_more": false})))
}

async fn refund(
    State(stripe): State<SimulatedStripe>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Reply<Json<Value>> {
    let (intent, amount) =
        (fields.get("payment_intent").map_or("", String::as_str), cents(&fields, "amount")?);
    stripe.create(&headers, |books| {
        let refunded: i64 = books.of_intent("refund", intent).iter().filter_map(|refund| refund["amount"].as_i64()).sum();
        let is_disputed = books.of_intent("dispute", intent).iter().any(|dispute| dispute["status"] != "won");
        if is_disputed || books.find("payment_intent", intent)?["amount_total"].as_i64() < Some(refunded + amount) {
            return Err(refusal(StatusCode::BAD_REQUEST, "The charge is disputed, or has less than that left to refund"));
        }
        let metadata: HashMap<_, _> = fields.iter().filter_map(|(name, value)| Some((name.strip_prefix("metadata[")?.strip_suffix(']')?, value))).collect();
        let refund = json!({"id": new_id("re"), "object": "refund", "amount": amount, "payment_intent": intent, "status": "succeeded", "metadata": metadata});
        stripe.announce("refund.created", &refund);
        Ok(refund)
    })
}

async fn page(State(stripe): State<SimulatedStripe>, Path(id): Path<String>) -> Reply<Html<String>> {
    let cents = stripe.books().find("id", &id)?["amount_total"].as_i64().unwrap_or_default();
    Ok(Html(format!(
        "<!doctype html><html lang=en><title>Simulated checkout</title><link rel=icon href=data:,><h1>Simulated checkout</h1>\
         <p>This stands in for Stripe on a local network. It takes no card, and no money moves.</p>\
         <form method=post><button>Pay ${}.{:02}</button></form>",
        cents / 100,
        cents % 100
    )))
}

async fn pay(State(stripe): State<SimulatedStripe>, Path(id): Path<String>) -> Reply<Redirect> {
    let mut books = stripe.books();
    let session = books.find("id", &id)?;
    if session["status"] == "open" {
        (session["status"], session["payment_status"]) = ("complete".into(), "paid".into());
        session["payment_intent"] = new_id("pi").into();
        stripe.announce("checkout.session.completed", session);
    }
    Ok(Redirect::to(session["success_url"].as_str().unwrap_or("/")))
}
