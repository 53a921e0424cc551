//! The yardstick for memory steps: a plain read, in order, with the CPU's widest loads.

use std::hint::black_box;

use ionet_proof::THREADS_PER_PROCESSOR;

type Line = [u64; 8];

/// Each thread reads its share as `RUNS` runs at once. Which number is fastest depends on the CPU.
pub fn plainly<const RUNS: usize>(data: &[u8]) {
    let lines: &[Line] = bytemuck::cast_slice(data);
    std::thread::scope(|scope| {
        for share in lines.chunks(lines.len().div_ceil(THREADS_PER_PROCESSOR)) {
            scope.spawn(move || black_box(widest::<RUNS>(share)));
        }
    });
}

fn widest<const RUNS: usize>(lines: &[Line]) -> Line {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn with_avx512<const RUNS: usize>(lines: &[Line]) -> Line {
            xor::<RUNS>(lines)
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2<const RUNS: usize>(lines: &[Line]) -> Line {
            xor::<RUNS>(lines)
        }
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the CPU has the instructions.
            return unsafe { with_avx512::<RUNS>(lines) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has the instructions.
            return unsafe { with_avx2::<RUNS>(lines) };
        }
    }
    xor::<RUNS>(lines)
}

#[inline(always)]
fn xor<const RUNS: usize>(lines: &[Line]) -> Line {
    assert!(lines.len().is_multiple_of(RUNS));
    let (length, mut sum) = (lines.len() / RUNS, Line::default());
    for index in 0..length {
        for run in 0..RUNS {
            sum.iter_mut().zip(lines[run * length + index]).for_each(|(sum, word)| *sum ^= word);
        }
    }
    sum
}
