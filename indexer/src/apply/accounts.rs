//! The accounts that a batch touches, in memory.

use std::collections::BTreeMap;

use anyhow::Result;
use ionet_client::Pubkey;
use ionet_client::events::{Event, ListingChanged, LotChanged};
use ionet_client::staking::state::Holding;

use super::tables::{ClaimantRow, ClusterRow, DeviceRow, LeaseRow, Sequence};
use super::tracked::Tracked;
use crate::database::{Connection, Packed, Rows, Table};

const POSITIONS: Table = Table { name: "positions", key: &["device", "holder"], others: &["state"] };

/// With a lease comes its cluster, and with a listing its device, since those name whom it concerns.
pub struct Accounts {
    pub devices: Tracked<DeviceRow>,
    /// By device.
    pub listings: Tracked<ListingChanged>,
    pub clusters: Tracked<ClusterRow>,
    pub leases: Tracked<LeaseRow>,
    pub lots: Tracked<LotChanged>,
    /// By wallet.
    pub claimants: Tracked<ClaimantRow>,
    pub sequences: Tracked<Sequence>,
    /// By device and holder. An event replaces one whole, so none is read. `None` is closed.
    pub positions: BTreeMap<(Pubkey, Pubkey), Option<Holding>>,
}

/// What keeps the count of an account's events.
enum Counter {
    Device,
    Cluster,
    Lease,
    /// A lot's goes with its row, and the next lot at its address counts from 1 again.
    Lot,
    Apart,
}

fn counter(event: &Event) -> Counter {
    match event {
        Event::DeviceRegistered(_)
        | Event::DeviceUpdated(_)
        | Event::DeviceRetired(_)
        | Event::DeviceClosed(_)
        | Event::StakeChanged(_)
        | Event::PoolFunded(_)
        | Event::SlashOpened(_)
        | Event::SlashDismissed(_)
        | Event::SlashExecuted(_) => Counter::Device,
        Event::ClusterOpened(_) | Event::ClusterChanged(_) => Counter::Cluster,
        Event::LeaseReserved(_) | Event::LeaseChanged(_) => Counter::Lease,
        Event::LotChanged(_) => Counter::Lot,
        _ => Counter::Apart,
    }
}

/// The keys of the rows to load.
#[derive(Default)]
pub struct Wanted {
    pub devices: Vec<Pubkey>,
    pub listings: Vec<Pubkey>,
    pub clusters: Vec<Pubkey>,
    pub leases: Vec<Pubkey>,
    pub lots: Vec<Pubkey>,
    pub claimants: Vec<Pubkey>,
    pub sequences: Vec<Pubkey>,
}

impl Wanted {
    pub fn add(&mut self, event: &Event) {
        let keys = match counter(event) {
            Counter::Device => &mut self.devices,
            Counter::Cluster => &mut self.clusters,
            Counter::Lease => &mut self.leases,
            Counter::Lot => &mut self.lots,
            Counter::Apart => &mut self.sequences,
        };
        keys.push(event.stamp().account);
        match event {
            Event::PayoutChanged(event) => self.claimants.push(event.wallet),
            Event::RewardClaimed(event) => self.claimants.push(event.wallet),
            Event::ListingChanged(event) => self.listings.push(event.device),
            Event::ListingClosed(event) => self.listings.push(event.device),
            Event::LeaseReserved(event) => self.clusters.push(event.cluster),
            _ => {}
        }
    }
}

impl Accounts {
    pub async fn load(db: &mut Connection, wanted: Wanted) -> Result<Self> {
        let Wanted { mut devices, listings, mut clusters, leases, lots, claimants, sequences } = wanted;
        let leases = Tracked::<LeaseRow>::load(db, leases).await?;
        devices.extend(&listings);
        clusters.extend(leases.found().map(|lease| lease.state.cluster));
        Ok(Self {
            listings: Tracked::load(db, listings).await?,
            devices: Tracked::load(db, devices).await?,
            clusters: Tracked::load(db, clusters).await?,
            leases,
            lots: Tracked::load(db, lots).await?,
            claimants: Tracked::load(db, claimants).await?,
            sequences: Tracked::load(db, sequences).await?,
            positions: BTreeMap::new(),
        })
    }

    /// How many events the account that stamps this one has had so far.
    pub fn sequence(&self, event: &Event) -> u64 {
        let account = &event.stamp().account;
        let sequence = match counter(event) {
            Counter::Device => self.devices.get(account).map(|row| row.state.sequence),
            Counter::Cluster => self.clusters.get(account).map(|row| row.state.sequence),
            Counter::Lease => self.leases.get(account).map(|row| row.state.sequence),
            Counter::Lot => self.lots.get(account).map(|lot| lot.stamp.sequence),
            Counter::Apart => self.sequences.get(account).map(|sequence| sequence.0),
        };
        sequence.unwrap_or(0)
    }

    /// Counts an event, unless applying it does that.
    pub fn count(&mut self, event: &Event) {
        if let Counter::Apart = counter(event) {
            self.sequences.set(event.stamp().account, Sequence(event.stamp().sequence));
        }
    }

    pub async fn write(&self, db: &mut Connection) -> Result<()> {
        self.devices.write(db).await?;
        self.listings.write(db).await?;
        self.clusters.write(db).await?;
        self.leases.write(db).await?;
        self.lots.write(db).await?;
        self.claimants.write(db).await?;
        self.sequences.write(db).await?;

        let [mut open, mut closed] = <[Rows; 2]>::default();
        for ((device, holder), holding) in &self.positions {
            match holding {
                Some(holding) => open.push(&[device, holder, &Packed(holding)]),
                None => closed.push(&[device, holder]),
            }
        }
        db.upsert(POSITIONS, &open).await?;
        Ok(db.delete(POSITIONS, &closed).await?)
    }
}
