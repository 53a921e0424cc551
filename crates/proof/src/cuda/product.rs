//! C = A x B^T, int8 to int32, by cuBLAS.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};
use cudarc::cublas::{CudaBlas, result};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};

use super::layout::Layout;
use crate::ProverError;
use crate::work::ROW_BYTES;

pub(super) struct Product {
    stream: Arc<CudaStream>,
    blas: CudaBlas,
}

impl Product {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, ProverError> {
        Ok(Self { blas: CudaBlas::new(stream.clone())?, stream })
    }

    /// Queues the product of the arena's A and B into its C.
    pub fn multiply(&self, arena: &mut CudaSlice<u8>, layout: &Layout) -> Result<(), ProverError> {
        assert!(arena.len() >= layout.matrices_bytes());
        // A window's phases run on different threads, and cuBLAS uses the calling thread's GPU.
        self.stream.context().bind_to_thread()?;
        let (start, _in_use) = arena.device_ptr_mut(&self.stream);
        let [a, b, c] = [0, 1, 2].map(|place| (start + place * layout.operand_bytes() as u64) as *mut c_void);
        let (rows, depth, one, zero) = (layout.padded_rows as i32, ROW_BYTES as i32, 1i32, 0i32);
        // cuBLAS counts by columns, so it is asked for C's transpose, B x A^T.
        // SAFETY: the handle is live, the three matrices lie apart inside the arena, and the two scalars are
        // int32 on the host, as this compute type requires.
        unsafe {
            result::gemm_ex(
                *self.blas.handle(),
                cublasOperation_t::CUBLAS_OP_T,
                cublasOperation_t::CUBLAS_OP_N,
                rows,
                rows,
                depth,
                (&raw const one).cast(),
                b,
                cudaDataType::CUDA_R_8I,
                depth,
                a,
                cudaDataType::CUDA_R_8I,
                depth,
                (&raw const zero).cast(),
                c,
                cudaDataType::CUDA_R_32I,
                rows,
                cublasComputeType_t::CUBLAS_COMPUTE_32I,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        }?;
        Ok(())
    }
}

impl Drop for Product {
    fn drop(&mut self) {
        // The handle is destroyed next, on whichever thread ends the window.
        let _ = self.stream.context().bind_to_thread();
    }
}
