use anchor_lang::prelude::*;
use anchor_spl::token::Token;
use ionet_economics::Checked;
use ionet_staking::error::OrOverflow;
use ionet_staking::program::IonetStaking;
use ionet_staking::state::{Network, now};

use super::escrow::with_escrow_seeds;
use super::lease_settle::open_pool;
use crate::error::MarketError;
use crate::events::{ClusterAction, ClusterChanged, LeaseAction, LeaseChanged};
use crate::state::*;

/// What paying into a device's pool needs. The staking program checks each account.
#[derive(Accounts)]
pub struct DevicePool<'info> {
    /// CHECK: the caller checks its address. It may have been closed.
    #[account(mut)]
    pub device: UncheckedAccount<'info>,
    /// CHECK: by the staking program.
    #[account(mut)]
    pub stake_vault: UncheckedAccount<'info>,
    /// CHECK: by the staking program.
    pub staking_event_authority: UncheckedAccount<'info>,
    pub staking_program: Program<'info, IonetStaking>,
    pub io_token_program: Program<'info, Token>,
}

impl<'info> DevicePool<'info> {
    pub(crate) fn fund(
        &self,
        source: AccountInfo<'info>,
        funder: AccountInfo<'info>,
        signers: &[&[&[u8]]],
        amount: u64,
    ) -> Result<()> {
        let accounts = ionet_staking::cpi::accounts::PoolFund {
            funder,
            device: self.device.to_account_info(),
            vault: self.stake_vault.to_account_info(),
            source,
            token_program: self.io_token_program.to_account_info(),
            event_authority: self.staking_event_authority.to_account_info(),
            program: self.staking_program.to_account_info(),
        };
        ionet_staking::cpi::pool_fund(
            CpiContext::new_with_signer(ionet_staking::ID, accounts, signers),
            amount,
        )
    }
}

#[event_cpi]
#[derive(Accounts)]
pub struct LeaseCompound<'info> {
    pub network: Box<Account<'info, Network>>,
    #[account(mut, has_one = escrow @ MarketError::WrongEscrow,
        constraint = cluster.mint == network.io_mint @ MarketError::MustConvert)]
    pub cluster: Box<Account<'info, Cluster>>,
    /// CHECK: the cluster names it.
    #[account(mut)]
    pub escrow: UncheckedAccount<'info>,
    #[account(mut, has_one = cluster @ MarketError::WrongCluster,
        constraint = lease.device == pool.device.key() @ MarketError::WrongDevice)]
    pub lease: Box<Account<'info, Lease>>,
    pub pool: DevicePool<'info>,
}

impl LeaseCompound<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        let Self { cluster, escrow, lease, pool, .. } = ctx.accounts;
        let (status, now) = (&mut lease.status, now()?);
        if status.owed_stakers == 0 {
            return Ok(());
        }
        if open_pool(&pool.device, now)?.is_none() {
            status.owed_supplier =
                status.owed_supplier.plus(core::mem::take(&mut status.owed_stakers)).or_overflow()?;
            emit_cpi!(LeaseChanged::record(LeaseAction::Settled, &mut ctx.accounts.lease, now));
            return Ok(());
        }
        let amount = cluster.funds.pay(&mut status.owed_stakers)?;
        with_escrow_seeds(cluster, |seeds| {
            pool.fund(escrow.to_account_info(), escrow.to_account_info(), &[seeds], amount)
        })?;
        emit_cpi!(LeaseChanged::record(LeaseAction::PaidStakers { amount }, &mut ctx.accounts.lease, now));
        emit_cpi!(ClusterChanged::record(ClusterAction::Lease, amount, &mut ctx.accounts.cluster, now)?);
        Ok(())
    }
}
