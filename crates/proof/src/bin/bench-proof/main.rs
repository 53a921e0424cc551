//! Measures the CUDA prover at the H100 class's size. Prints a table, and then the figures as one line of JSON.

mod window;

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ionet_proof::{ClassParameters, CudaProcessor, CudaProver, FilledProcessor, Phase, ProverError};

const CLASS: ClassParameters = ClassParameters::H100;
const ROUNDS: usize = 5;
/// Long enough for the card's clock to settle under its power limit, as it does in a phase.
const ROUND: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let outcome = match CudaProver::check(0, &CLASS) {
        Ok(gpu) => report(&gpu),
        Err(ProverError::Unsupported(reason)) => {
            println!("The CUDA prover is not measured: {reason}.\n{{\"cuda_vs_cublas\":null}}");
            Ok(())
        }
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn report(gpu: &str) -> Result<(), Box<dyn Error>> {
    // Marks are set from these rates, so a card that misses them must still be measured.
    let unmarked =
        ClassParameters { memory_mark_bytes_per_second: 1, compute_mark_ops_per_second: 1, ..CLASS };
    let window::Proven { fill, opening, rates } = window::prove(&CudaProver, unmarked)?;
    let meets_marks = rates.memory_bytes_per_second >= CLASS.mark(Phase::Memory)
        && rates.compute_ops_per_second >= CLASS.mark(Phase::Compute);
    let (step, product) = time_step_and_product()?;
    let figures = [
        ("cuda_fill_s", "Fill, with start-up (s)", fill.as_secs_f64()),
        ("cuda_memory_gb_s", "Memory rate (GB/s)", rates.memory_bytes_per_second as f64 / 1e9),
        ("cuda_compute_tops", "Compute rate (TOPS)", rates.compute_ops_per_second as f64 / 1e12),
        ("cuda_opening_s", "Opening (s)", opening.as_secs_f64()),
        ("cuda_step_ms", "Compute step (ms)", step.as_secs_f64() * 1e3),
        ("cublas_product_ms", "Bare product (ms)", product.as_secs_f64() * 1e3),
        ("cuda_vs_cublas", "Step's speed over the product's", product.div_duration_f64(step)),
    ];
    let judgement = if meets_marks { "meet" } else { "miss" };
    println!(
        "{gpu}: the verifier accepted an H100-sized proof, whose rates {judgement} the class's marks.\n"
    );
    for (_, label, value) in figures {
        println!("{label:<32}{value:>10.3}");
    }
    println!("\n{{{}}}", figures.map(|(key, _, value)| format!("\"{key}\":{value:.3}")).join(","));
    Ok(())
}

/// The median of each over rounds that alternate, so that both meet the same heat and the same kind of data.
fn time_step_and_product() -> Result<(Duration, Duration), ProverError> {
    let mut chain_value = [1; 32];
    let mut gpu = CudaProcessor::fill(0, &CLASS, &chain_value, &|| false)?;
    let (mut steps, mut products) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        steps.push(mean_time(|| gpu.step(Phase::Compute, &chain_value).map(|root| chain_value = root))?);
        products.push(mean_time(|| gpu.repeat_product())?);
    }
    steps.sort();
    products.sort();
    Ok((steps[ROUNDS / 2], products[ROUNDS / 2]))
}

fn mean_time(mut run: impl FnMut() -> Result<(), ProverError>) -> Result<Duration, ProverError> {
    let (started, mut runs) = (Instant::now(), 0);
    while started.elapsed() < ROUND {
        run()?;
        runs += 1;
    }
    Ok(started.elapsed() / runs)
}
