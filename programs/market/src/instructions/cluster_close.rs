use anchor_lang::prelude::*;
use anchor_spl::token_interface::{self, CloseAccount, TokenAccount, TokenInterface};
use ionet_staking::error::StakingError;
use ionet_staking::state::now;

use super::escrow::with_escrow_seeds;
use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged};
use crate::state::Cluster;

#[event_cpi]
#[derive(Accounts)]
pub struct ClusterClose<'info> {
    #[account(mut, close = payer, has_one = escrow @ MarketError::WrongEscrow, has_one = payer @ StakingError::WrongRentPayer)]
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(mut)]
    pub escrow: Box<InterfaceAccount<'info, TokenAccount>>,
    /// CHECK: the cluster names it, and it only receives lamports.
    #[account(mut)]
    pub payer: UncheckedAccount<'info>,
    pub token_program: Interface<'info, TokenInterface>,
}

impl ClusterClose<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { cluster, escrow, payer, token_program, .. } = ctx.accounts;
        let now = now()?;
        require!(cluster.status.end.is_some(), MarketError::ClusterNotEnded);
        require!(cluster.status.open_leases == 0 && escrow.amount == 0, MarketError::StillOwed);
        require!(now > cluster.order.start_deadline, MarketError::TooEarlyToClose);

        let escrow = escrow.to_account_info();
        let accounts =
            CloseAccount { account: escrow.clone(), destination: payer.to_account_info(), authority: escrow };
        with_escrow_seeds(cluster, |seeds| {
            token_interface::close_account(CpiContext::new_with_signer(
                token_program.key(),
                accounts,
                &[seeds],
            ))
        })?;
        let event = ClusterChanged::record(ClusterAction::Closed, 0, cluster, now)?;
        emit_cpi!(event);
        Ok(())
    }
}
