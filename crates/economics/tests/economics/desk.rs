use ionet_economics::desk::{cost_ceil, discount_floor, waiting_since};
use ionet_economics::price::TokenPrice;
use ionet_economics::{Bps, ONE_IO};
use proptest::prelude::*;

use crate::{amounts, big, div_ceil, prices, ten_to};

const NOW: i64 = 1_800_000_000;

proptest! {
    #[test]
    fn a_buyer_pays_the_discounted_value_rounded_up(
        amount in amounts(64), token in prices(), io in prices(), discount in 0..=500u16,
    ) {
        let io = TokenPrice { decimals: 8, ..io };
        let exact = div_ceil(
            big(amount) * token.mantissa * (10_000 - discount) * ten_to(io.places + io.decimals),
            big(io.mantissa) * 10_000u16 * ten_to(token.places + token.decimals),
        );
        prop_assert_eq!(cost_ceil(amount, token, io, Bps(discount)).ok(), u64::try_from(exact).ok());
    }

    #[test]
    fn the_discount_grows_evenly_to_its_most(waited in amounts(32), ramp in 60..604_800u32, most in 0..=500u16) {
        let exact = (big(most) * waited / ramp).min(big(most));
        prop_assert_eq!(big(discount_floor(waited as u32, ramp, Bps(most))?.0), exact);
    }

    #[test]
    fn new_tokens_dilute_the_wait(held in amounts(62), added in amounts(62), waited in amounts(24), ramp in 60..604_800u32) {
        let since = waiting_since(held, NOW - waited as i64, added + 1, NOW, ramp)?;
        let exact = big(waited.min(ramp.into())) * held / (held + added + 1);
        prop_assert_eq!(big(u64::try_from(NOW - since)?), exact);
    }
}

#[test]
fn a_hundred_dollars_at_two_dollars_a_token() {
    let io = TokenPrice { mantissa: 200_000_000, places: 8, decimals: 8 };
    let cost = |discount| cost_ceil(100_000_000, TokenPrice::dollar(6), io, Bps(discount));
    assert_eq!((cost(0), cost(100)), (Ok(50 * ONE_IO), Ok(4_950_000_000)));
}
