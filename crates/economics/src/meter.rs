//! What a lease costs, from the seconds that it served.
//!
//! The cost is a function of the total served, never a sum of rounded steps, so it does not
//! depend on how often a lease is checkpointed or settled.

use crate::{Bps, Checked, Overflow, mul_div_floor};

/// A budget of tokens spread evenly over a number of seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Meter {
    /// The seconds served before the latest extension, and their cost.
    pub earlier_seconds: u32,
    pub earlier_cost: u64,
    /// The seconds funded beyond those, and their cost.
    pub seconds: u32,
    pub budget: u64,
}

impl Meter {
    pub fn new(seconds: u32, budget: u64) -> Self {
        Self { earlier_seconds: 0, earlier_cost: 0, seconds, budget }
    }

    /// The cost of serving every funded second.
    pub fn most(self) -> Result<u64, Overflow> {
        self.earlier_cost.plus(self.budget)
    }

    /// The cost of `served` seconds in all, rounded down. It never exceeds [`Self::most`].
    pub fn cost_floor(self, served: u32) -> Result<u64, Overflow> {
        self.earlier_cost.plus(self.rent_floor(served.minus(self.earlier_seconds)?)?)
    }

    /// Adds funded time. The new budget may have been bought at another token price, so it is
    /// spread evenly with what is left of the old one. What was served keeps its cost.
    pub fn extend(self, served: u32, seconds: u32, budget: u64) -> Result<Self, Overflow> {
        let earlier_cost = self.cost_floor(served)?;
        Ok(Self {
            earlier_seconds: served,
            earlier_cost,
            seconds: self.earlier_seconds.plus(self.seconds)?.saturating_sub(served).plus(seconds)?,
            budget: self.most()?.minus(earlier_cost)?.plus(budget)?,
        })
    }

    /// What breaking a commitment adds to the cost: the discount on the time served, rounded
    /// down, up to `most_seconds` of rent and to what is left of the budget.
    pub fn forfeit_floor(self, served: u32, discount: Bps, most_seconds: u32) -> Result<u64, Overflow> {
        let cost = self.cost_floor(served)?;
        let saved: u64 = mul_div_floor(cost.into(), discount.0.into(), discount.complement()?.0.into())?;
        Ok(saved.min(self.rent_floor(most_seconds)?).min(self.most()?.minus(cost)?))
    }

    fn rent_floor(self, seconds: u32) -> Result<u64, Overflow> {
        if seconds >= self.seconds {
            return Ok(self.budget);
        }
        mul_div_floor(self.budget.into(), seconds.into(), self.seconds.into())
    }
}
