use ionet_economics::hours::{hour_at, hour_end, hour_start, seconds_between};
use ionet_economics::price::TokenPrice;
use ionet_economics::{Bps, MicroUsd, Overflow, mul_div_ceil, mul_div_floor};
use proptest::prelude::*;

use crate::{amounts, big, div_ceil, prices, ten_to};

fn wide() -> impl Strategy<Value = u128> {
    prop_oneof![8 => (any::<u128>(), 0..128u32).prop_map(|(value, shift)| value >> shift), 1 => Just(u128::MAX)]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2_000))]

    #[test]
    fn mul_div_is_exact_or_overflows(a in wide(), b in wide(), divisor in wide()) {
        let divisor = divisor.max(1);
        let (floor, ceil) = (big(a) * b / divisor, div_ceil(big(a) * b, big(divisor)));
        prop_assert_eq!(mul_div_floor::<u128>(a, b, divisor).ok(), u128::try_from(&floor).ok());
        prop_assert_eq!(mul_div_ceil::<u128>(a, b, divisor).ok(), u128::try_from(&ceil).ok());
        prop_assert_eq!(mul_div_floor::<u64>(a, b, divisor).ok(), u64::try_from(&floor).ok());
        prop_assert_eq!(mul_div_ceil::<u64>(a, b, divisor).ok(), u64::try_from(&ceil).ok());
    }

    #[test]
    fn a_cost_is_the_dollars_over_the_price(hourly in amounts(48), seconds in amounts(29), price in prices()) {
        let exact = big(hourly) * seconds * ten_to(price.places) * ten_to(price.decimals)
            / (big(price.mantissa) * 3_600u16 * 1_000_000u32);
        prop_assert_eq!(price.cost_floor(MicroUsd(hourly), seconds as u32).ok(), u64::try_from(exact).ok());
    }

    #[test]
    fn a_discount_rounds_the_price_down(price in amounts(64), bps in 0..=10_000u16) {
        let discounted = MicroUsd(price).less_floor(Bps(bps))?;
        prop_assert_eq!(big(discounted.0), big(price) * (10_000 - bps) / 10_000u16);
    }

    #[test]
    fn a_time_lies_within_its_hour(launch in 1..4_000_000_000i64, elapsed in 0..700_000_000i64) {
        let hour = hour_at(launch, launch + elapsed);
        prop_assert_eq!(i64::from(hour), elapsed / 3_600 + 1);
        prop_assert!((hour_start(launch, hour)..hour_end(launch, hour)).contains(&(launch + elapsed)));
        prop_assert_eq!(hour_at(launch, hour_end(launch, hour)), hour + 1);
        prop_assert_eq!(hour_at(launch, launch - elapsed - 1), 0);
    }
}

#[test]
fn a_zero_divisor_or_an_impossible_share_is_an_error() {
    assert_eq!(mul_div_floor::<u64>(1, 1, 0), Err(Overflow));
    assert_eq!(mul_div_ceil::<u64>(0, 0, 0), Err(Overflow));
    assert_eq!(TokenPrice { mantissa: 0, places: 8, decimals: 8 }.cost_floor(MicroUsd(1), 1), Err(Overflow));
    assert_eq!(Bps(10_001).complement(), Err(Overflow));
}

#[test]
fn spans_of_time_saturate() {
    assert_eq!(seconds_between(10, 5), 0);
    assert_eq!(seconds_between(i64::MIN, i64::MAX), u32::MAX);
}
