//! A cluster's nodes by their places, as they themselves report them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use ionet_client::market::state::Lease;
use ionet_client::staking::state::Device;
use ionet_client::{Client, Keyed, Pubkey};
use ionet_job::roster::{Holder, Occupant, Seat};
use ionet_job::topology::{MAX_NODES, node_name};
use ionet_job::{Roster, Slot, Status};
use ionet_tunnel::Node;
use tokio::time::timeout;

use crate::search::hosts::FIRST_PATIENCE;
use crate::{Error, Rental, Result, RunningJob};

pub(crate) const QUESTION_PATIENCE: Duration = Duration::from_secs(5);
/// How long the others get once one node has answered. That one may have been replaced, and have an old roster.
const STRAGGLERS_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeChoice {
    #[default]
    Head,
    Slot(Slot),
    Device(Pubkey),
}

impl Rental {
    /// Finds one node of the job, and the cluster around it if it has one. The job may have ended.
    pub async fn job(&self, choice: NodeChoice) -> Result<RunningJob> {
        let (devices, _) = tokio::try_join!(self.devices(), self.renter.tunnel())?;
        let nodes = ClusterNodes::among(self, &devices).await?;
        let slot = if let NodeChoice::Slot(slot) = choice { Some(slot) } else { None };
        let device = match (choice, &nodes) {
            (NodeChoice::Device(device), _) => device,
            (_, Some(nodes)) => {
                nodes.holder(slot)?.device.parse().context("a node's roster names no device")?
            }
            (_, None) => {
                let mut leases = Vec::new();
                if devices.len() > 1 {
                    leases = self.renter.client.leases_in(&self.cluster).await?;
                }
                if slot > Some(0) || leases.iter().filter(|lease| !lease.status.released).count() > 1 {
                    return Err(Error::InvalidInput(
                        "no node says which is which; pick one by its device".into(),
                    ));
                }
                devices[0]
            }
        };
        Ok(RunningJob { rental: self.clone(), device, node: self.node_on(&device).await?, nodes })
    }

    pub(crate) async fn node_of(&self, holder: &Holder) -> Result<Node> {
        self.node_of_worker(&holder.worker.parse().context("a node's roster names no worker")?).await
    }
}

pub struct ClusterNodes {
    pub rental: Rental,
    pub roster: Roster,
}

impl ClusterNodes {
    /// None if the job is no cluster's, or no node answers.
    async fn find(rental: &Rental) -> Result<Option<Self>> {
        Self::among(rental, &rental.devices().await?).await
    }

    async fn among(rental: &Rental, devices: &[Pubkey]) -> Result<Option<Self>> {
        let asked = &devices[..devices.len().min(MAX_NODES.into())];
        let mut answers = FuturesUnordered::new();
        for device in rental.renter.client.find_many::<Device>(asked).await?.into_iter().flatten() {
            let node = rental.node_of_worker(&device.worker).await?;
            answers.push(async move { timeout(FIRST_PATIENCE, node.status()).await });
        }
        let (mut latest, mut patience) = (None, FIRST_PATIENCE);
        while let Ok(Some(answer)) = timeout(patience, answers.next()).await {
            if let Ok(Ok(Status { member: Some(member), .. })) = answer
                && is_readable(&member.roster)
            {
                latest = latest.max(Some(member.roster));
                patience = STRAGGLERS_PATIENCE;
            }
        }
        Ok(latest.map(|roster| Self { rental: rental.clone(), roster }))
    }

    /// Asks every node, and takes up the latest roster among their answers.
    pub async fn survey(&mut self) -> BTreeMap<Slot, Status> {
        let answers = self.ask_all().await;
        let rosters =
            answers.values().filter_map(|status| status.member.as_ref()).map(|member| &member.roster);
        let mut latest = rosters.filter(|roster| is_readable(roster)).max().cloned();
        if latest.is_none() {
            // All of them may have been replaced.
            latest = Self::find(&self.rental).await.ok().flatten().map(|nodes| nodes.roster);
        }
        let Some(latest) = latest.filter(|latest| latest.follows(&self.roster)) else { return answers };
        self.roster = latest;
        self.ask_all().await
    }

    async fn ask_all(&self) -> BTreeMap<Slot, Status> {
        let questions: Vec<_> = self.roster.holders().map(|(slot, holder)| self.ask(slot, holder)).collect();
        join_all(questions).await.into_iter().flatten().collect()
    }

    async fn ask(&self, slot: Slot, holder: &Holder) -> Option<(Slot, Status)> {
        let node = self.rental.node_of(holder).await.ok()?;
        Some((slot, timeout(QUESTION_PATIENCE, node.status()).await.ok()?.ok()?))
    }

    /// With no slot, it is the head's. A node that has gone still has its logs.
    fn holder(&self, slot: Option<Slot>) -> Result<&Holder> {
        let slot = slot.unwrap_or(self.roster.head());
        let last = self.roster.seats.len().saturating_sub(1);
        let seat = self.roster.seats.get(usize::from(slot));
        let seat = seat.ok_or_else(|| Error::InvalidInput(format!("the cluster's nodes are 0 to {last}")))?;
        seat.holder.as_ref().or(seat.former.last()).ok_or_else(|| Error::VacantNode(node_name(slot)))
    }

    pub(crate) async fn head(&self) -> Result<Node> {
        self.rental.node_of(self.holder(None)?).await
    }
}

/// A node wrote it, and must not be able to end the command that guards its meter.
fn is_readable(roster: &Roster) -> bool {
    let is_named = |holder: &Holder| {
        [&holder.lease, &holder.device, &holder.worker].iter().all(|text| text.parse::<Pubkey>().is_ok())
    };
    let is_whole = |seat: &Seat| {
        let holders = || seat.holder.iter().chain(&seat.former);
        holders().next().is_some() && holders().all(is_named)
    };
    (1..=MAX_NODES.into()).contains(&roster.seats.len()) && roster.seats.iter().all(is_whole)
}

/// In the order of `leases`.
pub(crate) async fn occupants(client: &Client, leases: &[Keyed<Lease>]) -> Result<Vec<Occupant>> {
    let devices =
        client.find_many::<Device>(&leases.iter().map(|lease| lease.device).collect::<Vec<_>>()).await?;
    let occupant = |(lease, device): (&Keyed<Lease>, Option<Keyed<Device>>)| Occupant {
        holder: Holder {
            lease: lease.address.to_string(),
            device: lease.device.to_string(),
            worker: device.map(|device| device.worker).unwrap_or_default().to_string(),
        },
        processors: lease.terms.processors,
        is_ready: lease.status.ready_at != 0,
    };
    Ok(leases.iter().zip(devices).map(occupant).collect())
}
