//! The prover for NVIDIA GPUs. The driver, NVRTC and cuBLAS are loaded at run time, so a build needs none.

mod compile;
mod kernels;
mod layout;
mod processor;
mod product;

use std::ops::Range;
use std::sync::Arc;

use cudarc::cublas::result::CublasError;
use cudarc::driver::result::device;
use cudarc::driver::{CudaContext, DriverError};

pub use compile::compile_kernels;
use layout::Layout;
pub use processor::CudaProcessor;
pub use product::Cut;

use crate::{ClassParameters, FilledProcessor, Hash, Prover, ProverError};

/// The oldest GPUs that multiply int8 four at a time.
const MIN_COMPUTE_CAPABILITY: (i32, i32) = (6, 1);
const PACKAGES: &str =
    "install NVIDIA's cuda-nvrtc-13-0 and libcublas-13-0, or with a driver before 580, their 12-9";
/// For the kernels' code and cuBLAS's workspace.
const LIBRARY_BYTES: usize = 128 << 20;

/// Processor i is CUDA's GPU i. It holds nothing on a GPU between windows.
#[derive(Clone, Copy, Debug)]
pub struct CudaProver;

impl CudaProver {
    /// Of the GPUs that CUDA shows, in its order, and written as NVML writes them.
    pub fn uuids() -> Result<Vec<String>, ProverError> {
        let uuid = |ordinal| {
            let bytes = device::get_uuid(device::get(ordinal)?)?.bytes;
            let hex = |range: Range<usize>| {
                bytes[range].iter().map(|byte| format!("{byte:02x}")).collect::<String>()
            };
            Ok(format!("GPU-{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(hex).join("-")))
        };
        (0..count_gpus()?).map(uuid).collect()
    }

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

fn count_gpus() -> Result<i32, ProverError> {
    // SAFETY: this only loads NVIDIA's library, whose initialisers ask nothing of the caller.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err(unsupported("this host has no NVIDIA driver (libcuda.so.1); install one"));
    }
    CudaContext::device_count()
        .map_err(|error| unsupported(format!("the NVIDIA driver finds no GPU to use: {error}")))
}

fn open_gpu(processor: u8, class: &ClassParameters) -> Result<Arc<CudaContext>, ProverError> {
    class.validate()?;
    let gpus = count_gpus()?;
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
    compile::require_fit((major, minor))?;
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
    unsupported(format!("{name} is not on the library path; {PACKAGES}"))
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
