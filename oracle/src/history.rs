//! Each device's stake over time, folded from the staking program's events. Accounts show only
//! the present, and a reward depends on the lowest that the stake was in a whole hour.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use ionet_client::epoch::Backing;
use ionet_client::events::Event;
use ionet_client::staking::state::{DeviceStake, StakersShare};
use ionet_client::{Client, ClientError, Pubkey, Signature};
use ionet_gateway::WorkerRegistry;

#[derive(Clone, Copy)]
enum Change {
    Share(StakersShare),
    Stake(DeviceStake),
    Holding(Pubkey, u128),
    Retired,
}

#[derive(Clone, Default)]
struct State {
    share: StakersShare,
    stake: DeviceStake,
    holders: BTreeMap<Pubkey, u128>,
    retired: bool,
}

impl State {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Share(share) => self.share = share,
            Change::Stake(stake) => self.stake = stake,
            Change::Holding(holder, 0) => drop(self.holders.remove(&holder)),
            Change::Holding(holder, shares) => drop(self.holders.insert(holder, shares)),
            Change::Retired => self.retired = true,
        }
    }

    fn owner_stake(&self, time: i64) -> Result<u64, ClientError> {
        Ok(if self.retired { 0 } else { self.stake.owner_stake(time)? })
    }
}

#[derive(Default)]
struct DeviceHistory {
    worker: Pubkey,
    sequence: u64,
    /// The state before the first of `changes`.
    base: State,
    changes: VecDeque<(i64, Change)>,
}

#[derive(Default)]
pub(crate) struct History {
    devices: HashMap<Pubkey, DeviceHistory>,
    cursor: Option<Signature>,
}

impl History {
    pub fn apply(&mut self, event: &Event) -> Result<()> {
        let (worker, changes) = match event {
            Event::DeviceRegistered(event) => (Some(event.worker), vec![Change::Share(event.share)]),
            Event::DeviceUpdated(event) => (Some(event.worker), vec![Change::Share(event.share)]),
            Event::DeviceRetired(_) => (None, vec![Change::Retired]),
            Event::StakeChanged(event) => {
                (None, vec![Change::Stake(event.stake), Change::Holding(event.holder, event.holding.shares)])
            }
            Event::PoolFunded(event) => (None, vec![Change::Stake(event.stake)]),
            Event::SlashExecuted(event) => (None, vec![Change::Stake(event.stake)]),
            Event::SlashOpened(_) | Event::SlashDismissed(_) | Event::DeviceClosed(_) => (None, Vec::new()),
            _ => return Ok(()),
        };
        let stamp = event.stamp();
        let device = self.devices.entry(stamp.account).or_default();
        if stamp.sequence <= device.sequence {
            return Ok(());
        }
        ensure!(
            stamp.sequence == device.sequence + 1,
            "the RPC node lacks part of device {}'s history; the oracle needs a node that keeps all of it",
            stamp.account
        );
        device.sequence = stamp.sequence;
        device.worker = worker.unwrap_or(device.worker);
        device.changes.extend(changes.into_iter().map(|change| (stamp.time, change)));
        Ok(())
    }

    /// The lowest that each figure was during `hour`. Stake that came or went within it counts for nothing.
    pub fn backing(&self, device: &Pubkey, hour: Range<i64>) -> Result<Backing, ClientError> {
        let Some(history) = self.devices.get(device) else { return Ok(Backing::default()) };
        let mut state = history.base.clone();
        let mut changes = history.changes.iter().take_while(|(time, _)| *time < hour.end).peekable();
        while let Some(&(_, change)) = changes.next_if(|(time, _)| *time < hour.start) {
            state.apply(change);
        }
        let (mut owner_stake, mut holders) = (state.owner_stake(hour.start)?, state.holders.clone());
        let mut share = state.share.at(hour.start);
        for &(time, change) in changes {
            // A cut takes effect by the clock, with no event of its own.
            share = share.min(state.share.at(time));
            state.apply(change);
            owner_stake = owner_stake.min(state.owner_stake(time)?);
            if let Change::Holding(holder, shares) = change {
                holders.entry(holder).and_modify(|lowest| *lowest = shares.min(*lowest));
            }
        }
        let stakers_share_bps = share.min(state.share.at(hour.end - 1)).0;
        Ok(Backing {
            owner_stake,
            stakers_share_bps,
            holders: holders.into_iter().filter(|&(_, shares)| shares > 0).collect(),
        })
    }

    /// Frees the memory of changes that no hour still to be posted can need.
    pub fn forget_before(&mut self, time: i64) {
        for device in self.devices.values_mut() {
            while let Some((_, change)) = device.changes.pop_front_if(|(at, _)| *at < time) {
                device.base.apply(change);
            }
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedHistory(Arc<Mutex<History>>);

impl SharedHistory {
    pub fn lock(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads every new event, and returns a time before which the history is complete.
    pub async fn catch_up(&self, client: &Client) -> Result<i64> {
        let (complete_to, cursor) = (client.now().await?, self.lock().cursor);
        let mut transactions = client.transactions_since(&client.programs.staking, cursor).await?;
        while let Some(transaction) = transactions.try_next().await? {
            let mut history = self.lock();
            // A missing transaction may only be a lagging node's, so the next pass lists them again.
            if let Err(gap) = transaction.events.iter().try_for_each(|event| history.apply(event)) {
                history.cursor = cursor;
                return Err(gap);
            }
            history.cursor = Some(transaction.signature);
        }
        Ok(complete_to)
    }
}

impl WorkerRegistry for SharedHistory {
    /// Answered from memory, since any stranger can ask.
    async fn worker_key(&self, device: [u8; 32]) -> Result<Option<[u8; 32]>> {
        Ok(self.lock().devices.get(&device.into()).map(|device| device.worker.to_bytes()))
    }
}

#[cfg(test)]
mod tests;
