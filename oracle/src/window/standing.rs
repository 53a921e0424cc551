//! Choosing among an hour's windows. Absences are the leader's word, so a lying one could leave out its rivals.

use std::collections::HashSet;

use anyhow::Result;
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::Pubkey;
use ionet_client::economics::Bps;
use ionet_client::staking::state::ProcessorKind;

use crate::store::Store;

/// Several, so that one spoiled window of its own does not leave an oracle with no measure.
const BASELINE_HOURS: usize = 3;
const TOLERATED_LOSS: Bps = Bps(3_333);

/// The least stands best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct Standing {
    /// How much of the trusted weight it does not prove, in the pool where that is most; 0 if that is tolerable.
    pub loss_bps: u16,
    pub rank: u32,
}

impl Standing {
    /// `trusted` gives each trusted device's pool, its weight, and whether this window proves it.
    pub fn new(rank: u32, trusted: impl Iterator<Item = (ProcessorKind, u64, bool)>) -> Self {
        let mut pools = [(0u128, 0u128); 2];
        for (kind, weight, is_proven) in trusted {
            let (lost, all) = &mut pools[kind as usize];
            *lost += if is_proven { 0 } else { u128::from(weight) };
            *all += u128::from(weight);
        }
        let [gpus, cpus] = pools.map(|(lost, all)| (lost * u128::from(Bps::WHOLE.0) / all.max(1)) as u16);
        Self { loss_bps: Some(gpus.max(cpus)).filter(|&loss| Bps(loss) > TOLERATED_LOSS).unwrap_or(0), rank }
    }

    pub fn is_thin(&self) -> bool {
        self.loss_bps > 0
    }
}

/// The devices that this oracle has proven by its own clock, in the last hours before `hour` that it led.
pub(super) fn trusted(store: &Store, oracle: &Pubkey, hour: u32) -> Result<HashSet<Pubkey>> {
    let mut own = store.windows(..hour);
    own.retain(|held| held.leader == *oracle);
    let mut trusted = HashSet::new();
    for held in own.chunk_by(|one, other| one.id.hour == other.id.hour).rev().take(BASELINE_HOURS).flatten() {
        trusted.extend(store.findings(held.id)?.iter().filter(|one| one.is_proven()).map(|one| one.device));
    }
    Ok(trusted)
}

#[cfg(test)]
mod tests {
    use ProcessorKind::{Cpu, Gpu};

    use super::*;

    #[test]
    fn loss_is_by_weight_in_each_pool_and_outranks_the_turn() {
        let standing = |rank, devices: &[_]| Standing::new(rank, devices.iter().copied());
        assert!(!standing(0, &[]).is_thin());
        assert!(!standing(0, &[(Gpu, 2, true), (Gpu, 1, false)]).is_thin());
        let heaviest_left_out =
            standing(1, &[(Gpu, 1, true), (Gpu, 1, true), (Gpu, 1, true), (Gpu, 3, false)]);
        let padded_with_cpus = standing(0, &[(Cpu, 1_000, true), (Gpu, 1, false)]);
        assert_eq!([heaviest_left_out.loss_bps, padded_with_cpus.loss_bps], [5_000, 10_000]);
        assert!(standing(2, &[]) < heaviest_left_out && heaviest_left_out < padded_with_cpus);
    }
}
