//! Where the matrices' bytes come from.
//!
//! A panel is `LANES` rows side by side: its vector w holds word w of each. ChaCha with a row in each lane
//! gives just that, so a step never transposes or packs.

use crate::Hash;
use crate::chacha::{BLOCK_BYTES, FAST_ROUNDS};
use crate::cpu::simd::{Simd, prefetch};
use crate::cpu::streams::write_side_by_side;
use crate::work::{FIRST_STREAM_OF_B, Row};

#[derive(Clone, Copy)]
pub enum Operands<'a> {
    /// A compute step's, from its chain value.
    Drawn(&'a Hash),
    /// In memory, as a matrix library takes them.
    Stored { a: &'a [Row], b: &'a [Row] },
}

#[derive(Clone, Copy)]
pub enum Side {
    A,
    B,
}

/// A block of C.
pub struct Block<'a> {
    pub operands: Operands<'a>,
    pub first_row: usize,
    pub first_column: usize,
}

impl Block<'_> {
    /// Fills panels of `depth` vectors, from byte `start` of each row. Rows past the matrix's end hold
    /// arbitrary bytes, whose products are dropped.
    #[inline(always)]
    pub fn write_panels<S: Simd>(
        &self,
        simd: S,
        side: Side,
        start: usize,
        depth: usize,
        panels: &mut [S::Vector],
    ) {
        let (first_stream, first_row) = match side {
            Side::A => (0, self.first_row),
            Side::B => (FIRST_STREAM_OF_B, self.first_column),
        };
        for (panel, row) in panels.chunks_exact_mut(depth).zip((first_row..).step_by(S::LANES)) {
            match (self.operands, side) {
                (Operands::Drawn(key), _) => {
                    let first_block = (start / BLOCK_BYTES) as u32;
                    write_side_by_side(simd, key, first_stream + row as u64, first_block, FAST_ROUNDS, panel);
                }
                (Operands::Stored { a: matrix, .. }, Side::A)
                | (Operands::Stored { b: matrix, .. }, Side::B) => {
                    copy_panel(simd, matrix, row, start, panel);
                }
            }
        }
    }
}

#[inline(always)]
fn copy_panel<S: Simd>(simd: S, matrix: &[Row], first_row: usize, start: usize, panel: &mut [S::Vector]) {
    let row = |lane: usize| &matrix[(first_row + lane).min(matrix.len() - 1)];
    for (blocks, start) in panel.as_chunks_mut().0.iter_mut().zip((start..).step_by(BLOCK_BYTES)) {
        (S::LANES..2 * S::LANES).for_each(|next_panel| prefetch(&row(next_panel)[start]));
        *blocks = simd.gather(|lane| &row(lane)[start..]);
    }
}
