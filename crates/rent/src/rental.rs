//! One booked cluster: reaching its nodes, stopping it, and seeing it paid out.

use std::time::Duration;

use ionet_client::economics::hours::after;
use ionet_client::events::Event;
use ionet_client::market::error::MarketError;
use ionet_client::market::state::Cluster;
use ionet_client::staking::state::Device;
use ionet_client::{ClientError, Keypair, Pubkey, Signer};
use ionet_cranks::Cranks;
use ionet_job::status::KEPT_FOR;
use ionet_tunnel::{Denial, Node, NodeError};
use tokio::time::{Instant, sleep};

use crate::{Account, Error, RentalRecord, Renter, Result, history};

/// The pause between two rounds of settling doubles from this to `END_POLL`.
const SETTLING_POLL: Duration = Duration::from_millis(250);
const END_POLL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Rental {
    pub renter: Renter,
    pub cluster: Pubkey,
}

impl Rental {
    pub async fn account(&self) -> Result<Account> {
        let renter = &self.renter;
        match Account::read(&renter.client, self.cluster).await {
            // A service must account for every rental, also one that outlived the RPC node's history.
            Err(unknown @ Error::Chain(ClientError::AccountNotFound { .. })) if renter.is_service => {
                history::indexed_account(&renter.client, renter.api()?, self.cluster).await?.ok_or(unknown)
            }
            account => account,
        }
    }

    /// It is empty for a job that was started elsewhere.
    pub async fn record(&self) -> Result<RentalRecord> {
        Ok(self.renter.store.rental(&self.cluster).await?.unwrap_or_default())
    }

    /// The worker's key comes from the chain, so whoever answers is that device.
    pub async fn node_on(&self, device: &Pubkey) -> Result<Node> {
        self.node_of_worker(&self.renter.client.fetch::<Device>(device).await?.worker).await
    }

    pub(crate) async fn node_of_worker(&self, worker: &Pubkey) -> Result<Node> {
        let tunnel = self.renter.tunnel().await?.clone();
        Ok(Node::new(tunnel, worker.to_bytes(), self.cluster.as_array(), &self.renter.key))
    }

    /// Those that it occupies, or else all that it ever did, the latest first: logs and outputs outlive a lease.
    pub(crate) async fn devices(&self) -> Result<Vec<Pubkey>> {
        let (client, cluster) = (&self.renter.client, self.cluster);
        let leases = client.leases_in(&cluster).await?;
        let mut devices: Vec<Pubkey> =
            leases.iter().filter(|lease| !lease.status.released).map(|lease| lease.device).collect();
        if devices.is_empty() {
            let events =
                client.history(&cluster).await?.into_iter().flat_map(|transaction| transaction.events);
            devices.extend(events.rev().filter_map(|event| match event {
                Event::LeaseReserved(lease) if lease.cluster == cluster => Some(lease.device),
                _ => None,
            }));
        }
        if devices.is_empty() {
            devices.extend(self.record().await?.started_on.and_then(|device| device.parse::<Pubkey>().ok()));
        }
        let unknown = ClientError::AccountNotFound { kind: "Cluster", address: cluster };
        if devices.is_empty() { Err(unknown.into()) } else { Ok(devices) }
    }

    /// None once the cluster has ended.
    pub(crate) async fn live_cluster(&self) -> Result<Option<ionet_client::Keyed<Cluster>>> {
        Ok(self.renter.client.find::<Cluster>(&self.cluster).await?.filter(|one| one.status.end.is_none()))
    }

    /// Stops the cluster, and returns what it has not spent.
    pub async fn call_off(&self) -> Result<()> {
        self.call_off_paid_by(&self.renter.key).await
    }

    pub(crate) async fn call_off_paid_by(&self, payer: &Keypair) -> Result<()> {
        let Renter { client, key, .. } = &self.renter;
        if client.find::<Cluster>(&self.cluster).await?.is_some() {
            client.send(&[client.cluster_stop(key.pubkey(), self.cluster)], payer, &[key]).await?;
            client.tend_cluster(&self.cluster, payer).await?.into_result()?;
        }
        Ok(())
    }

    /// Takes the steps that are due, until the escrow is paid out or `patience` has passed.
    pub async fn settle(&self, patience: Duration) -> Result<Account> {
        let (give_up, mut pause) = (Instant::now() + patience, SETTLING_POLL);
        loop {
            let round = async {
                self.renter.client.tend_cluster(&self.cluster, &self.renter.key).await?.into_result()?;
                self.account().await
            };
            match round.await {
                outcome if Instant::now() >= give_up => return outcome,
                Ok(account) if account.status.open_leases == 0 && account.funds.free == 0 => {
                    return Ok(account);
                }
                Err(error) if !error.is_outage() => return Err(error),
                _ => {}
            }
            tokio::time::sleep_until(give_up.min(Instant::now() + pause)).await;
            pause = END_POLL.min(pause * 2);
        }
    }

    /// Waits out any outage of the chain.
    pub async fn until_ended(&self) -> Result<Account> {
        while !matches!(self.live_cluster().await, Ok(None)) {
            sleep(END_POLL).await;
        }
        self.account().await
    }

    /// If a call failed because the rental is over, this gives how and when it ended in place of the error.
    /// A node that has forgotten a job cannot say that it ever had it, so the chain is asked.
    pub async fn explain(&self, error: Error) -> Error {
        let is_of_node = matches!(error, Error::Node(_));
        if !is_of_node && !matches!(&error, Error::Chain(refusal) if refusal.is_refusal()) {
            return error;
        }
        let (Ok(account), Ok(now)) = (self.account().await, self.renter.client.now().await) else {
            return error;
        };
        let (Some(reason), at) = (account.status.end, account.status.ended_at) else { return error };
        let ended = Error::ClusterEnded { cluster: self.cluster, reason, at };
        let is_renter = account.renter == self.renter.key.pubkey();
        match &error {
            Error::Node(_) if account.status.started_at != 0 && now >= after(at, KEPT_FOR) => {
                Error::OutputsExpired { reason, at }
            }
            Error::Node(refusal) if refusal.is(Denial::NotRenterOrDelegate) && !is_renter => error,
            Error::Chain(refusal) if refusal.is(MarketError::NotRenterOrDelegate) && !is_renter => error,
            // These two say why logs or outputs cannot be had, which the end alone does not.
            Error::Node(NodeError::Unreachable(_)) => error.after_ending(&ended),
            Error::Node(refusal) if refusal.is(Denial::NoOutputs) => error.after_ending(&ended),
            _ => ended,
        }
    }
}
