//! What a comparison has found so far.

use std::collections::BTreeMap;

use anyhow::Result;
use ionet_client::Pubkey;
use ionet_client::api::{Difference, Reconciliation, VaultSum};
use ionet_client::economics::{IO_DECIMALS, decimal};

use super::accounts::Pair;
use crate::accounts::{Key, Record};

/// A comparison stops at this many. Each costs several requests, and one is enough for the alarm.
const MOST_DIFFERENCES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vaults {
    Emission,
    Stake,
    Escrow,
    Desk,
}

/// The vaults of one kind and mint.
type Group = (Vaults, Pubkey);

#[derive(Default)]
struct Sum {
    indexed: u128,
    held: u128,
    donated: u128,
    is_wrong: bool,
}

pub struct Tally {
    io_mint: Pubkey,
    /// The listed tokens' symbols and decimals.
    tokens: BTreeMap<Pubkey, (String, u8)>,
    sums: BTreeMap<Group, Sum>,
    accounts: u64,
    differences: Vec<Difference>,
}

impl Tally {
    pub fn new(io_mint: Pubkey) -> Self {
        let sums = [Vaults::Emission, Vaults::Stake].map(|vaults| ((vaults, io_mint), Sum::default())).into();
        Self { io_mint, tokens: BTreeMap::new(), sums, accounts: 0, differences: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.differences.len() >= MOST_DIFFERENCES
    }

    pub fn mints(&self) -> Vec<Pubkey> {
        self.tokens.keys().copied().collect()
    }

    pub fn add(&mut self, pair: &Pair) -> Result<()> {
        let (indexed, on_chain) = (pair.indexed.as_ref(), pair.on_chain.as_ref());
        self.accounts += 1;
        if let Some(Record::Token(token)) = on_chain {
            self.tokens.insert(token.mint, (token.terms.symbol(), token.decimals));
            self.sums.entry((Vaults::Escrow, token.mint)).or_default();
        }
        let group = match (pair.key, on_chain.or(indexed)) {
            (Key::Distributor | Key::Claimant { .. }, _) => Some((Vaults::Emission, self.io_mint)),
            (Key::Device(_) | Key::Position { .. }, _) => Some((Vaults::Stake, self.io_mint)),
            (_, Some(Record::Cluster(cluster))) => Some((Vaults::Escrow, cluster.mint)),
            (_, Some(Record::Lot(lot))) => Some((Vaults::Desk, lot.mint)),
            _ => None,
        };
        for (field, indexed, chain) in Record::mismatches(indexed, on_chain) {
            self.differs(group, pair.key.kind_name(), pair.address, field, [indexed, chain]);
        }
        if let Some((group, (vault, held))) = group.zip(pair.vault) {
            let owed = |record: Option<&Record>| record.map_or(Ok(0), Record::owed);
            self.add_vault(group, vault, [owed(indexed)?, owed(on_chain)?, held].map(u128::from));
        }
        Ok(())
    }

    /// Each vault is judged alone, so that a gift to one cannot hide a shortfall in another.
    pub fn add_vault(&mut self, group: Group, vault: Pubkey, [indexed, owed, held]: [u128; 3]) {
        let sum = self.sums.entry(group).or_default();
        sum.indexed += indexed;
        sum.held += held;
        sum.donated += held.saturating_sub(owed);
        if held < owed {
            self.differs(
                Some(group),
                "vault",
                vault,
                "base_units",
                [owed, held].map(|units| units.to_string()),
            );
        }
    }

    /// A running total beside the sum of its rows, which have been compared with the chain.
    pub fn add_total(&mut self, vaults: Vaults, name: &str, running: u128, by_row: u128) {
        if running != by_row {
            let values = [running, by_row].map(|units| units.to_string());
            self.differs(Some((vaults, self.io_mint)), "total", self.io_mint, name, values);
        }
    }

    fn differs(
        &mut self,
        group: Option<Group>,
        kind: &str,
        account: Pubkey,
        field: &str,
        values: [String; 2],
    ) {
        if let Some(group) = group {
            self.sums.entry(group).or_default().is_wrong = true;
        }
        if !self.is_full() {
            let [indexed, chain] = values;
            self.differences.push(Difference {
                kind: kind.into(),
                account,
                field: field.into(),
                indexed,
                chain,
            });
        }
    }

    pub fn report(self, slot: i64, time: i64) -> Reconciliation {
        let vaults = self.sums.iter().map(|(&group, sum)| self.describe(group, sum)).collect();
        let (complete, Self { accounts, differences, .. }) = (!self.is_full(), self);
        Reconciliation { ok: differences.is_empty(), vaults, slot, time, accounts, complete, differences }
    }

    fn describe(&self, (vaults, mint): Group, sum: &Sum) -> VaultSum {
        // Only $IO has vaults without being listed for payment.
        let (symbol, decimals) = self.tokens.get(&mint).cloned().unwrap_or(("IO".into(), IO_DECIMALS));
        let kind = match vaults {
            Vaults::Emission => "emission",
            Vaults::Stake => "stake",
            Vaults::Escrow => "escrow",
            Vaults::Desk => "desk",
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
}
