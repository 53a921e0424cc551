use anchor_lang::prelude::*;
use ionet_staking::state::now;

use super::escrow::*;
use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged, LeaseAction, LeaseChanged};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct LeasePay<'info> {
    pub funds: ClusterEscrow<'info>,
    #[account(mut, constraint = lease.cluster == funds.cluster.key() @ MarketError::WrongCluster)]
    pub lease: Box<Account<'info, Lease>>,
    pub to: Payout<'info>,
}

impl LeasePay<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { funds, lease, to, .. } = ctx.accounts;
        require!(!lease.terms.converts, MarketError::MustConvert);
        let amount = funds.cluster.funds.pay(&mut lease.status.owed_supplier)?;
        funds.pay(to, &lease.payee, amount)?;
        if amount > 0 {
            let now = now()?;
            emit_cpi!(LeaseChanged::record(
                LeaseAction::PaidSupplier { amount },
                &mut ctx.accounts.lease,
                now
            ));
            emit_cpi!(ClusterChanged::record(
                ClusterAction::Lease,
                amount,
                &mut ctx.accounts.funds.cluster,
                now
            )?);
        }
        Ok(())
    }
}
