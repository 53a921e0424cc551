use anchor_lang::prelude::*;
use anchor_spl::associated_token::get_associated_token_address;
use ionet_staking::state::{ACCOUNT_VERSION, Network, now};

use crate::events::PayoutChanged;
use crate::seeds;
use crate::state::Claimant;

#[event_cpi]
#[derive(Accounts)]
pub struct ClaimantOpen<'info> {
    #[account(mut)]
    pub payer: Signer<'info>,
    /// CHECK: any wallet can earn rewards, a program's address too.
    pub wallet: UncheckedAccount<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(init_if_needed, payer = payer, space = 8 + Claimant::INIT_SPACE,
        seeds = [seeds::CLAIMANT, wallet.key().as_ref()], bump)]
    pub claimant: Account<'info, Claimant>,
    pub system_program: Program<'info, System>,
}

impl ClaimantOpen<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { wallet, network, claimant, .. } = ctx.accounts;
        if claimant.version != 0 {
            return Ok(());
        }
        claimant.version = ACCOUNT_VERSION;
        claimant.wallet = wallet.key();
        claimant.payee = wallet.key();
        claimant.destination = get_associated_token_address(wallet.key, &network.io_mint);
        let event = PayoutChanged::record(claimant, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
