//! Starting from the accounts as they are, when the events that led there cannot be had.

use anyhow::Result;
use ionet_client::events::{
    ClassChanged, ListingChanged, LotChanged, NetworkChanged, RootPosted, TokenChanged,
};
use ionet_client::market::state::{Cluster, Lease};
use ionet_client::staking::state::{Device, Holding, Stamp};
use ionet_client::{Pubkey, Signature};

use super::accounts::Wanted;
use super::tables::Sequence;
use super::totals::Totals;
use super::{Accounts, ClaimantRow, ClusterRow, DeviceRow, LeaseRow, market, rewards, staking};
use crate::database::Connection;

/// An open account. Where it is given as an event, the stamp holds its address and sequence.
#[derive(Clone, Debug)]
pub enum Seed {
    Network(Box<NetworkChanged>),
    Class(Box<ClassChanged>),
    Token(Box<TokenChanged>),
    /// The roots that stand, oldest first, with rising sequences that do not pass the distributor's.
    Distributor {
        address: Pubkey,
        sequence: u64,
        roots: Vec<RootPosted>,
    },
    Claimant {
        address: Pubkey,
        sequence: u64,
        wallet: Pubkey,
        destination: Pubkey,
        claimed: u64,
    },
    Device(Pubkey, Box<Device>),
    Position {
        device: Pubkey,
        holder: Pubkey,
        holding: Holding,
    },
    Listing(Box<ListingChanged>),
    Cluster(Pubkey, Box<Cluster>),
    Lease(Pubkey, Box<Lease>),
    Lot(Box<LotChanged>),
}

/// Adds accounts that the database lacks, so that each takes its next event.
/// It may be called many times, for a part of them each.
///
/// No account says which transaction made it, so those signatures are zeros. A cluster is dated as
/// early as its start deadline allows, and an open slash case at `time`.
pub async fn seed(db: &mut Connection, seeds: Vec<Seed>, time: i64) -> Result<()> {
    let mut accounts = Accounts::load(db, wanted(&seeds)).await?;
    for seed in seeds {
        if let Some((account, sequence)) = counted_apart(&seed) {
            accounts.sequences.set(account, Sequence(sequence));
        }
        plant(db, &mut accounts, seed, time).await?;
    }
    accounts.write(db).await?;
    Totals::default().write(db, &accounts).await
}

fn counted_apart(seed: &Seed) -> Option<(Pubkey, u64)> {
    let stamp = match seed {
        Seed::Network(event) => event.stamp,
        Seed::Class(event) => event.stamp,
        Seed::Token(event) => event.stamp,
        Seed::Listing(event) => event.stamp,
        Seed::Distributor { address, sequence, .. } | Seed::Claimant { address, sequence, .. } => {
            return Some((*address, *sequence));
        }
        _ => return None,
    };
    Some((stamp.account, stamp.sequence))
}

fn wanted(seeds: &[Seed]) -> Wanted {
    let mut wanted = Wanted::default();
    for seed in seeds {
        wanted.sequences.extend(counted_apart(seed).map(|(account, _)| account));
        match seed {
            Seed::Claimant { wallet, .. } => wanted.claimants.push(*wallet),
            Seed::Device(address, _) => wanted.devices.push(*address),
            Seed::Listing(listing) => wanted.listings.push(listing.device),
            Seed::Cluster(address, _) => wanted.clusters.push(*address),
            Seed::Lease(address, _) => wanted.leases.push(*address),
            Seed::Lot(lot) => wanted.lots.push(lot.stamp.account),
            _ => {}
        }
    }
    wanted
}

/// The fields that no event carries are cleared, so that the row is the one that events would leave.
async fn plant(db: &mut Connection, accounts: &mut Accounts, seed: Seed, time: i64) -> Result<()> {
    let (nobody, signature) = (Pubkey::default(), Signature::default());
    match seed {
        Seed::Network(network) => staking::network_changed(db, &network).await?,
        Seed::Class(class) => staking::class_changed(db, &class).await?,
        Seed::Token(token) => market::token_changed(db, &token).await?,
        Seed::Distributor { roots, .. } => {
            for root in roots {
                rewards::root_posted(db, &root, signature).await?;
            }
        }
        Seed::Claimant { wallet, destination, claimed, .. } => {
            accounts.claimants.set(wallet, ClaimantRow { destination, claimed });
        }
        Seed::Device(account, device) => {
            if let Some(case) = &device.case {
                staking::open_case(db, Stamp { account, sequence: device.sequence, time }, case).await?;
            }
            let state =
                Device { rent_payer: nobody, vault_bump: 0, next_case_at: 0, positions: 0, ..*device };
            accounts.devices.set(account, DeviceRow { state, closed_at: None });
        }
        Seed::Position { device, holder, holding } => {
            accounts.positions.insert((device, holder), Some(holding));
        }
        Seed::Listing(listing) => accounts.listings.set(listing.device, *listing),
        Seed::Cluster(address, cluster) => {
            let opened_at = cluster.order.start_deadline.saturating_sub(cluster.rules.start_window.into());
            let state = Cluster { escrow_bump: 0, ..*cluster };
            accounts.clusters.set(address, ClusterRow { state, signature, opened_at, closed_at: None });
        }
        Seed::Lease(address, lease) => {
            let state = Lease { listing: nobody, rent_payer: nobody, ..*lease };
            accounts.leases.set(address, LeaseRow { state, decline_text: None, closed_at: None });
        }
        Seed::Lot(lot) => accounts.lot_changed(&lot),
    }
    Ok(())
}
