//! What `/metrics` reports. It has a listener of its own, since it shows the cloud's money.

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use ionet_client::{Signer, associated_token_account};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::Cloud;
use crate::refusal::Refusal;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub requests: Family<Labels, Counter>,
    pub request_seconds: Histogram,
    failed_passes: Family<Labels, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let request_seconds = Histogram::new(exponential_buckets(0.001, 2.0, 14));
        Self { requests: Family::default(), request_seconds, failed_passes: Family::default() }
    }

    pub fn count_failure(&self, work: &str) {
        self.failed_passes.get_or_create(&vec![("loop", work.into())]).inc();
    }
}

pub async fn serve(cloud: Cloud, listener: Option<TcpListener>) {
    let Some(listener) = listener else { return };
    let report = async |State(cloud): State<Cloud>| report(&cloud).await.map_err(Refusal::from);
    let router = Router::new().route("/metrics", get(report)).with_state(cloud.clone());
    cloud.stop.run_until_cancelled(axum::serve(listener, router).into_future()).await;
}

async fn report(cloud: &Cloud) -> Result<String> {
    let (mut registry, Metrics { requests, request_seconds, failed_passes }) =
        (Registry::with_prefix("ionet_cloud"), &cloud.metrics);
    registry.register("requests", "Requests, by route and status", requests.clone());
    registry.register("request_seconds", "The time taken to answer", request_seconds.clone());
    registry.register("failed_passes", "Passes of a loop that failed", failed_passes.clone());
    let mut gauge = |name: &str, help: &str, value: i64| {
        let gauge = Gauge::<i64>::default();
        gauge.set(value);
        registry.register(name, help, gauge);
    };
    let mut db = cloud.database.read().await?;
    for (name, help, sql) in [
        ("queued_jobs", "Jobs that wait", "SELECT COUNT(*) FROM jobs WHERE state = 'queued'"),
        (
            "active_jobs",
            "Jobs that start or run",
            "SELECT COUNT(*) FROM jobs WHERE state IN ('starting', 'running')",
        ),
        (
            "open_rentals",
            "Rentals that are not settled",
            "SELECT COUNT(*) FROM rentals WHERE closed_at IS NULL",
        ),
        ("waiting_webhooks", "Events that have not been delivered", "SELECT COUNT(*) FROM deliveries"),
        (
            "credit_microdollars",
            "All accounts' free credit",
            "SELECT CAST(COALESCE(SUM(credit), 0) AS BIGINT) FROM accounts",
        ),
    ] {
        gauge(name, help, number!(db, sql)?);
    }
    drop(db);
    let (client, wallet) = (cloud.client(), cloud.wallet.pubkey());
    let tokens = associated_token_account(&wallet, &cloud.token.mint, &cloud.token.token_program);
    // With the chain out of reach, the rest is still reported.
    if let Ok((usdc, snapshot)) = tokio::try_join!(client.token_balance(&tokens), client.snapshot([wallet])) {
        gauge("wallet_microdollars", "The funding wallet's USDC", usdc.try_into()?);
        gauge("wallet_lamports", "The funding wallet's SOL", snapshot.lamports(&wallet).try_into()?);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(text)
}
