//! From the kernels' source to machine code, through NVRTC.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use super::kernels::GROUP_THREADS;
use super::{PACKAGES, missing_library, unsupported};
use crate::ProverError;

const SOURCE: &str = concat!(include_str!("threads.h"), include_str!("kernels.cu"));

pub(super) fn require_nvrtc() -> Result<(), ProverError> {
    // SAFETY: this only loads NVIDIA's library, whose initialisers ask nothing of the caller.
    let is_present = unsafe { sys::is_culib_present() };
    if is_present { Ok(()) } else { Err(missing_library("NVRTC (libnvrtc.so)")) }
}

/// Fails if the libraries are too old for the card, or too new for the driver.
pub(super) fn require_fit(capability: (i32, i32)) -> Result<(), ProverError> {
    let (mut major, mut minor, mut driver) = (0, 0, 0);
    // SAFETY: both libraries are present, and each call only writes its arguments.
    unsafe {
        sys::nvrtcVersion(&mut major, &mut minor)
            .result()
            .map_err(|error| ProverError::Hardware(error.to_string()))?;
        cudarc::driver::sys::cuDriverGetVersion(&mut driver).result()?;
    }
    let fault = match capability {
        _ if major > driver / 1_000 => "is too new for this driver",
        (10.., _) if (major, minor) < (12, 8) => "is too old for a Blackwell card, which needs 12.8",
        _ => return Ok(()),
    };
    Err(unsupported(format!("the CUDA {major}.{minor} on the library path {fault}; {PACKAGES}")))
}

/// The CUDA kernels as a cubin for one compute capability. It needs no GPU, and is
/// [`Unsupported`](ProverError::Unsupported) only where NVRTC is missing.
// Not PTX, which a driver refuses from an NVRTC newer than itself.
pub fn compile_kernels((major, minor): (i32, i32)) -> Result<Vec<u8>, ProverError> {
    require_nvrtc()?;
    let target = format!("sm_{major}{minor}");
    let failed = |reason| ProverError::Hardware(format!("NVRTC cannot compile for {target}: {reason}"));
    let source = CString::new(SOURCE).expect("the source is text");
    let program = result::create_program(&source, Some(c"ionet.cu"));
    let program = Program(program.map_err(|error| failed(error.to_string()))?);
    program
        .compile(&[format!("--gpu-architecture={target}"), format!("-DGROUP_THREADS={GROUP_THREADS}")])
        .map_err(|error| failed(format!("{error} {}", program.log())))
}

/// Live until dropped.
struct Program(sys::nvrtcProgram);

impl Program {
    fn compile(&self, options: &[String]) -> Result<Vec<u8>, NvrtcError> {
        // SAFETY: the program is live, and the buffer has the size that NVRTC asked for.
        unsafe {
            result::compile_program(self.0, options)?;
            let mut size = 0;
            sys::nvrtcGetCUBINSize(self.0, &mut size).result()?;
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()).result()?;
            Ok(cubin)
        }
    }

    fn log(&self) -> String {
        // SAFETY: the program is live.
        let log = unsafe { result::get_program_log(self.0) }.unwrap_or_default();
        let bytes: Vec<u8> = log.iter().flat_map(|character| character.to_ne_bytes()).collect();
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
