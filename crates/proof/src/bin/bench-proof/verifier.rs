//! The verifier, on one core, with a proof of the H100 class's size.
//!
//! Only an H100 can make a true one, so the proof is the impostor's, whose chains and paths are sound. The
//! verifier recomputes every sample and is then told the claimed value, so that it goes on to the end.

use std::cell::Cell;
use std::error::Error;
use std::hint::black_box;

use ionet_proof::chacha::FAST_ROUNDS;
use ionet_proof::work::{PAGE_BYTES, ROW_BYTES};
use ionet_proof::*;

use crate::report::Report;
use crate::timing::best_of;
use crate::window;

const CLASS: ClassParameters = ClassParameters::H100;
/// A mark is this share of a real card's rate.
const MARK_PERCENT: u128 = 85;
const TURNS: usize = 40;

#[repr(align(64))]
struct Operands([u8; PAGE_BYTES], [u8; ROW_BYTES]);

pub fn measure(prover: &CpuProver, report: &mut Report) -> Result<(), Box<dyn Error>> {
    let window::Answered { record, transcript, .. } = window::answer(&ImpostorProver, CLASS, like_a_card)?;
    let Opening { memory, compute } = &transcript.openings[0].body;
    let claims: Vec<i32> = memory.leaves.iter().chain(&compute.leaves).map(|leaf| leaf.values[0]).collect();
    let check = || {
        let asked = Cell::new(0);
        verify_with(&record, &transcript, |_, _, _| true, &|class, fill_key, phase, chain_value, index| {
            black_box(prover.value(class, fill_key, phase, chain_value, index));
            claims[asked.replace(asked.get() + 1)]
        })
    };
    if !matches!(check()?, Verdict::Proven(_)) {
        return Err("the verifier stopped before the end of the proof".into());
    }

    let Operands(page, row) = &mut Operands([0; _], [0; _]);
    let mut generate = || {
        for stream in 0..2 * memory.leaves.len() as u64 {
            prover.write_stream(&[1; 32], stream, CLASS.page_rounds, black_box(page));
        }
        for stream in 0..2 * compute.leaves.len() as u64 {
            prover.write_stream(&[1; 32], stream, FAST_ROUNDS, black_box(row));
        }
    };
    let [verifying, generating] = best_of(TURNS, [&mut || _ = black_box(check()), &mut generate]);
    let steps = memory.step_roots.len() + compute.step_roots.len();
    report.literal("verified_steps", "H100-sized proof: steps", steps);
    report.number("verify_core_ms", "Verifying it (ms; target <= 2.5 with AVX-512)", verifying * 1e3);
    report.number("generate_ms", "Generating its samples alone (ms)", generating * 1e3);
    report.number("verify_vs_generate", "Verifying over generating (target <= 1.4)", verifying / generating);
    Ok(())
}

fn like_a_card(phase: Phase, steps: u16, _elapsed: std::time::Duration) -> bool {
    let work_at_the_mark = u128::from(CLASS.mark(phase)) * Schedule::STANDARD.work().as_millis() / 1000;
    u128::from(steps) * CLASS.work_per_step(phase) * MARK_PERCENT < work_at_the_mark * 100
}
