use anchor_lang::prelude::*;
use ionet_staking::state::{Network, now};

use crate::events::TokenChanged;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct TokenApply<'info> {
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub token: Box<Account<'info, PaymentToken>>,
}

impl TokenApply<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let token: &mut PaymentToken = &mut ctx.accounts.token;
        token.terms = ctx.accounts.network.take_due(&mut token.proposed, token.due_at)?;
        let event = TokenChanged::record(&mut ctx.accounts.token, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
