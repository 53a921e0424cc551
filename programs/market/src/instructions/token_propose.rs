use anchor_lang::prelude::*;
use anchor_spl::token_2022::spl_token_2022::extension::{
    BaseStateWithExtensions, ExtensionType, StateWithExtensions,
};
use anchor_spl::token_2022::spl_token_2022::state::Mint as RawMint;
use anchor_spl::token_interface::{Mint, TokenAccount, TokenInterface};
use ionet_staking::error::StakingError;
use ionet_staking::state::{ACCOUNT_VERSION, Governance, Network, now};

use crate::error::MarketError;
use crate::events::TokenChanged;
use crate::seeds;
use crate::state::*;

const MAX_DECIMALS: u8 = 18;

/// Extensions that leave a plain transfer as it is. Any other is refused, future ones included.
const HARMLESS: [ExtensionType; 6] = [
    ExtensionType::MetadataPointer,
    ExtensionType::TokenMetadata,
    ExtensionType::GroupPointer,
    ExtensionType::TokenGroup,
    ExtensionType::GroupMemberPointer,
    ExtensionType::TokenGroupMember,
];

#[event_cpi]
#[derive(Accounts)]
pub struct TokenPropose<'info> {
    pub authority: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(has_one = authority @ StakingError::NotAuthority)]
    pub governance: Box<Account<'info, Governance>>,
    pub mint: Box<InterfaceAccount<'info, Mint>>,
    #[account(init_if_needed, payer = payer, space = 8 + PaymentToken::INIT_SPACE,
        seeds = [seeds::TOKEN, mint.key().as_ref()], bump)]
    pub token: Box<Account<'info, PaymentToken>>,
    #[account(init_if_needed, payer = payer, seeds = [seeds::DESK, mint.key().as_ref()], bump,
        token::mint = mint, token::authority = desk, token::token_program = token_program)]
    pub desk: Box<InterfaceAccount<'info, TokenAccount>>,
    pub token_program: Interface<'info, TokenInterface>,
    pub system_program: Program<'info, System>,
}

impl TokenPropose<'_> {
    pub fn handle(ctx: Context<Self>, terms: Option<TokenTerms>) -> Result<()> {
        let Self { network, mint, token, desk, token_program, .. } = ctx.accounts;
        require!(
            mint.decimals <= MAX_DECIMALS && is_plain(&mint.to_account_info())?,
            MarketError::UnsupportedMint
        );
        terms.as_ref().map_or(Ok(()), TokenTerms::check)?;

        let now = now()?;
        token.version = ACCOUNT_VERSION;
        token.mint = mint.key();
        token.token_program = token_program.key();
        token.desk = desk.key();
        token.desk_bump = ctx.bumps.desk;
        token.decimals = mint.decimals;
        token.proposed = terms;
        token.due_at = network.change_due_at(now);
        let event = TokenChanged::record(token, now);
        emit_cpi!(event);
        Ok(())
    }
}

fn is_plain(mint: &AccountInfo) -> Result<bool> {
    let data = mint.try_borrow_data()?;
    let extensions = StateWithExtensions::<RawMint>::unpack(&data)?.get_extension_types();
    Ok(extensions.is_ok_and(|kinds| kinds.iter().all(|kind| HARMLESS.contains(kind))))
}
