//! The product where the CPU multiplies unsigned bytes by signed ones, as VNNI does.
//!
//! Flipping a byte's top bit adds 128 and makes it unsigned. That adds 128 times the other side's sum to the
//! result, which is taken off again.

use super::operands::Side;
use super::tiles::Sums;
use super::{Block, BlockSums, Multiplier};
use crate::cpu::simd::{ByteOperations, enabled};

const TOP_BITS: u32 = 0x8080_8080;
/// In words. Three panels this deep are 24 KiB, and stay in the first-level cache.
const DEPTH: usize = 128;
/// Sixteen sums hide the instruction's latency, and each load serves at least two of them.
const TILE_ROWS: usize = 8;

pub struct ByteMultiplier<S: ByteOperations> {
    simd: S,
    a: Vec<S::Vector>,
    b: Vec<S::Vector>,
    sums: Sums<S>,
}

impl<S: ByteOperations> Multiplier for ByteMultiplier<S> {
    type Simd = S;

    fn new(simd: S, rows: usize) -> Self {
        let side = rows.next_multiple_of(Sums::<S>::STRIP_COLUMNS);
        let [a, b] = [(); 2].map(|()| vec![simd.splat(0); side / S::LANES * DEPTH]);
        Self { simd, a, b, sums: Sums::new(simd, side) }
    }

    #[inline(always)]
    fn dot(simd: S, left: S::Vector, right: S::Vector) -> S::Vector {
        let (zero, offset) = (simd.splat(0), simd.splat(TOP_BITS));
        let excess = simd.add_byte_products(zero, offset, right);
        simd.subtract(simd.add_byte_products(zero, simd.xor(left, offset), right), excess)
    }
}

impl<S: ByteOperations> BlockSums for ByteMultiplier<S> {
    fn slab_bytes(&self) -> usize {
        4 * DEPTH
    }

    fn add_slab(&mut self, block: &Block, start: usize) {
        enabled!(self.simd, self.multiply_slab(block, start));
    }

    fn add_to(&self, first_row: usize, rows: &mut [&mut [i32]]) {
        for (values, row) in rows.iter_mut().zip(first_row..) {
            enabled!(self.simd, self.sums.add_row_to(self.simd, row, 1, values));
        }
    }

    fn clear(&mut self) {
        enabled!(self.simd, self.sums.clear(self.simd));
    }
}

impl<S: ByteOperations> ByteMultiplier<S> {
    #[inline(always)]
    fn multiply_slab(&mut self, block: &Block, start: usize) {
        let simd = self.simd;
        let (zero, offset) = (simd.splat(0), simd.splat(TOP_BITS));
        for (side, panels) in [(Side::B, &mut self.b), (Side::A, &mut self.a)] {
            block.write_panels(simd, side, start, DEPTH, panels);
        }
        for vector in &mut self.a {
            *vector = simd.xor(*vector, offset);
        }
        let [_, of_columns] = &mut self.sums.excess;
        for (excess, panel) in of_columns.iter_mut().zip(self.b.chunks_exact(DEPTH)) {
            for vector in panel {
                *excess = simd.add(*excess, simd.add_byte_products(zero, offset, *vector));
            }
        }
        self.sums.add_product::<TILE_ROWS, 1>(
            simd,
            [self.a.as_chunks().0, self.b.as_chunks().0],
            DEPTH,
            #[inline(always)]
            |sum, [a], [b]| simd.add_byte_products(sum, a, b),
        );
    }
}
