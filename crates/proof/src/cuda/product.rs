//! C = A x B^T, int8 to int32, by cuBLAS.
//!
//! Asked for all of an H100's C at once, cuBLAS 13.0 picks a kernel of half the card's speed. So C is made in
//! square blocks, whose size is chosen by trial on each card.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};
use cudarc::cublas::{CudaBlas, result};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};

use super::layout::{Layout, ROW_MULTIPLE};
use crate::ProverError;
use crate::work::ROW_BYTES;

/// How many blocks a side of C is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cut(u32);

impl Cut {
    pub const WHOLE: Self = Self(1);
    pub const ALL: [Self; 3] = [Self::WHOLE, Self(2), Self(4)];

    pub fn blocks_a_side(self) -> u32 {
        self.0
    }
}

pub(super) struct Product {
    stream: Arc<CudaStream>,
    blas: CudaBlas,
}

impl Product {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, ProverError> {
        Ok(Self { blas: CudaBlas::new(stream.clone())?, stream })
    }

    /// Queues the product of the arena's A and B into its C.
    pub fn multiply(&self, arena: &mut CudaSlice<u8>, layout: &Layout, cut: Cut) -> Result<(), ProverError> {
        assert!(arena.len() >= layout.matrices_bytes());
        // A window's phases run on different threads, and cuBLAS uses the calling thread's GPU.
        self.stream.context().bind_to_thread()?;
        let (start, _in_use) = arena.device_ptr_mut(&self.stream);
        let at = |matrix: usize, byte: usize| {
            (start as usize + matrix * layout.operand_bytes() + byte) as *mut c_void
        };
        let rows = layout.padded_rows as usize;
        let side = layout.padded_rows.div_ceil(cut.0).next_multiple_of(ROW_MULTIPLE) as usize;
        let spans = || (0..rows).step_by(side).map(|first| (first, side.min(rows - first) as i32));
        let (depth, one, zero) = (ROW_BYTES as i32, 1i32, 0i32);
        for (row, height) in spans() {
            for (column, width) in spans() {
                // cuBLAS counts by columns, so it is asked for the block's transpose, B x A^T.
                // SAFETY: the handle is live, the three matrices lie apart inside the arena, the block lies inside
                // C, and the two scalars are int32 on the host, as this compute type requires.
                unsafe {
                    result::gemm_ex(
                        *self.blas.handle(),
                        cublasOperation_t::CUBLAS_OP_T,
                        cublasOperation_t::CUBLAS_OP_N,
                        width,
                        height,
                        depth,
                        (&raw const one).cast(),
                        at(1, column * ROW_BYTES),
                        cudaDataType::CUDA_R_8I,
                        depth,
                        at(0, row * ROW_BYTES),
                        cudaDataType::CUDA_R_8I,
                        depth,
                        (&raw const zero).cast(),
                        at(2, (row * rows + column) * size_of::<i32>()),
                        cudaDataType::CUDA_R_32I,
                        rows as i32,
                        cublasComputeType_t::CUBLAS_COMPUTE_32I,
                        cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                    )
                }?;
            }
        }
        Ok(())
    }
}

impl Drop for Product {
    fn drop(&mut self) {
        // The handle is destroyed next, on whichever thread ends the window.
        let _ = self.stream.context().bind_to_thread();
    }
}
