//! Vectors of 32-bit lanes. Each kernel is written once over these traits, and only the operations differ
//! between instruction sets.
//!
//! Whatever takes a [`Simd`] is `#[inline(always)]`, closures included: code that is not inlined into
//! [`Simd::enable`] is compiled without the instructions, and calls a function for each operation.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(test)]
mod model;
mod portable;

#[cfg(test)]
pub use model::Model;
pub use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

const _: () = assert!(cfg!(target_endian = "little"), "words are loaded and hashed as they lie in memory");

/// The words of a ChaCha or BLAKE3 block.
pub const BLOCK_WORDS: usize = 16;
pub const CACHE_LINE_BYTES: usize = 64;

/// One block a lane: vector w holds word w of each.
pub type Blocks<S> = [<S as Simd>::Vector; BLOCK_WORDS];

/// A value of this type shows that the CPU has its instructions. All arithmetic wraps.
///
/// # Safety
/// `Vector` must be `LANES` words and nothing else, aligned at least as a word is.
pub unsafe trait Simd: Copy + Send + Sync + 'static {
    type Vector: Copy + Send + Sync;
    /// A power of two from 4 to 16.
    const LANES: usize;
    const BYTES: usize = 4 * Self::LANES;

    /// Runs `kernel`, compiled for this instruction set.
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, word: u32) -> Self::Vector;
    /// The first `BYTES` bytes, as little-endian words.
    fn load(self, bytes: &[u8]) -> Self::Vector;
    fn store(self, vector: Self::Vector, bytes: &mut [u8]);
    fn add(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn subtract(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn xor(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn rotate_left<const BITS: i32>(self, vector: Self::Vector) -> Self::Vector;
    /// Swaps lane j of vector i with lane i of vector j, in `LANES` vectors.
    fn transpose(self, square: &mut [Self::Vector]);

    #[inline(always)]
    fn words(vectors: &[Self::Vector]) -> &[u32] {
        // SAFETY: the trait's contract makes these the same bytes.
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * Self::LANES) }
    }

    /// Lane i holds `first + i`.
    #[inline(always)]
    fn count_from(self, first: u32) -> Self::Vector {
        let lanes = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].map(u32::to_le_bytes);
        self.add(self.splat(first), self.load(lanes.as_flattened()))
    }

    #[inline(always)]
    fn sum_lanes(self, vector: Self::Vector) -> i32 {
        Self::words(&[vector]).iter().fold(0, |sum, &word| sum.wrapping_add(word as i32))
    }

    /// Reads the 64 bytes that start `block_of(lane)`, for each lane.
    #[inline(always)]
    fn gather<'a>(self, block_of: impl Fn(usize) -> &'a [u8]) -> Blocks<Self> {
        let mut blocks = [self.splat(0); BLOCK_WORDS];
        for lane in 0..Self::LANES {
            let block = &block_of(lane)[..4 * BLOCK_WORDS];
            for part in 0..BLOCK_WORDS / Self::LANES {
                blocks[part * Self::LANES + lane] = self.load(&block[part * Self::BYTES..]);
            }
        }
        for square in blocks.chunks_exact_mut(Self::LANES) {
            self.transpose(square);
        }
        blocks
    }

    /// Writes each lane's 64 bytes in turn.
    #[inline(always)]
    fn scatter(self, mut blocks: Blocks<Self>, bytes: &mut [u8]) {
        let bytes = &mut bytes[..BLOCK_WORDS * Self::BYTES];
        for (part, square) in blocks.chunks_exact_mut(Self::LANES).enumerate() {
            self.transpose(square);
            for (lane, vector) in square.iter().enumerate() {
                self.store(*vector, &mut bytes[lane * 4 * BLOCK_WORDS + part * Self::BYTES..]);
            }
        }
    }
}

/// Multiplies bytes, four to a lane.
#[cfg(any(target_arch = "x86_64", test))]
pub trait ByteOperations: Simd {
    fn add_byte_products(
        self,
        sum: Self::Vector,
        unsigned: Self::Vector,
        signed: Self::Vector,
    ) -> Self::Vector;
}

/// Works on int16, two to a lane.
pub trait HalfOperations: Simd {
    /// The even bytes and the odd bytes, each read as int8.
    fn widen(self, bytes: Self::Vector) -> [Self::Vector; 2];
    fn add_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn subtract_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    /// Each lane is the sum of its two products.
    fn multiply_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
}

/// Starts reading a cache line that will be needed soon.
#[inline(always)]
pub fn prefetch<T>(place: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(place).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

/// Evaluates an expression that is compiled for `simd`'s instruction set.
macro_rules! enabled {
    ($simd:expr, $kernel:expr) => {
        $simd.enable(
            #[inline(always)]
            || $kernel,
        )
    };
}
pub(super) use enabled;
