use anchor_lang::prelude::*;
use ionet_economics::Bps;
use ionet_economics::hours::after;

use crate::error::{OrOverflow, StakingError};
use crate::events::{SlashOpened, device_stamp};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct SlashOpen<'info> {
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub device: Box<Account<'info, Device>>,
}

impl SlashOpen<'_> {
    pub fn handle(ctx: Context<Self>, share_bps: u16, evidence: [u8; 32]) -> Result<()> {
        let Self { network, device, .. } = ctx.accounts;
        let (params, now) = (network.params(), now()?);
        network.require_quorum(ctx.remaining_accounts)?;
        device.require_no_case()?;
        require!(now >= device.next_case_at, StakingError::CaseTooSoon);
        let amount = Bps(share_bps).of_floor(device.stake.total()?).or_overflow()?;
        require!(amount > 0 && share_bps <= params.slash_max_bps, StakingError::InvalidSlash);

        let case = SlashCase { amount, evidence, appeal_ends_at: after(now, params.slash_appeal) };
        device.case = Some(case);
        let event = SlashOpened { stamp: device_stamp(device, now), case };
        emit_cpi!(event);
        Ok(())
    }
}
