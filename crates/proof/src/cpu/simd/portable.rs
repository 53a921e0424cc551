//! The operations in plain Rust. Four lanes suit any CPU's vectoriser, and sixteen model AVX-512 in tests.

use std::array::from_fn;

use super::{ByteOperations, HalfOperations, Simd};

#[derive(Clone, Copy)]
pub struct Portable<const LANES: usize>;

// SAFETY: the vector is an array of `LANES` words.
unsafe impl<const LANES: usize> Simd for Portable<LANES> {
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

impl<const LANES: usize> ByteOperations for Portable<LANES> {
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

impl<const LANES: usize> HalfOperations for Portable<LANES> {
    #[inline(always)]
    fn widen(self, bytes: Self::Vector) -> [Self::Vector; 2] {
        [each_half(bytes, bytes, |half, _| (half as i8).into()), each_half(bytes, bytes, |half, _| half >> 8)]
    }

    #[inline(always)]
    fn add_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        each_half(left, right, i16::wrapping_add)
    }

    #[inline(always)]
    fn subtract_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        each_half(left, right, i16::wrapping_sub)
    }

    #[inline(always)]
    fn multiply_halves(self, left: Self::Vector, right: Self::Vector) -> Self::Vector {
        let [left, right]: [&[i16]; 2] = [bytemuck::cast_slice(&left), bytemuck::cast_slice(&right)];
        let product = |half: usize| i32::from(left[half]) * i32::from(right[half]);
        from_fn(|lane| product(2 * lane).wrapping_add(product(2 * lane + 1)) as u32)
    }
}

#[inline(always)]
fn each_half<const LANES: usize>(
    mut left: [u32; LANES],
    right: [u32; LANES],
    operation: impl Fn(i16, i16) -> i16,
) -> [u32; LANES] {
    for (left, right) in bytemuck::cast_slice_mut(&mut left).iter_mut().zip(bytemuck::cast_slice(&right)) {
        *left = operation(*left, *right);
    }
    left
}
