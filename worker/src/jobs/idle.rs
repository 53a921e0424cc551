//! Noticing that a job has been forgotten.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ionet_sandbox::{Activity, Sandbox};

use super::Job;
use crate::inventory::Inventory;

const LONGEST_SAMPLE: Duration = Duration::from_secs(60);
/// A notebook server with a tab open stays under both of these.
const BUSY_SHARE_OF_A_CORE: f64 = 0.05;
const BUSY_BYTES_PER_SECOND: f64 = 2_048.0;

pub struct Idleness {
    limit: Duration,
    busy_at: Instant,
    sampled_at: Instant,
    last: Activity,
}

impl Idleness {
    pub fn new(seconds: u32) -> Self {
        let now = Instant::now();
        Self {
            limit: Duration::from_secs(seconds.into()),
            busy_at: now,
            sampled_at: now,
            last: Activity::default(),
        }
    }
}

impl Job {
    pub(super) fn note_use(&self) {
        self.was_used.store(true, Ordering::Relaxed);
    }

    /// Call it often. What cannot be measured counts as work.
    pub(super) async fn has_been_idle(&self, sandbox: &Sandbox, idleness: &mut Idleness) -> bool {
        let time = idleness.sampled_at.elapsed();
        if time < LONGEST_SAMPLE.min(idleness.limit / 4) {
            return false;
        }
        let (now, last) = (sandbox.activity().await.ok(), idleness.last);
        let is_quiet = now.is_some_and(|now| {
            now.processor_time.abs_diff(last.processor_time) < time.mul_f64(BUSY_SHARE_OF_A_CORE)
                && (now.network_bytes.abs_diff(last.network_bytes) as f64)
                    < time.as_secs_f64() * BUSY_BYTES_PER_SECOND
        });
        (idleness.sampled_at, idleness.last) = (Instant::now(), now.unwrap_or(last));
        if self.was_used.swap(false, Ordering::Relaxed) || !is_quiet || self.a_card_is_busy().await {
            idleness.busy_at = Instant::now();
        }
        idleness.busy_at.elapsed() >= idleness.limit
    }

    async fn a_card_is_busy(&self) -> bool {
        let uuids = Vec::from_iter(self.shared.host.share.gpus.iter().map(|gpu| gpu.uuid.clone()));
        let look = move || {
            !uuids.is_empty() && Inventory::read().with_only(&uuids).gpus.iter().any(|gpu| gpu.is_busy)
        };
        tokio::task::spawn_blocking(look).await.unwrap_or(true)
    }
}
