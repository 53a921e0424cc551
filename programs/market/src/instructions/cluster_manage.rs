use anchor_lang::prelude::*;
use ionet_staking::state::now;

use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct ClusterManage<'info> {
    pub signer: Signer<'info>,
    #[account(mut)]
    pub cluster: Box<Account<'info, Cluster>>,
}

impl ClusterManage<'_> {
    pub fn delegate(ctx: Context<Self>, delegate: Option<Pubkey>) -> Result<()> {
        let Self { signer, cluster, .. } = ctx.accounts;
        require_keys_eq!(signer.key(), cluster.renter, MarketError::NotRenter);
        cluster.delegate = delegate;
        let event = ClusterChanged::record(ClusterAction::Delegated, 0, cluster, now()?)?;
        emit_cpi!(event);
        Ok(())
    }

    pub fn stop(ctx: Context<Self>) -> Result<()> {
        let Self { signer, cluster, .. } = ctx.accounts;
        if cluster.status.end.is_some() {
            return Ok(());
        }
        let now = now()?;
        let expired = cluster.expires_at().is_some_and(|expiry| now >= expiry);
        let cause = if expired { EndReason::Expired } else { EndReason::Stopped };
        let wish = cluster.is_controlled_by(signer.key).then_some(cause);
        let reason = cluster.lapse(now).or(wish).ok_or(MarketError::NotRenterOrDelegate)?;
        cluster.end(reason, now);
        let event = ClusterChanged::record(ClusterAction::Stopped, 0, cluster, now)?;
        emit_cpi!(event);
        Ok(())
    }
}
