use anchor_lang::prelude::*;
use ionet_economics::hours::seconds_between;
use ionet_economics::{Bps, Overflow, desk};
use ionet_staking::state::Params;

use super::Quote;

/// Whose tokens a lot holds, and so where the $IO for them goes.
#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Copy, Debug, PartialEq, Eq)]
pub enum LotKind {
    /// Burned. The subject is the zero address.
    Fees,
    /// Paid to the subject, a supplier's wallet.
    Earnings,
    /// Paid into the pool of the subject, a device.
    Rent,
}

/// Tokens that wait at the desk. A lot closes when it is empty, and its events then count from 1 again.
#[account]
#[derive(InitSpace, Debug)]
pub struct Lot {
    pub version: u8,
    pub mint: Pubkey,
    pub kind: LotKind,
    pub subject: Pubkey,
    /// The supplier who may take the tokens unconverted, or the zero address for fees.
    pub payee: Pubkey,
    pub rent_payer: Pubkey,
    pub sequence: u64,
    pub amount: u64,
    pub waiting_since: i64,
    pub reserved: [u8; 32],
}

impl Lot {
    pub fn discount(&self, params: &Params, now: i64) -> core::result::Result<Bps, Overflow> {
        desk::discount_floor(
            seconds_between(self.waiting_since, now),
            params.desk_ramp,
            Bps(params.desk_discount_bps),
        )
    }

    /// The $IO that buys `amount` of the lot at `now`.
    pub fn cost(
        &self,
        amount: u64,
        token: Quote,
        io: Quote,
        params: &Params,
        now: i64,
    ) -> core::result::Result<u64, Overflow> {
        desk::cost_ceil(amount, token.price(), io.price(), self.discount(params, now)?)
    }
}
