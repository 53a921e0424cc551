use anchor_lang::prelude::*;
use ionet_economics::{Multiplier, stake};

use super::{MAX_NAME_BYTES, Params};
use crate::error::{OrOverflow, StakingError};

const MAX_MULTIPLIER: u32 = 1_000 * Multiplier::ONE.0;

#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProcessorKind {
    #[default]
    Gpu,
    /// Two cores.
    Cpu,
}

#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassTerms {
    pub kind: ProcessorKind,
    /// Whether new devices may register in this class.
    pub open: bool,
    /// In thousandths.
    pub multiplier: u32,
    /// The highest listed price that still earns emission, in millionths of a dollar a processor-hour.
    pub price_ceiling: u64,
    pub memory_mib: u32,
    /// The proof's sizes, and the rates that pass it.
    pub pages: u32,
    pub page_rounds: u16,
    pub matrix_rows: u32,
    pub memory_mark_bytes_per_second: u64,
    pub compute_mark_ops_per_second: u64,
    /// Whether real hardware has set the marks.
    pub calibrated: bool,
    pub reserved: [u8; 32],
}

impl ClassTerms {
    pub fn check(&self) -> Result<()> {
        // The proof's own limits: no device could pass outside them.
        let rounds = self.page_rounds >= 8 && self.page_rounds.is_multiple_of(2);
        let sized = rounds && self.pages >= 8 && (1..=65_536).contains(&self.matrix_rows);
        let marked = self.memory_mark_bytes_per_second > 0 && self.compute_mark_ops_per_second > 0;
        let weighted = (1..=MAX_MULTIPLIER).contains(&self.multiplier);
        require!(sized && marked && weighted && self.reserved == [0; 32], StakingError::OutOfBounds);
        Ok(())
    }

    /// What the owner of a device of this class must stake.
    pub fn required_stake(&self, params: &Params, processors: u8) -> Result<u64> {
        stake::required_ceil(params.stake_per_processor, Multiplier(self.multiplier), processors)
            .or_overflow()
    }
}

/// A kind of hardware. A new class is closed until its first terms apply.
#[account]
#[derive(InitSpace, Debug)]
pub struct HardwareClass {
    pub version: u8,
    pub sequence: u64,
    pub terms: ClassTerms,
    pub due_at: i64,
    pub reserved: [u8; 64],
    pub proposed: Option<ClassTerms>,
    #[max_len(MAX_NAME_BYTES)]
    pub name: String,
}
