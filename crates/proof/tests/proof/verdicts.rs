//! Honest work, judged on its commits, times and rates.

use ionet_proof::*;

use crate::fixture::{CLASS, Evidence, STEPS, Worked, challenge};

const MEMORY_WORK: u64 = 3 * 137 * 4096;
const COMPUTE_WORK: u64 = 3 * 2 * 12 * 12 * 32_768;

fn verdict_after(elapsed_microseconds: [u64; 2]) -> Verdict {
    Worked { elapsed_microseconds, ..Worked::honestly() }.open().verify().unwrap()
}

fn proven(memory_bytes_per_second: u64, compute_ops_per_second: u64) -> Verdict {
    Verdict::Proven(Rates { memory_bytes_per_second, compute_ops_per_second })
}

#[test]
fn every_processor_of_an_honest_device_passes_on_its_own_data() {
    let worked = Worked::with(&ReferenceProver, challenge(CLASS, 2), STEPS);
    assert_ne!(worked.memory.chain_ends[0], worked.memory.chain_ends[1]);
    assert_eq!(worked.open().verify(), Ok(proven(MEMORY_WORK / 4, COMPUTE_WORK / 4)));
}

#[test]
fn the_smallest_class_passes_with_the_most_steps() {
    let class = ClassParameters { pages: 8, matrix_rows: 1, ..CLASS };
    let verdict = Worked::with(&ReferenceProver, challenge(class, 1), u16::MAX).open().verify();
    assert_eq!(verdict, Ok(proven(2048 * 4096 / 4, 2048 * 65_536 / 4)));
}

#[test]
fn one_step_at_the_deadline_meets_the_local_marks() {
    let mut challenge = challenge(ClassParameters::LOCAL_CPU, 1);
    challenge.announcement.schedule = Schedule::LOCAL;
    let elapsed_microseconds = [Schedule::LOCAL.commit_deadline().as_micros() as u64; 2];
    let evidence = Worked { elapsed_microseconds, ..Worked::with(&ReferenceProver, challenge, 1) }.open();
    assert_eq!(evidence.verify(), Ok(proven(524_288, 2_097_152)));
}

#[test]
fn an_early_commit_earns_no_higher_rate_and_a_later_one_a_lower() {
    assert_eq!(verdict_after([1, 4_500_000]), proven(MEMORY_WORK / 4, COMPUTE_WORK * 2 / 9));
}

#[test]
fn a_commit_past_the_deadline_is_void() {
    let late = |phase| Verdict::Failed(Failure::LateCommit { phase, elapsed_ms: 4501, deadline_ms: 4500 });
    assert_eq!(verdict_after([4_500_001, 0]), late(Phase::Memory));
    assert_eq!(verdict_after([0, 4_500_001]), late(Phase::Compute));
}

#[test]
fn a_rate_must_reach_its_mark() {
    let verdict = |memory_mark_bytes_per_second, compute_mark_ops_per_second| {
        let class = ClassParameters { memory_mark_bytes_per_second, compute_mark_ops_per_second, ..CLASS };
        Worked::with(&ReferenceProver, challenge(class, 1), STEPS).open().verify().unwrap()
    };
    let below =
        |phase, rate| Verdict::Failed(Failure::BelowMark { processor: 0, phase, rate, mark: rate + 1 });
    let (memory, compute) = (MEMORY_WORK / 4, COMPUTE_WORK / 4);
    assert_eq!(verdict(memory, compute), proven(memory, compute));
    assert_eq!(verdict(memory + 1, compute), below(Phase::Memory, memory));
    assert_eq!(verdict(memory, compute + 1), below(Phase::Compute, compute));
    assert_eq!(
        verdict(2_345_000_000_000, compute).to_string(),
        "failed: processor 0's memory rate of 420.86 kB/s is under its class's mark of 2.35 TB/s"
    );
}

#[test]
fn silence_after_a_commit_fails_but_is_no_evidence_for_a_slash() {
    let no_compute = Worked { compute: None, proofs: Vec::new(), ..Worked::honestly() }.open().failure();
    assert_eq!(no_compute, Failure::NoComputeCommit);

    let mut evidence = Worked::with(&ReferenceProver, challenge(CLASS, 2), STEPS).open();
    evidence.transcript.openings.pop();
    assert_eq!(evidence.failure(), Failure::NoOpening { processor: 1 });
    assert!(!evidence.failure().is_wrong_opening());
}

#[test]
fn an_excuse_covers_a_missing_opening_and_nothing_else() {
    let excused = |prover: &dyn Prover, openings| {
        let mut evidence = Worked::with(prover, challenge(CLASS, 2), STEPS).open();
        evidence.transcript.openings.truncate(openings);
        evidence.transcript.excused = true;
        evidence
    };
    for openings in [0, 1] {
        assert_eq!(excused(&ReferenceProver, openings).verify(), Ok(Verdict::Absent(Absence::OracleFault)));
    }
    assert!(matches!(excused(&ReferenceProver, 2).verify(), Ok(Verdict::Proven(_))));
    assert!(excused(&ImpostorProver, 1).failure().is_wrong_opening());
}

#[test]
fn openings_are_spread_by_the_fleets_size_and_fit_in_an_hour() {
    let span = |processors| Schedule::STANDARD.opening_span(processors).as_millis();
    assert_eq!([10, 10_000, 1_000_000, u64::MAX].map(span), [15, 15_000, 1_500_000, 1_500_000]);
    assert_eq!(Schedule::STANDARD.longest_window(0).as_secs(), 346);
    assert_eq!(Schedule::STANDARD.longest_window(u64::MAX).as_secs(), 1_846);
}

#[test]
fn a_device_that_never_committed_is_absent() {
    let evidence = Evidence::sealed(challenge(CLASS, 1), Participation::Absent(Absence::Busy));
    assert_eq!(evidence.verify(), Ok(Verdict::Absent(Absence::Busy)));
}

#[test]
fn the_reference_prover_refuses_a_large_class_and_stops_when_abandoned() {
    let too_large = ReferenceProver.fill(0, &ClassParameters::H100, &[0; 32], &|| false);
    assert!(matches!(too_large, Err(ProverError::Unsupported(_))));
    assert!(matches!(ReferenceProver.fill(0, &CLASS, &[0; 32], &|| true), Err(ProverError::Abandoned)));
}

#[test]
fn parameters_outside_the_limits_are_named() {
    let fault = |class, processors| challenge(class, processors).validate().unwrap_err();
    assert_eq!(fault(ClassParameters { pages: 7, ..CLASS }, 1), InvalidParameters::Pages);
    assert_eq!(fault(ClassParameters { page_rounds: 9, ..CLASS }, 1), InvalidParameters::PageRounds);
    assert_eq!(fault(ClassParameters { page_rounds: 6, ..CLASS }, 1), InvalidParameters::PageRounds);
    assert_eq!(fault(ClassParameters { matrix_rows: 0, ..CLASS }, 1), InvalidParameters::MatrixRows);
    assert_eq!(fault(ClassParameters { matrix_rows: 65_537, ..CLASS }, 1), InvalidParameters::MatrixRows);
    assert_eq!(fault(CLASS, 0), InvalidParameters::Processors);
    assert_eq!(fault(CLASS, 17), InvalidParameters::Processors);
    assert_eq!(Schedule { work_ms: 0, ..Schedule::LOCAL }.validate(), Err(InvalidParameters::Schedule));
    assert_eq!(
        Schedule { fill_ms: u32::MAX, ..Schedule::LOCAL }.validate(),
        Err(InvalidParameters::Schedule)
    );
}
