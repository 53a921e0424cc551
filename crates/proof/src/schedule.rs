//! The durations of a window.

use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::InvalidParameters;

/// One processor's share of the span: about 80 MB a second of H100-sized openings.
const OPENING_INTERVAL: Duration = Duration::from_micros(1_500);
/// A larger fleet shares the same 25 minutes, so that a window always fits in an hour.
const MOST_PACED_PROCESSORS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Schedule {
    /// From the fill secret to the memory secret.
    pub fill_ms: u32,
    /// How long each phase's steps run, and the least time that a rate is divided by.
    pub work_ms: u32,
    /// How long after `work_ms` a commit still counts.
    pub grace_ms: u32,
    /// From a phase's commit deadline to whatever follows.
    pub rest_ms: u32,
    /// From publishing the root of all commits to reading the slot hash, so that the slot is a later one.
    pub seal_ms: u32,
    /// How long a device has to upload its openings, from its turn.
    pub opening_ms: u32,
    /// Whether a phase ends once every device has answered. No device gains time by it.
    pub ends_phases_early: bool,
}

impl Schedule {
    /// Secrets at 0, 10, 15 and 21 seconds.
    pub const STANDARD: Self = Self {
        fill_ms: 10_000,
        work_ms: 4_000,
        grace_ms: 500,
        rest_ms: 500,
        seal_ms: 1_000,
        opening_ms: 120_000,
        ends_phases_early: false,
    };

    /// About two seconds when all answer, with deadlines that an overloaded machine still meets.
    pub const LOCAL: Self = Self {
        fill_ms: 10_000,
        work_ms: 600,
        grace_ms: 7_400,
        rest_ms: 0,
        seal_ms: 400,
        opening_ms: 30_000,
        ends_phases_early: true,
    };

    /// How long the oracle may take to anchor the root of all commits and read a later slot's hash.
    pub const SLOT_HASH_TIMEOUT: Duration = Duration::from_secs(60);

    pub fn validate(&self) -> Result<(), InvalidParameters> {
        if self.work_ms == 0 || self.longest_window(u64::MAX) > Duration::from_hours(1) {
            return Err(InvalidParameters::Schedule);
        }
        Ok(())
    }

    pub fn fill(&self) -> Duration {
        milliseconds(self.fill_ms)
    }

    pub fn work(&self) -> Duration {
        milliseconds(self.work_ms)
    }

    /// A commit that arrives later than this after its secret is void.
    pub fn commit_deadline(&self) -> Duration {
        self.work() + milliseconds(self.grace_ms)
    }

    pub fn phase(&self) -> Duration {
        self.commit_deadline() + milliseconds(self.rest_ms)
    }

    pub fn seal(&self) -> Duration {
        milliseconds(self.seal_ms)
    }

    pub fn opening(&self) -> Duration {
        milliseconds(self.opening_ms)
    }

    /// From the fill secret to reading the slot hash, when nothing is late.
    pub fn timed_phases(&self) -> Duration {
        self.fill() + 2 * self.phase() + self.seal()
    }

    /// How long the oracle waits for a gateway's overdue word before it takes the blame.
    pub fn gateway_patience(&self) -> Duration {
        self.phase()
    }

    /// How long after the fill secret a worker keeps its dataset for the sampling secret. Of the allowances,
    /// one is for the last commits, one for their tree and one for the secret's way to the worker.
    pub fn longest_hold(&self) -> Duration {
        self.timed_phases() + Self::SLOT_HASH_TIMEOUT + 3 * self.gateway_patience()
    }

    /// The time over which the turns to upload are spread, when this many processors have committed.
    pub fn opening_span(&self, processors: u64) -> Duration {
        OPENING_INTERVAL * processors.min(MOST_PACED_PROCESSORS) as u32
    }

    /// How long after the sampling secret a turn may still begin, if the oracle has fallen behind.
    pub fn last_turn(&self, processors: u64) -> Duration {
        self.opening_span(processors) + self.opening()
    }

    /// The most that a window can last, from handing gateways the roster to the last opening.
    pub fn longest_window(&self, processors: u64) -> Duration {
        let last_upload = self.opening() + self.gateway_patience();
        self.gateway_patience() + self.longest_hold() + self.last_turn(processors) + last_upload
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::STANDARD
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
