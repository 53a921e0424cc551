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
/// Triples read side by side. Memory serves eight pages at once about a third faster than two.
const GROUP: usize = 4;

/// Two pages, and the second's rotation.
pub type Pair<'a> = (&'a Page, &'a Page, u16);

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
    let last = values.len() - 1;
    let group_from = |first: usize| -> [Pair; GROUP] {
        std::array::from_fn(|member| {
            let index = last.min(first + member);
            let draw = [words[2 * index], words[2 * index + 1]].map(u64::from_le_bytes);
            let triple = Triple::of_draw(draw, pages.len() as u32);
            (&pages[triple.first_page as usize], &pages[triple.second_page as usize], triple.rotation)
        })
    };
    let mut current = group_from(0);
    for (values, next) in values.chunks_mut(GROUP).zip((GROUP..).step_by(GROUP)) {
        let upcoming = group_from(next);
        values.copy_from_slice(&rotated_dots::<M, GROUP>(simd, current, upcoming)[..values.len()]);
        current = upcoming;
    }
}

/// [`work::rotated_dot`](crate::work::rotated_dot) of each pair. It fetches the `upcoming` pages as it goes,
/// since the CPU cannot guess them.
#[inline(always)]
pub fn rotated_dots<M: Multiplier, const PAIRS: usize>(
    simd: M::Simd,
    pairs: [Pair; PAIRS],
    upcoming: [Pair; PAIRS],
) -> [i32; PAIRS] {
    const LINE: usize = CACHE_LINE_BYTES;
    const LAST_LINE: usize = PAGE_BYTES - LINE;
    let fetch = |member: usize, start: usize| {
        prefetch(&upcoming[member].0[start]);
        prefetch(&upcoming[member].1[start]);
    };
    // Following the second page, only its last line wraps, so no branch depends on the rotation.
    let shift = |member: usize| usize::from(pairs[member].2) % LINE;
    let partner = |member: usize, start: usize| {
        let (first, _, rotation) = pairs[member];
        &first[(start / LINE).wrapping_sub(usize::from(rotation) / LINE) % (PAGE_BYTES / LINE) * LINE..]
            [..LINE]
    };

    let mut sums = [simd.splat(0); PAIRS];
    for line in 0..LAST_LINE / LINE {
        let start = line * LINE;
        for (member, sum) in sums.iter_mut().enumerate() {
            fetch(member, start);
            let shifted = &pairs[member].1[start + shift(member)..][..LINE];
            *sum = add_dot::<M>(simd, *sum, partner(member, start), shifted);
        }
    }
    let mut dots = [0; PAIRS];
    for (member, (_, second, _)) in pairs.into_iter().enumerate() {
        fetch(member, LAST_LINE);
        let mut seam = [0; 2 * LINE];
        seam[..LINE].copy_from_slice(&second[LAST_LINE..]);
        seam[LINE..].copy_from_slice(&second[..LINE]);
        let wrapped = &seam[shift(member)..][..LINE];
        dots[member] = simd.sum_lanes(add_dot::<M>(simd, sums[member], partner(member, LAST_LINE), wrapped));
    }
    dots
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
