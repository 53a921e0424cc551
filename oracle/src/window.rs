//! Running an hour's proof window, and noting what the chain said of each device at that moment.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use ionet_client::epoch::{HourRules, Sighting, Verdict};
use ionet_client::market::state::{Cluster, Lease, Listing};
use ionet_client::staking::state::{Device, HardwareClass, Network};
use ionet_client::{Client, ClientError, Keyed, Pubkey, hardware};
use ionet_gateway::{SlotHashSource, conduct_window};
use ionet_proof::{Assignment, SlotHash, Versioned};

use crate::Oracle;
use crate::store::Window;

struct LatestBlock<'a>(&'a Client);

impl SlotHashSource for LatestBlock<'_> {
    async fn recent_slot_hash(&self) -> Result<SlotHash> {
        let rpc = self.0.rpc();
        let reply =
            self.0.checked(rpc.get_latest_blockhash_with_commitment_and_context(rpc.commitment()).await)?;
        Ok(SlotHash { slot: reply.context.slot, hash: reply.value.0.to_bytes() })
    }
}

/// Runs the window and saves it. An error is the oracle's own, and costs no device anything.
pub(crate) async fn run(oracle: &Oracle, network: &Network, hour: u32, now: i64) -> Result<()> {
    let client = &oracle.client;
    let classes: HashMap<Pubkey, Keyed<HardwareClass>> = by_address(client.all().await?);
    let listings: HashMap<Pubkey, Listing> =
        client.all::<Listing>().await?.into_iter().map(|listing| (listing.device, listing.account)).collect();
    let mut devices = client.all::<Device>().await?;
    devices.retain(|device| !device.is_retired());
    let class_of =
        |device: &Device| classes.get(&device.class).context("a class appeared while the roster was read");

    let rented_before = rented(client, now).await?;
    let mut roster = Vec::new();
    for device in devices.iter().filter(|device| !rented_before.contains(&device.address)) {
        let class = hardware::proof_parameters(&class_of(device)?.terms);
        let (address, worker_key) = (device.address.to_bytes(), device.worker.to_bytes());
        roster.push(Assignment { device: address, worker_key, processors: device.processors, class });
    }
    let outcome =
        conduct_window(&oracle.hub, hour, oracle.timing.schedule, &roster, &LatestBlock(client)).await?;
    let answers: HashMap<Pubkey, _> =
        outcome.devices.iter().map(|answer| (answer.device.into(), answer)).collect();
    // A device whose meter started as the window opened said that it was busy, and truly was.
    let rented_after = rented(client, client.now().await?).await?;

    let mut sightings = Vec::new();
    for device in &devices {
        let (class, answer) = (class_of(device)?, answers.get(&device.address));
        let verdict = match answer.map(|answer| answer.verdict) {
            Some(ionet_proof::Verdict::Proven(rates)) => Verdict::Proven {
                memory_bytes_per_second: rates.memory_bytes_per_second,
                compute_ops_per_second: rates.compute_ops_per_second,
            },
            Some(ionet_proof::Verdict::Failed(failure)) => Verdict::Failed { reason: failure.to_string() },
            Some(ionet_proof::Verdict::Absent(absence)) if !rented_after.contains(&device.address) => {
                Verdict::Absent { reason: absence.to_string() }
            }
            _ => Verdict::Rented,
        };
        tracing::info!("hour {hour}: {} is {}", device.address, verdict.name());
        let offer = listings.get(&device.address).map(|listing| &listing.terms);
        sightings.push(Sighting {
            device: device.address,
            owner: device.owner,
            class: class.name.clone(),
            kind: class.terms.kind,
            processors: device.processors,
            multiplier: class.terms.multiplier,
            required_stake: class
                .terms
                .required_stake(network.params(), device.processors)
                .map_err(ClientError::from)?,
            price: offer.filter(|terms| terms.is_bookable(network.params(), now)).map(|terms| terms.price),
            price_ceiling: class.terms.price_ceiling,
            verdict,
            transcript_hash: answer.map_or([0; 32], |answer| answer.transcript.hash()),
        });
    }

    let rules = HourRules {
        network: client.id(),
        hour,
        window_time: now,
        window_hash: outcome.record.hash(),
        gpu_share_bps: network.params().gpu_share_bps,
        reward_cap_per_unit: network.params().reward_cap_per_unit,
    };
    let transcripts = outcome.devices.iter().map(|answer| answer.transcript.encode());
    let evidence: Vec<Vec<u8>> = [outcome.record.encode()].into_iter().chain(transcripts).collect();
    oracle.store.save_window(&Window { rules, sightings }, &evidence)
}

/// The devices whose meter is running. One that has stopped checkpointing is not serving anyone.
async fn rented(client: &Client, now: i64) -> Result<HashSet<Pubkey>> {
    let leases = client.all::<Lease>().await?;
    let clusters: HashMap<Pubkey, Keyed<Cluster>> = by_address(client.all().await?);
    let is_served = |lease: &&Keyed<Lease>| {
        clusters.get(&lease.cluster).is_some_and(|cluster| {
            let current = lease
                .metered_from(cluster)
                .is_some_and(|from| now - from <= cluster.rules.checkpoint_gap.into());
            lease.is_running(cluster, now) && current
        })
    };
    Ok(leases.iter().filter(is_served).map(|lease| lease.device).collect())
}

fn by_address<T>(accounts: Vec<Keyed<T>>) -> HashMap<Pubkey, Keyed<T>> {
    accounts.into_iter().map(|account| (account.address, account)).collect()
}
