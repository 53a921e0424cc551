use anchor_lang::prelude::*;
use ionet_economics::Checked;
use ionet_staking::error::OrOverflow;
use ionet_staking::state::now;

use super::escrow::*;
use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged};

#[event_cpi]
#[derive(Accounts)]
pub struct ClusterRefund<'info> {
    pub funds: ClusterEscrow<'info>,
    /// Its owner says which party is refunded.
    pub to: Payout<'info>,
}

impl ClusterRefund<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { funds, to, .. } = ctx.accounts;
        let (cluster, party) = (&mut funds.cluster, to.destination.owner);
        require!(cluster.status.end.is_some(), MarketError::ClusterNotEnded);
        let (refund, gifts) = if party == cluster.payer {
            // Tokens that strangers sent go too, or they would keep the escrow from closing.
            (
                cluster.funds.due_to_payer(),
                funds.escrow.amount.saturating_sub(cluster.funds.owed().or_overflow()?),
            )
        } else {
            require_keys_eq!(party, cluster.renter, MarketError::NotPayerOrRenter);
            let refund = cluster.funds.due_to_renter();
            cluster.funds.renter_deposit = cluster.funds.renter_deposit.minus(refund).or_overflow()?;
            (refund, 0)
        };
        let amount = refund.plus(gifts).or_overflow()?;
        cluster.funds.refund(refund).or_overflow()?;
        funds.pay(to, &party, amount)?;
        if amount > 0 {
            let event = ClusterChanged::record(ClusterAction::Refunded, amount, &mut funds.cluster, now()?)?;
            emit_cpi!(event);
        }
        Ok(())
    }
}
