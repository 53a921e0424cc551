//! What `/metrics` reports.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    pub events: Family<Labels, Counter>,
    pub failed_passes: Counter,
    pub slot: Gauge,
    pub chain_time: Gauge,
    pub missing_files: Gauge,
    pub requests: Family<Labels, Counter>,
    pub request_seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("ionet_indexer"),
            events: Family::default(),
            failed_passes: Counter::default(),
            slot: Gauge::default(),
            chain_time: Gauge::default(),
            missing_files: Gauge::default(),
            requests: Family::default(),
            request_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 14)),
        };
        let registry = &mut metrics.registry;
        registry.register("events", "Events indexed since the start", metrics.events.clone());
        registry.register(
            "failed_passes",
            "Passes that could not read all events",
            metrics.failed_passes.clone(),
        );
        registry.register("slot", "The slot up to which events are indexed", metrics.slot.clone());
        registry.register("chain_time_seconds", "The chain's time at that slot", metrics.chain_time.clone());
        registry.register(
            "missing_epoch_files",
            "Posted hours without a file",
            metrics.missing_files.clone(),
        );
        registry.register("requests", "HTTP requests answered", metrics.requests.clone());
        registry.register("request_seconds", "The time taken to answer", metrics.request_seconds.clone());
        metrics
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any write");
        text
    }
}
