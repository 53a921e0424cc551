//! Fees. Each applies to the base cost, so none compounds, and each rounds down.

use crate::price::TokenPrice;
use crate::{Bps, Checked, MicroUsd, Overflow};

/// What paying in anything but $IO adds by default.
pub const DEFAULT_PAYMENT_FEE: Bps = Bps(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FeeRates {
    /// Added to the cost, for paying in this token.
    pub payment: Bps,
    /// Added to the cost, for booking.
    pub reservation: Bps,
    /// Taken from the supplier's earnings.
    pub supplier: Bps,
}

/// A base cost and its fees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub cost: u64,
    pub renter_fees: u64,
    pub supplier_fee: u64,
}

impl FeeRates {
    pub fn bill_floor(self, cost: u64) -> Result<Bill, Overflow> {
        let on_renter = Bps(self.payment.0.plus(self.reservation.0)?);
        Ok(Bill { cost, renter_fees: on_renter.of_floor(cost)?, supplier_fee: self.supplier.of_floor(cost)? })
    }

    /// The bill for `seconds` at `hourly`.
    pub fn quote(self, hourly: MicroUsd, seconds: u32, price: TokenPrice) -> Result<Bill, Overflow> {
        self.bill_floor(price.cost_floor(hourly, seconds)?)
    }
}

impl Bill {
    /// What the renter pays.
    pub fn total(self) -> Result<u64, Overflow> {
        self.cost.plus(self.renter_fees)
    }

    /// What the supplier and the stakers share.
    pub fn earnings(self) -> Result<u64, Overflow> {
        self.cost.minus(self.supplier_fee)
    }

    /// What the network takes.
    pub fn fees(self) -> Result<u64, Overflow> {
        self.renter_fees.plus(self.supplier_fee)
    }
}

/// `share` of `amount`, rounded down, and the remainder to carry into the next call. With the
/// carry, many small amounts give the same total as one large one.
pub fn share_with_carry(amount: u64, share: Bps, carry: u16) -> Result<(u64, u16), Overflow> {
    let whole = u128::from(Bps::WHOLE.0);
    let scaled = crate::wide::product(amount.into(), share.0.into())?.plus(carry.into())?;
    let part = u64::try_from(scaled.div_euclid(whole)).map_err(|_| Overflow)?;
    Ok((part, scaled.rem_euclid(whole) as u16))
}
