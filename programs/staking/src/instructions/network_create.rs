use anchor_lang::prelude::*;
use anchor_spl::token::Mint;
use ionet_economics::IO_DECIMALS;

use crate::error::StakingError;
use crate::events::NetworkChanged;
use crate::program::IonetStaking;
use crate::seeds;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct NetworkCreate<'info> {
    pub authority: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    #[account(init, payer = payer, space = 8 + Network::INIT_SPACE, seeds = [seeds::NETWORK], bump)]
    pub network: Box<Account<'info, Network>>,
    #[account(init, payer = payer, space = 8 + Governance::INIT_SPACE, seeds = [seeds::GOVERNANCE], bump)]
    pub governance: Box<Account<'info, Governance>>,
    /// A freeze authority could keep everyone from leaving.
    #[account(constraint = io_mint.decimals == IO_DECIMALS && io_mint.freeze_authority.is_none()
        @ StakingError::UnsuitableMint)]
    pub io_mint: Box<Account<'info, Mint>>,
    #[account(constraint = this_program.programdata_address()? == Some(program_data.key())
        @ StakingError::NotUpgradeAuthority)]
    pub this_program: Program<'info, IonetStaking>,
    #[account(constraint = program_data.upgrade_authority_address == Some(authority.key())
        @ StakingError::NotUpgradeAuthority)]
    pub program_data: Box<Account<'info, ProgramData>>,
    pub system_program: Program<'info, System>,
}

impl NetworkCreate<'_> {
    pub fn handle(ctx: Context<Self>, settings: Settings) -> Result<()> {
        settings.check()?;
        let Self { authority, network, governance, io_mint, .. } = ctx.accounts;
        network.version = ACCOUNT_VERSION;
        network.io_mint = io_mint.key();
        network.settings = settings;
        governance.version = ACCOUNT_VERSION;
        governance.authority = authority.key();
        let event = NetworkChanged::record(network, governance, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
