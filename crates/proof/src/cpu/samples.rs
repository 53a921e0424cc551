//! The verifier's arithmetic: one value of a step, from its two pages or rows.

use super::CpuProver;
use crate::chacha::FAST_ROUNDS;
use crate::work::{FIRST_STREAM_OF_B, PAGE_BYTES, ROW_BYTES, Triple};
use crate::{ClassParameters, Hash, Phase};

/// So that no vector straddles two cache lines.
#[repr(align(64))]
struct Aligned<const BYTES: usize>([[u8; BYTES]; 2]);

impl CpuProver {
    /// The same as [`work::value`](crate::work::value), in vectors.
    pub fn value(
        &self,
        class: &ClassParameters,
        fill_key: &Hash,
        phase: Phase,
        chain_value: &Hash,
        index: u64,
    ) -> i32 {
        match phase {
            Phase::Memory => {
                let triple = Triple::draw(chain_value, index, class.pages);
                let Aligned([first, second]) = &mut Aligned([[0; PAGE_BYTES]; 2]);
                self.write_stream(fill_key, triple.first_page.into(), class.page_rounds, first);
                self.write_stream(fill_key, triple.second_page.into(), class.page_rounds, second);
                self.kernels.rotated_dot((first, second, triple.rotation))
            }
            Phase::Compute => {
                let rows = u64::from(class.matrix_rows);
                let Aligned([a, b]) = &mut Aligned([[0; ROW_BYTES]; 2]);
                self.write_stream(chain_value, index / rows, FAST_ROUNDS, a);
                self.write_stream(chain_value, FIRST_STREAM_OF_B | (index % rows), FAST_ROUNDS, b);
                self.kernels.row_dot(a, b)
            }
        }
    }

    /// The same as [`chacha::keystream`](crate::chacha::keystream), for a whole number of pages.
    pub fn write_stream<const BYTES: usize>(
        &self,
        key: &Hash,
        stream: u64,
        rounds: u16,
        output: &mut [u8; BYTES],
    ) {
        const { assert!(BYTES.is_multiple_of(PAGE_BYTES)) };
        self.kernels.write_stream(key, stream, rounds, output);
    }
}
