//! Recorded events, applied with no chain.

use ionet_client::Pubkey;
use ionet_client::events::{Event, LeaseAction};
use ionet_indexer::apply::{Batch, Gap, Located, apply};
use ionet_indexer::database::{Database, Raw, Utf8};
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};

use crate::recording::recorded_events;
use crate::storage::Storage;

const TABLES: [&str; 16] = [
    "events",
    "event_subjects",
    "sequences",
    "totals",
    "network",
    "classes",
    "tokens",
    "devices",
    "positions",
    "slashes",
    "claimants",
    "listings",
    "clusters",
    "leases",
    "lots",
    "inference_batches",
];

async fn open(storage: &Storage) -> Database {
    Database::open(&storage.url(), &[1; 32]).await.unwrap()
}

async fn commit(database: &Database, events: &[Located]) -> anyhow::Result<usize> {
    let mut db = database.write().await?;
    let applied = apply(&mut db, &Batch { events: events.into(), ..Batch::default() }).await?;
    db.commit().await?;
    Ok(applied.len())
}

/// Every row, in a form that is the same on both engines.
async fn contents(database: &Database) -> Vec<String> {
    let (mut db, mut lines) = (database.read().await.unwrap(), Vec::new());
    for table in TABLES {
        for row in query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch_all(&mut *db).await.unwrap() {
            let present = row.values.iter().map(|value| (!sqlx::Value::is_null(value)).then_some(value));
            lines.push(format!("{table} {:?}", present.collect::<Vec<_>>()));
        }
    }
    lines.sort();
    lines
}

async fn after_one_batch(events: &[Located]) -> Vec<String> {
    let storage = Storage::sqlite();
    let database = open(&storage).await;
    assert_eq!(commit(&database, events).await.unwrap(), events.len());
    contents(&database).await
}

async fn the_rows_are_the_same_however_batches_are_cut_and_repeated(storage: Storage) {
    let (database, events) = (open(&storage).await, recorded_events());
    let reopened = |one: &&Located| matches!(&one.event, Event::LotChanged(lot) if lot.stamp.sequence == 1);
    let mut lots: Vec<_> = events.iter().filter(reopened).map(|one| one.event.stamp().account).collect();
    lots.sort();
    assert!(lots.windows(2).any(|pair| pair[0] == pair[1]), "no lot's count starts again");

    let mut done = 0;
    for size in [1, 1, 2, 1, 7].into_iter().cycle() {
        let end = events.len().min(done + size);
        // Each batch brings everything before it again, and its own events twice.
        let batch = [&events[..end], &events[done..end]].concat();
        assert_eq!(commit(&database, &batch).await.unwrap(), end - done);
        done = end;
        if done == events.len() {
            break;
        }
    }
    assert_eq!(contents(&database).await, after_one_batch(&events).await);
}

async fn a_missing_event_of_any_account_fails_its_whole_batch(storage: Storage) {
    let (database, events) = (open(&storage).await, recorded_events());
    let (mut tried, empty) = (Vec::new(), contents(&database).await);
    for (at, missing) in events.iter().enumerate() {
        let (name, lost) = (missing.event.name(), missing.event.stamp());
        let next =
            events[at + 1..].iter().map(|one| one.event.stamp()).find(|stamp| stamp.account == lost.account);
        if next.is_some_and(|next| next.sequence > lost.sequence) && !tried.contains(&name) {
            tried.push(name);
            let error = commit(&database, &[&events[..at], &events[at + 1..]].concat()).await.unwrap_err();
            let gap = error.downcast_ref::<Gap>().unwrap_or_else(|| panic!("without {name}: {error:#}"));
            assert_eq!((gap.stamp.account, gap.expected), (lost.account, lost.sequence));
        }
    }
    for name in
        ["StakeChanged", "PayoutChanged", "ListingChanged", "ClusterChanged", "LeaseChanged", "LotChanged"]
    {
        assert!(tried.contains(&name), "{name} is not among {tried:?}");
    }
    assert_eq!(contents(&database).await, empty);
}

async fn events_are_kept_whole_and_found_by_whom_they_concern(storage: Storage) {
    let (database, events) = (open(&storage).await, recorded_events());
    commit(&database, &events).await.unwrap();
    let mut db = database.read().await.unwrap();
    let logged: Vec<(i64, String, Vec<u8>)> =
        query_as("SELECT id, name, body FROM events ORDER BY id").fetch_all(&mut *db).await.unwrap();
    let logged =
        logged.iter().map(|(id, name, body)| format!("{id} {:?}", Event::from_body(name, body).unwrap()));
    let given = (1..).zip(&events).map(|(id, one)| format!("{id} {:?}", one.event));
    assert_eq!(logged.collect::<Vec<_>>(), given.collect::<Vec<_>>());

    let mut names_of = async |select: &'static str| {
        let Raw(subject): Raw<Pubkey> = query_scalar(select).fetch_one(&mut *db).await.unwrap();
        let names = "SELECT DISTINCT name FROM event_subjects JOIN events ON id = event WHERE subject = $1";
        let mut names: Vec<String> =
            query_scalar(names).bind(Raw(subject)).fetch_all(&mut *db).await.unwrap();
        names.sort();
        names.join(" ")
    };
    assert_eq!(
        names_of("SELECT renter FROM clusters").await,
        "ClusterChanged ClusterOpened LeaseChanged LeaseReserved LotChanged"
    );
    assert_eq!(
        names_of("SELECT address FROM devices").await,
        "DeviceRegistered LeaseChanged LeaseReserved ListingChanged LotChanged PoolFunded StakeChanged"
    );
    assert!(names_of("SELECT owner FROM devices").await.contains("PayoutChanged PoolFunded RewardClaimed"));
}

async fn a_nul_in_a_strangers_text_is_stored(storage: Storage) {
    let (database, mut events, text) = (open(&storage).await, recorded_events(), "a\0b\\'\u{1f980}");
    for one in &mut events {
        match &mut one.event {
            Event::DeviceRegistered(event) => (event.name, event.place.country) = (text.into(), [0, 0xff]),
            Event::LeaseChanged(event) if event.action == LeaseAction::Ready => {
                event.action = LeaseAction::Declined { reason: text.into() };
            }
            _ => {}
        }
    }
    commit(&database, &events).await.unwrap();
    let stored = query_scalar("SELECT decline_text FROM leases");
    let stored: Utf8 = stored.fetch_one(&mut *database.read().await.unwrap()).await.unwrap();
    assert_eq!(stored.0, text);
}

on_both_engines!(
    the_rows_are_the_same_however_batches_are_cut_and_repeated,
    a_missing_event_of_any_account_fails_its_whole_batch,
    events_are_kept_whole_and_found_by_whom_they_concern,
    a_nul_in_a_strangers_text_is_stored,
);
