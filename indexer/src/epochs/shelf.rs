//! Reading the tables that hold sorted entries in blocks of half a page.
//!
//! A row for each device and hour would add its header and index entry to every line, and a file
//! would have to be stored again beside them. Blocks are the file, and can still be searched.

use std::collections::BTreeSet;

use anyhow::Result;
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::Pubkey;
use ionet_client::epoch::{DeviceLine, WalletLine};
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use crate::database::Connection;

const KEYS_PER_QUERY: usize = 256;
/// About a megabyte.
pub const BLOCKS_PER_READ: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Hours,
    Days,
    Records,
}

/// The first four, in order, are an epoch file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Head,
    Devices,
    WalletCount,
    Wallets,
    Attested,
    AttestationTiers,
    RewardTiers,
}

/// What a block holds.
pub trait Entry: BorshDeserialize + Clone + Send {
    const SECTION: Section = Section::Devices;

    fn key(&self) -> Pubkey;
}

impl Entry for DeviceLine {
    fn key(&self) -> Pubkey {
        self.sighting.device
    }
}

impl Entry for WalletLine {
    const SECTION: Section = Section::Wallets;

    fn key(&self) -> Pubkey {
        self.wallet
    }
}

/// A leaf of the attestation tree.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Attested {
    pub device: Pubkey,
    pub proven_hour: u32,
}

impl Entry for Attested {
    const SECTION: Section = Section::Attested;

    fn key(&self) -> Pubkey {
        self.device
    }
}

/// PostgreSQL hides a dropped partition even from a snapshot that is older than the drop.
#[derive(Debug, thiserror::Error)]
#[error("that history was replaced while it was being read; try again")]
pub struct Dropped;

pub fn entries<T: BorshDeserialize>(mut body: &[u8]) -> impl Iterator<Item = std::io::Result<T>> {
    std::iter::from_fn(move || (!body.is_empty()).then(|| T::deserialize(&mut body)))
}

impl Shelf {
    pub const ALL: [Self; 3] = [Self::Hours, Self::Days, Self::Records];

    pub fn table(self) -> &'static str {
        match self {
            Self::Hours => "hour_blocks",
            Self::Days => "day_blocks",
            Self::Records => "record_blocks",
        }
    }

    /// The live parts from `first` to `last`, highest first.
    pub async fn live(
        self,
        db: &mut Connection,
        [first, last]: [i64; 2],
        most: i64,
    ) -> sqlx::Result<Vec<i64>> {
        query_scalar(
            "SELECT part FROM parts WHERE shelf = $1 AND part BETWEEN $2 AND $3 AND live = 1
             ORDER BY part DESC LIMIT $4",
        )
        .bind(self.table())
        .bind(first)
        .bind(last)
        .bind(most)
        .fetch_all(db)
        .await
    }

    /// For each part and key, the block that would hold it. A section's first key is empty.
    pub async fn blocks(
        self,
        db: &mut Connection,
        section: Section,
        wanted: &[(i64, impl AsRef<[u8]>)],
    ) -> Result<Vec<Vec<u8>>> {
        let mut blocks = Vec::with_capacity(wanted.len());
        for wanted in wanted.chunks(KEYS_PER_QUERY) {
            // Parts are named in the text, so that the planner opens only those partitions.
            let parts: BTreeSet<String> = wanted.iter().map(|(part, _)| part.to_string()).collect();
            let rows = (0..wanted.len()).map(|at| format!("({at}, ${}, ${})", 2 * at + 1, 2 * at + 2));
            let mut select = query_as(AssertSqlSafe(format!(
                "SELECT wanted.column1, (
                     SELECT body FROM {} WHERE part IN ({}) AND part = wanted.column2 AND section = {}
                       AND first_key <= wanted.column3 ORDER BY first_key DESC LIMIT 1
                 ) FROM (VALUES {}) AS wanted",
                self.table(),
                Vec::from_iter(parts).join(", "),
                section as u8,
                Vec::from_iter(rows).join(", ")
            )));
            for (part, key) in wanted {
                select = select.bind(*part).bind(key.as_ref().to_vec());
            }
            let mut found: Vec<(i64, Option<Vec<u8>>)> = select.fetch_all(&mut *db).await?;
            found.sort_unstable_by_key(|(at, _)| *at);
            for (_, body) in found {
                blocks.push(body.ok_or(Dropped)?);
            }
        }
        Ok(blocks)
    }

    /// For each part and address, its entry.
    pub async fn find<T: Entry>(
        self,
        db: &mut Connection,
        wanted: &[(i64, Pubkey)],
    ) -> Result<Vec<Option<T>>> {
        let mut found = Vec::with_capacity(wanted.len());
        for wanted in wanted.chunks(KEYS_PER_QUERY) {
            for (body, (_, key)) in self.blocks(db, T::SECTION, wanted).await?.iter().zip(wanted) {
                let reached =
                    entries::<T>(body).find(|entry| !entry.as_ref().is_ok_and(|entry| entry.key() < *key));
                found.push(reached.transpose()?.filter(|entry| entry.key() == *key));
            }
        }
        Ok(found)
    }

    /// Up to `most` blocks from the one that would hold `key`, each with its place.
    pub async fn blocks_from(
        self,
        db: &mut Connection,
        part: i64,
        section: Section,
        key: &[u8],
        most: usize,
    ) -> Result<Vec<(i64, Vec<u8>)>> {
        let within = format!("{} WHERE part = {part} AND section = {}", self.table(), section as u8);
        let blocks: Vec<(i64, Vec<u8>)> = query_as(AssertSqlSafe(format!(
            "SELECT place, body FROM {within} AND first_key >= (
                 SELECT first_key FROM {within} AND first_key <= $1 ORDER BY first_key DESC LIMIT 1
             ) ORDER BY first_key LIMIT {most}"
        )))
        .bind(key.to_vec())
        .fetch_all(db)
        .await?;
        if blocks.is_empty() { Err(Dropped.into()) } else { Ok(blocks) }
    }

    /// The entries after `after` in the next `blocks` blocks. There are none only at the end.
    pub async fn after<T: Entry>(
        self,
        db: &mut Connection,
        part: i64,
        after: Option<Pubkey>,
        blocks: usize,
    ) -> Result<Vec<T>> {
        let key = after.map(|key| key.to_bytes().to_vec()).unwrap_or_default();
        let mut found = Vec::new();
        // The block that holds `after` may have nothing more.
        for (_, body) in self.blocks_from(db, part, T::SECTION, &key, blocks + 1).await? {
            for entry in entries::<T>(&body) {
                found.extend(Some(entry?).filter(|entry| Some(entry.key()) > after));
            }
        }
        Ok(found)
    }
}
