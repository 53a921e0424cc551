//! Answering the device's leases: ready or declined, then checkpoints.

use std::collections::HashMap;

use anyhow::Result;
use ionet_client::economics::hours::seconds_between;
use ionet_client::market::state::{Cluster, Lease, Listing, Report};
use ionet_client::{Client, Instruction, Keyed, Pubkey, Signer};
use ionet_gateway::Responder;

use crate::Config;

/// A lease that has just ended may still need its last checkpoint when the next one begins.
const RECENT_LEASES: u64 = 4;
const CANNOT_RUN_JOBS: &str = "this worker cannot run jobs yet";

pub(crate) struct Leases {
    client: Client,
    config: Config,
    responder: Responder,
    /// Since when this process has been serving each lease. Time before that is never billed.
    serving_since: HashMap<Pubkey, i64>,
}

impl Leases {
    pub fn new(client: Client, config: Config, responder: Responder) -> Self {
        Self { client, config, responder, serving_since: HashMap::new() }
    }

    /// Does what is due, and returns the chain's time.
    pub async fn pass(&mut self) -> Result<i64> {
        let now = self.client.now().await?;
        let leases = self.recent().await?;
        self.serving_since.retain(|address, _| leases.iter().any(|(lease, _)| lease.address == *address));
        self.responder.set_busy(leases.iter().any(|(lease, cluster)| lease.is_running(cluster, now)));
        let mut outcome = Ok(now);
        for (lease, cluster) in &leases {
            let since = *self.serving_since.entry(lease.address).or_insert(now);
            // One lease's trouble must not cost another its checkpoint.
            outcome = self.serve(lease, cluster, since, now).await.and(outcome);
        }
        outcome
    }

    async fn serve(&self, lease: &Keyed<Lease>, cluster: &Cluster, since: i64, now: i64) -> Result<()> {
        let (client, worker) = (&self.client, self.config.key.pubkey());
        if lease.awaits_worker(cluster, now) && !self.config.accept_empty_leases {
            self.send(&[client.lease_decline(worker, lease, CANNOT_RUN_JOBS), client.lease_settle(lease)])
                .await?;
            tracing::info!("declined lease {}: {CANNOT_RUN_JOBS}", lease.address);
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
