use anchor_lang::prelude::*;
use ionet_economics::merkle::{Hash, attestation_leaf};
use ionet_rewards::sha256;
use ionet_rewards::state::{Distributor, require_path};
use ionet_staking::state::now;

use crate::error::MarketError;
use crate::state::Listing;

/// It emits nothing: it only copies what the epoch file already says.
#[derive(Accounts)]
pub struct ListingAttest<'info> {
    pub distributor: AccountLoader<'info, Distributor>,
    #[account(mut)]
    pub listing: Box<Account<'info, Listing>>,
}

impl ListingAttest<'_> {
    pub fn handle(ctx: Context<Self>, proven_hour: u32, path: &[Hash]) -> Result<()> {
        let (distributor, listing) = (ctx.accounts.distributor.load()?, &mut ctx.accounts.listing);
        let root = distributor.matured(now()?).next().ok_or(MarketError::NoRecentRoot)?;
        require_path(
            &root.attestation_root,
            attestation_leaf(sha256, listing.device.as_array(), proven_hour),
            path,
        )?;
        listing.attested_hour = root.hour;
        listing.proven_hour = proven_hour;
        Ok(())
    }
}
