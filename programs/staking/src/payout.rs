//! Where a payment may go when someone other than the payee triggers it.

use anchor_lang::prelude::*;
use anchor_spl::associated_token::get_associated_token_address_with_program_id;
use anchor_spl::token_2022::spl_token_2022::extension::StateWithExtensions;
use anchor_spl::token_2022::spl_token_2022::extension::memo_transfer::memo_required;
use anchor_spl::token_2022::spl_token_2022::state::Account as RawTokenAccount;

use crate::error::StakingError;

/// Requires `destination` to be the payee's associated token account, so that nobody can hide a
/// payment in an account that the payee will not look at. If that account exists and cannot
/// receive, any other of the payee's will do, so that it cannot hold up anyone else's exit.
pub fn check_destination(
    destination: &AccountInfo,
    associated: &AccountInfo,
    payee: &Pubkey,
    mint: &Pubkey,
) -> Result<()> {
    require!(can_receive(destination, payee, mint), StakingError::WrongPayee);
    let expected = get_associated_token_address_with_program_id(payee, mint, destination.owner);
    require_keys_eq!(associated.key(), expected, StakingError::NotAssociatedAccount);
    if destination.key() != expected {
        let exists = associated.owner == destination.owner;
        require!(exists && !can_receive(associated, payee, mint), StakingError::NotAssociatedAccount);
    }
    Ok(())
}

fn can_receive(account: &AccountInfo, payee: &Pubkey, mint: &Pubkey) -> bool {
    account.try_borrow_data().is_ok_and(|data| token_account_receives(&data, payee, mint))
}

/// Whether a token account's data shows it to be the payee's and open to a plain transfer.
pub fn token_account_receives(data: &[u8], payee: &Pubkey, mint: &Pubkey) -> bool {
    StateWithExtensions::<RawTokenAccount>::unpack(data).is_ok_and(|state| {
        state.base.owner == *payee
            && state.base.mint == *mint
            && !state.base.is_frozen()
            && !memo_required(&state)
    })
}
