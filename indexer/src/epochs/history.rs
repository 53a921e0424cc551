//! One device's or wallet's entries over time.

use std::collections::HashMap;

use anyhow::Result;
use ionet_client::Pubkey;
use ionet_client::api::Page;
use ionet_client::epoch::{DeviceLine, RewardProof};

use super::file::{File, Stage};
use super::record::Record;
use super::rollup::{day_of_part, parts_of_days};
use super::shelf::{Entry, Shelf};
use crate::database::Connection;

/// The pending root's file, and one that has just matured.
const NOT_ROLLED_UP: i64 = 2;
/// Each is a partition, and PostgreSQL takes over 100 ms to plan a query of 200.
const PARTS_PER_PAGE: usize = 50;

/// A page of hours or days, newest first. One in which the address has no entry is left out.
pub struct Stretch<T> {
    pub entries: Vec<(u32, T)>,
    /// The last hour or day that was read, if there are older ones.
    pub next: Option<u32>,
}

impl<T> Stretch<T> {
    pub fn page<Item>(self, item: impl FnMut((u32, T)) -> Item) -> Page<Item> {
        Page {
            items: self.entries.into_iter().map(item).collect(),
            next: self.next.map(|next| next.to_string()),
        }
    }
}

async fn stretch<T: Entry>(
    db: &mut Connection,
    shelf: Shelf,
    key: Pubkey,
    mut parts: Vec<(u32, i64)>,
    most: usize,
) -> Result<Stretch<T>> {
    let most = most.min(PARTS_PER_PAGE);
    let has_more = parts.len() > most;
    parts.truncate(most);
    let found = shelf.find(db, &Vec::from_iter(parts.iter().map(|(_, part)| (*part, key)))).await?;
    let entries =
        parts.iter().zip(found).filter_map(|((number, _), entry)| Some((*number, entry?))).collect();
    Ok(Stretch { entries, next: parts.last().filter(|_| has_more).map(|(number, _)| *number) })
}

/// The `DeviceLine`s or `WalletLine`s of up to `most` posted hours, a pending one included.
pub async fn hours<T: Entry>(
    db: &mut Connection,
    key: Pubkey,
    span: [u32; 2],
    most: usize,
) -> Result<Stretch<T>> {
    let files = File::kept(db, span, i64::try_from(most)? + 1).await?;
    stretch(db, Shelf::Hours, key, files.iter().map(|file| (file.hour, file.part)).collect(), most).await
}

/// The `DeviceDay`s or `WalletDay`s of up to `most` days.
pub async fn days<T: Entry>(
    db: &mut Connection,
    key: Pubkey,
    span: [u32; 2],
    most: usize,
) -> Result<Stretch<T>> {
    let parts = Shelf::Days.live(db, parts_of_days(span), i64::try_from(most)? + 1).await?;
    let parts = parts.into_iter().map(|part| Ok((day_of_part(part)?, part))).collect::<Result<_>>()?;
    stretch(db, Shelf::Days, key, parts, most).await
}

/// The newest matured hour whose file is indexed, and the wallet's lifetime total and path in it.
pub async fn claim(
    db: &mut Connection,
    newest_matured: Option<u32>,
    wallet: &Pubkey,
) -> Result<Option<(u32, Option<RewardProof>)>> {
    let Some(file) = File::kept(db, [0, newest_matured.unwrap_or(0)], 1).await?.pop() else {
        return Ok(None);
    };
    Ok(Some((file.hour, file.reward_proof(db, wallet).await?)))
}

/// The devices' records, as of the hours that have been rolled up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Records {
    /// It counts those hours, and is 0 before the first.
    pub part: i64,
    pub newest_hour: u32,
}

impl Records {
    pub async fn open(db: &mut Connection) -> Result<Self> {
        let (part, hour): (Option<i64>, Option<i64>) = sqlx::query_as(
            "SELECT (SELECT MAX(part) FROM parts WHERE shelf = 'record_blocks' AND live = 1),
                    (SELECT MAX(hour) FROM epoch_files WHERE stage = 1)",
        )
        .fetch_one(db)
        .await?;
        Ok(Self { part: part.unwrap_or(0), newest_hour: hour.unwrap_or(0).try_into()? })
    }

    /// A device that has had no line has an empty record.
    pub async fn of(self, db: &mut Connection, devices: &[Pubkey]) -> Result<Vec<Record>> {
        if self.part == 0 {
            return Ok(vec![Record::default(); devices.len()]);
        }
        let wanted = Vec::from_iter(devices.iter().map(|device| (self.part, *device)));
        Ok(Shelf::Records.find(db, &wanted).await?.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// The same, for devices that are in order and close together.
    pub async fn of_run(self, db: &mut Connection, devices: &[Pubkey]) -> Result<Vec<Record>> {
        let mut records = self.of(db, &devices[..devices.len().min(1)]).await?;
        while let Some(rest) = devices.get(records.len()..).filter(|rest| !rest.is_empty()) {
            let (after, blocks) = (Some(devices[records.len() - 1]), rest.len().div_ceil(8));
            let read: Vec<Record> = if self.part == 0 {
                Vec::new()
            } else {
                Shelf::Records.after(db, self.part, after, blocks).await?
            };
            let covered =
                read.last().map_or(rest.len(), |last| rest.partition_point(|key| *key <= last.device));
            let record = |key| read.binary_search_by_key(key, Record::key).map(|at| read[at].clone());
            records.extend(rest[..covered].iter().map(|key| record(key).unwrap_or_default()));
            if covered == 0 {
                records.extend(self.of(db, &rest[..1]).await?);
            }
        }
        Ok(records)
    }
}

/// Each device's line in the last posted hour that has one, unless that is past the retention.
pub async fn latest_lines(
    db: &mut Connection,
    devices: &[Pubkey],
    records: &[Record],
) -> Result<Vec<Option<(u32, DeviceLine)>>> {
    let mut latest = vec![None; devices.len()];
    let mut files: HashMap<u32, File> = HashMap::new();
    let mut choices = Vec::new();
    for file in File::kept(db, [0, u32::MAX], NOT_ROLLED_UP).await? {
        files.insert(file.hour, file);
        choices.extend((file.stage == Stage::Loaded).then_some(Some(file.hour)));
    }
    let older =
        records.iter().map(|record| record.latest_hour).filter(|hour| *hour > 0 && !files.contains_key(hour));
    let older = Vec::from_iter(older.map(|hour| hour.to_string()));
    if !older.is_empty() {
        let kept =
            File::select(db, &format!("hour IN ({}) AND stage < 2", older.join(", ")), &[], i64::MAX).await?;
        files.extend(kept.into_iter().map(|file| (file.hour, file)));
    }
    // The hours that no record has yet, newest first, and then the one that each record names.
    for choice in choices.into_iter().chain([None]) {
        let file_of = |at: usize| files.get(&choice.unwrap_or(0).max(records[at].latest_hour)).copied();
        let open = (0..devices.len()).filter(|at| latest[*at].is_none());
        let open = Vec::from_iter(open.filter_map(|at| Some((at, file_of(at)?))));
        let wanted = Vec::from_iter(open.iter().map(|(at, file)| (file.part, devices[*at])));
        for ((at, file), line) in open.into_iter().zip(Shelf::Hours.find::<DeviceLine>(db, &wanted).await?) {
            latest[at] = line.map(|line| (file.hour, line));
        }
    }
    Ok(latest)
}
