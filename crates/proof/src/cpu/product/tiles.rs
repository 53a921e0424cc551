//! The inner loops: a tile of sums stays in registers while panels of A and B pass by.

use crate::cpu::simd::{Simd, prefetch};

/// A tile is as wide as two panels of B.
pub const TILE_PANELS: usize = 2;

/// A square of sums, stored in the order that the tiles visit it: by strips one tile wide, then by rows.
pub struct Sums<S: Simd> {
    side: usize,
    strips: Vec<[S::Vector; TILE_PANELS]>,
}

impl<S: Simd> Sums<S> {
    pub const STRIP_COLUMNS: usize = TILE_PANELS * S::LANES;

    /// `side` is a whole number of strips.
    pub fn new(simd: S, side: usize) -> Self {
        Self { side, strips: vec![[simd.splat(0); TILE_PANELS]; side * side / Self::STRIP_COLUMNS] }
    }

    /// Adds A x B^T, where `step(sum, a, b)` adds the products within each lane. A tile has `ROWS` rows.
    #[inline(always)]
    pub fn add_product<const ROWS: usize>(
        &mut self,
        simd: S,
        [a, b]: [&[S::Vector]; 2],
        depth: usize,
        step: impl Fn(S::Vector, S::Vector, S::Vector) -> S::Vector,
    ) {
        for (strip, b) in self.strips.chunks_exact_mut(self.side).zip(b.chunks_exact(TILE_PANELS * depth)) {
            let (left, right) = b.split_at(depth);
            for (rows, a) in strip.chunks_exact_mut(S::LANES).zip(a.chunks_exact(depth)) {
                for (index, sums) in rows.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
                    sums.as_flattened().iter().for_each(prefetch);
                    let mut tile = [[simd.splat(0); TILE_PANELS]; ROWS];
                    let first_lane = (index * ROWS).min(S::LANES - ROWS);
                    for ((a, left), right) in a.iter().zip(left).zip(right) {
                        let words = &S::words(std::slice::from_ref(a))[first_lane..][..ROWS];
                        for (row, word) in tile.iter_mut().zip(words) {
                            let a = simd.splat(*word);
                            *row = [step(row[0], a, *left), step(row[1], a, *right)];
                        }
                    }
                    for (sums, row) in sums.iter_mut().zip(tile) {
                        *sums = [simd.add(sums[0], row[0]), simd.add(sums[1], row[1])];
                    }
                }
            }
        }
    }

    /// Adds these sums times `sign` to `rows`, from `first_column`, as far as the rows reach.
    #[inline(always)]
    pub fn add_to(&self, rows: &mut [&mut [i32]], first_column: usize, sign: i32) {
        for (index, row) in rows.iter_mut().take(self.side).enumerate() {
            let columns = row.get_mut(first_column..).unwrap_or_default();
            for (values, strip) in
                columns.chunks_mut(Self::STRIP_COLUMNS).zip(self.strips.chunks_exact(self.side))
            {
                for (value, sum) in values.iter_mut().zip(S::words(&strip[index])) {
                    *value = value.wrapping_add(sign.wrapping_mul(*sum as i32));
                }
            }
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, simd: S) {
        self.strips.fill([simd.splat(0); TILE_PANELS]);
    }
}
