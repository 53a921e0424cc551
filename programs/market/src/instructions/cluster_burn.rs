use anchor_lang::prelude::*;
use anchor_spl::token::{self, Burn, Mint, Token};
use ionet_economics::Checked;
use ionet_staking::error::{OrOverflow, StakingError};
use ionet_staking::state::{Network, now};

use super::escrow::with_escrow_seeds;
use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged};
use crate::state::Cluster;

#[event_cpi]
#[derive(Accounts)]
pub struct ClusterBurn<'info> {
    #[account(has_one = io_mint @ StakingError::WrongMint)]
    pub network: Box<Account<'info, Network>>,
    #[account(mut, has_one = escrow @ MarketError::WrongEscrow,
        constraint = cluster.mint == network.io_mint @ MarketError::MustConvert)]
    pub cluster: Box<Account<'info, Cluster>>,
    /// CHECK: the cluster names it.
    #[account(mut)]
    pub escrow: UncheckedAccount<'info>,
    #[account(mut)]
    pub io_mint: Box<Account<'info, Mint>>,
    pub token_program: Program<'info, Token>,
}

impl ClusterBurn<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { cluster, escrow, io_mint, .. } = ctx.accounts;
        let amount = cluster.funds.due_to_burn(cluster.rules.burn()).or_overflow()?;
        if amount == 0 {
            return Ok(());
        }
        cluster.funds.to_burn = cluster.funds.to_burn.plus(amount).or_overflow()?;
        let escrow = escrow.to_account_info();
        let accounts = Burn { mint: io_mint.to_account_info(), from: escrow.clone(), authority: escrow };
        with_escrow_seeds(cluster, |seeds| {
            token::burn(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
        })?;
        let event = ClusterChanged::record(ClusterAction::Burned, amount, cluster, now()?)?;
        emit_cpi!(event);
        Ok(())
    }
}
