//! Comparing one page of the index with the chain.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_client::events::Event;
use ionet_client::{Client, Pubkey};

use super::{Comparison, FarBehind, KEYS_PER_REQUEST, MOST_UNINDEXED_TRANSACTIONS, WAITS};
use crate::accounts::{Key, Record};
use crate::source::{balance, events_between};

const CONCURRENT_HISTORIES: usize = 8;

/// One account from both sides. `None` means that it is not open.
pub struct Pair {
    pub key: Key,
    pub address: Pubkey,
    pub indexed: Option<Record>,
    pub on_chain: Option<Record>,
    /// Its vault's address and balance, if it has one.
    pub vault: Option<(Pubkey, u64)>,
    /// The chain's side shows no later slot.
    read_at: u64,
}

impl Pair {
    /// Whether the two differ in a way that later events could explain.
    fn may_lag(&self) -> bool {
        let (indexed, on_chain) = (self.indexed.as_ref(), self.on_chain.as_ref());
        // These change without their count: it is their device's, starts again, or leaves out claims.
        let is_counted = !matches!(self.key, Key::Position { .. } | Key::Lot(_) | Key::Distributor);
        let is_same_moment = is_counted && indexed.map(Record::sequence) == on_chain.map(Record::sequence);
        !is_same_moment && !Record::mismatches(indexed, on_chain).is_empty()
    }
}

impl Comparison<'_> {
    /// `page` is the index's side as of `slot`.
    pub async fn compare_page(&mut self, page: Vec<(Key, Option<Record>)>, slot: u64) -> Result<()> {
        if self.tally.is_full() {
            return Ok(());
        }
        let client = self.client;
        let requests = page.chunks(KEYS_PER_REQUEST).map(|part| read(client, part, slot));
        let mut pairs: Vec<Pair> = try_join_all(requests).await?.into_iter().flatten().collect();
        for wait in WAITS {
            let differing = pairs.iter_mut().filter(|pair| pair.may_lag());
            let walks: Vec<_> = differing.map(|pair| follow(client, pair, slot)).collect();
            if walks.is_empty() {
                break;
            }
            tokio::time::sleep(wait).await;
            stream::iter(walks).buffer_unordered(CONCURRENT_HISTORIES).try_collect::<()>().await?;
        }
        pairs.iter().try_for_each(|pair| self.tally.add(pair))
    }
}

async fn read(client: &Client, part: &[(Key, Option<Record>)], slot: u64) -> Result<Vec<Pair>> {
    let places: Vec<_> = part.iter().map(|(key, _)| (key.address(client), key.companion(client))).collect();
    let addresses: Vec<_> =
        places.iter().flat_map(|&(own, companion)| [Some(own), companion]).flatten().collect();
    let reading = client.read_together(&addresses, slot).await?;
    let (mut accounts, mut pairs) = (reading.accounts.into_iter(), Vec::new());
    for (&(key, ref indexed), (address, companion)) in part.iter().zip(places) {
        let own = accounts.next().flatten();
        let beside = companion.and_then(|_| accounts.next().flatten());
        let companion_data = beside.as_ref().map(|account| &account.data[..]);
        let on_chain = own.map(|own| Record::decode(key, address, &own.data, companion_data, 0));
        let on_chain = on_chain.transpose().with_context(|| format!("cannot decode {address}"))?;
        let vault = match companion {
            Some(vault) if key != Key::Network => Some((vault, balance(beside.as_ref())?)),
            _ => None,
        };
        pairs.push(Pair {
            key,
            address,
            indexed: indexed.clone(),
            on_chain,
            vault,
            read_at: reading.clock.slot,
        });
    }
    Ok(pairs)
}

/// Brings the index's side up to the chain's, if the events after `slot` lead there.
async fn follow(client: &Client, pair: &mut Pair, slot: u64) -> Result<()> {
    let span = (slot, pair.read_at);
    let events = events_between(client, pair.address, span, MOST_UNINDEXED_TRANSACTIONS).await?;
    let (key, mut record) = (pair.key, pair.indexed.clone());
    for (_, event) in events.context(FarBehind)? {
        if !Key::changed_by(&event).any(|changed| changed == key) {
            continue;
        }
        if !is_next(pair.address, record.as_ref(), &event) {
            break;
        }
        record = Record::after(key, record, &event);
        if Record::mismatches(record.as_ref(), pair.on_chain.as_ref()).is_empty() {
            pair.indexed = record;
            break;
        }
    }
    Ok(())
}

fn is_next(address: Pubkey, record: Option<&Record>, event: &Event) -> bool {
    let (stamp, so_far) = (event.stamp(), record.and_then(Record::sequence).unwrap_or(0));
    stamp.account != address || stamp.sequence.checked_sub(1) == Some(so_far)
}
