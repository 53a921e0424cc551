//! The index against the programs' accounts, and those against the vaults' balances.
//!
//! The index is read first, so the chain may be ahead of it. An account that differs still agrees
//! if the events after the index's cursors lead, without a gap, to exactly what the chain showed.

mod chain;
mod index;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use ionet_client::api::{Reconciliation, VaultSum};
use ionet_client::economics::{Checked, IO_DECIMALS, decimal};
use ionet_client::events::{ClusterAction, Event};
use ionet_client::market::state::PaymentToken;
use ionet_client::{Client, Commitment, Pubkey, Signature};

use crate::view::View;

const MOST_UNINDEXED_TRANSACTIONS: usize = 1_000;
/// A node can show an account's change a slot before it lists the transaction.
const WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(400), Duration::from_millis(1_200)];

#[derive(Debug, thiserror::Error)]
#[error("the index is too far behind the chain to be compared with it; try again")]
pub struct FarBehind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Emission,
    Stake,
    Escrow,
    Desk,
}

/// The vaults of one kind and mint.
type Group = (Kind, Pubkey);

/// What a distributor, device, cluster or lot is owed from its vault, after so many events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Record {
    sequence: u64,
    owed: u64,
}

/// One account from both sides. `None` means that it is not open.
#[derive(Clone, Copy)]
struct Entry {
    group: Group,
    indexed: Option<Record>,
    on_chain: Option<Record>,
}

impl Entry {
    fn agrees(&self) -> bool {
        self.indexed == self.on_chain
    }
}

type Entries = HashMap<Pubkey, Entry>;

#[derive(Default)]
struct Sum {
    indexed: u128,
    held: u128,
    donated: u128,
    is_wrong: bool,
}

type Sums = BTreeMap<Group, Sum>;

pub async fn reconcile(client: &Client, view: View) -> Result<Reconciliation> {
    // Whatever the index's commitment: some nodes show newer accounts than they are asked for.
    let client = client.with_commitment(Commitment::Confirmed);
    let mut sums = Sums::new();
    let index::Books { mut entries, cursors, awarded } = index::read(&client, view, &mut sums).await?;
    let tokens = chain::read(&client, &mut entries, &mut sums, awarded).await?;
    for wait in WAITS {
        if entries.values().all(Entry::agrees) {
            break;
        }
        tokio::time::sleep(wait).await;
        let events = unindexed_events(&client, &cursors).await?;
        follow(&mut entries, &events, client.distributor());
    }
    for (address, entry) in &entries {
        let sum = sums.entry(entry.group).or_default();
        sum.indexed += u128::from(entry.indexed.unwrap_or_default().owed);
        if !entry.agrees() {
            tracing::warn!("{address} is {:?} in the index and {:?} on chain", entry.indexed, entry.on_chain);
            sum.is_wrong = true;
        }
    }
    let vaults: Vec<VaultSum> = sums.into_iter().map(|(group, sum)| describe(group, &sum, &tokens)).collect();
    Ok(Reconciliation { ok: vaults.iter().all(|vault| vault.ok), vaults })
}

async fn unindexed_events(client: &Client, cursors: &[(Pubkey, Option<Signature>)]) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for &(program, cursor) in cursors {
        let signatures = client.signatures_since(&program, cursor).await?;
        if signatures.len() > MOST_UNINDEXED_TRANSACTIONS {
            return Err(FarBehind.into());
        }
        for signature in signatures {
            let mut transaction = client.transaction(signature).await?;
            transaction.events.retain(|event| event.program(&client.programs) == program);
            events.append(&mut transaction.events);
        }
    }
    Ok(events)
}

/// Brings each entry that differs up to the chain's record, if the events lead there.
fn follow(entries: &mut Entries, events: &[Event], distributor: Pubkey) {
    let differing = entries.iter().filter(|(_, entry)| !entry.agrees());
    let mut walks: HashMap<Pubkey, Option<Record>> =
        differing.map(|(&key, entry)| (key, entry.indexed)).collect();
    for event in events {
        let account =
            if matches!(event, Event::RewardClaimed(_)) { distributor } else { event.stamp().account };
        let Some(next) = walks.remove(&account).and_then(|record| after(record.unwrap_or_default(), event))
        else {
            continue;
        };
        match entries.get_mut(&account) {
            Some(entry) if entry.on_chain == next => entry.indexed = next,
            _ => drop(walks.insert(account, next)),
        }
    }
}

/// The account's state after an event, or `None` if the event does not follow from `record`.
fn after(record: Record, event: &Event) -> Option<Option<Record>> {
    // A claim is counted by its claimant, not by the distributor.
    if let Event::RewardClaimed(claim) = event {
        return Some(Some(Record { owed: record.owed.minus(claim.amount).ok()?, ..record }));
    }
    let sequence = record.sequence.checked_add(1).filter(|&next| next == event.stamp().sequence)?;
    let owed = match event {
        Event::DeviceClosed(_) => return Some(None),
        Event::ClusterChanged(event) if event.action == ClusterAction::Closed => return Some(None),
        Event::LotChanged(event) if event.remaining == 0 => return Some(None),
        Event::StakeChanged(event) => event.stake.total().ok()?,
        Event::PoolFunded(event) => event.stake.total().ok()?,
        Event::SlashExecuted(event) => event.stake.total().ok()?,
        Event::ClusterOpened(event) => event.funds.owed().ok()?,
        Event::ClusterChanged(event) => event.funds.owed().ok()?,
        Event::LotChanged(event) => event.remaining,
        _ => record.owed,
    };
    Some(Some(Record { sequence, owed }))
}

fn describe((kind, mint): Group, sum: &Sum, tokens: &[PaymentToken]) -> VaultSum {
    // Only $IO has vaults without being listed for payment.
    let token = tokens.iter().find(|token| token.mint == mint);
    let (symbol, decimals) =
        token.map_or(("IO".into(), IO_DECIMALS), |token| (token.terms.symbol(), token.decimals));
    let kind = match kind {
        Kind::Emission => "emission",
        Kind::Stake => "stake",
        Kind::Escrow => "escrow",
        Kind::Desk => "desk",
    };
    VaultSum {
        kind: kind.into(),
        mint: mint.to_string(),
        symbol,
        indexed: decimal::format(sum.indexed, decimals),
        chain: decimal::format(sum.held, decimals),
        donated: decimal::format(sum.donated, decimals),
        ok: !sum.is_wrong,
    }
}
