//! Moving a payment token, under either token program.

use anchor_lang::prelude::*;
use anchor_spl::token_interface::{self, Mint, TokenAccount, TransferChecked};

use crate::error::MarketError;

/// Moves tokens that a signer of the transaction holds.
pub fn from_signer<'info>(
    source: &InterfaceAccount<'info, TokenAccount>,
    authority: &Signer<'info>,
    to: AccountInfo<'info>,
    mint: &InterfaceAccount<'info, Mint>,
    amount: u64,
) -> Result<()> {
    require_keys_eq!(source.mint, mint.key(), MarketError::WrongToken);
    require!(source.amount >= amount, MarketError::InsufficientFunds);
    send(source.to_account_info(), authority.to_account_info(), &[], to, mint, amount)
}

/// Moves tokens out of a vault that is its own authority.
pub fn from_vault<'info>(
    vault: AccountInfo<'info>,
    seeds: &[&[u8]],
    to: AccountInfo<'info>,
    mint: &InterfaceAccount<'info, Mint>,
    amount: u64,
) -> Result<()> {
    // A transfer to itself would count as paid and move nothing.
    require_keys_neq!(vault.key(), to.key(), ionet_staking::error::StakingError::WrongPayee);
    send(vault.clone(), vault, &[seeds], to, mint, amount)
}

fn send<'info>(
    from: AccountInfo<'info>,
    authority: AccountInfo<'info>,
    signers: &[&[&[u8]]],
    to: AccountInfo<'info>,
    mint: &InterfaceAccount<'info, Mint>,
    amount: u64,
) -> Result<()> {
    let mint_info = mint.to_account_info();
    let program = *mint_info.owner;
    let accounts = TransferChecked { from, mint: mint_info, to, authority };
    token_interface::transfer_checked(
        CpiContext::new_with_signer(program, accounts, signers),
        amount,
        mint.decimals,
    )
}
