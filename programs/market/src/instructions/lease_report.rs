use anchor_lang::prelude::*;
use ionet_staking::state::{Device, now};

use crate::error::MarketError;
use crate::events::{LeaseAction, LeaseChanged};
use crate::state::*;

const MAX_REASON_BYTES: usize = 128;

/// A report writes only its lease, so a cluster's workers never wait for each other.
#[event_cpi]
#[derive(Accounts)]
pub struct LeaseReport<'info> {
    pub worker: Signer<'info>,
    #[account(has_one = worker @ MarketError::NotWorker)]
    pub device: Box<Account<'info, Device>>,
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(mut, has_one = cluster @ MarketError::WrongCluster, has_one = device @ MarketError::WrongDevice)]
    pub lease: Box<Account<'info, Lease>>,
}

impl LeaseReport<'_> {
    pub fn checkpoint(ctx: Context<Self>, report: Report) -> Result<()> {
        let now = now()?;
        let billed_seconds = ctx.accounts.lease.checkpoint(&ctx.accounts.cluster, &report, now)?;
        Self::announce(ctx, LeaseAction::Checkpointed { billed_seconds, receipts: report.receipts }, now)
    }

    pub fn finish(ctx: Context<Self>, report: Report, exit_status: i32) -> Result<()> {
        let Self { cluster, lease, .. } = ctx.accounts;
        let now = now()?;
        let billed_seconds = lease.checkpoint(cluster, &report, now)?;
        // If a stop or the expiry came first, that stays the reason.
        let ended_at = lease.status.metered_to;
        if lease.cutoff(cluster).is_some_and(|(cutoff, _)| ended_at < cutoff) {
            lease.end(EndReason::Finished, ended_at);
        }
        lease.status.exit_status = exit_status;
        Self::announce(ctx, LeaseAction::Finished { billed_seconds, receipts: report.receipts }, now)
    }

    pub fn decline(ctx: Context<Self>, reason: String) -> Result<()> {
        let (lease, now) = (&mut ctx.accounts.lease, now()?);
        let printable = !reason.chars().any(char::is_control);
        require!(printable && (1..=MAX_REASON_BYTES).contains(&reason.len()), MarketError::InvalidReason);
        require!(lease.status.ready_at == 0, MarketError::AlreadyReady);
        require!(lease.status.end.is_none(), MarketError::LeaseEnded);
        require!(now <= lease.terms.ready_deadline, MarketError::DeadlinePassed);
        lease.end(EndReason::Declined, now);
        Self::announce(ctx, LeaseAction::Declined { reason }, now)
    }

    fn announce(ctx: Context<Self>, action: LeaseAction, now: i64) -> Result<()> {
        emit_cpi!(LeaseChanged::record(action, &mut ctx.accounts.lease, now));
        Ok(())
    }
}
