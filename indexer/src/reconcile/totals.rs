//! The sums that no single account holds: the index's running totals, and what each desk owes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ionet_client::events::{Event, LotAction};
use ionet_client::{Client, Pubkey};

use super::tally::Vaults;
use super::{Comparison, FarBehind, MOST_UNINDEXED_TRANSACTIONS, WAITS};
use crate::accounts::{Kind, Record, indexed};
use crate::database::{Connection, Total};
use crate::source::{balance, events_between};

const ROWS_PER_PAGE: usize = 2_000;

impl Comparison<'_> {
    pub async fn compare_totals(&mut self) -> Result<()> {
        let client = self.client;
        for (kind, total, name, vaults) in [
            (Kind::Claimant, Total::Claimed, "claimed", Vaults::Emission),
            (Kind::Device, Total::Staked, "staked", Vaults::Stake),
        ] {
            let (mut db, _) = self.snapshot().await?;
            let by_row = sums(&mut db, kind, client.io_mint).await?.into_values().sum();
            self.tally.add_total(vaults, name, total.read(&mut db).await?.into(), by_row);
        }

        let (mut db, progress) = self.snapshot().await?;
        let owed = sums(&mut db, Kind::Lot, client.io_mint).await?;
        drop(db);
        for mint in self.tally.mints() {
            let indexed = owed.get(&mint).copied().unwrap_or(0);
            let (owed, held) = desk(client, mint, indexed, progress.slot).await?;
            self.tally.add_vault((Vaults::Desk, mint), client.desk(&mint), [owed, owed, held]);
        }
        Ok(())
    }
}

/// What a kind's rows add up to, by token.
async fn sums(db: &mut Connection, kind: Kind, io_mint: Pubkey) -> Result<BTreeMap<Pubkey, u128>> {
    let (mut sums, mut after) = (BTreeMap::new(), None);
    loop {
        let page = indexed::page(db, kind, after, ROWS_PER_PAGE).await?;
        let Some(&(last, _)) = page.last() else { return Ok(sums) };
        after = Some(last);
        for (_, record) in page {
            let (mint, amount) = match record {
                Record::Claimant(claims) => (io_mint, claims.claimed),
                Record::Lot(lot) => (lot.mint, lot.remaining),
                other => (io_mint, other.owed()?),
            };
            *sums.entry(mint).or_default() += u128::from(amount);
        }
    }
}

/// What a desk owes and holds at one moment, given what it owed at `slot`. Its lots do not fit one
/// request, so their sum is brought forward by the desk's own history.
async fn desk(client: &Client, mint: Pubkey, indexed: u128, slot: u64) -> Result<(u128, u128)> {
    let address = client.desk(&mint);
    let reading = client.read_together(&[address], slot).await?;
    let (held, read_at) = (u128::from(balance(reading.accounts[0].as_ref())?), reading.clock.slot);
    let mut owed = indexed;
    for wait in WAITS {
        if owed == held {
            break;
        }
        tokio::time::sleep(wait).await;
        let events = events_between(client, address, (slot, read_at), MOST_UNINDEXED_TRANSACTIONS).await?;
        // The balance may be from any moment of its own slot.
        let (mut sum, mut possible) = (indexed, vec![indexed]);
        for (event_slot, event) in events.context(FarBehind)? {
            let Event::LotChanged(lot) = event else { continue };
            sum = match lot.action {
                _ if lot.mint != mint => continue,
                LotAction::Deposited => sum + u128::from(lot.amount),
                _ => sum.saturating_sub(lot.amount.into()),
            };
            if event_slot < read_at {
                possible.clear();
            }
            possible.push(sum);
        }
        owed = possible.into_iter().min_by_key(|&owed| (owed > held, owed.abs_diff(held))).unwrap_or(sum);
        if owed <= held {
            break;
        }
    }
    Ok((owed, held))
}
