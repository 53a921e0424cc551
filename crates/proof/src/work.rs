//! The arithmetic that every prover must reproduce bit for bit. Bytes are read as int8.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::chacha::{self, FAST_ROUNDS};
use crate::{ClassParameters, Hash};

pub const PAGE_BYTES: usize = 2048;
/// The matrices' inner dimension. A sum of this many int8 products is at most 2^29, so it fits int32.
pub const ROW_BYTES: usize = 32_768;
pub const FIRST_STREAM_OF_B: u64 = 1 << 32;

pub type Page = [u8; PAGE_BYTES];
pub type Row = [u8; ROW_BYTES];

/// The two timed phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Phase {
    Memory,
    Compute,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
        })
    }
}

pub fn page(fill_key: &Hash, index: u32, rounds: u16) -> Page {
    chacha::keystream(fill_key, index.into(), rounds)
}

/// The operands of one value of a memory step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triple {
    pub first_page: u32,
    pub second_page: u32,
    /// In bytes, so that a card holding a slice of every page cannot do its part alone.
    pub rotation: u16,
}

impl Triple {
    pub fn draw(chain_value: &Hash, index: u64, pages: u32) -> Self {
        Self::of_draw(chacha::draw(chain_value, 0, index), pages)
    }

    pub(crate) fn of_draw([first, second]: [u64; 2], pages: u32) -> Self {
        Self {
            first_page: chacha::scale(first, pages.into()) as u32,
            second_page: chacha::scale(second, pages.into()) as u32,
            rotation: (first % PAGE_BYTES as u64) as u16,
        }
    }
}

/// The sum over k of `first[k] * second[(k + rotation) % PAGE_BYTES]`.
pub fn rotated_dot(first: &Page, second: &Page, rotation: u16) -> i32 {
    let (wrapped, leading) = second.split_at(usize::from(rotation) % PAGE_BYTES);
    let (head, tail) = first.split_at(leading.len());
    dot(head, leading) + dot(tail, wrapped)
}

pub fn row_of_a(chain_value: &Hash, row: u32) -> Row {
    chacha::keystream(chain_value, row.into(), FAST_ROUNDS)
}

pub fn row_of_b(chain_value: &Hash, row: u32) -> Row {
    chacha::keystream(chain_value, FIRST_STREAM_OF_B | u64::from(row), FAST_ROUNDS)
}

pub fn dot(left: &[u8], right: &[u8]) -> i32 {
    // The sum cannot wrap; saying that it may keeps overflow checks out of the loop.
    left.iter().zip(right).fold(0, |sum, (&a, &b)| sum.wrapping_add(i32::from(a as i8) * i32::from(b as i8)))
}

/// One value of one step, from two pages or two rows. C is numbered row by row.
pub fn value(class: &ClassParameters, fill_key: &Hash, phase: Phase, chain_value: &Hash, index: u64) -> i32 {
    match phase {
        Phase::Memory => {
            let triple = Triple::draw(chain_value, index, class.pages);
            let first = page(fill_key, triple.first_page, class.page_rounds);
            let second = page(fill_key, triple.second_page, class.page_rounds);
            rotated_dot(&first, &second, triple.rotation)
        }
        Phase::Compute => {
            let rows = u64::from(class.matrix_rows);
            dot(&row_of_a(chain_value, (index / rows) as u32), &row_of_b(chain_value, (index % rows) as u32))
        }
    }
}
