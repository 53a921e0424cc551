//! Staying with a job until it ends: its logs, ports, spend and exit code.

mod cluster;
mod forward;
mod logs;
mod verdict;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::OnceLock;
use std::time::Duration;

pub use forward::Forward;
use ionet_client::market::state::EndReason;
use ionet_client::{Pubkey, Signer};
use ionet_job::{Slot, Stage, Status};
use ionet_tunnel::Node;
use logs::LogReader;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
pub use verdict::Verdict;

use crate::{Account, ClusterNodes, Error, Event, RETRY, Rental, Result, Transfer};

const SPEND_INTERVAL: Duration = Duration::from_secs(15);
/// The renter is warned as the funded time falls under each of these.
const WARNING_SECONDS: [u32; 2] = [15 * 60, 3 * 60];
/// How long the worker's last report is waited for, after the job has ended.
const CLOSING_PATIENCE: Duration = Duration::from_secs(60);

/// What each node that answers says of its job.
pub type Statuses = BTreeMap<Slot, Status>;

/// One node of a job, and the cluster around it if it has one.
pub struct RunningJob {
    pub rental: Rental,
    pub device: Pubkey,
    pub node: Node,
    pub nodes: Option<ClusterNodes>,
}

pub struct Ended {
    /// The job's own, for all its nodes.
    pub status: Status,
    pub statuses: Statuses,
    pub account: Account,
}

/// It fails if the rental ended without the job: with the guard's reason, if that is what ended it.
type Followed = Result<(Status, Statuses), Option<String>>;

impl RunningJob {
    /// Reports the job's log and spend, forwards its ports, guards its meter and heals its cluster. It returns once
    /// the job has ended and the rental is paid out. Dropping it leaves the job running.
    pub async fn follow(&mut self) -> Result<Ended> {
        let rental = self.rental.clone();
        let is_ours =
            rental.live_cluster().await?.is_some_and(|one| one.is_controlled_by(&rental.renter.key.pubkey()));
        // With no meter of its own to guard, it has no reason to wait out a refusal.
        if self.nodes.is_none() && !is_ours && !rental.renter.is_service {
            self.node.status().await?;
        }
        let (mut forwards, head) = (JoinSet::new(), watch::Sender::new(self.node.clone()));
        for port in rental.record().await?.forwards.into_iter().filter(|_| !rental.renter.is_service) {
            let forward = Forward::bind_near(port).await?;
            rental.renter.emit(Event::Forwarding { local: forward.local, port });
            forwards.spawn(forward.serve(head.subscribe()));
        }
        let follow = async {
            match &mut self.nodes {
                Some(nodes) => follow_cluster(nodes, &head).await,
                None => Ok(follow_node(&rental, &self.node).await),
            }
        };
        let followed = tokio::select! {
            followed = follow => followed?,
            never = keep_volume(&rental) => match never {},
            never = report_spend(&rental) => match never {},
        };
        rental.renter.emit(Event::ProgressEnded);
        match followed {
            Ok((mut status, statuses)) => {
                let account = close(&rental).await?;
                if let Some(volume) = status.volume.as_mut() {
                    match rental.until_volume_is_saved(CLOSING_PATIENCE).await {
                        Ok(saved) => *volume = saved,
                        Err(error) => (volume.is_final, volume.fault) = (false, Some(format!("{error:#}"))),
                    }
                }
                Ok(Ended { status, statuses, account })
            }
            Err(stopped_for) => Err(rental.host_stopped_serving(stopped_for).await),
        }
    }

    /// Reports this node's log so far, or with `follows` until the job ends.
    pub async fn logs(&self, follows: bool) -> Result<()> {
        let mut reader = LogReader::new(self.node.clone(), 0, self.rental.renter.listener.clone());
        if !follows {
            return Ok(reader.read(false).await?);
        }
        // A node that is gone from the start is an error, and not something to wait out.
        self.node.status().await?;
        Ok(reader.follow().await?)
    }

    /// Serves the ports until the rental ends. They lead to the cluster's head of the moment, if it has `nodes`.
    pub async fn forward(&mut self, forwards: Vec<Forward>) -> Result<Account> {
        let (mut serving, head) = (JoinSet::new(), watch::Sender::new(self.node.clone()));
        for forward in forwards {
            serving.spawn(forward.serve(head.subscribe()));
        }
        let follow_head = async {
            match &mut self.nodes {
                Some(nodes) => cluster::follow_head(nodes, &head).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            error = follow_head => Err(error),
            account = self.rental.until_ended() => account,
        }
    }
}

impl Rental {
    /// `stopped_for` is the guard's reason, if it was the guard that ended the rental.
    pub(crate) async fn host_stopped_serving(&self, stopped_for: Option<String>) -> Error {
        let was_stopped_here = stopped_for.is_some();
        let cause = match stopped_for {
            Some(reason) => format!("{reason}. The rental was stopped"),
            None => "the rental has ended, and its node does not answer".into(),
        };
        self.account().await.map_or_else(
            |error| error,
            |account| {
                let was_meant = matches!(account.status.end, Some(EndReason::Stopped | EndReason::Expired));
                Error::HostStoppedServing {
                    cause,
                    account: account.into(),
                    was_lost: was_stopped_here || !was_meant,
                }
            },
        )
    }

    pub(crate) fn report_saving(&self, status: &Status) {
        let Some(saving) = status.saving else { return };
        self.renter.emit(match &status.outputs {
            Some(outputs) => Event::Progress {
                transfer: Transfer::Storing,
                done_bytes: saving.stored_bytes,
                total_bytes: Some(outputs.bytes),
            },
            None => Event::Progress {
                transfer: Transfer::Saving,
                done_bytes: saving.collected_bytes,
                total_bytes: None,
            },
        });
    }
}

async fn follow_node(rental: &Rental, node: &Node) -> Followed {
    // Nothing that the node answers ends this but the job's end, so it cannot send the guard away.
    let watch_job = async {
        let mut reader = LogReader::new(node.clone(), 0, rental.renter.listener.clone());
        if let Err(refusal) = reader.follow().await {
            tracing::warn!("the logs broke off: {refusal}");
        }
        reader.report_break();
        until_saved(rental, node).await
    };
    let watch_host = async {
        let stopped_for = rental.guard().await;
        if stopped_for.is_none() {
            // The rental is over, but its node may still be saving the outputs.
            outlast(node, rental.renter.patience).await;
        }
        stopped_for
    };
    tokio::select! {
        status = watch_job => Ok((status.clone(), [(0, status)].into())),
        stopped_for = watch_host => Err(stopped_for),
    }
}

async fn follow_cluster(nodes: &mut ClusterNodes, head: &watch::Sender<Node>) -> Result<Followed> {
    let (rental, stopped_for) = (nodes.rental.clone(), OnceLock::new());
    let heal = async {
        stopped_for.set(rental.guard().await).ok();
        std::future::pending().await
    };
    let statuses = tokio::select! {
        statuses = cluster::follow(nodes, head, || stopped_for.get().is_some()) => statuses?,
        never = heal => never,
    };
    Ok(match (stopped_for.into_inner().flatten(), nodes.job_status(&statuses)) {
        (None, Some(status)) => Ok((status, statuses)),
        (reason, _) => Err(reason),
    })
}

async fn keep_volume(rental: &Rental) -> Infallible {
    if let Err(error) = rental.keep_volume().await {
        tracing::warn!("the volume's saves are not being fetched: {error:#}");
    }
    std::future::pending().await
}

async fn report_spend(rental: &Rental) -> Infallible {
    let mut warnings_given = 0;
    loop {
        if let Ok(account) = rental.account().await {
            let seconds_left = account.seconds_left.filter(|&left| left > 0).unwrap_or(u32::MAX);
            rental.renter.emit(Event::Billed(account.into()));
            let due = WARNING_SECONDS.iter().filter(|&&seconds| seconds_left <= seconds).count();
            if due > std::mem::replace(&mut warnings_given, due) {
                rental.renter.emit(Event::EndingSoon { cluster: rental.cluster, seconds_left });
            }
        }
        sleep(SPEND_INTERVAL).await;
    }
}

async fn until_saved(rental: &Rental, node: &Node) -> Status {
    loop {
        match node.status().await {
            Ok(status) if status.stage == Stage::Ended => return status,
            Ok(status) => {
                rental.report_saving(&status);
                sleep(RETRY / 5).await;
            }
            Err(_) => sleep(RETRY).await,
        }
    }
}

/// Returns once the node has shown no sign of stopping the job or saving for `patience`.
async fn outlast(node: &Node, patience: Duration) {
    let is_winding_down = |status: Status| status.stage >= Stage::Saving || status.grace_until.is_some();
    let until_a_sign = || async {
        while !node.status().await.is_ok_and(is_winding_down) {
            sleep(RETRY).await;
        }
    };
    while timeout(patience, until_a_sign()).await.is_ok() {
        sleep(RETRY).await;
    }
}

/// Sees the rental of an ended job closed, and stops it if its worker does not.
async fn close(rental: &Rental) -> Result<Account> {
    let account = rental.settle(CLOSING_PATIENCE.min(rental.renter.patience)).await?;
    if account.status.end.is_some() {
        return Ok(account);
    }
    rental.call_off().await?;
    rental.account().await
}
