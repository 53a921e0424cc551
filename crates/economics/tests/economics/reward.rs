use ionet_economics::Bps;
use ionet_economics::reward::{device_floor, pools, split};
use num_bigint::BigUint;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{amounts, big};

proptest! {
    #[test]
    fn the_two_pools_are_the_whole_emission(emission in amounts(64), share in 0..=10_000u16) {
        let (gpus, cpus) = pools(emission, Bps(share))?;
        prop_assert_eq!(big(gpus), big(emission) * share / 10_000u16);
        prop_assert_eq!(gpus + cpus, emission);
    }

    #[test]
    fn devices_share_a_pool_by_weight_under_the_cap(
        pool in amounts(40), weights in vec(1..16_000_000u64, 1..30), cap in prop_oneof![Just(0), amounts(64)],
    ) {
        let total: u64 = weights.iter().sum();
        for weight in weights {
            let share = big(pool) * weight / total;
            let exact = if cap == 0 { share } else { share.min(big(cap) * weight / 1_000u16) };
            prop_assert_eq!(big(device_floor(pool, weight, total, cap)?), exact);
        }
    }

    #[test]
    fn holders_get_their_floor_and_the_owner_the_rest(
        reward in amounts(64), share in 0..=10_000u16, held in vec((amounts(57), 1..2_000_000_000u64), 0..20),
    ) {
        let shares: Vec<u128> = held.iter().map(|&(tokens, each)| u128::from(tokens + 1) * u128::from(each)).collect();
        let (divided, total) = (split(reward, Bps(share), &shares)?, shares.iter().sum::<u128>());
        let exact: Vec<BigUint> = shares.iter().map(|&held| big(reward) * share / 10_000u16 * held / total).collect();
        prop_assert_eq!(divided.holders.iter().copied().map(big).collect::<Vec<_>>(), exact);
        prop_assert_eq!(divided.holders.iter().sum::<u64>() + divided.owner, reward);
    }
}

#[test]
fn with_no_shares_the_owner_gets_everything() {
    let divided = split(1_000, Bps::WHOLE, &[0, 0]).unwrap();
    assert_eq!((divided.holders, divided.owner), (vec![0, 0], 1_000));
}
