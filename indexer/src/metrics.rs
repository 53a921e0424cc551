//! What `/metrics` reports. Counters are this process's; the gauges of the index come from the database.

use std::sync::atomic::Ordering;

use ionet_client::EndpointStats;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::reconcile::Stored;
use crate::replies::Status;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub events: Family<Labels, Counter>,
    pub failed_passes: Counter,
    pub repaired_gaps: Counter,
    pub failed_comparisons: Counter,
    pub healthy: Gauge,
    slot: Gauge,
    chain_time: Gauge,
    lag_slots: Gauge,
    lag_seconds: Gauge,
    pub missing_files: Gauge,
    differences: Gauge,
    compared_at: Gauge,
    rpc_requests: Family<Labels, Counter>,
    rpc_failures: Family<Labels, Counter>,
    rpc_rate_limited: Family<Labels, Counter>,
    rpc_other_chain: Family<Labels, Gauge>,
    pub requests: Family<Labels, Counter>,
    pub request_seconds: Histogram,
    registry: Registry,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("ionet_indexer");
        let to = &mut registry;
        let request_seconds = Histogram::new(exponential_buckets(0.001, 2.0, 14));
        to.register("request_seconds", "The time taken to answer", request_seconds.clone());
        Self {
            events: add(to, "events", "Events indexed since the start"),
            failed_passes: add(to, "failed_passes", "Passes that could not read all events"),
            repaired_gaps: add(to, "repaired_gaps", "Times that events missing from a listing were found"),
            failed_comparisons: add(to, "failed_comparisons", "Periodic comparisons that could not be made"),
            healthy: add(to, "healthy", "1 while /healthz answers 200"),
            slot: add(to, "slot", "The slot up to which events are indexed"),
            chain_time: add(to, "chain_time_seconds", "The chain's time at that slot"),
            lag_slots: add(to, "lag_slots", "How far the newest slot seen is past the indexed one"),
            lag_seconds: add(to, "lag_seconds", "The same in seconds, plus the time since it was seen"),
            missing_files: add(to, "missing_epoch_files", "Posted hours without a file"),
            differences: add(to, "differences", "What the last periodic comparison found, up to 100"),
            compared_at: add(to, "compared_at_seconds", "When that comparison ended"),
            rpc_requests: add(to, "rpc_requests", "Requests sent to an endpoint"),
            rpc_failures: add(to, "rpc_failures", "Those that failed"),
            rpc_rate_limited: add(to, "rpc_rate_limited", "Those that it refused as too many"),
            rpc_other_chain: add(to, "rpc_other_chain", "1 while an endpoint is refused as another chain's"),
            requests: add(to, "requests", "HTTP requests answered"),
            request_seconds,
            registry,
        }
    }

    pub fn show_status(&self, status: &Status, compared: Option<&Stored>) {
        self.healthy.set(status.ok.into());
        self.slot.set(status.slot.unwrap_or(0));
        self.chain_time.set(status.time.unwrap_or(0));
        self.lag_slots.set(status.lag_slots);
        self.lag_seconds.set(status.lag_seconds);
        self.missing_files.set(status.missing_epoch_files);
        if let Some(Stored { finished_at, report }) = compared {
            self.differences.set(report.differences.len().try_into().unwrap_or(i64::MAX));
            self.compared_at.set(*finished_at);
        }
    }

    /// An endpoint is known by its place in the list, since even its host's name may hold a key.
    pub fn show_endpoints(&self, endpoints: &[EndpointStats]) {
        for (number, stats) in (1u32..).zip(endpoints) {
            let labels = vec![("endpoint", number.to_string())];
            for (family, count) in [
                (&self.rpc_requests, stats.requests),
                (&self.rpc_failures, stats.failures),
                (&self.rpc_rate_limited, stats.rate_limited),
            ] {
                family.get_or_create(&labels).inner().fetch_max(count, Ordering::Relaxed);
            }
            self.rpc_other_chain.get_or_create(&labels).set(stats.is_on_another_chain.into());
        }
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any write");
        text
    }
}
