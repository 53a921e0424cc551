use anchor_lang::prelude::*;
use ionet_staking::error::StakingError;
use ionet_staking::state::{ACCOUNT_VERSION, Device, now};

use crate::events::ListingChanged;
use crate::seeds;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct ListingSet<'info> {
    pub owner: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    #[account(has_one = owner @ StakingError::NotOwner)]
    pub device: Box<Account<'info, Device>>,
    #[account(init_if_needed, payer = payer, space = 8 + Listing::INIT_SPACE,
        seeds = [seeds::LISTING, device.key().as_ref()], bump)]
    pub listing: Box<Account<'info, Listing>>,
    pub system_program: Program<'info, System>,
}

impl ListingSet<'_> {
    pub fn handle(ctx: Context<Self>, terms: ListingTerms) -> Result<()> {
        let Self { payer, device, listing, .. } = ctx.accounts;
        terms.check()?;
        if listing.version == 0 {
            // A listing closes only after retirement, so it never starts its count of leases again.
            device.require_in_service()?;
            listing.version = ACCOUNT_VERSION;
            listing.device = device.key();
            listing.rent_payer = payer.key();
        }
        listing.terms = terms;
        let event = ListingChanged::record(listing.key(), listing, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
