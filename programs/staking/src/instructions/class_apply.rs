use anchor_lang::prelude::*;

use crate::events::ClassChanged;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct ClassApply<'info> {
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub class: Box<Account<'info, HardwareClass>>,
}

impl ClassApply<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let class: &mut HardwareClass = &mut ctx.accounts.class;
        class.terms = ctx.accounts.network.take_due(&mut class.proposed, class.due_at)?;
        let event = ClassChanged::record(&mut ctx.accounts.class, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
