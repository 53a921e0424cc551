use anchor_lang::prelude::*;
use ionet_economics::{Bps, Checked, Overflow};
use ionet_staking::error::OrOverflow;

type Amount = core::result::Result<u64, Overflow>;

/// Where every token of a cluster is. At all times
/// `deposited = free + held + earned + fees + refunded`.
#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Funds {
    pub deposited: u64,
    /// Waiting for a lease, or for a refund once the cluster has ended.
    pub free: u64,
    /// Set aside for time that leases may still bill.
    pub held: u64,
    /// What suppliers and stakers have earned, and how much of it has left the escrow.
    pub earned: u64,
    pub paid: u64,
    /// The fees charged, and how much of them has left the escrow for each use.
    pub fees: u64,
    pub to_treasury: u64,
    pub to_burn: u64,
    pub refunded: u64,
    /// What a sponsored renter added of their own and has not had back. It is spent last.
    pub renter_deposit: u64,
}

impl Funds {
    /// What the escrow must hold.
    pub fn owed(&self) -> Amount {
        self.deposited.minus(self.paid)?.minus(self.to_treasury)?.minus(self.to_burn)?.minus(self.refunded)
    }

    /// The burn's part of all fees is rounded down, and the treasury has the rest.
    pub fn due_to_burn(&self, burn: Bps) -> Amount {
        burn.of_floor(self.fees)?.minus(self.to_burn)
    }

    pub fn due_to_treasury(&self, burn: Bps) -> Amount {
        self.fees.minus(burn.of_floor(self.fees)?)?.minus(self.to_treasury)
    }

    pub fn due_to_renter(&self) -> u64 {
        self.free.min(self.renter_deposit)
    }

    pub fn due_to_payer(&self) -> u64 {
        self.free.saturating_sub(self.renter_deposit)
    }

    pub fn is_balanced(&self) -> bool {
        let parts = [self.free, self.held, self.earned, self.fees, self.refunded];
        parts.into_iter().try_fold(0u64, Checked::plus) == Ok(self.deposited) && self.paid <= self.earned
    }

    pub(crate) fn deposit(&mut self, amount: u64) -> core::result::Result<(), Overflow> {
        (self.deposited, self.free) = (self.deposited.plus(amount)?, self.free.plus(amount)?);
        Ok(())
    }

    pub(crate) fn hold(&mut self, amount: u64) -> core::result::Result<(), Overflow> {
        (self.free, self.held) = (self.free.minus(amount)?, self.held.plus(amount)?);
        Ok(())
    }

    /// Books all of one of a lease's debts as paid, and returns it.
    pub(crate) fn pay(&mut self, owed: &mut u64) -> Result<u64> {
        self.paid = self.paid.plus(*owed).or_overflow()?;
        Ok(core::mem::take(owed))
    }

    pub(crate) fn refund(&mut self, amount: u64) -> core::result::Result<(), Overflow> {
        (self.free, self.refunded) = (self.free.minus(amount)?, self.refunded.plus(amount)?);
        Ok(())
    }
}
