use anchor_lang::prelude::*;
use anchor_spl::token::{Mint, Token};

use crate::error::{OrOverflow, StakingError};
use crate::events::{SlashExecuted, device_stamp};
use crate::state::*;
use crate::vault::Vault;

#[event_cpi]
#[derive(Accounts)]
pub struct SlashExecute<'info> {
    #[account(has_one = io_mint @ StakingError::WrongMint)]
    pub network: Box<Account<'info, Network>>,
    #[account(mut, has_one = vault @ StakingError::WrongVault)]
    pub device: Box<Account<'info, Device>>,
    /// CHECK: the device names it.
    #[account(mut)]
    pub vault: UncheckedAccount<'info>,
    #[account(mut)]
    pub io_mint: Box<Account<'info, Mint>>,
    pub token_program: Program<'info, Token>,
}

impl SlashExecute<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { network, device, vault, io_mint, .. } = ctx.accounts;
        let now = now()?;
        let case = device.end_case(now, network.params().slash_rest)?;
        require!(now >= case.appeal_ends_at, StakingError::AppealOpen);

        let mut stake = device.stake.at(now)?;
        let burned = stake.slash_floor(case.amount).or_overflow()?;
        device.stake.store(stake);
        Vault::new(device, vault).burn(io_mint.to_account_info(), burned)?;
        let event = SlashExecuted { stamp: device_stamp(device, now), burned, stake: device.stake };
        emit_cpi!(event);
        Ok(())
    }
}
