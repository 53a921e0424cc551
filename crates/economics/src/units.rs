use crate::wide::{Overflow, mul_div_floor};

pub const IO_DECIMALS: u8 = 8;
pub const ONE_IO: u64 = 100_000_000;

/// Hundredths of a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bps(pub u16);

impl Bps {
    pub const WHOLE: Self = Self(10_000);

    /// This part of `amount`, rounded down.
    pub fn of_floor(self, amount: u64) -> Result<u64, Overflow> {
        mul_div_floor(amount.into(), self.0.into(), Self::WHOLE.0.into())
    }

    /// What is left of the whole after this part.
    pub fn complement(self) -> Result<Self, Overflow> {
        Self::WHOLE.0.checked_sub(self.0).map(Self).ok_or(Overflow)
    }
}

/// Millionths of a US dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MicroUsd(pub u64);

impl MicroUsd {
    pub const DECIMALS: u8 = 6;

    pub fn times(self, count: u64) -> Result<Self, Overflow> {
        self.0.checked_mul(count).map(Self).ok_or(Overflow)
    }

    /// The price after a discount, rounded down.
    pub fn less_floor(self, discount: Bps) -> Result<Self, Overflow> {
        discount.complement()?.of_floor(self.0).map(Self)
    }
}

/// A hardware class's worth, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Multiplier(pub u32);

impl Multiplier {
    pub const DECIMALS: u8 = 3;
    pub const ONE: Self = Self(1_000);

    /// A device's weight in the emission: multiplier times processors, in thousandths.
    pub fn weight(self, processors: u8) -> u64 {
        u64::from(self.0).saturating_mul(processors.into())
    }
}
