//! Answering the device's leases: ready or declined, then checkpoints.

use std::collections::HashMap;

use anyhow::Result;
use ionet_client::economics::hours::{after, seconds_between};
use ionet_client::market::state::{Cluster, Lease, Listing, Report};
use ionet_client::{Client, Instruction, Keyed, Pubkey, Signer};
use ionet_gateway::Responder;

use crate::Config;
use crate::metrics::Metrics;
use crate::pauses::Pauses;

/// A lease that has just ended may still need its last checkpoint when the next one begins.
const RECENT_LEASES: u64 = 4;
const CANNOT_RUN_JOBS: &str = "this worker cannot run jobs yet";
const PAUSED: &str = "paused during that time";

pub(crate) struct Leases {
    client: Client,
    config: Config,
    responder: Responder,
    metrics: Metrics,
    /// Since when this process has been serving each lease. Time before that is never billed.
    serving_since: HashMap<Pubkey, i64>,
}

impl Leases {
    pub fn new(client: Client, config: Config, responder: Responder, metrics: Metrics) -> Self {
        Self { client, config, responder, metrics, serving_since: HashMap::new() }
    }

    /// Does what is due, and returns the chain's time.
    pub async fn pass(&mut self) -> Result<i64> {
        // A pause holds with the RPC node down, and a file that cannot be read counts as one.
        let pauses = Pauses::read(&self.config.pauses);
        let is_paused = pauses.as_ref().map_or(true, |pauses| pauses.within(0));
        self.metrics.paused.set(is_paused.into());
        if is_paused {
            self.responder.set_busy(true);
        }
        let now = self.client.now().await?;
        let leases = self.recent().await?;
        self.serving_since.retain(|address, _| leases.iter().any(|(lease, _)| lease.address == *address));
        let is_rented = leases.iter().any(|(lease, cluster)| lease.is_running(cluster, now));
        self.responder.set_busy(is_rented || is_paused);
        self.metrics.rented.set(is_rented.into());
        self.metrics.chain_time.set(now);
        let mut outcome = Ok(now);
        for (lease, cluster) in &leases {
            let since = *self.serving_since.entry(lease.address).or_insert(now);
            // One lease's trouble must not cost another its checkpoint.
            outcome = self.serve(lease, cluster, pauses.as_ref().ok(), since, now).await.and(outcome);
        }
        pauses.and(outcome)
    }

    /// Why it would not take a lease that awaits its answer.
    fn objection(
        &self,
        lease: &Lease,
        cluster: &Cluster,
        pauses: Option<&Pauses>,
        now: i64,
    ) -> Option<&'static str> {
        // The meter may start as late as the deadline.
        let start = cluster.started_at().unwrap_or(lease.terms.ready_deadline);
        let length = seconds_between(now, after(start, lease.status.term_seconds));
        match pauses.is_none_or(|pauses| pauses.within(length)) {
            true => Some(PAUSED),
            false => (!self.config.accept_empty_leases).then_some(CANNOT_RUN_JOBS),
        }
    }

    async fn serve(
        &self,
        lease: &Keyed<Lease>,
        cluster: &Cluster,
        pauses: Option<&Pauses>,
        since: i64,
        now: i64,
    ) -> Result<()> {
        let (client, worker) = (&self.client, self.config.key.pubkey());
        if lease.awaits_worker(cluster, now)
            && let Some(reason) = self.objection(lease, cluster, pauses, now)
        {
            self.send(&[client.lease_decline(worker, lease, reason), client.lease_settle(lease)]).await?;
            self.metrics.declined_leases.inc();
            tracing::info!("declined lease {}: {reason}", lease.address);
        } else if lease.awaits_worker(cluster, now) {
            // Ready means that no proof is under way.
            self.responder.set_busy(true);
            self.responder.wait_until(|status| !status.proving).await;
            self.send(&[client.lease_ready(worker, lease)]).await?;
            tracing::info!("ready for lease {}, which runs no job", lease.address);
        } else if let Some(from) =
            lease.metered_from(cluster).filter(|_| lease.checkpoint_is_due(cluster, now))
        {
            let through = lease.cutoff(cluster).map_or(now, |(cutoff, _)| cutoff.min(now));
            let report =
                Report { through, seconds: seconds_between(from.max(since), through), receipts: None };
            self.send(&[client.lease_checkpoint(worker, lease, report)]).await?;
            self.metrics.served_seconds.inc_by(report.seconds.into());
            tracing::info!("checkpointed {} seconds of lease {}", report.seconds, lease.address);
        }
        Ok(())
    }

    /// The device's latest leases that are still open, with their clusters.
    async fn recent(&self) -> Result<Vec<(Keyed<Lease>, Cluster)>> {
        let (client, device) = (&self.client, &self.config.device);
        let count =
            client.find::<Listing>(&client.listing(device)).await?.map_or(0, |listing| listing.leases);
        let addresses: Vec<_> =
            (count.saturating_sub(RECENT_LEASES)..count).map(|number| client.lease(device, number)).collect();
        let leases: Vec<Keyed<Lease>> = client.find_many(&addresses).await?.into_iter().flatten().collect();
        let clusters = client
            .find_many::<Cluster>(&leases.iter().map(|lease| lease.cluster).collect::<Vec<_>>())
            .await?;
        Ok(leases
            .into_iter()
            .zip(clusters)
            .filter_map(|(lease, cluster)| Some((lease, cluster?.account)))
            .collect())
    }

    async fn send(&self, instructions: &[Instruction]) -> Result<()> {
        self.client.send(instructions, &self.config.key, &[]).await?;
        Ok(())
    }
}
