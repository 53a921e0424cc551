//! AVX-512 with VNNI.
//!
//! SAFETY, for every intrinsic here: an [`Avx512`] exists only once the CPU is known to have the instructions.

use std::arch::x86_64::*;

use super::{ByteOperations, Simd};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
    }
}

// SAFETY: the vector is 16 words.
unsafe impl Simd for Avx512 {
    type Vector = __m512i;
    const LANES: usize = 16;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m512i {
        unsafe { _mm512_set1_epi32(word as i32) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m512i {
        // SAFETY: the slice is a whole vector.
        unsafe { _mm512_loadu_si512(bytes[..Self::BYTES].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, vector: __m512i, bytes: &mut [u8]) {
        // SAFETY: the slice is a whole vector.
        unsafe { _mm512_storeu_si512(bytes[..Self::BYTES].as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn add(self, left: __m512i, right: __m512i) -> __m512i {
        unsafe { _mm512_add_epi32(left, right) }
    }

    #[inline(always)]
    fn subtract(self, left: __m512i, right: __m512i) -> __m512i {
        unsafe { _mm512_sub_epi32(left, right) }
    }

    #[inline(always)]
    fn xor(self, left: __m512i, right: __m512i) -> __m512i {
        unsafe { _mm512_xor_si512(left, right) }
    }

    #[inline(always)]
    fn rotate_left<const BITS: i32>(self, vector: __m512i) -> __m512i {
        unsafe { _mm512_rol_epi32::<BITS>(vector) }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [__m512i]) {
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = self.add(low, self.splat(8));
            // A perfect shuffle rotates the 8 bits of a word's place by one, so four swap row and lane.
            for _ in 0..4 {
                let rows: [__m512i; 16] = (*square).try_into().expect("a square has 16 vectors");
                for row in 0..8 {
                    square[2 * row] = _mm512_permutex2var_epi32(rows[row], low, rows[row + 8]);
                    square[2 * row + 1] = _mm512_permutex2var_epi32(rows[row], high, rows[row + 8]);
                }
            }
        }
    }
}

impl ByteOperations for Avx512 {
    #[inline(always)]
    fn add_byte_products(self, sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
        unsafe { _mm512_dpbusd_epi32(sum, unsigned, signed) }
    }
}
