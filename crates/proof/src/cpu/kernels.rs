//! Choosing an instruction set at run time.

use std::fmt;

use super::product::{BlockSums, HalfMultiplier, Multiplier};
use super::simd::{Portable, Simd, enabled};
use super::{dots, hashes, streams};
use crate::Hash;
use crate::hash::Tag;
use crate::work::{Page, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    Avx512Vnni,
    Avx2,
    Portable,
}

impl InstructionSet {
    /// Fastest first.
    pub const ALL: [Self; 3] = [Self::Avx512Vnni, Self::Avx2, Self::Portable];

    /// `None` if this CPU lacks the instructions.
    pub(super) fn kernels(self) -> Option<Box<dyn Kernels>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => {
                super::simd::Avx512::detect().map(kernels::<super::product::ByteMultiplier<_>>)
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => super::simd::Avx2::detect().map(kernels::<HalfMultiplier<_>>),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx512Vnni | Self::Avx2 => None,
            Self::Portable => Some(kernels::<HalfMultiplier<_>>(Portable)),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Avx512Vnni => "AVX-512 VNNI",
            Self::Avx2 => "AVX2",
            Self::Portable => "portable",
        })
    }
}

/// The kernels, compiled for one instruction set.
pub trait Kernels: Send + Sync {
    /// The start of a stream, in whole pages.
    fn write_stream(&self, key: &Hash, stream: u64, rounds: u16, output: &mut [u8]);
    fn multiply_pages(&self, pages: &[Page], chain_value: &Hash, first_value: usize, values: &mut [i32]);
    fn rotated_dot(&self, pair: dots::Pair) -> i32;
    fn row_dot(&self, left: &Row, right: &Row) -> i32;
    fn block_sums(&self, rows: usize) -> Box<dyn BlockSums>;
    fn hash_each(&self, tag: Tag, messages: &[u8], length: usize) -> Vec<Hash>;
}

pub fn kernels<M: Multiplier>(simd: M::Simd) -> Box<dyn Kernels> {
    Box::new(Compiled::<M>(simd))
}

struct Compiled<M: Multiplier>(M::Simd);

impl<M: Multiplier> Kernels for Compiled<M> {
    fn write_stream(&self, key: &Hash, stream: u64, rounds: u16, output: &mut [u8]) {
        enabled!(self.0, streams::write_stream(self.0, key, stream, 0, rounds, output));
    }

    fn multiply_pages(&self, pages: &[Page], chain_value: &Hash, first_value: usize, values: &mut [i32]) {
        enabled!(self.0, dots::multiply_pages::<M>(self.0, pages, chain_value, first_value, values));
    }

    fn rotated_dot(&self, pair: dots::Pair) -> i32 {
        enabled!(self.0, dots::rotated_dots::<M, 1>(self.0, [pair], [pair])[0])
    }

    fn row_dot(&self, left: &Row, right: &Row) -> i32 {
        enabled!(self.0, dots::row_dot::<M>(self.0, left, right))
    }

    fn block_sums(&self, rows: usize) -> Box<dyn BlockSums> {
        Box::new(M::new(self.0, rows))
    }

    fn hash_each(&self, tag: Tag, messages: &[u8], length: usize) -> Vec<Hash> {
        let mut output = vec![[0; _]; messages.len() / length];
        enabled!(self.0, hashes::hash_each(self.0, tag, messages, length, &mut output));
        output
    }
}
