use anchor_lang::prelude::*;
use anchor_spl::token_interface::{Mint, TokenAccount, TokenInterface};
use ionet_staking::payout::check_destination;

use crate::error::MarketError;
use crate::state::Cluster;
use crate::{seeds, transfer};

/// What every instruction that moves a cluster's tokens needs.
#[derive(Accounts)]
pub struct ClusterEscrow<'info> {
    #[account(mut, has_one = escrow @ MarketError::WrongEscrow, has_one = mint @ MarketError::WrongToken)]
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(mut)]
    pub escrow: Box<InterfaceAccount<'info, TokenAccount>>,
    pub mint: Box<InterfaceAccount<'info, Mint>>,
    pub token_program: Interface<'info, TokenInterface>,
}

impl<'info> ClusterEscrow<'info> {
    pub(crate) fn send(&self, to: AccountInfo<'info>, amount: u64) -> Result<()> {
        with_escrow_seeds(&self.cluster, |seeds| {
            transfer::from_vault(self.escrow.to_account_info(), seeds, to, &self.mint, amount)
        })
    }

    pub(crate) fn pay(&self, to: &Payout<'info>, payee: &Pubkey, amount: u64) -> Result<()> {
        self.send(to.checked(payee, &self.mint.key())?, amount)
    }
}

pub(crate) fn with_escrow_seeds<T>(cluster: &Account<Cluster>, sign: impl FnOnce(&[&[u8]]) -> T) -> T {
    sign(&[seeds::ESCROW, cluster.key().as_ref(), &[cluster.escrow_bump]])
}

/// Where a payment goes. Both are the payee's associated token account, unless that cannot receive.
#[derive(Accounts)]
pub struct Payout<'info> {
    #[account(mut)]
    pub destination: Box<InterfaceAccount<'info, TokenAccount>>,
    /// CHECK: checked with the destination.
    pub associated: UncheckedAccount<'info>,
}

impl<'info> Payout<'info> {
    pub(crate) fn checked(&self, payee: &Pubkey, mint: &Pubkey) -> Result<AccountInfo<'info>> {
        let destination = self.destination.to_account_info();
        check_destination(&destination, &self.associated, payee, mint)?;
        Ok(destination)
    }
}
