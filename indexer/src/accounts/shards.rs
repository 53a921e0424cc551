//! Listing all accounts of a kind, a part at a time.
//!
//! `getProgramAccounts` has no paging, and filters only on data. A list that is too long is asked
//! for again in 256 parts, by the next byte of a key that is spread evenly over the accounts.

use anchor_lang::Discriminator;
use anyhow::{Context, Result};
use ionet_client::market::state::{Cluster, Lease, Listing, Lot, PaymentToken};
use ionet_client::rewards::state::Claimant;
use ionet_client::staking::state::{Device, HardwareClass, Position};
use ionet_client::{Client, ClientError, Pubkey, Selection, Stored};

use super::{Key, Kind};

/// After an account's discriminator and version come the keys that it is looked up by.
const FIRST_KEY: usize = 9;
const KEY: usize = 32;
/// A device's vault or a cluster's escrow. Their first key is an owner's, who may have them all.
const FOURTH_KEY: usize = FIRST_KEY + 3 * KEY;
const LOT_SUBJECT: usize = FIRST_KEY + KEY + 1;
const LONGEST_PREFIX: usize = 2 * KEY;

pub struct Found {
    pub key: Key,
    pub address: Pubkey,
    pub data: Vec<u8>,
}

pub struct Shards {
    client: Client,
    kind: Kind,
    all: Selection,
    spread_at: usize,
    least_slot: u64,
    /// The prefixes still to ask for.
    pending: Vec<Vec<u8>>,
}

fn all<T: Stored>(client: &Client) -> Selection {
    let patterns = vec![(0, <T as Discriminator>::DISCRIMINATOR.to_vec())];
    Selection { program: T::program(&client.programs), patterns, part: None }
}

impl Shards {
    pub fn new(client: &Client, kind: Kind, least_slot: u64) -> Self {
        let (all, spread_at) = match kind {
            Kind::Class => (all::<HardwareClass>(client), FIRST_KEY),
            Kind::Token => (all::<PaymentToken>(client), FIRST_KEY),
            Kind::Claimant => (all::<Claimant>(client), FIRST_KEY),
            Kind::Device => (all::<Device>(client), FOURTH_KEY),
            Kind::Position => (all::<Position>(client), FIRST_KEY),
            Kind::Listing => (all::<Listing>(client), FIRST_KEY),
            Kind::Cluster => (all::<Cluster>(client), FOURTH_KEY),
            Kind::Lease => (all::<Lease>(client), FIRST_KEY),
            Kind::Lot => (all::<Lot>(client), LOT_SUBJECT),
        };
        Self { client: client.clone(), kind, all, spread_at, least_slot, pending: vec![Vec::new()] }
    }

    /// Reads no more of each account than names it.
    pub fn keys_only(mut self) -> Self {
        self.all.part = Some(0..FIRST_KEY + 2 * KEY);
        self
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Found>>> {
        while let Some(prefix) = self.pending.pop() {
            let mut selection = self.all.clone();
            selection.patterns.extend((!prefix.is_empty()).then(|| (self.spread_at, prefix.clone())));
            match self.client.select(&selection, self.least_slot).await {
                Ok(found) => {
                    return found.into_iter().map(|found| self.named(found)).collect::<Result<_>>().map(Some);
                }
                Err(ClientError::ReplyTooLarge) if prefix.len() < LONGEST_PREFIX => {}
                // Nodes have many ways to give up on a long list. If it is another fault, a part fails too.
                Err(_) if prefix.is_empty() => {}
                Err(error) => return Err(error.into()),
            }
            self.pending.extend((0..=u8::MAX).rev().map(|byte| [&prefix[..], &[byte]].concat()));
        }
        Ok(None)
    }

    fn named(&self, (address, data): (Pubkey, Vec<u8>)) -> Result<Found> {
        let key_at = |at: usize| {
            let bytes = data.get(at..).and_then(<[u8]>::first_chunk::<KEY>);
            bytes.copied().map(Pubkey::from).with_context(|| format!("account {address} is too short"))
        };
        let key = match self.kind {
            Kind::Class => Key::Class(address),
            Kind::Token => Key::Token { mint: key_at(FIRST_KEY)? },
            Kind::Claimant => Key::Claimant { wallet: key_at(FIRST_KEY)? },
            Kind::Device => Key::Device(address),
            Kind::Position => Key::Position { device: key_at(FIRST_KEY)?, holder: key_at(FIRST_KEY + KEY)? },
            Kind::Listing => Key::Listing { device: key_at(FIRST_KEY)? },
            Kind::Cluster => Key::Cluster(address),
            Kind::Lease => Key::Lease(address),
            Kind::Lot => Key::Lot(address),
        };
        Ok(Found { key, address, data })
    }
}
