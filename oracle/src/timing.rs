//! Who opens an hour's window, and when.

use std::ops::Range;
use std::time::Duration;

use ionet_client::economics::hours::{HOUR, MINUTE};
use ionet_client::{Commitment, Pubkey};
use ionet_proof::Schedule;

/// However large the fleet, the leader's moment is drawn from at least this many seconds.
const SHORTEST_LEAD: u32 = 10 * MINUTE;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub schedule: Schedule,
    /// The other oracles take over, in turn, from this many seconds into the hour.
    pub takeover: u32,
    /// No turn reaches past this many seconds into the hour.
    pub latest_window: u32,
    /// No window opens this soon after the oracle starts, so that workers can reconnect.
    pub warm_up: Duration,
    /// How long an oracle waits for a missing hour's window, or for a better one than a thin one.
    pub patience: u32,
    /// How settled an event must be to count.
    pub commitment: Commitment,
}

impl Timing {
    pub const STANDARD: Self = Self {
        schedule: Schedule::STANDARD,
        takeover: 45 * MINUTE,
        latest_window: HOUR - 3 * MINUTE,
        warm_up: Duration::from_secs(60),
        patience: 30 * MINUTE,
        commitment: Commitment::Finalized,
    };

    /// For a chain whose clock skips ten minutes at a time, and must still land in every window.
    pub const LOCAL: Self = Self {
        schedule: Schedule::LOCAL,
        takeover: 25 * MINUTE,
        latest_window: 45 * MINUTE,
        warm_up: Duration::ZERO,
        patience: 0,
        commitment: Commitment::Confirmed,
    };

    /// The seconds of the hour from which an oracle draws its secret moment. A leader leaves `length`
    /// seconds for its window, and as many for the others to recheck it before their turns come.
    pub(crate) fn turn(&self, rank: u32, oracles: u32, length: u32) -> Range<u32> {
        if oracles == 1 {
            return 0..self.latest_window;
        }
        let Some(earlier_backups) = rank.checked_sub(1) else {
            return 0..self.takeover.saturating_sub(2 * length).max(SHORTEST_LEAD);
        };
        let slice = (self.latest_window - self.takeover) / (oracles - 1);
        let start = self.takeover + earlier_backups * slice;
        start..start + slice / 3
    }
}

/// 0 for the hour's leader, 1 for its first backup, and so on. The lead moves on every hour.
pub fn rank(oracles: &[Pubkey], oracle: &Pubkey, hour: u32) -> Option<u32> {
    let (index, count) = (oracles.iter().position(|key| key == oracle)? as u32, oracles.len() as u32);
    Some((index + count - hour % count) % count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_oracle_has_a_turn_of_its_own_in_every_hour() {
        for (timing, count) in
            [Timing::STANDARD, Timing::LOCAL].into_iter().flat_map(|t| (1..=7).map(move |n| (t, n)))
        {
            let oracles: Vec<Pubkey> = (0..count).map(|number| Pubkey::from([number as u8; 32])).collect();
            for hour in 1..=count {
                let mut ranks: Vec<u32> =
                    oracles.iter().map(|key| rank(&oracles, key, hour).unwrap()).collect();
                assert_eq!(ranks[(hour % count) as usize], 0);
                ranks.sort_unstable();
                assert_eq!(ranks, Vec::from_iter(0..count));
            }
            for length in [0, 150, HOUR] {
                let turns: Vec<_> = (0..count).map(|rank| timing.turn(rank, count, length)).collect();
                assert!(turns.iter().all(|turn| !turn.is_empty() && turn.end <= timing.latest_window));
                assert!(turns.is_sorted_by(|earlier, later| earlier.end <= later.start), "{turns:?}");
            }
        }
    }
}
