use std::sync::atomic::{AtomicU8, Ordering};

use ionet_client::hardware::{named, with_proof};
use ionet_proof::{ClassParameters, FilledProcessor, Hash, ImpostorProver, Prover, ProverError, Rates};
use ionet_proof::{ReferenceProver, Schedule};
use ionet_worker::inventory::Inventory;
use ionet_worker::selftest::FaultKind::{CannotProve, TooLittleMemory, TooSlow, WrongResults};
use ionet_worker::selftest::{Class, Report};

use crate::survey::kinds;

/// Any machine meets these marks and deadlines.
const EASY: ClassParameters = ClassParameters {
    memory_mark_bytes_per_second: 1,
    compute_mark_ops_per_second: 1,
    ..ClassParameters::LOCAL_CPU
};
const PATIENT: Schedule =
    Schedule { fill_ms: 100_000, work_ms: 50, grace_ms: 100_000, opening_ms: 100_000, ..Schedule::LOCAL };

type Filled = Result<Box<dyn FilledProcessor>, ProverError>;

/// Asks a closure which prover each processor is, or why it fails.
struct Simulated<F>(F);

impl<F: Fn(u8) -> Result<&'static dyn Prover, ProverError> + Send + Sync> Prover for Simulated<F> {
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        key: &Hash,
        _: &(dyn Fn() -> bool + Sync),
    ) -> Filled {
        self.0(processor)?.fill(processor, class, key, &|| false)
    }
}

fn simulated(prover: impl Fn(u8) -> Result<&'static dyn Prover, ProverError> + Send + Sync) -> impl Prover {
    Simulated(prover)
}

fn two_processors(proof: ClassParameters) -> Report {
    let class = Class::new("small", &with_proof(named("cpu").unwrap().terms, proof));
    Report::survey(Inventory { cpu_cores: 4, ..Inventory::default() }, Some(class), Some(2))
}

fn tested(prover: &dyn Prover, proof: ClassParameters, schedule: Schedule) -> Report {
    let mut report = two_processors(proof);
    report.run_window(prover, schedule);
    report
}

#[test]
fn an_honest_host_is_proven_at_the_rates_of_its_slowest_processor() {
    let report = tested(&ReferenceProver, EASY, PATIENT);
    let (run, figures) = (&report.runs[0], &report.runs[0].processors);
    let slowest = Rates {
        memory_bytes_per_second: figures[0].memory_bytes_per_second.min(figures[1].memory_bytes_per_second),
        compute_ops_per_second: figures[0].compute_ops_per_second.min(figures[1].compute_ops_per_second),
    };
    assert_eq!((kinds(&report), run.verified, &run.verdict), (vec![], true, &format!("proven: {slowest}")));
}

#[test]
fn processors_run_at_once() {
    let started = AtomicU8::new(0);
    let waits_for_the_other = simulated(|_| {
        started.fetch_add(1, Ordering::SeqCst);
        for _ in 0..60_000 {
            if started.load(Ordering::SeqCst) == 2 {
                return Ok(&ReferenceProver);
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Err(ProverError::Abandoned)
    });
    assert_eq!(kinds(&tested(&waits_for_the_other, EASY, PATIENT)), []);
}

#[test]
fn one_processor_s_wrong_results_fail_the_run() {
    let second_lies =
        simulated(|processor| Ok(if processor == 1 { &ImpostorProver } else { &ReferenceProver }));
    let report = tested(&second_lies, EASY, PATIENT);
    assert_eq!((kinds(&report), report.runs[0].verified), (vec![WrongResults], false));
    assert!(report.faults[0].problem.starts_with("processor 1's memory opening is wrong"));
}

#[test]
fn every_processor_under_a_mark_is_named_and_still_measured() {
    let report =
        tested(&ReferenceProver, ClassParameters { compute_mark_ops_per_second: u64::MAX, ..EASY }, PATIENT);
    assert_eq!((kinds(&report), report.runs[0].verified), (vec![TooSlow; 2], true));
    assert!(report.faults[1].problem.starts_with("processor 1's compute rate"));
}

#[test]
fn a_late_fill_or_opening_is_a_fault() {
    let honest = simulated(|_| Ok(&ReferenceProver));
    for (stage, schedule) in
        [("fill", Schedule { fill_ms: 0, ..PATIENT }), ("opening", Schedule { opening_ms: 0, ..PATIENT })]
    {
        let report = tested(&honest, EASY, schedule);
        assert_eq!(kinds(&report), [TooSlow; 2]);
        assert!(report.faults[0].problem.contains(stage));
    }
}

#[test]
fn a_fill_that_would_never_end_is_given_up() {
    let report = tested(&ReferenceProver, EASY, Schedule { fill_ms: 0, ..PATIENT });
    assert_eq!((kinds(&report), report.runs.len()), (vec![TooSlow; 2], 0));
}

#[test]
fn a_processor_that_fails_or_crashes_is_named() {
    let broken = simulated(|processor| match processor {
        0 => Err(ProverError::Hardware("it caught fire".into())),
        _ => panic!("a simulated crash"),
    });
    let report = tested(&broken, EASY, PATIENT);
    assert_eq!(kinds(&report), [CannotProve; 2]);
    assert_eq!(
        [&report.faults[0].problem, &report.faults[1].problem],
        ["processor 0: it caught fire", "processor 1: the prover crashed"]
    );
}

#[test]
fn a_dataset_beyond_the_host_s_memory_starts_no_window() {
    let mut report = two_processors(ClassParameters { pages: u32::MAX, ..EASY });
    report.test(Schedule::STANDARD, 1, |_| panic!("a window started"));
    assert_eq!(kinds(&report), [TooLittleMemory]);
}
