//! The product where the CPU multiplies int16 and has no exact product of bytes.
//!
//! Widening halves what an instruction does, but leaves room to add bytes together before multiplying. That
//! lets Strassen's scheme skip nearly a quarter of the multiplications.

use super::operands::Side;
use super::strassen::{Recipe, Term, recipes};
use super::tiles::Sums;
use super::{Block, BlockSums, Multiplier};
use crate::cpu::simd::HalfOperations;

/// The words of each row in one part, before widening.
const PART_DEPTH: usize = 64;
/// Below this, adding up the parts costs more than the products saved.
const MIN_PART_ROWS: usize = 96;
/// Eight sums, their operands and their products fill AVX2's sixteen registers.
const TILE_ROWS: usize = 4;

pub struct HalfMultiplier<S: HalfOperations> {
    simd: S,
    /// Parts along each side of the slab.
    grid: usize,
    part_rows: usize,
    /// Of A and B, as are `factors`.
    slabs: [Vec<S::Vector>; 2],
    factors: [Vec<[S::Vector; 2]>; 2],
    /// Each recipe's sums are kept apart until the block is done.
    products: Vec<(Recipe, Sums<S>)>,
}

impl<S: HalfOperations> Multiplier for HalfMultiplier<S> {
    type Simd = S;

    fn new(simd: S, rows: usize) -> Self {
        let levels = (rows / MIN_PART_ROWS).max(1).ilog2();
        let grid = 1 << levels;
        let part_rows = rows.div_ceil(grid).next_multiple_of(Sums::<S>::STRIP_COLUMNS);
        let (part_vectors, zero) = (part_rows / S::LANES * PART_DEPTH, simd.splat(0));
        Self {
            simd,
            grid,
            part_rows,
            slabs: [(); 2].map(|()| vec![zero; grid * grid * part_vectors]),
            factors: [(); 2].map(|()| vec![[zero; 2]; part_vectors]),
            products: recipes(levels)
                .into_iter()
                .map(|recipe| (recipe, Sums::new(simd, part_rows)))
                .collect(),
        }
    }

    #[inline(always)]
    fn dot(simd: S, left: S::Vector, right: S::Vector) -> S::Vector {
        let (left, right) = (simd.widen(left), simd.widen(right));
        simd.add(simd.multiply_halves(left[0], right[0]), simd.multiply_halves(left[1], right[1]))
    }
}

impl<S: HalfOperations> BlockSums for HalfMultiplier<S> {
    fn slab_bytes(&self) -> usize {
        4 * PART_DEPTH * self.grid
    }

    fn add_slab(&mut self, block: &Block, start: usize) {
        let (simd, grid) = (self.simd, self.grid);
        simd.enable(
            #[inline(always)]
            || {
                for (side, slab) in [Side::A, Side::B].into_iter().zip(&mut self.slabs) {
                    block.write_panels(simd, side, start, PART_DEPTH * grid, slab);
                }
                let [a, b] = &mut self.factors;
                for (recipe, sums) in &mut self.products {
                    add_parts(simd, &self.slabs[0], grid, &recipe.a, a);
                    add_parts(simd, &self.slabs[1], grid, &recipe.b, b);
                    sums.add_product::<TILE_ROWS>(
                        simd,
                        [a.as_flattened(), b.as_flattened()],
                        2 * PART_DEPTH,
                        #[inline(always)]
                        |sum, a, b| simd.add(sum, simd.multiply_halves(a, b)),
                    );
                }
            },
        );
    }

    fn drain_into(&mut self, rows: &mut [&mut [i32]]) {
        let simd = self.simd;
        simd.enable(
            #[inline(always)]
            || {
                for (recipe, sums) in &mut self.products {
                    for term in &recipe.c {
                        let rows = rows.get_mut(term.row * self.part_rows..).unwrap_or_default();
                        sums.add_to(rows, term.column * self.part_rows, term.sign);
                    }
                    sums.clear(simd);
                }
            },
        );
    }
}

/// Writes the widened sum of a slab's parts.
#[inline(always)]
fn add_parts<S: HalfOperations>(
    simd: S,
    slab: &[S::Vector],
    grid: usize,
    terms: &[Term],
    sum: &mut [[S::Vector; 2]],
) {
    let panels = sum.len() / PART_DEPTH;
    for (panel, sum) in sum.chunks_exact_mut(PART_DEPTH).enumerate() {
        for (index, term) in terms.iter().enumerate() {
            let part = &slab[((term.row * panels + panel) * grid + term.column) * PART_DEPTH..][..PART_DEPTH];
            for (sum, bytes) in sum.iter_mut().zip(part) {
                let [even, odd] = simd.widen(*bytes);
                *sum = match (index, term.sign) {
                    (0, _) => [even, odd],
                    (_, 1) => [simd.add_halves(sum[0], even), simd.add_halves(sum[1], odd)],
                    _ => [simd.subtract_halves(sum[0], even), simd.subtract_halves(sum[1], odd)],
                };
            }
        }
    }
}
