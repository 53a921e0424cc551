//! Moving tokens into and out of a device's vault.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, Burn, CloseAccount, TokenAccount, Transfer};

use crate::error::StakingError;
use crate::seeds;
use crate::state::Device;

pub fn deposit<'info>(
    source: &Account<'info, TokenAccount>,
    authority: &Signer<'info>,
    vault: &AccountInfo<'info>,
    amount: u64,
) -> Result<()> {
    require!(amount > 0, StakingError::ZeroAmount);
    require!(source.amount >= amount, StakingError::InsufficientFunds);
    let accounts = Transfer {
        from: source.to_account_info(),
        to: vault.clone(),
        authority: authority.to_account_info(),
    };
    token::transfer(CpiContext::new(token::ID, accounts), amount)
}

/// A vault, with what it needs to sign for itself.
pub struct Vault<'info> {
    account: AccountInfo<'info>,
    device: Pubkey,
    bump: [u8; 1],
}

impl<'info> Vault<'info> {
    pub fn new(device: &Account<Device>, account: &AccountInfo<'info>) -> Self {
        Self { account: account.clone(), device: device.key(), bump: [device.vault_bump] }
    }

    pub fn pay(&self, to: AccountInfo<'info>, amount: u64) -> Result<()> {
        let accounts = Transfer { from: self.account.clone(), to, authority: self.account.clone() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[&self.seeds()]), amount)
    }

    pub fn burn(&self, mint: AccountInfo<'info>, amount: u64) -> Result<()> {
        let accounts = Burn { mint, from: self.account.clone(), authority: self.account.clone() };
        token::burn(CpiContext::new_with_signer(token::ID, accounts, &[&self.seeds()]), amount)
    }

    pub fn close(&self, destination: AccountInfo<'info>) -> Result<()> {
        let accounts =
            CloseAccount { account: self.account.clone(), destination, authority: self.account.clone() };
        token::close_account(CpiContext::new_with_signer(token::ID, accounts, &[&self.seeds()]))
    }

    fn seeds(&self) -> [&[u8]; 3] {
        [seeds::VAULT, self.device.as_ref(), &self.bump]
    }
}
