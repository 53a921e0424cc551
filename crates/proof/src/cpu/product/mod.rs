//! C = A x B^T, a square block of C and a slab of the inner dimension at a time.
//!
//! Rows are made straight into the cache, a slab at a time, so neither matrix is ever in memory. Threads take
//! whole slabs and keep their own sums, and share nothing until the block is done.

#[cfg(any(target_arch = "x86_64", test))]
mod bytes;
mod halves;
mod operands;
mod strassen;
mod tiles;

#[cfg(any(target_arch = "x86_64", test))]
pub use bytes::ByteMultiplier;
pub use halves::HalfMultiplier;
pub use operands::{Block, Operands};

use super::simd::Simd;
use super::threads;
use crate::work::ROW_BYTES;

/// Bounds each thread's working memory, whatever the class.
const MAX_BLOCK_ROWS: usize = 512;
const ROWS_PER_TASK: usize = 32;

/// One thread's sums for a block.
pub trait BlockSums: Send + Sync {
    fn slab_bytes(&self) -> usize;
    /// Adds the products of the slab that starts at byte `start` of each row.
    fn add_slab(&mut self, block: &Block, start: usize);
    /// Adds the sums to the block's rows from `first_row`, as far as those reach.
    fn add_to(&self, first_row: usize, rows: &mut [&mut [i32]]);
    fn clear(&mut self);
}

/// A way to multiply int8 exactly with an instruction set's operations.
pub trait Multiplier: BlockSums + 'static {
    type Simd: Simd;

    /// For blocks of up to `rows` rows and columns.
    fn new(simd: Self::Simd, rows: usize) -> Self;

    /// Each lane is the sum of its four int8 products.
    fn dot(
        simd: Self::Simd,
        left: <Self::Simd as Simd>::Vector,
        right: <Self::Simd as Simd>::Vector,
    ) -> <Self::Simd as Simd>::Vector;
}

/// The side of the equal blocks that cover C.
pub fn block_rows(rows: usize) -> usize {
    rows.div_ceil(rows.div_ceil(MAX_BLOCK_ROWS))
}

/// Writes the `rows` x `rows` product, on one thread for each of `sums`.
pub fn multiply(sums: &mut [Box<dyn BlockSums>], operands: Operands, rows: usize, product: &mut [i32]) {
    let (side, slab_bytes) = (block_rows(rows), sums[0].slab_bytes());
    let threads = &mut vec![(); sums.len()];
    for (band, first_row) in product.chunks_mut(side * rows).zip((0..).step_by(side)) {
        for first_column in (0..rows).step_by(side) {
            let block = Block { operands, first_row, first_column };
            let slabs = (0..ROW_BYTES).step_by(slab_bytes);
            threads::share(sums, slabs, |sums, start| sums.add_slab(&block, start));
            let columns = first_column..rows.min(first_column + side);
            let mut lines: Vec<_> = band.chunks_mut(rows).map(|row| &mut row[columns.clone()]).collect();
            let shares = lines.chunks_mut(ROWS_PER_TASK).zip((0..).step_by(ROWS_PER_TASK));
            threads::share(threads, shares, |(), (lines, first_row)| {
                lines.iter_mut().for_each(|line| line.fill(0));
                sums.iter().for_each(|sums| sums.add_to(first_row, lines));
            });
            threads::share(threads, sums.iter_mut(), |(), sums| sums.clear());
        }
    }
}
