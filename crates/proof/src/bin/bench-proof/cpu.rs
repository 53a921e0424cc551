//! The CPU prover, on one processor of the `cpu` class.

use std::error::Error;
use std::hint::black_box;

use ionet_proof::work::{self, Row};
use ionet_proof::{ClassParameters, CpuProcessor, CpuProver, FilledProcessor, Hash, Phase};

use crate::onednn::OneDnn;
use crate::report::Report;
use crate::timing::best_of;
use crate::{read, window};

/// Marks are set from these rates, so it has none.
const CLASS: ClassParameters = ClassParameters {
    pages: 512 * 1024,
    page_rounds: 512,
    matrix_rows: 512,
    memory_mark_bytes_per_second: 1,
    compute_mark_ops_per_second: 1,
};
const KEY: Hash = [1; 32];
const TURNS: usize = 15;

pub fn measure(
    prover: &CpuProver,
    onednn: Option<&OneDnn>,
    report: &mut Report,
) -> Result<(), Box<dyn Error>> {
    let answered = window::answer(prover, CLASS, window::by_the_clock)?;
    let rates = answered.rates()?;
    report.number("cpu_fill_s", "CPU window: fill (s)", answered.fill.as_secs_f64());
    report.number(
        "cpu_memory_gb_s",
        "CPU window: memory rate (GB/s)",
        rates.memory_bytes_per_second as f64 / 1e9,
    );
    report.number(
        "cpu_compute_gops",
        "CPU window: compute rate (GOPS)",
        rates.compute_ops_per_second as f64 / 1e9,
    );
    report.number("cpu_opening_s", "CPU window: opening (s)", answered.opening.as_secs_f64());

    // What a page cost to make does not change the time to read it.
    let fill = || prover.fill_processor(&ClassParameters { page_rounds: 8, ..CLASS }, &KEY, &|| false);
    measure_memory(fill()?, report);
    measure_product(fill()?, onednn, report)
}

fn measure_memory(processor: CpuProcessor, report: &mut Report) {
    let (processor, mut chain_value) = (std::cell::RefCell::new(processor), KEY);
    // As many bytes as the read, so that both are as likely to be disturbed.
    let steps = CLASS.dataset_bytes() / CLASS.work_per_step(Phase::Memory) as u64;
    let [stepping, reads @ ..] = best_of(
        TURNS,
        [
            &mut || {
                (0..steps).for_each(|_| step(&mut processor.borrow_mut(), Phase::Memory, &mut chain_value))
            },
            &mut || read::plainly::<1>(processor.borrow().dataset()),
            &mut || read::plainly::<2>(processor.borrow().dataset()),
            &mut || read::plainly::<4>(processor.borrow().dataset()),
        ],
    );
    let reading = reads.into_iter().fold(f64::INFINITY, f64::min);
    let gigabytes = CLASS.dataset_bytes() as f64 / 1e9;
    report.number("memory_step_gb_s", "Memory steps (GB/s)", gigabytes / stepping);
    report.number("stream_gb_s", "Plain read (GB/s)", gigabytes / reading);
    report.number("memory_vs_stream", "Steps' speed over the read's (target >= 0.7)", reading / stepping);
}

fn measure_product(
    processor: CpuProcessor,
    onednn: Option<&OneDnn>,
    report: &mut Report,
) -> Result<(), Box<dyn Error>> {
    const RATIO: &str = "Our speed over oneDNN's (target >= 1.1)";
    let matrix = |row_of: fn(&Hash, u32) -> Row| -> Vec<Row> {
        (0..CLASS.matrix_rows).map(|row| row_of(&KEY, row)).collect()
    };
    let (a, b) = (matrix(work::row_of_a), matrix(work::row_of_b));
    let (processor, mut chain_value) = (std::cell::RefCell::new(processor), KEY);
    let mut theirs = vec![0; a.len() * b.len()];
    let [stepping, ours, peer] = best_of(
        2 * TURNS,
        [
            &mut || step(&mut processor.borrow_mut(), Phase::Compute, &mut chain_value),
            &mut || _ = black_box(processor.borrow_mut().multiply(&a, &b)),
            &mut || onednn.iter().for_each(|onednn| onednn.multiply(&a, &b, &mut theirs)),
        ],
    );

    let exact: Vec<i32> = a.iter().flat_map(|a| b.iter().map(|b| work::dot(a, b))).collect();
    if processor.borrow_mut().multiply(&a, &b) != exact {
        return Err("our product differs from the reference's".into());
    }
    let operations = CLASS.work_per_step(Phase::Compute) as f64 / 1e9;
    report.number("compute_step_gops", "Compute step, with its rows and tree (GOPS)", operations / stepping);
    report.number("gemm_gops", "Our product of matrices in memory (GOPS)", operations / ours);
    if onednn.is_none() {
        report.missing("gemm_vs_onednn", RATIO, "no oneDNN library was given");
        return Ok(());
    }
    let wrong = theirs.iter().zip(&exact).filter(|(theirs, exact)| theirs != exact).count();
    report.number("onednn_gops", "oneDNN's product (GOPS)", operations / peer);
    report.literal("onednn_wrong_values", &format!("oneDNN's wrong values, of {}", exact.len()), wrong);
    report.number("gemm_vs_onednn", RATIO, peer / ours);
    Ok(())
}

fn step(processor: &mut CpuProcessor, phase: Phase, chain_value: &mut Hash) {
    *chain_value = processor.step(phase, chain_value).expect("a CPU's step cannot fail");
}
