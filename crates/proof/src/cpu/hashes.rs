//! Keyed BLAKE3 with a message in each lane. The `blake3` crate uses its vectors only within a long message,
//! and a tree is many short ones.

use super::simd::{BLOCK_WORDS, Blocks, Simd};
use crate::Hash;
use crate::hash::Tag;

const BLOCK_BYTES: usize = 4 * BLOCK_WORDS;
const KEY_WORDS: usize = 8;
const ROUNDS: usize = 7;
const IV: [u32; 4] = [0x6a09_e667, 0xbb67_ae85, 0x3c6e_f372, 0xa54f_f53a];
const PERMUTATION: [usize; BLOCK_WORDS] = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];

const CHUNK_START: u32 = 1;
const CHUNK_END: u32 = 2;
const ROOT: u32 = 8;
const KEYED_HASH: u32 = 16;

/// Hashes each run of `length` bytes, which is 1 to 16 whole blocks.
#[inline(always)]
pub fn hash_each<S: Simd>(simd: S, tag: Tag, messages: &[u8], length: usize, hashes: &mut [Hash]) {
    for (hashes, messages) in hashes.chunks_mut(S::LANES).zip(messages.chunks(S::LANES * length)) {
        let mut state = [simd.splat(0); BLOCK_WORDS];
        for (word, bytes) in state.iter_mut().zip(tag.0.as_chunks().0) {
            *word = simd.splat(u32::from_le_bytes(*bytes));
        }
        for start in (0..length).step_by(BLOCK_BYTES) {
            let first = if start == 0 { CHUNK_START } else { 0 };
            let last = if start + BLOCK_BYTES == length { CHUNK_END | ROOT } else { 0 };
            // Spare lanes repeat the last message.
            let blocks = simd.gather(|lane| &messages[lane.min(hashes.len() - 1) * length + start..]);
            compress(simd, &mut state, blocks, KEYED_HASH | first | last);
        }
        let mut outputs = [[0; BLOCK_BYTES]; BLOCK_WORDS];
        simd.scatter(state, outputs.as_flattened_mut());
        for (hash, output) in hashes.iter_mut().zip(&outputs) {
            hash.copy_from_slice(&output[..size_of::<Hash>()]);
        }
    }
}

/// The first half of `state` is the chaining value, before and after.
#[inline(always)]
fn compress<S: Simd>(simd: S, state: &mut Blocks<S>, mut message: Blocks<S>, flags: u32) {
    let constants = [IV, [0, 0, BLOCK_BYTES as u32, flags]];
    for (word, constant) in state[KEY_WORDS..].iter_mut().zip(constants.as_flattened()) {
        *word = simd.splat(*constant);
    }
    for _ in 0..ROUNDS {
        let pairs = message.as_chunks().0;
        mix(simd, state, [0, 4, 8, 12], pairs[0]);
        mix(simd, state, [1, 5, 9, 13], pairs[1]);
        mix(simd, state, [2, 6, 10, 14], pairs[2]);
        mix(simd, state, [3, 7, 11, 15], pairs[3]);
        mix(simd, state, [0, 5, 10, 15], pairs[4]);
        mix(simd, state, [1, 6, 11, 12], pairs[5]);
        mix(simd, state, [2, 7, 8, 13], pairs[6]);
        mix(simd, state, [3, 4, 9, 14], pairs[7]);
        let previous = message;
        for word in 0..BLOCK_WORDS {
            message[word] = previous[PERMUTATION[word]];
        }
    }
    for word in 0..KEY_WORDS {
        state[word] = simd.xor(state[word], state[word + KEY_WORDS]);
    }
}

/// BLAKE3 rotates right, by 16, 12, 8 and 7.
#[inline(always)]
fn mix<S: Simd>(simd: S, state: &mut Blocks<S>, [a, b, c, d]: [usize; 4], [x, y]: [S::Vector; 2]) {
    state[a] = simd.add(simd.add(state[a], x), state[b]);
    state[d] = simd.rotate_left::<16>(simd.xor(state[d], state[a]));
    state[c] = simd.add(state[c], state[d]);
    state[b] = simd.rotate_left::<20>(simd.xor(state[b], state[c]));
    state[a] = simd.add(simd.add(state[a], y), state[b]);
    state[d] = simd.rotate_left::<24>(simd.xor(state[d], state[a]));
    state[c] = simd.add(state[c], state[d]);
    state[b] = simd.rotate_left::<25>(simd.xor(state[b], state[c]));
}
