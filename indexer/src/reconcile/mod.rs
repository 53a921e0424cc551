//! The index against the programs' accounts, and those against the vaults' balances, a page at a time.
//!
//! Each page of the index is read first, so the chain may be ahead of it. An account that differs
//! still agrees if its later events lead, without a gap, to exactly what the chain showed.

mod accounts;
mod stored;
mod tally;
mod totals;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_client::api::Reconciliation;
use ionet_client::{Client, Reading};
pub use stored::Stored;
use tally::Tally;

use crate::accounts::{Key, Kind, Shards, indexed};
use crate::apply::Progress;
use crate::database::{Database, Transaction};
use crate::ingest::progress;

/// An account and its vault are read in one request, so both are from one slot.
const KEYS_PER_REQUEST: usize = Reading::MOST_ACCOUNTS / 2;
const KEYS_PER_PAGE: usize = 8 * KEYS_PER_REQUEST;
const MOST_UNINDEXED_ACCOUNTS: usize = 20_000;
const MOST_UNINDEXED_TRANSACTIONS: usize = 5_000;
/// A node can show an account's change a moment before it lists the transaction.
const WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(400), Duration::from_millis(1_200)];

#[derive(Debug, thiserror::Error)]
#[error("the index is too far behind the chain to be compared with it; try again")]
pub struct FarBehind;

#[derive(Debug, thiserror::Error)]
#[error("there are more accounts than this comparison may read")]
pub struct TooMany;

struct Comparison<'a> {
    client: &'a Client,
    database: &'a Database,
    tally: Tally,
}

/// Compares every account, unless the chain lists more than `most_accounts` of one kind.
pub async fn compare(client: &Client, database: &Database, most_accounts: usize) -> Result<Reconciliation> {
    let mut comparison = Comparison { client, database, tally: Tally::new(client.io_mint) };
    let (_, Progress { slot, time, .. }) = comparison.snapshot().await?;
    comparison.compare_keys(&[Key::Network, Key::Distributor]).await?;
    for kind in Kind::ALL {
        comparison.compare_kind(kind, slot, most_accounts).await?;
    }
    if !comparison.tally.is_full() {
        comparison.compare_totals().await?;
    }
    Ok(comparison.tally.report(slot.try_into()?, time))
}

impl Comparison<'_> {
    /// A reading of the index, which holds the events up to its slot and none after.
    async fn snapshot(&self) -> Result<(Transaction, Progress)> {
        let mut db = self.database.read().await?;
        let progress = progress(&mut db).await?.context(FarBehind)?;
        Ok((db, progress))
    }

    async fn compare_kind(&mut self, kind: Kind, slot: u64, most_accounts: usize) -> Result<()> {
        if self.tally.is_full() {
            return Ok(());
        }
        let (mut shards, mut listed) = (Shards::new(self.client, kind, slot).keys_only(), 0);
        let mut unindexed = BTreeSet::new();
        while let Some(shard) = shards.next().await? {
            listed += shard.len();
            ensure!(listed <= most_accounts, TooMany);
            let keys = shard.into_iter().map(|found| found.key).collect();
            unindexed.extend(indexed::lacking(&mut *self.database.read().await?, kind, keys).await?);
            if unindexed.len() > MOST_UNINDEXED_ACCOUNTS {
                // So many are either lost, which this reports, or all new.
                self.compare_keys(&Vec::from_iter(unindexed)[..KEYS_PER_PAGE]).await?;
                ensure!(self.tally.is_full(), FarBehind);
                return Ok(());
            }
        }

        let mut after = None;
        while !self.tally.is_full() {
            let (mut db, progress) = self.snapshot().await?;
            let mut page = indexed::page(&mut db, kind, after, KEYS_PER_PAGE).await?;
            indexed::number(&mut db, self.client, &mut page).await?;
            drop(db);
            let Some(&(last, _)) = page.last() else { break };
            after = Some(last);
            // They may have been indexed since they were listed, and must count once.
            for (key, _) in &page {
                unindexed.remove(key);
            }
            self.compare_page(
                page.into_iter().map(|(key, record)| (key, Some(record))).collect(),
                progress.slot,
            )
            .await?;
        }
        for keys in Vec::from_iter(unindexed).chunks(KEYS_PER_PAGE) {
            self.compare_keys(keys).await?;
        }
        Ok(())
    }

    async fn compare_keys(&mut self, keys: &[Key]) -> Result<()> {
        let ((mut db, progress), mut page) = (self.snapshot().await?, Vec::new());
        for &key in keys {
            page.push((key, indexed::find(&mut db, self.client, key).await?));
        }
        drop(db);
        self.compare_page(page, progress.slot).await
    }
}
