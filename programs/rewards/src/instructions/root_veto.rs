use anchor_lang::prelude::*;
use ionet_staking::state::{Network, Stamp, now};

use crate::error::RewardsError;
use crate::events::RootVetoed;
use crate::state::Distributor;

#[event_cpi]
#[derive(Accounts)]
pub struct RootVeto<'info> {
    #[account(address = network.settings.guardian @ RewardsError::NotGuardian)]
    pub guardian: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub distributor: AccountLoader<'info, Distributor>,
}

impl RootVeto<'_> {
    pub fn handle(ctx: Context<Self>, file_hash: [u8; 32]) -> Result<()> {
        let (mut distributor, now) = (ctx.accounts.distributor.load_mut()?, now()?);
        let pending = distributor.pending(now).filter(|root| root.file_hash == file_hash);
        let hour = pending.ok_or(RewardsError::NoSuchPendingRoot)?.hour;
        distributor.pop();
        let stamp = Stamp::next(ctx.accounts.distributor.key(), &mut distributor.sequence, now);
        emit_cpi!(RootVetoed { stamp, hour, file_hash });
        Ok(())
    }
}
