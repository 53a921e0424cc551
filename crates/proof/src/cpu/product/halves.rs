//! The product where the CPU multiplies int16 and has no exact product of bytes.
//!
//! Widening halves what an instruction does, but leaves room to add bytes together before multiplying, and
//! two shortcuts use it. Strassen's skips a share of all the work. Winograd's trades half of the remaining
//! multiplications for additions, which more of a core's units can do:
//!
//! (a0 + b1)(a1 + b0) = a0 b0 + a1 b1 + a0 a1 + b0 b1, whose last two terms belong to a row and to a column.

use super::operands::Side;
use super::strassen::{Recipe, Term, recipes};
use super::tiles::Sums;
use super::{Block, BlockSums, Multiplier};
use crate::cpu::simd::{HalfOperations, enabled, prefetch};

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
        enabled!(self.simd, self.multiply_slab(block, start));
    }

    fn add_to(&self, first_row: usize, rows: &mut [&mut [i32]]) {
        for (recipe, sums) in &self.products {
            for term in &recipe.c {
                let (top, left) = (term.row * self.part_rows, term.column * self.part_rows);
                for row in first_row.max(top)..(first_row + rows.len()).min(top + self.part_rows) {
                    let values = rows[row - first_row].get_mut(left..).unwrap_or_default();
                    enabled!(self.simd, sums.add_row_to(self.simd, row - top, term.sign, values));
                }
            }
        }
    }

    fn clear(&mut self) {
        for (_, sums) in &mut self.products {
            enabled!(self.simd, sums.clear(self.simd));
        }
    }
}

impl<S: HalfOperations> HalfMultiplier<S> {
    #[inline(always)]
    fn multiply_slab(&mut self, block: &Block, start: usize) {
        let (simd, grid) = (self.simd, self.grid);
        for (side, slab) in [Side::A, Side::B].into_iter().zip(&mut self.slabs) {
            block.write_panels(simd, side, start, PART_DEPTH * grid, slab);
        }
        let [a, b] = &mut self.factors;
        for (recipe, sums) in &mut self.products {
            add_parts(simd, &self.slabs[0], &recipe.a, a, &mut sums.excess[0]);
            add_parts(simd, &self.slabs[1], &recipe.b, b, &mut sums.excess[1]);
            sums.add_product::<TILE_ROWS, 2>(
                simd,
                [a, b],
                PART_DEPTH,
                #[inline(always)]
                |sum, a, b| {
                    simd.add(
                        sum,
                        simd.multiply_halves(simd.add_halves(a[0], b[1]), simd.add_halves(a[1], b[0])),
                    )
                },
            );
        }
    }
}

/// Writes the widened sum of a slab's parts to `factor`, and adds Winograd's term for each of its rows to
/// `excess`.
#[inline(always)]
fn add_parts<S: HalfOperations>(
    simd: S,
    slab: &[S::Vector],
    terms: &[Term],
    factor: &mut [[S::Vector; 2]],
    excess: &mut [S::Vector],
) {
    // Each shape of sum has its own loop, with no branch in it.
    match (terms.len(), terms.partition_point(|term| term.sign > 0)) {
        (1, 1) => add_terms::<S, 1, 1>(simd, slab, terms, factor, excess),
        (2, 1) => add_terms::<S, 2, 1>(simd, slab, terms, factor, excess),
        (2, 2) => add_terms::<S, 2, 2>(simd, slab, terms, factor, excess),
        (4, 2) => add_terms::<S, 4, 2>(simd, slab, terms, factor, excess),
        (4, 4) => add_terms::<S, 4, 4>(simd, slab, terms, factor, excess),
        _ => unreachable!("a block has room for two levels at most"),
    }
}

/// The first `ADDED` terms are added, and the rest subtracted.
#[inline(always)]
fn add_terms<S: HalfOperations, const TERMS: usize, const ADDED: usize>(
    simd: S,
    slab: &[S::Vector],
    terms: &[Term],
    factor: &mut [[S::Vector; 2]],
    excess: &mut [S::Vector],
) {
    let (panels, slab) = (excess.len(), slab.as_chunks::<PART_DEPTH>().0);
    let terms: [Term; TERMS] = std::array::from_fn(|index| terms[index]);
    let grid = (slab.len() / panels).isqrt();
    for (panel, (factor, excess)) in factor.as_chunks_mut::<PART_DEPTH>().0.iter_mut().zip(excess).enumerate()
    {
        let parts_of =
            |panel: usize| terms.map(|term| &slab[(term.row * panels + panel) * grid + term.column]);
        let (parts, upcoming) = (parts_of(panel), parts_of((panel + 1) % panels));
        let mut total = *excess;
        for (index, output) in factor.iter_mut().enumerate() {
            let mut sum = [simd.splat(0); 2];
            for (term, part) in parts.iter().enumerate() {
                prefetch(&upcoming[term][index]);
                let [even, odd] = simd.widen(part[index]);
                sum = if term < ADDED {
                    [simd.add_halves(sum[0], even), simd.add_halves(sum[1], odd)]
                } else {
                    [simd.subtract_halves(sum[0], even), simd.subtract_halves(sum[1], odd)]
                };
            }
            total = simd.add(total, simd.multiply_halves(sum[0], sum[1]));
            *output = sum;
        }
        *excess = total;
    }
}
