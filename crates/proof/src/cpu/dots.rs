//! Dot products of two pages or two rows.

use super::product::Multiplier;
use super::simd::{CACHE_LINE_BYTES, Simd, prefetch};
use super::streams::write_stream;
use crate::Hash;
use crate::chacha::{BLOCK_BYTES, FAST_ROUNDS};
use crate::work::{PAGE_BYTES, Page, Row, Triple};

const DRAW_BYTES: usize = 16;
/// The triples that come from one page's worth of the stream.
pub const TRIPLES_PER_BATCH: usize = PAGE_BYTES / DRAW_BYTES;
/// How many triples ahead the pages are fetched. The CPU cannot guess them.
const LOOKAHEAD: usize = 2;

/// A run of a memory step's values, from `first_value`, which starts a batch.
#[inline(always)]
pub fn multiply_pages<M: Multiplier>(
    simd: M::Simd,
    pages: &[Page],
    chain_value: &Hash,
    first_value: usize,
    values: &mut [i32],
) {
    let mut draws = vec![0; values.len().next_multiple_of(TRIPLES_PER_BATCH) * DRAW_BYTES];
    let first_block = (first_value / (BLOCK_BYTES / DRAW_BYTES)) as u32;
    write_stream(simd, chain_value, 0, first_block, FAST_ROUNDS, &mut draws);
    let words = draws.as_chunks().0;
    let operands = |index: usize| {
        let draw = [words[2 * index], words[2 * index + 1]].map(u64::from_le_bytes);
        let triple = Triple::of_draw(draw, pages.len() as u32);
        ([&pages[triple.first_page as usize], &pages[triple.second_page as usize]], triple.rotation)
    };
    for index in 0..values.len() {
        let (current, rotation) = operands(index);
        let (upcoming, _) = operands((index + LOOKAHEAD).min(values.len() - 1));
        values[index] = rotated_dot::<M>(simd, current, rotation, upcoming);
    }
}

/// [`work::rotated_dot`](crate::work::rotated_dot), fetching the `upcoming` pages as it goes.
#[inline(always)]
pub fn rotated_dot<M: Multiplier>(
    simd: M::Simd,
    [first, second]: [&Page; 2],
    rotation: u16,
    upcoming: [&Page; 2],
) -> i32 {
    const LINE: usize = CACHE_LINE_BYTES;
    let rotation = usize::from(rotation) % PAGE_BYTES;
    let (whole_lines, shift) = (rotation / LINE * LINE, rotation % LINE);
    // Following the second page, only the last line wraps, so no branch depends on the rotation.
    let partner = |start: usize| &first[start.wrapping_sub(whole_lines) % PAGE_BYTES..][..LINE];
    let mut seam = [0; 2 * LINE];
    seam[..LINE].copy_from_slice(&second[PAGE_BYTES - LINE..]);
    seam[LINE..].copy_from_slice(&second[..LINE]);

    let mut sum = simd.splat(0);
    for line in 0..PAGE_BYTES / LINE - 1 {
        let start = line * LINE;
        upcoming.iter().for_each(|page| prefetch(&page[start]));
        sum = add_dot::<M>(simd, sum, partner(start), &second[start + shift..][..LINE]);
    }
    upcoming.iter().for_each(|page| prefetch(&page[PAGE_BYTES - LINE]));
    simd.sum_lanes(add_dot::<M>(simd, sum, partner(PAGE_BYTES - LINE), &seam[shift..][..LINE]))
}

#[inline(always)]
pub fn row_dot<M: Multiplier>(simd: M::Simd, left: &Row, right: &Row) -> i32 {
    simd.sum_lanes(add_dot::<M>(simd, simd.splat(0), left, right))
}

type Vector<M> = <<M as Multiplier>::Simd as Simd>::Vector;

#[inline(always)]
fn add_dot<M: Multiplier>(simd: M::Simd, mut sum: Vector<M>, left: &[u8], right: &[u8]) -> Vector<M> {
    for (left, right) in left.chunks_exact(M::Simd::BYTES).zip(right.chunks_exact(M::Simd::BYTES)) {
        sum = simd.add(sum, M::dot(simd, simd.load(left), simd.load(right)));
    }
    sum
}
