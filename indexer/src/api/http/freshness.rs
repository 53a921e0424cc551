//! How far the index had read, and how far behind that was, which every reply says.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::{HeaderName, HeaderValue};
use serde::Serialize;
use tokio::time::timeout;

use crate::database::Database;
use crate::health::{Standing, standing};

/// With the database down, the app's files are still served.
const PATIENCE: Duration = Duration::from_secs(2);

pub const HEADERS: [(&str, &str); 4] = [
    ("x-indexed-slot", "How far the index had read, at least; 0 until its first pass is over"),
    ("x-indexed-time", "The chain's time at that slot"),
    ("x-lag-slots", "How far the newest slot that the writer has seen is past that one"),
    ("x-lag-seconds", "The same in seconds, plus the time since the writer saw it"),
];

#[derive(Clone, Copy, Default, Serialize)]
pub struct Freshness {
    slot: i64,
    time: i64,
    lag_slots: i64,
    lag_seconds: i64,
}

impl Freshness {
    async fn read(database: &Database) -> sqlx::Result<Self> {
        let Standing { indexed, lag_slots, lag_seconds, .. } = standing(&mut *database.read().await?).await?;
        let (slot, time) = indexed.unwrap_or_default();
        Ok(Self { slot, time, lag_slots, lag_seconds })
    }

    pub fn headers(self) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
        let names = HEADERS.map(|(name, _)| HeaderName::from_static(name));
        names.into_iter().zip([self.slot, self.time, self.lag_slots, self.lag_seconds].map(HeaderValue::from))
    }
}

/// For the replies that must not or cannot ask the database. Its own age counts as lag.
#[derive(Default)]
pub struct LastKnown(Mutex<Option<(Instant, Freshness)>>);

impl LastKnown {
    pub fn get(&self) -> Freshness {
        let Some((read_at, read)) = *self.0.lock().expect("nothing panics under this lock") else {
            return Freshness::default();
        };
        Freshness {
            lag_seconds: read.lag_seconds.saturating_add_unsigned(read_at.elapsed().as_secs()),
            ..read
        }
    }

    pub async fn refresh(&self, database: &Database) -> Freshness {
        let Ok(Ok(read)) = timeout(PATIENCE, Freshness::read(database)).await else { return self.get() };
        *self.0.lock().expect("nothing panics under this lock") = Some((Instant::now(), read));
        read
    }
}
