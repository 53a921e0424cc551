//! `emit_cpi!` for the instructions that run most often.

use anchor_lang::Event;
use anchor_lang::event::EVENT_IX_TAG_LE;
use anchor_lang::prelude::*;
use anchor_lang::solana_program::instruction::Instruction;
use anchor_lang::solana_program::program::invoke_signed;

/// Makes the same call with the same bytes as `emit_cpi!`. The macro copies the event a byte at a
/// time, which costs over 1,000 compute units. `bump` is that of the program's event authority.
pub fn emit_cheaply<E: Event>(
    event: &E,
    program_id: Pubkey,
    authority: &AccountInfo,
    bump: u8,
) -> Result<()> {
    let mut data = Vec::with_capacity(512);
    data.extend_from_slice(EVENT_IX_TAG_LE);
    data.extend_from_slice(E::DISCRIMINATOR);
    event.serialize(&mut data)?;
    let instruction =
        Instruction { program_id, accounts: vec![AccountMeta::new_readonly(*authority.key, true)], data };
    Ok(invoke_signed(&instruction, core::slice::from_ref(authority), &[&[b"__event_authority", &[bump]]])?)
}
