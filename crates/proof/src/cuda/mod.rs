//! The prover for NVIDIA GPUs. The driver, NVRTC and cuBLAS are loaded at run time, so a build needs none.

mod compile;
mod kernels;
mod layout;
mod processor;
mod product;

use std::sync::Arc;

use cudarc::cublas::result::CublasError;
use cudarc::driver::{CudaContext, DriverError};

pub use compile::compile_kernels;
use layout::Layout;
pub use processor::CudaProcessor;
pub use product::Cut;

use crate::{ClassParameters, FilledProcessor, Hash, Prover, ProverError};

/// The oldest GPUs that multiply int8 four at a time.
const MIN_COMPUTE_CAPABILITY: (i32, i32) = (6, 1);
/// For the kernels' code and cuBLAS's workspace.
const LIBRARY_BYTES: usize = 128 << 20;

/// Processor i is CUDA's GPU i. It holds nothing on a GPU between windows.
#[derive(Clone, Copy, Debug)]
pub struct CudaProver;

impl CudaProver {
    /// The GPU's name if it could start on the class now, or else what the host lacks.
    pub fn check(processor: u8, class: &ClassParameters) -> Result<String, ProverError> {
        Ok(open_gpu(processor, class)?.name()?)
    }
}

impl Prover for CudaProver {
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        Ok(Box::new(CudaProcessor::fill(processor, class, fill_key, is_abandoned)?))
    }
}

fn open_gpu(processor: u8, class: &ClassParameters) -> Result<Arc<CudaContext>, ProverError> {
    class.validate()?;
    // SAFETY: this only loads NVIDIA's library, whose initialisers ask nothing of the caller.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err(unsupported("this host has no NVIDIA driver (libcuda.so.1); install one"));
    }
    let gpus = CudaContext::device_count()
        .map_err(|error| unsupported(format!("the NVIDIA driver finds no GPU to use: {error}")))?;
    if i32::from(processor) >= gpus {
        return Err(unsupported(format!("processor {processor} has no GPU: the NVIDIA driver shows {gpus}")));
    }
    compile::require_nvrtc()?;
    // SAFETY: as for the driver.
    if !unsafe { cudarc::cublas::sys::is_culib_present() } {
        return Err(missing_library("cuBLAS (libcublas.so)"));
    }

    let context = CudaContext::new(processor.into())?;
    let (major, minor) = context.compute_capability()?;
    if (major, minor) < MIN_COMPUTE_CAPABILITY {
        return Err(unsupported(format!(
            "GPU {processor}, of compute capability {major}.{minor}, is too old"
        )));
    }
    let (needed, (free, total)) = (Layout::of(class).total_bytes() + LIBRARY_BYTES, context.mem_get_info()?);
    if free < needed {
        let [needed, free, total] = [needed, free, total].map(|bytes| bytes >> 20);
        return Err(unsupported(format!(
            "it needs {needed} MiB of GPU memory, and GPU {processor} has {free} MiB free of {total}"
        )));
    }
    Ok(context)
}

fn unsupported(reason: impl Into<String>) -> ProverError {
    ProverError::Unsupported(reason.into())
}

fn missing_library(name: &str) -> ProverError {
    unsupported(format!("{name} is not on the library path; install it from CUDA 12 or 13"))
}

impl From<DriverError> for ProverError {
    fn from(error: DriverError) -> Self {
        Self::Hardware(error.to_string())
    }
}

impl From<CublasError> for ProverError {
    fn from(error: CublasError) -> Self {
        Self::Hardware(error.to_string())
    }
}
