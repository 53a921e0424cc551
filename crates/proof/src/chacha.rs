//! ChaCha with any even number of rounds, a 64-bit block counter and a 64-bit stream number.

use crate::Hash;

pub const BLOCK_BYTES: usize = 64;
/// Rounds for data that must be unpredictable but need not be costly.
pub const FAST_ROUNDS: u16 = 8;

pub(crate) const CONSTANTS: [u32; 4] = [0x6170_7865, 0x3320_646e, 0x7962_2d32, 0x6b20_6574];

pub fn block(key: &Hash, stream: u64, counter: u64, rounds: u16) -> [u8; BLOCK_BYTES] {
    let mut input = [0; 16];
    input[..4].copy_from_slice(&CONSTANTS);
    for (word, bytes) in input[4..12].iter_mut().zip(key.as_chunks().0) {
        *word = u32::from_le_bytes(*bytes);
    }
    input[12..].copy_from_slice(&[
        counter as u32,
        (counter >> 32) as u32,
        stream as u32,
        (stream >> 32) as u32,
    ]);

    let mut state = input;
    for _ in 0..rounds / 2 {
        quarter_round(&mut state, 0, 4, 8, 12);
        quarter_round(&mut state, 1, 5, 9, 13);
        quarter_round(&mut state, 2, 6, 10, 14);
        quarter_round(&mut state, 3, 7, 11, 15);
        quarter_round(&mut state, 0, 5, 10, 15);
        quarter_round(&mut state, 1, 6, 11, 12);
        quarter_round(&mut state, 2, 7, 8, 13);
        quarter_round(&mut state, 3, 4, 9, 14);
    }

    let mut output = [0; BLOCK_BYTES];
    for ((bytes, mixed), original) in output.as_chunks_mut().0.iter_mut().zip(state).zip(input) {
        *bytes = mixed.wrapping_add(original).to_le_bytes();
    }
    output
}

/// The first `BYTES` bytes of a stream.
pub fn keystream<const BYTES: usize>(key: &Hash, stream: u64, rounds: u16) -> [u8; BYTES] {
    const { assert!(BYTES.is_multiple_of(BLOCK_BYTES)) };
    let mut output = [0; BYTES];
    for (bytes, counter) in output.as_chunks_mut().0.iter_mut().zip(0..) {
        *bytes = block(key, stream, counter, rounds);
    }
    output
}

/// Draw `index` of a ChaCha8 stream: bytes `16 * index..` as two little-endian words.
///
/// Nothing is ever rejected and redrawn, so any thread can make any draw from one block.
pub fn draw(key: &Hash, stream: u64, index: u64) -> [u64; 2] {
    let block = block(key, stream, index / 4, FAST_ROUNDS);
    let words = block.as_chunks().0;
    let first = (index % 4) as usize * 2;
    [u64::from_le_bytes(words[first]), u64::from_le_bytes(words[first + 1])]
}

/// Maps a uniform word onto `0..bound` by its high bits.
pub fn scale(word: u64, bound: u64) -> u64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as u64
}

#[inline(always)]
fn quarter_round(state: &mut [u32; 16], a: usize, b: usize, c: usize, d: usize) {
    state[a] = state[a].wrapping_add(state[b]);
    state[d] = (state[d] ^ state[a]).rotate_left(16);
    state[c] = state[c].wrapping_add(state[d]);
    state[b] = (state[b] ^ state[c]).rotate_left(12);
    state[a] = state[a].wrapping_add(state[b]);
    state[d] = (state[d] ^ state[a]).rotate_left(8);
    state[c] = state[c].wrapping_add(state[d]);
    state[b] = (state[b] ^ state[c]).rotate_left(7);
}
