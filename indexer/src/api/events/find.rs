//! Choosing events, by index, and reading them with their context.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use ionet_client::events::Event;
use ionet_client::market::state::{Cluster, Lease};
use ionet_client::{Pubkey, Signature};
use serde::Deserialize;
use serde::de::Error;
use sqlx::query_scalar;

use super::decode::decode;
use super::layout::LAYOUT;
use crate::api::input::SCAN_ROWS;
use crate::api::select::{Key, Select};
use crate::database::{Connection, Packed, Raw};
use crate::replies::{DecodedEvent, Order};
use crate::view::Chain;

/// Events' names, written with commas between them. None means all.
#[derive(Clone, Default)]
pub struct Names(BTreeSet<&'static str>);

impl Names {
    pub fn allow(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.contains(name)
    }
}

impl<const N: usize> From<[&'static str; N]> for Names {
    fn from(names: [&'static str; N]) -> Self {
        Self(names.into())
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let known = |name: &str| {
            LAYOUT.events.get_key_value(name).map(|(name, _)| name.as_str()).ok_or_else(|| {
                let names: Vec<&str> = LAYOUT.events.keys().map(String::as_str).collect();
                D::Error::custom(format!("there is no event `{name}`; the events are {}", names.join(", ")))
            })
        };
        String::deserialize(deserializer)?.split(',').map(known).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Clone)]
pub struct Filter {
    pub names: Names,
    /// An account or wallet that the events concern.
    pub address: Option<Pubkey>,
}

/// Where to look: past the id `after`, in that order.
#[derive(Clone, Copy)]
pub struct Span {
    pub order: Order,
    pub after: Option<i64>,
}

impl Span {
    fn of(self, sql: &'static str, group: Option<Key>, id: &'static str) -> Select {
        let start = if self.order == Order::Oldest { 0 } else { i64::MAX };
        Select::new(sql).past(self.order, group, &[Key::Number(id, self.after.unwrap_or(start))])
    }
}

impl Filter {
    /// Up to `limit` ids in order, and the id to go on after, unless there are surely no more.
    pub async fn find(&self, db: &mut Connection, span: Span, limit: u32) -> Result<(Vec<i64>, Option<i64>)> {
        let (wanted, mut scanned_to) = (i64::from(limit) + 1, None);
        let mut ids: Vec<(i64,)> = Vec::new();
        match (self.address, self.names.0.is_empty()) {
            (None, true) => ids = span.of("SELECT id FROM events", None, "id").first(wanted).rows(db).await?,
            (None, false) => {
                for &name in &self.names.0 {
                    let select = span.of("SELECT id FROM events", Some(Key::Text("name", name)), "id");
                    ids.extend(select.first(wanted).rows::<(i64,)>(db).await?);
                }
                ids.sort_unstable_by_key(|&(id,)| if span.order == Order::Oldest { id } else { -id });
            }
            (Some(address), all_names) => {
                let sql = "SELECT event, (SELECT name FROM events WHERE id = event) FROM event_subjects";
                let select = span.of(sql, Some(Key::Address("subject", address)), "event");
                let most = if all_names { wanted } else { SCAN_ROWS };
                let rows: Vec<(i64, String)> = select.first(most).rows(db).await?;
                scanned_to = rows.get(usize::try_from(most)? - 1).map(|&(id, _)| id);
                ids.extend(rows.iter().filter(|(_, name)| self.names.allow(name)).map(|&(id, _)| (id,)));
            }
        }
        let has_more = ids.len() > limit as usize;
        let ids: Vec<i64> = ids.into_iter().take(limit as usize).map(|(id,)| id).collect();
        let next = if has_more { ids.last().copied() } else { scanned_to };
        Ok((ids, next))
    }
}

pub async fn newest_id(db: &mut Connection) -> sqlx::Result<i64> {
    query_scalar("SELECT COALESCE(MAX(id), 0) FROM events").fetch_one(db).await
}

pub struct Stored {
    pub id: i64,
    pub slot: i64,
    pub signature: Signature,
    pub ordinal: i64,
    pub event: Event,
    /// For an event of a lease, as that is now.
    pub lease: Option<Lease>,
}

/// The events with these ids, in the same order.
pub async fn load(db: &mut Connection, ids: &[i64]) -> Result<Vec<Stored>> {
    type Row = (i64, i64, Raw<Signature>, i64, String, Vec<u8>, Option<Packed<Lease>>);
    let select = Select::new(
        "SELECT id, slot, signature, ordinal, name, body, (SELECT state FROM leases WHERE address = account)
         FROM events WHERE id",
    );
    let rows: Vec<Row> = select.among(ids.iter().copied()).rows(db).await?;
    let mut rows: HashMap<i64, Row> = rows.into_iter().map(|row| (row.0, row)).collect();
    let stored = |id: &i64| {
        let (id, slot, Raw(signature), ordinal, name, body, lease) = rows.remove(id)?;
        let event = Event::from_body(&name, &body)?;
        Some(Stored { id, slot, signature, ordinal, event, lease: lease.map(|Packed(lease)| lease) })
    };
    ids.iter().map(stored).collect::<Option<_>>().context("a stored event cannot be read")
}

impl Stored {
    fn cluster(&self) -> Option<Pubkey> {
        match self.event {
            Event::ClusterOpened(_) | Event::ClusterChanged(_) => Some(self.event.stamp().account),
            _ => self.lease.as_ref().map(|lease| lease.cluster),
        }
    }
}

/// The events with these ids as JSON, in the same order.
pub async fn describe(db: &mut Connection, chain: &Chain, ids: &[i64]) -> Result<Vec<DecodedEvent>> {
    let events = load(db, ids).await?;
    let clusters: BTreeSet<Pubkey> = events.iter().filter_map(Stored::cluster).collect();
    let select = Select::new("SELECT address, state FROM clusters WHERE address");
    let clusters: Vec<(Raw<Pubkey>, Packed<Cluster>)> =
        select.among(clusters.into_iter().map(Raw)).rows(db).await?;
    let mints: HashMap<_, _> =
        clusters.into_iter().map(|(Raw(at), Packed(cluster))| (at, cluster.mint)).collect();

    let select =
        Select::new("SELECT event, subject FROM event_subjects WHERE event").among(ids.iter().copied());
    let mut subjects: HashMap<i64, Vec<String>> = HashMap::new();
    for (id, Raw(subject)) in select.text("ORDER BY event, subject").rows::<(i64, Raw<Pubkey>)>(db).await? {
        subjects.entry(id).or_default().push(subject.to_string());
    }

    let describe = |stored: Stored| {
        let (name, stamp, cluster) = (stored.event.name(), stored.event.stamp(), stored.cluster());
        let mint = match &stored.event {
            Event::LotChanged(lot) => Some(&lot.mint),
            _ => cluster.and_then(|cluster| mints.get(&cluster)),
        };
        let token = mint.map(|mint| chain.token(mint)).transpose()?;
        Ok(DecodedEvent {
            id: stored.id,
            slot: stored.slot,
            signature: stored.signature.to_string(),
            ordinal: stored.ordinal,
            time: stamp.time,
            program: LAYOUT.events.get(name).copied().context("no IDL has the event")?.into(),
            name: name.into(),
            account: stamp.account.to_string(),
            sequence: stamp.sequence,
            concerns: subjects.remove(&stored.id).unwrap_or_default(),
            cluster: cluster.map(|cluster| cluster.to_string()),
            mint: mint.map(Pubkey::to_string),
            symbol: token.map(|token| token.terms.symbol()),
            data: decode(name, &stored.event.body(), token.map(|token| token.decimals))?,
        })
    };
    events.into_iter().map(describe).collect()
}
