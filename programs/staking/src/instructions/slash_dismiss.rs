use anchor_lang::prelude::*;

use crate::error::StakingError;
use crate::events::{SlashDismissed, device_stamp};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct SlashDismiss<'info> {
    #[account(address = network.settings.arbiter @ StakingError::NotArbiter)]
    pub arbiter: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub device: Box<Account<'info, Device>>,
}

impl SlashDismiss<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let (device, now) = (&mut ctx.accounts.device, now()?);
        let case = device.end_case(now, ctx.accounts.network.params().slash_rest)?;
        require!(now < case.appeal_ends_at, StakingError::AppealOver);
        let event = SlashDismissed { stamp: device_stamp(device, now) };
        emit_cpi!(event);
        Ok(())
    }
}
