//! AVX-512's operations in plain Rust, so that its kernels' logic is tested on any CPU.

use std::array::from_fn;

use super::{ByteOperations, Simd};

const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Model;

// SAFETY: the vector is an array of `LANES` words.
unsafe impl Simd for Model {
    type Vector = [u32; LANES];
    const LANES: usize = LANES;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Self::Vector {
        [word; LANES]
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> Self::Vector {
        let words = bytes[..Self::BYTES].as_chunks().0;
        from_fn(|lane| u32::from_le_bytes(words[lane]))
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector, bytes: &mut [u8]) {
        bytes[..Self::BYTES].copy_from_slice(vector.map(u32::to_le_bytes).as_flattened());
    }

    #[inline(always)]
    fn add(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        from_fn(|lane| left[lane].wrapping_add(right[lane]))
    }

    #[inline(always)]
    fn subtract(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        from_fn(|lane| left[lane].wrapping_sub(right[lane]))
    }

    #[inline(always)]
    fn xor(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        from_fn(|lane| left[lane] ^ right[lane])
    }

    #[inline(always)]
    fn rotate_left<const BITS: i32>(self, vector: Self::Vector) -> Self::Vector {
        from_fn(|lane| vector[lane].rotate_left(BITS as u32))
    }

    #[inline(always)]
    fn transpose(self, square: &mut [Self::Vector]) {
        let transposed: [Self::Vector; LANES] = from_fn(|row| from_fn(|column| square[column][row]));
        square.copy_from_slice(&transposed);
    }
}

impl ByteOperations for Model {
    #[inline(always)]
    fn add_byte_products(
        self,
        sum: Self::Vector,
        unsigned: Self::Vector,
        signed: Self::Vector,
    ) -> Self::Vector {
        from_fn(|lane| {
            let pairs = unsigned[lane].to_le_bytes().into_iter().zip(signed[lane].to_le_bytes());
            sum[lane].wrapping_add_signed(pairs.map(|(u, s)| i32::from(u) * i32::from(s as i8)).sum())
        })
    }
}
