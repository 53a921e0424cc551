//! How many devices are in each state, and what the available ones ask, by class and country.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::economics::{Checked, Overflow};
use sqlx::{query_as, query_scalar};

use super::states::Standing;
use crate::database::{Amount, Connection, Packed, Raw, Rows, Table, Utf8};
use crate::replies::DeviceState;

/// Stands for every class or every country. No name can hold a control character.
pub const ALL: &str = "\0";
const CENSUS: Table = Table { name: "census", key: &["class", "country", "kind"], others: &["state"] };

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub country: String,
    pub kind: String,
    pub class: String,
}

/// The arrays are in the order of [`DeviceState::ALL`].
#[derive(Clone, Copy, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Cell {
    pub devices: [u64; 8],
    pub processors: [u64; 8],
    /// Over the available processors.
    pub price_sum: u128,
    pub lowest_price: Option<u64>,
}

/// A device that joins a cell, or leaves it.
#[derive(Clone, Copy)]
struct Move {
    joins: bool,
    state: DeviceState,
    processors: u8,
    price: u64,
}

impl Cell {
    pub fn available(&self) -> u64 {
        self.devices[DeviceState::Available as usize]
    }

    /// Returns whether `lowest_price` may now be too low.
    fn apply(&mut self, Move { joins, state, processors, price }: Move) -> Result<bool, Overflow> {
        fn step<T: Checked>(sum: T, part: T, joins: bool) -> Result<T, Overflow> {
            if joins { sum.plus(part) } else { sum.minus(part) }
        }
        let at = state as usize;
        self.devices[at] = step(self.devices[at], 1, joins)?;
        self.processors[at] = step(self.processors[at], processors.into(), joins)?;
        if state != DeviceState::Available {
            return Ok(false);
        }
        self.price_sum = step(self.price_sum, u128::from(price) * u128::from(processors), joins)?;
        self.lowest_price = self.lowest_price.into_iter().chain(joins.then_some(price)).min();
        Ok(!joins && self.lowest_price == Some(price))
    }
}

type Row = (Utf8, Utf8, String, Packed<Cell>);

fn cell((Utf8(class), Utf8(country), kind, Packed(cell)): Row) -> (Key, Cell) {
    (Key { class, country, kind }, cell)
}

/// One cell for each class in a country, or in [`ALL`] of them.
pub async fn classes_in(db: &mut Connection, country: &str) -> Result<Vec<(Key, Cell)>> {
    let select =
        query_as("SELECT class, country, kind, state FROM census WHERE country = $1").bind(Raw(country));
    Ok(select.fetch_all(db).await?.into_iter().map(cell).filter(|(key, _)| key.class != ALL).collect())
}

/// One cell for each country of a class. For [`ALL`] classes, there is one for each kind.
pub async fn countries_of(db: &mut Connection, class: &str) -> Result<Vec<(Key, Cell)>> {
    let select = query_as("SELECT class, country, kind, state FROM census WHERE class = $1").bind(Raw(class));
    Ok(select.fetch_all(db).await?.into_iter().map(cell).filter(|(key, _)| key.country != ALL).collect())
}

#[derive(Default)]
pub(super) struct Changes(BTreeMap<Key, Vec<Move>>);

impl Changes {
    pub fn replace(&mut self, old: Option<&Standing>, new: &Standing) {
        let counted = |row: &Standing| (row.state, row.price, row.country.clone(), row.kind.clone());
        if old.map(counted) == Some(counted(new)) {
            return;
        }
        for (row, joins) in old.map(|old| (old, false)).into_iter().chain([(new, true)]) {
            let change = Move { joins, state: row.state, processors: row.processors, price: row.price };
            for (class, country) in [(&*row.class, &*row.country), (&*row.class, ALL), (ALL, &*row.country)] {
                let key = Key { class: class.into(), country: country.into(), kind: row.kind.clone() };
                self.0.entry(key).or_default().push(change);
            }
        }
    }

    /// `device_states` must have the new rows already.
    pub async fn write(self, db: &mut Connection) -> Result<()> {
        let countries = Vec::from_iter(BTreeSet::from_iter(self.0.keys().map(|key| key.country.clone())));
        let stored = db
            .fetch_among("SELECT class, country, kind, state FROM census WHERE country", &countries)
            .await?;
        let mut cells: BTreeMap<Key, Cell> = stored.into_iter().map(cell).collect();
        let (mut kept, mut emptied) = (Rows::default(), Rows::default());
        // Backwards, so that a country's classes come before its total.
        for (key, moves) in self.0.into_iter().rev() {
            let (mut cell, mut lost_lowest) = (cells.get(&key).copied().unwrap_or_default(), false);
            for change in moves {
                lost_lowest |= cell.apply(change)?;
            }
            if cell.available() == 0 {
                cell.lowest_price = None;
            } else if lost_lowest && key.class == ALL {
                let later = cells.range(&key..).filter(|(other, _)| **other != key);
                let classes =
                    later.take_while(|(other, _)| other.country == key.country && other.kind == key.kind);
                cell.lowest_price = classes.filter_map(|(_, class)| class.lowest_price).min();
            } else if lost_lowest {
                cell.lowest_price = lowest_price(db, &key).await?;
            }
            let (class, country, kind) = (Raw(&key.class), Raw(&key.country), key.kind.as_str());
            if cell == Cell::default() {
                emptied.push(&[&class, &country, &kind]);
            } else {
                kept.push(&[&class, &country, &kind, &Packed(cell)]);
            }
            cells.insert(key, cell);
        }
        db.delete(CENSUS, &emptied).await?;
        Ok(db.upsert(CENSUS, &kept).await?)
    }
}

async fn lowest_price(db: &mut Connection, key: &Key) -> Result<Option<u64>> {
    let select = if key.country == ALL {
        query_scalar(
            "SELECT price FROM device_states WHERE state = 'available' AND class = $1 AND kind = $2
             ORDER BY price, device LIMIT 1",
        )
    } else {
        query_scalar(
            "SELECT price FROM device_states WHERE state = 'available' AND country = $1 AND class = $2 AND kind = $3
             ORDER BY price, device LIMIT 1",
        )
        .bind(Raw(&key.country))
    };
    let lowest: Option<Amount> = select.bind(Raw(&key.class)).bind(&key.kind).fetch_optional(db).await?;
    Ok(lowest.map(|Amount(price)| price))
}
