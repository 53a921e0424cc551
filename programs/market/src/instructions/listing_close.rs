use anchor_lang::prelude::*;
use ionet_staking::error::StakingError;
use ionet_staking::state::{Device, Stamp, now, read_if_open};

use crate::error::MarketError;
use crate::events::ListingClosed;
use crate::state::Listing;

#[event_cpi]
#[derive(Accounts)]
pub struct ListingClose<'info> {
    #[account(mut, close = rent_payer, has_one = device @ MarketError::WrongDevice,
        has_one = rent_payer @ StakingError::WrongRentPayer)]
    pub listing: Box<Account<'info, Listing>>,
    /// CHECK: the listing names it. It may have been closed.
    pub device: UncheckedAccount<'info>,
    /// CHECK: the listing names it, and it only receives lamports.
    #[account(mut)]
    pub rent_payer: UncheckedAccount<'info>,
}

impl ListingClose<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { listing, device, .. } = ctx.accounts;
        require!(
            read_if_open::<Device>(device)?.is_none_or(|device| device.is_retired()),
            MarketError::NotRetired
        );
        require!(listing.occupant.is_none(), MarketError::DeviceOccupied);
        let event = ListingClosed {
            stamp: Stamp::next(listing.key(), &mut listing.sequence, now()?),
            device: device.key(),
        };
        emit_cpi!(event);
        Ok(())
    }
}
