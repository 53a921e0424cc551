//! The inner loops: a tile of sums stays in registers while panels of A and B pass by.

use crate::cpu::simd::{Simd, prefetch};

/// A tile is as wide as two panels of B.
pub const TILE_PANELS: usize = 2;

/// A square of sums, stored in the order that the tiles visit it: by strips one tile wide, then by rows.
pub struct Sums<S: Simd> {
    side: usize,
    strips: Vec<[S::Vector; TILE_PANELS]>,
    /// What a multiplier's shortcut has added to each row and to each column, a vector for each panel.
    pub excess: [Vec<S::Vector>; 2],
}

impl<S: Simd> Sums<S> {
    pub const STRIP_COLUMNS: usize = TILE_PANELS * S::LANES;

    /// `side` is a whole number of strips.
    pub fn new(simd: S, side: usize) -> Self {
        let zero = simd.splat(0);
        Self {
            side,
            strips: vec![[zero; TILE_PANELS]; side * side / Self::STRIP_COLUMNS],
            excess: [(); 2].map(|()| vec![zero; side / S::LANES]),
        }
    }

    /// Adds A x B^T, whose panels are `depth` groups of vectors. `step(sum, a, b)` adds a group's products
    /// within each lane. A tile has `ROWS` rows.
    #[inline(always)]
    pub fn add_product<const ROWS: usize, const GROUP: usize>(
        &mut self,
        simd: S,
        [a, b]: [&[[S::Vector; GROUP]]; 2],
        depth: usize,
        step: impl Fn(S::Vector, [S::Vector; GROUP], [S::Vector; GROUP]) -> S::Vector,
    ) {
        for (strip, b) in self.strips.chunks_exact_mut(self.side).zip(b.chunks_exact(TILE_PANELS * depth)) {
            let (left, right) = b.split_at(depth);
            for (rows, a) in strip.chunks_exact_mut(S::LANES).zip(a.chunks_exact(depth)) {
                for (index, sums) in rows.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
                    // They are read last, which leaves them the whole loop to arrive.
                    sums.as_flattened().iter().for_each(prefetch);
                    let mut tile = [[simd.splat(0); TILE_PANELS]; ROWS];
                    for ((a, left), right) in a.iter().zip(left).zip(right) {
                        for (row, lane) in tile.iter_mut().zip(index * ROWS..) {
                            let mut spread = *a;
                            for (member, vector) in spread.iter_mut().enumerate() {
                                *vector = simd.splat(S::words(a)[member * S::LANES + lane]);
                            }
                            *row = [step(row[0], spread, *left), step(row[1], spread, *right)];
                        }
                    }
                    for (sums, row) in sums.iter_mut().zip(tile) {
                        *sums = [simd.add(sums[0], row[0]), simd.add(sums[1], row[1])];
                    }
                }
            }
        }
    }

    /// Adds a row of these sums, less the excess and times `sign`, to `values`, as far as both reach.
    #[inline(always)]
    pub fn add_row_to(&self, simd: S, row: usize, sign: i32, values: &mut [i32]) {
        let [of_rows, of_columns] = &self.excess;
        let of_row = simd.splat(S::words(of_rows)[row]);
        for (panel, (values, of_columns)) in values.chunks_mut(S::LANES).zip(of_columns).enumerate() {
            let sum = self.strips[panel / TILE_PANELS * self.side + row][panel % TILE_PANELS];
            let exact = [simd.subtract(sum, simd.add(*of_columns, of_row))];
            let add =
                |(value, sum): (&mut i32, &u32)| *value = value.wrapping_add(sign.wrapping_mul(*sum as i32));
            // A loop of a known length becomes vector instructions.
            if values.len() == S::LANES {
                values[..S::LANES].iter_mut().zip(S::words(&exact)).for_each(add);
            } else {
                values.iter_mut().zip(S::words(&exact)).for_each(add);
            }
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, simd: S) {
        self.strips.fill([simd.splat(0); TILE_PANELS]);
        for excess in &mut self.excess {
            excess.fill(simd.splat(0));
        }
    }
}
