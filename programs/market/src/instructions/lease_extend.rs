use anchor_lang::prelude::*;
use ionet_economics::Checked;
use ionet_economics::hours::{HOUR, seconds_between};
use ionet_staking::error::OrOverflow;
use ionet_staking::state::now;

use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged, LeaseAction, LeaseChanged};
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct LeaseExtend<'info> {
    #[account(mut)]
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(mut, has_one = cluster @ MarketError::WrongCluster, has_one = listing @ MarketError::WrongListing)]
    pub lease: Box<Account<'info, Lease>>,
    pub listing: Box<Account<'info, Listing>>,
}

impl LeaseExtend<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { cluster, lease, listing, .. } = ctx.accounts;
        let hours = cluster.status.hours.minus(lease.status.cluster_hours).or_overflow()?;
        if hours == 0 || lease.status.released {
            return Ok(());
        }
        cluster.require_not_ended()?;
        lease.status.cluster_hours = cluster.status.hours;
        cluster.status.unextended = cluster.status.unextended.minus(1).or_overflow()?;

        // A lease that is over, by its own end or by its term, only takes note of the extension.
        let now = now()?;
        let running = lease.cutoff(cluster).filter(|&(cutoff, _)| lease.status.end.is_none() && now < cutoff);
        if let Some((expiry, _)) = running {
            let seconds =
                hours.saturating_mul(HOUR).min(seconds_between(expiry, listing.terms.available_until));
            let quote = cluster.status.quote;
            lease.fund(cluster, seconds, quote)?;
            lease.status.term_seconds = lease.status.term_seconds.plus(seconds).or_overflow()?;
        }
        emit_cpi!(LeaseChanged::record(LeaseAction::Extended, &mut ctx.accounts.lease, now));
        emit_cpi!(ClusterChanged::record(ClusterAction::Lease, 0, &mut ctx.accounts.cluster, now)?);
        Ok(())
    }
}
