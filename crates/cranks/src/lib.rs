//! The steps that anyone may take: settle, pay, refund, sweep, burn and close.
//!
//! With [`Cranks`] in scope, they are methods of the SDK's [`Client`].

mod crank;
mod device;
mod openings;
mod rental;
mod upkeep;

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use ionet_client::market::state::{Cluster, Lease, PaymentToken};
use ionet_client::staking::state::Device;
use ionet_client::{Client, ClientError, Keyed, Keypair, Pubkey, Result};

use crate::crank::Crank;
pub use crate::openings::{Openings, Payment};
pub use crate::upkeep::{Done, Step, Upkeep};

/// A step waits about a second for its block, so this sets how many can be taken in an hour.
const CONCURRENT_CLUSTERS: usize = 16;

/// Every cluster with its leases, and the tokens that they pay in.
#[derive(Default)]
pub struct Rentals {
    clusters: Vec<Keyed<Cluster>>,
    leases: HashMap<Pubkey, Vec<Keyed<Lease>>>,
    tokens: Vec<Keyed<PaymentToken>>,
}

impl Rentals {
    pub async fn read(client: &Client) -> Result<Self> {
        let mut rentals = Self { clusters: client.all().await?, ..Self::default() };
        if !rentals.clusters.is_empty() {
            for lease in client.all::<Lease>().await? {
                rentals.leases.entry(lease.cluster).or_default().push(lease);
            }
            rentals.tokens = client.all().await?;
        }
        Ok(rentals)
    }
}

pub trait Cranks {
    /// Takes every step that is due for one cluster.
    fn tend_cluster(&self, cluster: &Pubkey, payer: &Keypair) -> impl Future<Output = Result<Upkeep>> + Send;

    /// Takes every step that is due for a device: a slash whose appeal is over, and the return
    /// of all stake and account rent once it has retired and cooled.
    fn tend_device(
        &self,
        device: &Keyed<Device>,
        payer: &Keypair,
        now: i64,
    ) -> impl Future<Output = Result<Upkeep>> + Send;

    /// Takes every step that is due for any cluster.
    fn tend_rentals(
        &self,
        rentals: &Rentals,
        payer: &Keypair,
        openings: &Openings,
        now: i64,
    ) -> impl Future<Output = Upkeep> + Send;

    /// Fixes whose each rent lot is that a version 1 program stored undivided. Once is enough.
    fn divide_stored_rent(
        &self,
        payer: &Keypair,
        openings: &Openings,
    ) -> impl Future<Output = Result<Upkeep>> + Send;

    /// Does as [`Self::tend_device`] for each. It also closes the listing that a closed one has left.
    fn tend_devices(
        &self,
        addresses: &[Pubkey],
        payer: &Keypair,
        openings: &Openings,
        now: i64,
    ) -> impl Future<Output = Result<Upkeep>> + Send;
}

impl Cranks for Client {
    async fn tend_cluster(&self, cluster: &Pubkey, payer: &Keypair) -> Result<Upkeep> {
        let Some(cluster) = self.find::<Cluster>(cluster).await? else { return Ok(Upkeep::default()) };
        let leases = self.leases_in(&cluster.address).await?;
        let token = self.fetch_token(&cluster.mint).await?;
        Crank::new(self, payer, None).rental(cluster, leases, &token, self.now().await?).await
    }

    async fn tend_device(&self, device: &Keyed<Device>, payer: &Keypair, now: i64) -> Result<Upkeep> {
        // Anyone may stake behind a device, so its owner is a stranger to most of these accounts.
        Crank::new(self, payer, Some(&Openings::default())).device(device, now).await
    }

    async fn tend_rentals(
        &self,
        rentals: &Rentals,
        payer: &Keypair,
        openings: &Openings,
        now: i64,
    ) -> Upkeep {
        let Rentals { clusters, leases, tokens } = rentals;
        let mut clusters = stream::iter(clusters.clone())
            .map(|cluster| {
                let leases = leases.get(&cluster.address).cloned().unwrap_or_default();
                async move {
                    let listed = tokens.iter().find(|token| token.mint == cluster.mint);
                    let unlisted =
                        ClientError::AccountNotFound { kind: "PaymentToken", address: cluster.mint };
                    Crank::new(self, payer, Some(openings))
                        .rental(cluster, leases, listed.ok_or(unlisted)?, now)
                        .await
                }
            })
            .buffer_unordered(CONCURRENT_CLUSTERS);
        let mut upkeep = Upkeep::default();
        while let Some(outcome) = clusters.next().await {
            upkeep.absorb(outcome);
        }
        upkeep
    }

    async fn divide_stored_rent(&self, payer: &Keypair, openings: &Openings) -> Result<Upkeep> {
        Crank::new(self, payer, Some(openings)).divide_stored_rent().await
    }

    async fn tend_devices(
        &self,
        addresses: &[Pubkey],
        payer: &Keypair,
        openings: &Openings,
        now: i64,
    ) -> Result<Upkeep> {
        let mut crank = Crank::new(self, payer, Some(openings));
        for (address, device) in addresses.iter().zip(self.find_many::<Device>(addresses).await?) {
            if let Some(device) = device {
                let outcome = crank.another().device(&device, now).await;
                crank.upkeep.absorb(outcome);
            } else if let Err(error) = crank.close_listing(address).await {
                crank.upkeep.errors.push(error);
            }
        }
        Ok(crank.upkeep)
    }
}
