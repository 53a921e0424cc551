//! What a hardware class asks of each of its processors.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::work::{PAGE_BYTES, Phase, ROW_BYTES};

const PAGES_PER_TRIPLE: u32 = 8;
const MIN_PAGE_ROUNDS: u16 = 8;
const MAX_MATRIX_ROWS: u32 = 65_536;

/// Held by the chain. Sizes never come from the host, which could lie about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ClassParameters {
    pub pages: u32,
    pub page_rounds: u16,
    pub matrix_rows: u32,
    pub memory_mark_bytes_per_second: u64,
    pub compute_mark_ops_per_second: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidParameters {
    #[error("a class needs at least {PAGES_PER_TRIPLE} pages")]
    Pages,
    #[error("page rounds must be even and at least {MIN_PAGE_ROUNDS}")]
    PageRounds,
    #[error("matrix rows must be from 1 to {MAX_MATRIX_ROWS}")]
    MatrixRows,
    #[error("a device has from 1 to {} processors", crate::MAX_PROCESSORS)]
    Processors,
    #[error("a schedule needs time to work in, and must fit in an hour")]
    Schedule,
}

impl ClassParameters {
    /// A 16 MiB class for local networks. Its marks are nominal: under
    /// [`Schedule::LOCAL`](crate::Schedule::LOCAL), one correct step by the deadline meets them.
    pub const LOCAL_CPU: Self = Self {
        pages: 8192,
        page_rounds: 8,
        matrix_rows: 16,
        memory_mark_bytes_per_second: 500_000,
        compute_mark_ops_per_second: 2_000_000,
    };

    /// A 71 GiB class. Its marks are 85% of what real cards reach.
    pub const H100: Self = Self {
        pages: 71 * 512 * 1024,
        page_rounds: 1024,
        matrix_rows: 16_384,
        memory_mark_bytes_per_second: 2_616_000_000_000,
        compute_mark_ops_per_second: 1_106_000_000_000_000,
    };

    pub fn validate(&self) -> Result<(), InvalidParameters> {
        if self.pages < PAGES_PER_TRIPLE {
            return Err(InvalidParameters::Pages);
        }
        if self.page_rounds < MIN_PAGE_ROUNDS || !self.page_rounds.is_multiple_of(2) {
            return Err(InvalidParameters::PageRounds);
        }
        if !(1..=MAX_MATRIX_ROWS).contains(&self.matrix_rows) {
            return Err(InvalidParameters::MatrixRows);
        }
        Ok(())
    }

    pub fn dataset_bytes(&self) -> u64 {
        u64::from(self.pages) * PAGE_BYTES as u64
    }

    /// How many int32 results one step has.
    pub fn values_per_step(&self, phase: Phase) -> u64 {
        match phase {
            Phase::Memory => u64::from(self.pages / PAGES_PER_TRIPLE),
            Phase::Compute => u64::from(self.matrix_rows).pow(2),
        }
    }

    /// Bytes read by a memory step, or multiplications and additions in a compute step.
    pub fn work_per_step(&self, phase: Phase) -> u128 {
        let per_value = match phase {
            Phase::Memory => 2 * PAGE_BYTES,
            Phase::Compute => 2 * ROW_BYTES,
        };
        u128::from(self.values_per_step(phase)) * per_value as u128
    }

    pub fn mark(&self, phase: Phase) -> u64 {
        match phase {
            Phase::Memory => self.memory_mark_bytes_per_second,
            Phase::Compute => self.compute_mark_ops_per_second,
        }
    }
}
