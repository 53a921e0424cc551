//! ChaCha with a block in each lane.

use super::simd::{BLOCK_WORDS, Blocks, Simd};
use crate::Hash;
use crate::chacha::{BLOCK_BYTES, CONSTANTS};

const COUNTER: usize = 12;
const STREAM: usize = 14;

/// Consecutive bytes of one stream, from `first_block`. The output is whole pages.
#[inline(always)]
pub fn write_stream<S: Simd>(
    simd: S,
    key: &Hash,
    stream: u64,
    first_block: u32,
    rounds: u16,
    output: &mut [u8],
) {
    let mut inputs = [input(simd, key, stream); 2];
    let (mut block, group_bytes) = (first_block, S::LANES * BLOCK_BYTES);
    for groups in output.chunks_mut(2 * group_bytes) {
        for input in &mut inputs {
            input[COUNTER] = simd.count_from(block);
            block += S::LANES as u32;
        }
        let [first, second] = mix(simd, &inputs, rounds);
        simd.scatter(first, groups);
        simd.scatter(second, &mut groups[group_bytes..]);
    }
}

/// An even number of blocks of `LANES` consecutive streams: vector w of the output holds word w of each.
#[inline(always)]
pub fn write_side_by_side<S: Simd>(
    simd: S,
    key: &Hash,
    first_stream: u64,
    first_block: u32,
    rounds: u16,
    output: &mut [S::Vector],
) {
    let mut inputs = [input(simd, key, first_stream); 2];
    let mut block = first_block;
    for groups in output.chunks_mut(2 * BLOCK_WORDS) {
        for input in &mut inputs {
            input[STREAM] = simd.count_from(first_stream as u32);
            input[COUNTER] = simd.splat(block);
            block += 1;
        }
        groups.copy_from_slice(mix(simd, &inputs, rounds).as_flattened());
    }
}

#[inline(always)]
fn input<S: Simd>(simd: S, key: &Hash, stream: u64) -> Blocks<S> {
    let mut input = [simd.splat(0); BLOCK_WORDS];
    for (vector, constant) in input.iter_mut().zip(CONSTANTS) {
        *vector = simd.splat(constant);
    }
    for (vector, bytes) in input[CONSTANTS.len()..].iter_mut().zip(key.as_chunks().0) {
        *vector = simd.splat(u32::from_le_bytes(*bytes));
    }
    input[STREAM] = simd.splat(stream as u32);
    input[STREAM + 1] = simd.splat((stream >> 32) as u32);
    input
}

#[inline(always)]
fn mix<S: Simd>(simd: S, inputs: &[Blocks<S>; 2], rounds: u16) -> [Blocks<S>; 2] {
    let mut states = *inputs;
    // AVX-512 has registers for both states, and one alone would leave its units waiting on each other.
    if S::LANES == 16 {
        for _ in 0..rounds / 2 {
            double_round(simd, &mut states[0]);
            double_round(simd, &mut states[1]);
        }
    } else {
        for state in &mut states {
            let mut in_registers = *state;
            for _ in 0..rounds / 2 {
                double_round(simd, &mut in_registers);
            }
            *state = in_registers;
        }
    }
    for (word, original) in states.as_flattened_mut().iter_mut().zip(inputs.as_flattened()) {
        *word = simd.add(*word, *original);
    }
    states
}

#[inline(always)]
fn double_round<S: Simd>(simd: S, state: &mut Blocks<S>) {
    quarter_round(simd, state, [0, 4, 8, 12]);
    quarter_round(simd, state, [1, 5, 9, 13]);
    quarter_round(simd, state, [2, 6, 10, 14]);
    quarter_round(simd, state, [3, 7, 11, 15]);
    quarter_round(simd, state, [0, 5, 10, 15]);
    quarter_round(simd, state, [1, 6, 11, 12]);
    quarter_round(simd, state, [2, 7, 8, 13]);
    quarter_round(simd, state, [3, 4, 9, 14]);
}

#[inline(always)]
fn quarter_round<S: Simd>(simd: S, state: &mut Blocks<S>, [a, b, c, d]: [usize; 4]) {
    state[a] = simd.add(state[a], state[b]);
    state[d] = simd.rotate_left::<16>(simd.xor(state[d], state[a]));
    state[c] = simd.add(state[c], state[d]);
    state[b] = simd.rotate_left::<12>(simd.xor(state[b], state[c]));
    state[a] = simd.add(state[a], state[b]);
    state[d] = simd.rotate_left::<8>(simd.xor(state[d], state[a]));
    state[c] = simd.add(state[c], state[d]);
    state[b] = simd.rotate_left::<7>(simd.xor(state[b], state[c]));
}
