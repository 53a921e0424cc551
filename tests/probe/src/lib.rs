//! A program for tests only. It is never deployed.

use anchor_lang::prelude::*;
use anchor_lang::solana_program::instruction::Instruction;
use anchor_lang::solana_program::program::invoke_signed;

pub mod operations;

declare_id!("ionetProbe111111111111111111111111111111111");

/// `[VAULT_SEED, index]` gives the addresses that `relay` signs for.
pub const VAULT_SEED: &[u8] = b"vault";

#[program]
pub mod ionet_probe {
    use super::*;

    /// Returns what `economics` computes here, for the host to compare with its own result.
    pub fn evaluate(_ctx: Context<Anything>, operation: u8, inputs: [u128; 8]) -> Result<Option<Vec<u128>>> {
        Ok(operations::evaluate(operation, inputs).ok())
    }

    /// Calls the first remaining account with the others, signing for a vault as a multisig does.
    pub fn relay(ctx: Context<Anything>, index: u8, data: Vec<u8>) -> Result<()> {
        let (vault, bump) = Pubkey::find_program_address(&[VAULT_SEED, &[index]], &crate::ID);
        let (program, accounts) =
            ctx.remaining_accounts.split_first().ok_or(ErrorCode::AccountNotEnoughKeys)?;
        let meta = |account: &AccountInfo| AccountMeta {
            pubkey: account.key(),
            is_signer: account.is_signer || account.key() == vault,
            is_writable: account.is_writable,
        };
        let instruction =
            Instruction { program_id: program.key(), accounts: accounts.iter().map(meta).collect(), data };
        Ok(invoke_signed(&instruction, ctx.remaining_accounts, &[&[VAULT_SEED, &[index], &[bump]]])?)
    }
}

#[derive(Accounts)]
pub struct Anything<'info> {
    pub payer: Signer<'info>,
}
