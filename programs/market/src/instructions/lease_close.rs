use anchor_lang::prelude::*;
use ionet_economics::Checked;
use ionet_staking::error::{OrOverflow, StakingError};
use ionet_staking::state::now;

use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged, LeaseAction, LeaseChanged};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct LeaseClose<'info> {
    #[account(mut)]
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(mut, close = rent_payer, has_one = cluster @ MarketError::WrongCluster,
        has_one = rent_payer @ StakingError::WrongRentPayer)]
    pub lease: Box<Account<'info, Lease>>,
    /// CHECK: the lease names it, and it only receives lamports.
    #[account(mut)]
    pub rent_payer: UncheckedAccount<'info>,
}

impl LeaseClose<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { cluster, lease, .. } = ctx.accounts;
        require!(lease.is_paid_off(), MarketError::StillOwed);
        cluster.status.open_leases = cluster.status.open_leases.minus(1).or_overflow()?;
        let now = now()?;
        emit_cpi!(LeaseChanged::record(LeaseAction::Closed, &mut ctx.accounts.lease, now));
        emit_cpi!(ClusterChanged::record(ClusterAction::Lease, 0, &mut ctx.accounts.cluster, now)?);
        Ok(())
    }
}
