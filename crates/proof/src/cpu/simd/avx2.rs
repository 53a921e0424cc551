//! AVX2. Its own byte product, `maddubs`, saturates, so it multiplies int16.
//!
//! SAFETY, for every intrinsic here: an [`Avx2`] exists only once the CPU is known to have the instructions.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{HalfOperations, Simd};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }
}

// SAFETY: the vector is 8 words.
unsafe impl Simd for Avx2 {
    type Vector = __m256i;
    const LANES: usize = 8;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m256i {
        unsafe { _mm256_set1_epi32(word as i32) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m256i {
        // SAFETY: the slice is a whole vector.
        unsafe { _mm256_loadu_si256(bytes[..Self::BYTES].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, vector: __m256i, bytes: &mut [u8]) {
        // SAFETY: the slice is a whole vector.
        unsafe { _mm256_storeu_si256(bytes[..Self::BYTES].as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn add(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_add_epi32(left, right) }
    }

    #[inline(always)]
    fn subtract(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_sub_epi32(left, right) }
    }

    #[inline(always)]
    fn xor(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_xor_si256(left, right) }
    }

    #[inline(always)]
    fn rotate_left<const BITS: i32>(self, vector: __m256i) -> __m256i {
        unsafe {
            if BITS % 8 == 0 {
                return rotate_bytes(vector, &const { byte_order(BITS as usize / 8) });
            }
            let wrapped = _mm256_srl_epi32(vector, _mm_cvtsi32_si128(32 - BITS));
            _mm256_or_si256(_mm256_slli_epi32::<BITS>(vector), wrapped)
        }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [__m256i]) {
        unsafe {
            // Four vectors at a time within their 128-bit halves, and then the halves.
            for four in square.as_chunks_mut().0 {
                let [a, b, c, d] = *four;
                let (low_ab, high_ab) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
                let (low_cd, high_cd) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
                *four = [
                    _mm256_unpacklo_epi64(low_ab, low_cd),
                    _mm256_unpackhi_epi64(low_ab, low_cd),
                    _mm256_unpacklo_epi64(high_ab, high_cd),
                    _mm256_unpackhi_epi64(high_ab, high_cd),
                ];
            }
            for row in 0..4 {
                let (upper, lower) = (square[row], square[row + 4]);
                square[row] = _mm256_permute2x128_si256::<0x20>(upper, lower);
                square[row + 4] = _mm256_permute2x128_si256::<0x31>(upper, lower);
            }
        }
    }
}

impl HalfOperations for Avx2 {
    #[inline(always)]
    fn widen(self, bytes: __m256i) -> [__m256i; 2] {
        unsafe { [_mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(bytes)), _mm256_srai_epi16::<8>(bytes)] }
    }

    #[inline(always)]
    fn add_halves(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_add_epi16(left, right) }
    }

    #[inline(always)]
    fn subtract_halves(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_sub_epi16(left, right) }
    }

    #[inline(always)]
    fn multiply_halves(self, left: __m256i, right: __m256i) -> __m256i {
        unsafe { _mm256_madd_epi16(left, right) }
    }
}

/// Where each byte comes from when every word turns left by `bytes`.
const fn byte_order(bytes: usize) -> __m256i {
    let (mut order, mut place) = ([0_u8; 32], 0);
    while place < order.len() {
        order[place] = (place % 16 / 4 * 4 + (place + 4 - bytes) % 4) as u8;
        place += 1;
    }
    // SAFETY: any 32 bytes are a vector.
    unsafe { std::mem::transmute(order) }
}

/// In assembly, because the compiler moves a shuffle that it understands up through ChaCha's XORs, and so
/// makes two of it. The order stays in memory, since ChaCha needs every register.
#[inline]
#[target_feature(enable = "avx2")]
fn rotate_bytes(vector: __m256i, order: &'static __m256i) -> __m256i {
    let rotated;
    // SAFETY: it reads only `order`, which never changes.
    unsafe {
        asm!(
            "vpshufb {}, {}, [{}]",
            lateout(ymm_reg) rotated,
            in(ymm_reg) vector,
            in(reg) order,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    rotated
}
