//! The yardstick for the int8 product: oneDNN, loaded at run time.

use std::error::Error;
use std::ffi::{OsStr, c_int};

use ionet_proof::THREADS_PER_PROCESSOR;
use ionet_proof::work::{ROW_BYTES, Row};
use libloading::Library;

type Gemm = unsafe extern "C" fn(
    transpose_a: u8,
    transpose_b: u8,
    offset_kind: u8,
    m: i64,
    n: i64,
    k: i64,
    alpha: f32,
    a: *const Row,
    a_stride: i64,
    a_offset: i8,
    b: *const Row,
    b_stride: i64,
    b_offset: i8,
    beta: f32,
    c: *mut i32,
    c_stride: i64,
    c_offset: *const i32,
) -> c_int;

pub struct OneDnn {
    gemm: Gemm,
}

impl OneDnn {
    /// The library must be an OpenMP build. It then uses a processor's threads, for calls from this thread.
    pub fn load(path: &OsStr) -> Result<Self, Box<dyn Error>> {
        // SAFETY: the types are those of `dnnl.h` and `omp.h`, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            let set_threads = library.get::<unsafe extern "C" fn(c_int)>(b"omp_set_num_threads")?;
            set_threads(THREADS_PER_PROCESSOR as c_int);
            Ok(Self { gemm: *library.get(b"dnnl_gemm_s8s8s32")? })
        }
    }

    pub fn multiply(&self, a: &[Row], b: &[Row], product: &mut [i32]) {
        assert_eq!(product.len(), a.len() * b.len());
        let [m, n, k] = [a.len(), b.len(), ROW_BYTES].map(|size| size as i64);
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), product.as_mut_ptr());
        // SAFETY: the three matrices have the sizes and strides given.
        let status = unsafe { (self.gemm)(b'N', b'T', b'F', m, n, k, 1.0, a, k, 0, b, k, 0, 0.0, c, n, &0) };
        assert_eq!(status, 0, "oneDNN refused the product");
    }
}
