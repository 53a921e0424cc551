use anchor_lang::prelude::*;
use ionet_economics::Checked;
use ionet_staking::error::OrOverflow;
use ionet_staking::state::{Network, now};

use super::escrow::*;
use crate::events::{ClusterAction, ClusterChanged};

#[event_cpi]
#[derive(Accounts)]
pub struct ClusterSweep<'info> {
    pub network: Box<Account<'info, Network>>,
    pub funds: ClusterEscrow<'info>,
    pub to: Payout<'info>,
}

impl ClusterSweep<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { network, funds, to, .. } = ctx.accounts;
        let cluster = &mut funds.cluster;
        let amount = cluster.funds.due_to_treasury(cluster.rules.burn()).or_overflow()?;
        cluster.funds.to_treasury = cluster.funds.to_treasury.plus(amount).or_overflow()?;
        funds.pay(to, &network.settings.treasury, amount)?;
        if amount > 0 {
            let event = ClusterChanged::record(ClusterAction::Swept, amount, &mut funds.cluster, now()?)?;
            emit_cpi!(event);
        }
        Ok(())
    }
}
