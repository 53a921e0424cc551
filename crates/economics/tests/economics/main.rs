//! Every amount, against big-integer arithmetic that shares no code with the crate.

mod arithmetic;
mod decimal;
mod desk;
mod emission;
mod fees;
mod merkle;
mod meter;
mod reward;
mod stake;

use ionet_economics::price::TokenPrice;
use num_bigint::BigUint;
use proptest::prelude::*;

fn big(value: impl Into<BigUint>) -> BigUint {
    value.into()
}

fn ten_to(exponent: u8) -> BigUint {
    big(10u8).pow(exponent.into())
}

fn div_ceil(dividend: BigUint, divisor: BigUint) -> BigUint {
    (dividend + &divisor - 1u8) / divisor
}

/// Every magnitude is equally likely; a uniform `u64` is almost never small.
fn amounts(bits: u32) -> impl Strategy<Value = u64> {
    (any::<u64>(), 64 - bits..64).prop_map(|(value, shift)| value >> shift)
}

fn prices() -> impl Strategy<Value = TokenPrice> {
    (amounts(44), 0..=12u8, 0..=12u8).prop_map(|(mantissa, places, decimals)| TokenPrice {
        mantissa: mantissa + 1,
        places,
        decimals,
    })
}
