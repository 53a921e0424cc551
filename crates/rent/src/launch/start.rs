//! From a booking to a running job, on all of its nodes or on none.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use ionet_client::Pubkey;
use ionet_client::market::state::Cluster;
use ionet_job::{Roster, Stage, Status};
use ionet_support::printable;
use ionet_tunnel::{Denial, Node, NodeError};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Launch;
use super::attempts::Attempt;
use crate::deliver::Delivery;
use crate::event::Listener;
use crate::search::Search;
use crate::{ClusterNodes, Rental, Result, RunningJob, book, nodes};

const CHAIN_POLL: Duration = Duration::from_secs(1);
/// How long a node that has declined gets to say more than the chain does.
const LAST_WORD: Duration = Duration::from_secs(3);
/// How long a cluster's containers get to start after its meter has. A node that fails then is the healer's business.
const LAUNCH: Duration = Duration::from_secs(15);
/// How long a cluster's node may be out of reach while the others are held for nothing. A lone one gets at least this.
const SILENCE: Duration = Duration::from_secs(60);
/// After a lost question, a lone node gets this long to answer again before another machine is looked for.
const SECOND_CHANCE: Duration = Duration::from_secs(5);

pub enum Start {
    Running(Box<RunningJob>),
    /// The job will not start here. It holds the node at fault and its reason, as far as they are known.
    Failed {
        device: Option<Pubkey>,
        reason: Option<String>,
    },
    /// The meter started and the job did not.
    Stopped(String),
}

/// A node's place among the booking's devices, and what came of its delivery.
type Delivered = (usize, Result<Status, NodeError>);

impl Launch {
    pub(super) async fn until_running(
        &mut self,
        rental: &Rental,
        Attempt { booking, sealed }: &Attempt,
    ) -> Result<Start> {
        let devices = &booking.request.devices;
        let mut nodes = Vec::new();
        for node in join_all(Vec::from_iter(devices.iter().map(|device| rental.node_on(device)))).await {
            nodes.push(node?);
        }
        let (roster, patience) = match self.job.spec.cluster {
            Some(_) => (Some(first_roster(rental, devices).await?), self.renter.patience.min(SILENCE)),
            None => (None, self.renter.patience.max(SILENCE)),
        };
        let is_healed = roster.is_some();
        let (is_silent, silence) = watch::channel(false);
        let delivery = Delivery {
            spec_json: &sealed.spec_json,
            inputs: &self.archive,
            downloads: &self.downloads,
            volume: self.volume.as_ref(),
            roster: roster.as_ref(),
            patience,
            is_silent: &is_silent,
        };
        let (place, status) = tokio::select! {
            delivered = deliver_to_all(&nodes, delivery, &self.renter.listener) => delivered,
            stopped_for = watch_chain(rental, is_healed) => match stopped_for {
                Some(reason) => return Ok(Start::Stopped(reason)),
                None => last_word(&nodes).await,
            },
            () = until_another_is_better(rental, &mut self.search, silence), if !is_healed => {
                return Ok(Start::Failed { device: Some(devices[0]), reason: Some("it has stopped answering".into()) });
            }
        };
        // The chain says whether the meter started, whatever the node says.
        let cluster = rental.renter.client.find::<Cluster>(&rental.cluster).await?;
        let has_started = cluster.is_some_and(|one| one.started_at().is_some());
        let reason = match status {
            Ok(status) if !has_started && !has_run(&status) => status.reason.as_deref().map(printable::line),
            Err(refusal) if !has_started => (!refusal.is(Denial::LeaseEnded)).then(|| refusal.to_string()),
            Err(refusal) if !is_healed => return Ok(Start::Stopped(refusal.to_string())),
            _ => {
                let of_cluster = roster.map(|roster| ClusterNodes { rental: rental.clone(), roster });
                let job = RunningJob {
                    rental: rental.clone(),
                    device: devices[0],
                    node: nodes.swap_remove(0),
                    nodes: of_cluster,
                };
                return Ok(Start::Running(Box::new(job)));
            }
        };
        let is_known = reason.is_some() || devices.len() == 1;
        Ok(Start::Failed { device: is_known.then_some(devices[place]), reason })
    }
}

/// Returns once delivering is of no more use: with the guard's reason, if that has stopped the meter.
async fn watch_chain(rental: &Rental, is_healed: bool) -> Option<String> {
    let client = &rental.renter.client;
    loop {
        sleep(CHAIN_POLL).await;
        let (Ok(cluster), Ok(now)) = (client.find::<Cluster>(&rental.cluster).await, client.now().await)
        else {
            continue;
        };
        match cluster? {
            one if one.started_at().is_some() && is_healed => {
                sleep(LAUNCH).await;
                return None;
            }
            one if one.started_at().is_some() => return rental.guard().await,
            one if book::has_dropped_out(&one) || one.lapse(now).is_some() => return None,
            _ => {}
        }
    }
}

/// A silent node may be restarting, with its image pulled. So it is given up only for a machine that answers.
async fn until_another_is_better(rental: &Rental, search: &mut Search, mut silence: watch::Receiver<bool>) {
    loop {
        silence.wait_for(|&is_silent| is_silent).await.ok();
        sleep(SECOND_CHANCE).await;
        let is_silent = || *silence.borrow();
        if is_silent() && search.find().await.is_ok() && is_silent() {
            let cluster = rental.live_cluster().await.ok().flatten();
            if cluster.is_some_and(|cluster| cluster.started_at().is_none()) {
                return;
            }
        }
    }
}

fn has_run(status: &Status) -> bool {
    status.stage == Stage::Running || status.exit_code.is_some()
}

/// Gives the outcome of the first node that fails, or else of the last. Only the head's progress is reported.
async fn deliver_to_all(nodes: &[Node], delivery: Delivery<'_>, listener: &Listener) -> Delivered {
    let mut deliveries = FuturesUnordered::new();
    for (place, node) in nodes.iter().enumerate() {
        let listener = if place == 0 { listener.clone() } else { Listener::none() };
        deliveries.push(async move { (place, delivery.to(node, &listener).await) });
    }
    let mut outcome = (0, Ok(Status::default()));
    while let Some(delivered) = deliveries.next().await {
        outcome = delivered;
        if !outcome.1.as_ref().is_ok_and(has_run) {
            break;
        }
    }
    outcome
}

/// The status that explains the most.
async fn last_word(nodes: &[Node]) -> Delivered {
    let answers = join_all(Vec::from_iter(nodes.iter().map(|node| timeout(LAST_WORD, node.status())))).await;
    let answers =
        answers.into_iter().enumerate().filter_map(|(place, answer)| Some((place, answer.ok()?.ok()?)));
    let (place, status) = answers.max_by_key(|(_, status)| status.reason.is_some()).unwrap_or_default();
    (place, Ok(status))
}

/// It is in the order of the plan. A lease that has been declined and closed already leaves it short, and nodes refuse it.
async fn first_roster(rental: &Rental, devices: &[Pubkey]) -> Result<Roster> {
    let client = &rental.renter.client;
    let sequence = client.fetch::<Cluster>(&rental.cluster).await?.sequence;
    let mut leases = client.leases_in(&rental.cluster).await?;
    leases.retain(|lease| devices.contains(&lease.device));
    leases.sort_by_key(|lease| devices.iter().position(|device| *device == lease.device));
    Ok(Roster::new(sequence, &nodes::occupants(client, &leases).await?))
}
