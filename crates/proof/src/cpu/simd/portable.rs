//! 128-bit vectors through `wide`: SSE2 or NEON, which need no detection, and plain Rust elsewhere.

use bytemuck::{cast, pod_read_unaligned};
use wide::{i16x8, i32x4, u32x4};

use super::{HalfOperations, Simd};

#[derive(Clone, Copy)]
pub struct Portable;

// SAFETY: the vector is 4 words.
unsafe impl Simd for Portable {
    type Vector = u32x4;
    const LANES: usize = 4;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn splat(self, word: u32) -> u32x4 {
        u32x4::splat(word)
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> u32x4 {
        pod_read_unaligned(&bytes[..Self::BYTES])
    }

    #[inline(always)]
    fn store(self, vector: u32x4, bytes: &mut [u8]) {
        bytes[..Self::BYTES].copy_from_slice(bytemuck::bytes_of(&vector));
    }

    #[inline(always)]
    fn add(self, left: u32x4, right: u32x4) -> u32x4 {
        left + right
    }

    #[inline(always)]
    fn subtract(self, left: u32x4, right: u32x4) -> u32x4 {
        left - right
    }

    #[inline(always)]
    fn xor(self, left: u32x4, right: u32x4) -> u32x4 {
        left ^ right
    }

    #[inline(always)]
    fn rotate_left<const BITS: i32>(self, vector: u32x4) -> u32x4 {
        (vector << BITS) | (vector >> (32 - BITS))
    }

    #[inline(always)]
    fn transpose(self, square: &mut [u32x4]) {
        let transposed = i32x4::transpose(cast([square[0], square[1], square[2], square[3]]));
        square.copy_from_slice(bytemuck::cast_slice(&transposed));
    }
}

impl HalfOperations for Portable {
    #[inline(always)]
    fn widen(self, bytes: u32x4) -> [u32x4; 2] {
        let halves: i16x8 = cast(bytes);
        cast::<[i16x8; 2], _>([(halves << 8_u32) >> 8_u32, halves >> 8_u32])
    }

    #[inline(always)]
    fn add_halves(self, left: u32x4, right: u32x4) -> u32x4 {
        cast(cast::<_, i16x8>(left) + cast::<_, i16x8>(right))
    }

    #[inline(always)]
    fn subtract_halves(self, left: u32x4, right: u32x4) -> u32x4 {
        cast(cast::<_, i16x8>(left) - cast::<_, i16x8>(right))
    }

    #[inline(always)]
    fn multiply_halves(self, left: u32x4, right: u32x4) -> u32x4 {
        cast(i16x8::dot(cast(left), cast(right)))
    }
}
