use anchor_lang::prelude::*;

use crate::error::StakingError;
use crate::events::ClassChanged;
use crate::seeds;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
#[instruction(name: String)]
pub struct ClassPropose<'info> {
    pub authority: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(has_one = authority @ StakingError::NotAuthority)]
    pub governance: Box<Account<'info, Governance>>,
    #[account(init_if_needed, payer = payer, space = 8 + HardwareClass::INIT_SPACE,
        seeds = [seeds::CLASS, seeds::name(&name)], bump)]
    pub class: Box<Account<'info, HardwareClass>>,
    pub system_program: Program<'info, System>,
}

impl ClassPropose<'_> {
    pub fn handle(ctx: Context<Self>, name: String, terms: Option<ClassTerms>) -> Result<()> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        require!(plain && !name.is_empty() && is_label(&name), StakingError::InvalidName);
        terms.as_ref().map_or(Ok(()), ClassTerms::check)?;

        let (class, now) = (&mut ctx.accounts.class, now()?);
        class.version = ACCOUNT_VERSION;
        class.name = name;
        class.proposed = terms;
        class.due_at = ctx.accounts.network.change_due_at(now);
        let event = ClassChanged::record(class, now);
        emit_cpi!(event);
        Ok(())
    }
}
