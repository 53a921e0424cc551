//! The CUDA prover, at the H100 class's size.

use std::error::Error;
use std::time::{Duration, Instant};

use ionet_proof::{ClassParameters, CudaProcessor, CudaProver, Cut, FilledProcessor, Phase, ProverError};

use crate::report::Report;
use crate::window;

const RATIO: &str = "GPU step's speed over cuBLAS's (target >= 0.9)";
const CLASS: ClassParameters = ClassParameters::H100;
const ROUNDS: usize = 5;
/// Long enough for the card's clock to settle under its power limit, as it does in a phase.
const ROUND: Duration = Duration::from_secs(2);

pub fn measure(report: &mut Report) -> Result<(), Box<dyn Error>> {
    match CudaProver::check(0, &CLASS) {
        Ok(gpu) => report.text("gpu", "GPU", gpu),
        Err(ProverError::Unsupported(reason)) => {
            report.missing("cuda_vs_cublas", RATIO, &reason);
            return Ok(());
        }
        Err(error) => return Err(error.into()),
    }
    // Marks are set from these rates, so a card that misses them must still be measured.
    let unmarked =
        ClassParameters { memory_mark_bytes_per_second: 1, compute_mark_ops_per_second: 1, ..CLASS };
    let answered = window::answer(&CudaProver, unmarked, window::by_the_clock)?;
    answered.check_deadlines()?;
    let (fill, opening, rates) = (answered.fill, answered.opening, answered.rates()?);
    let meets_marks = rates.memory_bytes_per_second >= CLASS.mark(Phase::Memory)
        && rates.compute_ops_per_second >= CLASS.mark(Phase::Compute);
    let Times { cut, step, product, whole_product } = time_step_and_products()?;
    let figures = [
        ("cuda_fill_s", "Fill, with start-up (s)", fill.as_secs_f64()),
        ("cuda_memory_gb_s", "Memory rate (GB/s)", rates.memory_bytes_per_second as f64 / 1e9),
        ("cuda_compute_tops", "Compute rate (TOPS)", rates.compute_ops_per_second as f64 / 1e12),
        ("cuda_opening_s", "Opening (s)", opening.as_secs_f64()),
        ("cuda_step_ms", "Compute step (ms)", step.as_secs_f64() * 1e3),
        ("cublas_product_ms", "Bare product, at its best cut (ms)", product.as_secs_f64() * 1e3),
        ("cuda_vs_cublas", RATIO, product.div_duration_f64(step)),
        (
            "cuda_vs_one_cublas_call",
            "The same, over one call for all of C",
            whole_product.div_duration_f64(step),
        ),
    ];
    report.literal("cuda_meets_marks", "Its H100-sized proof meets the marks", meets_marks);
    report.literal("cuda_cut", "Blocks a side that it chose", cut.blocks_a_side());
    for (key, label, value) in figures {
        report.number(key, label, value);
    }
    Ok(())
}

struct Times {
    cut: Cut,
    step: Duration,
    product: Duration,
    whole_product: Duration,
}

/// The median of each over rounds that alternate, so that all meet the same heat and the same kind of data.
fn time_step_and_products() -> Result<Times, ProverError> {
    let mut chain_value = [1; 32];
    let mut gpu = CudaProcessor::fill(0, &CLASS, &chain_value, &|| false)?;
    let (mut steps, mut products) = (Vec::new(), Cut::ALL.map(|_| Vec::new()));
    for _ in 0..ROUNDS {
        steps.push(mean_time(|| gpu.step(Phase::Compute, &chain_value).map(|root| chain_value = root))?);
        for (cut, times) in Cut::ALL.into_iter().zip(&mut products) {
            times.push(mean_time(|| gpu.repeat_product(cut))?);
        }
    }
    let products = products.map(median);
    let (whole_product, product) = (products[0], products.into_iter().fold(Duration::MAX, Duration::min));
    Ok(Times { cut: gpu.cut, step: median(steps), product, whole_product })
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn mean_time(mut run: impl FnMut() -> Result<(), ProverError>) -> Result<Duration, ProverError> {
    let (started, mut runs) = (Instant::now(), 0);
    while started.elapsed() < ROUND {
        run()?;
        runs += 1;
    }
    Ok(started.elapsed() / runs)
}
