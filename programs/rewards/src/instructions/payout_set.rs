use anchor_lang::prelude::*;
use anchor_spl::token::TokenAccount;
use ionet_staking::error::StakingError;
use ionet_staking::state::{Network, now};

use crate::error::RewardsError;
use crate::events::PayoutChanged;
use crate::state::{Claimant, Distributor};

#[event_cpi]
#[derive(Accounts)]
pub struct PayoutSet<'info> {
    pub wallet: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    pub distributor: AccountLoader<'info, Distributor>,
    #[account(mut, has_one = wallet @ RewardsError::NotWallet)]
    pub claimant: Account<'info, Claimant>,
    /// A claim from the vault to itself would count as paid and move nothing.
    #[account(constraint = destination.mint == network.io_mint @ StakingError::WrongMint,
        constraint = destination.key() != distributor.load()?.vault @ RewardsError::WrongDestination)]
    pub destination: Box<Account<'info, TokenAccount>>,
}

impl PayoutSet<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        ctx.accounts.claimant.destination = ctx.accounts.destination.key();
        ctx.accounts.claimant.payee = ctx.accounts.destination.owner;
        let event = PayoutChanged::record(&mut ctx.accounts.claimant, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
