//! The durations of a window.

use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::InvalidParameters;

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
    /// How long devices have to upload their openings.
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

    pub fn validate(&self) -> Result<(), InvalidParameters> {
        if self.work_ms == 0 || self.longest_window() > Duration::from_hours(1) {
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

    pub fn longest_window(&self) -> Duration {
        self.fill() + 2 * self.phase() + self.seal() + self.opening()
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
