use anchor_lang::prelude::*;
use anchor_spl::token::{Mint, Token, TokenAccount};
use ionet_staking::error::StakingError;
use ionet_staking::state::{ACCOUNT_VERSION, Network, Stamp, now};

use crate::events::DistributorCreated;
use crate::program::IonetRewards;
use crate::seeds;
use crate::state::Distributor;

#[event_cpi]
#[derive(Accounts)]
pub struct DistributorCreate<'info> {
    pub authority: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    #[account(has_one = io_mint @ StakingError::WrongMint)]
    pub network: Box<Account<'info, Network>>,
    #[account(init, payer = payer, space = 8 + size_of::<Distributor>(), seeds = [seeds::DISTRIBUTOR], bump)]
    pub distributor: AccountLoader<'info, Distributor>,
    #[account(init, payer = payer, seeds = [seeds::VAULT], bump, token::mint = io_mint, token::authority = vault)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub io_mint: Box<Account<'info, Mint>>,
    #[account(constraint = this_program.programdata_address()? == Some(program_data.key())
        @ StakingError::NotUpgradeAuthority)]
    pub this_program: Program<'info, IonetRewards>,
    #[account(constraint = program_data.upgrade_authority_address == Some(authority.key())
        @ StakingError::NotUpgradeAuthority)]
    pub program_data: Box<Account<'info, ProgramData>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl DistributorCreate<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let vault = ctx.accounts.vault.key();
        let mut distributor = ctx.accounts.distributor.load_init()?;
        distributor.version = ACCOUNT_VERSION;
        distributor.vault = vault;
        distributor.vault_bump = ctx.bumps.vault;
        let stamp = Stamp::next(ctx.accounts.distributor.key(), &mut distributor.sequence, now()?);
        emit_cpi!(DistributorCreated { stamp, vault });
        Ok(())
    }
}
