//! The index's records of the accounts that it holds to be open.

use anyhow::Result;
use borsh::BorshDeserialize;
use ionet_client::events::RootPosted;
use ionet_client::rewards::state::PAYABLE_ROOTS;
use ionet_client::{Deployment, Pubkey};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use super::{Claims, Key, Kind, Record, Ring};
use crate::database::{Amount, Connection, Packed, Raw, Total};

/// A kind's table, its key's columns, the columns of its record, and the condition that it is open.
fn table(kind: Kind) -> (&'static str, &'static str, &'static str, &'static str) {
    match kind {
        Kind::Class => ("classes", "address", "state", "TRUE"),
        Kind::Token => ("tokens", "mint", "state", "TRUE"),
        Kind::Claimant => ("claimants", "wallet", "destination, claimed", "TRUE"),
        Kind::Device => ("devices", "address", "state", "closed_at IS NULL"),
        Kind::Position => ("positions", "device, holder", "state", "TRUE"),
        Kind::Listing => ("listings", "device", "state", "TRUE"),
        Kind::Cluster => ("clusters", "address", "state", "closed_at IS NULL"),
        Kind::Lease => ("leases", "address", "state", "closed_at IS NULL"),
        Kind::Lot => ("lots", "address", "state", "TRUE"),
    }
}

/// The values of a key's columns.
fn columns(key: Key) -> Vec<Pubkey> {
    match key {
        Key::Network | Key::Distributor => Vec::new(),
        Key::Position { device, holder } => vec![device, holder],
        Key::Token { mint: id } | Key::Claimant { wallet: id } | Key::Listing { device: id } => vec![id],
        Key::Class(id) | Key::Device(id) | Key::Cluster(id) | Key::Lease(id) | Key::Lot(id) => vec![id],
    }
}

fn key_of(kind: Kind, row: &AnyRow) -> Result<Key> {
    let id = row.try_get::<Raw<Pubkey>, _>(0)?.0;
    Ok(match kind {
        Kind::Class => Key::Class(id),
        Kind::Token => Key::Token { mint: id },
        Kind::Claimant => Key::Claimant { wallet: id },
        Kind::Device => Key::Device(id),
        Kind::Position => Key::Position { device: id, holder: row.try_get::<Raw<Pubkey>, _>(1)?.0 },
        Kind::Listing => Key::Listing { device: id },
        Kind::Cluster => Key::Cluster(id),
        Kind::Lease => Key::Lease(id),
        Kind::Lot => Key::Lot(id),
    })
}

/// A claimant's comes without its sequence number, which is kept apart.
fn record_of(kind: Kind, row: &AnyRow) -> Result<Record> {
    fn state<T: BorshDeserialize>(row: &AnyRow) -> Result<T> {
        Ok(row.try_get::<Packed<T>, _>("state")?.0)
    }
    Ok(match kind {
        Kind::Class => Record::Class(state(row)?),
        Kind::Token => Record::Token(state(row)?),
        Kind::Claimant => {
            let (Raw(destination), Amount(claimed)) = (row.try_get("destination")?, row.try_get("claimed")?);
            Record::Claimant(Claims { sequence: 0, destination, claimed })
        }
        Kind::Device => Record::Device(state(row)?),
        Kind::Position => Record::Position(state(row)?),
        Kind::Listing => Record::Listing(state(row)?),
        Kind::Cluster => Record::Cluster(state(row)?),
        Kind::Lease => Record::Lease(state(row)?),
        Kind::Lot => Record::Lot(state(row)?),
    })
}

/// The next records of a kind, in the order of their keys. Claimants' lack their sequence numbers.
pub async fn page(
    db: &mut Connection,
    kind: Kind,
    after: Option<Key>,
    limit: usize,
) -> Result<Vec<(Key, Record)>> {
    let ((table, key, record, is_open), bound) = (table(kind), after.map(columns).unwrap_or_default());
    let places: Vec<String> = (1..=bound.len()).map(|at| format!("${at}")).collect();
    let rest = if bound.is_empty() { "TRUE".into() } else { format!("({key}) > ({})", places.join(", ")) };
    let sql = format!(
        "SELECT {key}, {record} FROM {table} WHERE {is_open} AND {rest} ORDER BY {key} LIMIT {limit}"
    );
    let select = bound.into_iter().fold(query(AssertSqlSafe(sql)), |select, id| select.bind(Raw(id)));
    select.fetch_all(db).await?.iter().map(|row| Ok((key_of(kind, row)?, record_of(kind, row)?))).collect()
}

/// Fills in the sequence numbers that [`page`] leaves out.
pub async fn number(
    db: &mut Connection,
    deployment: &Deployment,
    records: &mut [(Key, Record)],
) -> Result<()> {
    for (key, record) in records {
        if let Record::Claimant(claims) = record {
            claims.sequence = sequence(db, key.address(deployment)).await?.unwrap_or(0);
        }
    }
    Ok(())
}

/// Those of `keys`, which are of one kind, that the index does not hold to be open.
pub async fn lacking(db: &mut Connection, kind: Kind, mut keys: Vec<Key>) -> Result<Vec<Key>> {
    let (table, key, _, is_open) = table(kind);
    let first_column = key.split(',').next().unwrap_or(key);
    let mut firsts: Vec<Pubkey> = keys.iter().flat_map(|key| columns(*key).first().copied()).collect();
    firsts.sort_unstable();
    firsts.dedup();
    let select = format!("SELECT {key} FROM {table} WHERE {is_open} AND {first_column}");
    let mut held: Vec<Key> = db
        .fetch_among(&select, &firsts)
        .await?
        .iter()
        .map(|Whole(row)| key_of(kind, row))
        .collect::<Result<_>>()?;
    held.sort_unstable();
    keys.retain(|key| held.binary_search(key).is_err());
    Ok(keys)
}

struct Whole(AnyRow);

impl sqlx::FromRow<'_, AnyRow> for Whole {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self(row.clone()))
    }
}

pub async fn find(db: &mut Connection, deployment: &Deployment, key: Key) -> Result<Option<Record>> {
    let Some(kind) = key.kind() else {
        if key == Key::Distributor {
            return ring(db, deployment).await;
        }
        let network = query_scalar("SELECT state FROM network").fetch_optional(db).await?;
        return Ok(network.map(|Packed(network)| Record::Network(network)));
    };
    let ((table, key_columns, record, is_open), ids) = (table(kind), columns(key));
    let places: Vec<String> = (1..=ids.len()).map(|at| format!("${at}")).collect();
    let sql =
        format!("SELECT {record} FROM {table} WHERE {is_open} AND ({key_columns}) = ({})", places.join(", "));
    let select = ids.into_iter().fold(query(AssertSqlSafe(sql)), |select, id| select.bind(Raw(id)));
    let Some(row) = select.fetch_optional(&mut *db).await? else { return Ok(None) };
    let mut found = [(key, record_of(kind, &row)?)];
    number(db, deployment, &mut found).await?;
    let [(_, record)] = found;
    Ok(Some(record))
}

/// Whether any kind has more than `most` rows, open or not. It reads no more than that many.
pub async fn has_more_than(db: &mut Connection, most: usize) -> Result<bool> {
    for (table, ..) in Kind::ALL.map(table) {
        let beyond = query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1 OFFSET {most}")));
        if beyond.fetch_optional(&mut *db).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn ring(db: &mut Connection, deployment: &Deployment) -> Result<Option<Record>> {
    let Some(sequence) = sequence(db, deployment.distributor()).await? else { return Ok(None) };
    let newest_first: Vec<Packed<RootPosted>> =
        query_scalar("SELECT state FROM epochs WHERE vetoed_at IS NULL ORDER BY sequence DESC LIMIT $1")
            // One more, in case a veto follows.
            .bind(i64::try_from(PAYABLE_ROOTS + 1)?)
            .fetch_all(&mut *db)
            .await?;
    let roots = newest_first.into_iter().rev().map(|Packed(root)| root).collect();
    Ok(Some(Record::Distributor(Ring { sequence, claimed: Total::Claimed.read(db).await?, roots })))
}

async fn sequence(db: &mut Connection, account: Pubkey) -> Result<Option<u64>> {
    let select = query_scalar("SELECT sequence FROM sequences WHERE account = $1").bind(Raw(account));
    let found: Option<i64> = select.fetch_optional(db).await?;
    Ok(found.map(u64::try_from).transpose()?)
}
