//! Measures the provers and the verifier against their yardsticks. Prints a table, and then the figures as one
//! line of JSON. Its argument is the path of oneDNN's library; without one, that comparison is null.

mod cpu;
mod cuda;
mod onednn;
mod read;
mod report;
mod timing;
mod verifier;
mod window;

use std::error::Error;
use std::process::ExitCode;

use ionet_proof::CpuProver;
use onednn::OneDnn;
use report::Report;

fn main() -> ExitCode {
    if let Err(error) = measure() {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn measure() -> Result<(), Box<dyn Error>> {
    let onednn = std::env::args_os().nth(1).map(|path| OneDnn::load(&path)).transpose()?;
    let (prover, mut report) = (CpuProver::default(), Report::default());
    report.text("instruction_set", "Instruction set", prover.instruction_set());
    cpu::measure(&prover, onednn.as_ref(), &mut report)?;
    verifier::measure(&prover, &mut report)?;
    cuda::measure(&mut report)?;
    println!("\n{}", report.json());
    Ok(())
}
