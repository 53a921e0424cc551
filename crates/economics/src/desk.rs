//! The conversion desk, where tokens wait to be bought with $IO.

use crate::hours::seconds_between;
use crate::price::TokenPrice;
use crate::wide::{Overflow, mul_div_ceil, mul_div_floor, power_of_ten, product};
use crate::{Bps, Checked};

/// The discount after waiting, rounded down. It grows evenly to `most` over `ramp_seconds`.
pub fn discount_floor(waited_seconds: u32, ramp_seconds: u32, most: Bps) -> Result<Bps, Overflow> {
    mul_div_floor(most.0.into(), waited_seconds.min(ramp_seconds).into(), ramp_seconds.into()).map(Bps)
}

/// The $IO that buys `amount` of a token, rounded up.
pub fn cost_ceil(amount: u64, token: TokenPrice, io: TokenPrice, discount: Bps) -> Result<u64, Overflow> {
    let (token_scale, io_scale) = (token.scale()?, io.scale()?);
    let kept = product(discount.complement()?.0.into(), power_of_ten(io_scale.saturating_sub(token_scale))?)?;
    let whole = product(Bps::WHOLE.0.into(), power_of_ten(token_scale.saturating_sub(io_scale))?)?;
    mul_div_ceil(product(amount.into(), token.mantissa.into())?, kept, product(whole, io.mantissa.into())?)
}

/// When a lot counts as waiting from, once `added` joins the `held` that has waited since `since`.
/// The wait is averaged by amount, so that new tokens do not inherit an old discount.
pub fn waiting_since(
    held: u64,
    since: i64,
    added: u64,
    now: i64,
    ramp_seconds: u32,
) -> Result<i64, Overflow> {
    let waited = seconds_between(since, now).min(ramp_seconds);
    now.minus(mul_div_floor(waited.into(), held.into(), held.plus(added)?.into())?)
}
