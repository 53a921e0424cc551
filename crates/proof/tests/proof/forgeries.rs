//! A worker lies, and signs the lie.

use ionet_proof::OpeningFault::*;
use ionet_proof::*;

use crate::fixture::{CLASS, STEPS, Worked, challenge};

/// Forges each phase's opening in turn, and expects that phase to be blamed.
#[track_caller]
fn assert_caught(forge: impl Fn(&mut PhaseOpening), is_expected: impl Fn(OpeningFault) -> bool) {
    for phase in [Phase::Memory, Phase::Compute] {
        let evidence = Worked::honestly().open_with(|opening| match phase {
            Phase::Memory => forge(&mut opening.memory),
            Phase::Compute => forge(&mut opening.compute),
        });
        let (blamed, fault) = evidence.fault();
        assert_eq!(blamed, phase);
        assert!(is_expected(fault), "{fault:?}");
    }
}

#[test]
fn a_withheld_step_root() {
    assert_caught(
        |opening| opening.step_roots.truncate(2),
        |fault| fault == RootCount { sent: 2, committed: 3 },
    );
}

#[test]
fn a_forged_or_reordered_step_root() {
    assert_caught(|opening| opening.step_roots[2][0] ^= 1, |fault| fault == BrokenChain);
    assert_caught(|opening| opening.step_roots.swap(0, 1), |fault| fault == BrokenChain);
}

#[test]
fn a_skipped_sample() {
    assert_caught(
        |opening| opening.leaves.truncate(47),
        |fault| matches!(fault, SampleCount { sent: 47, .. }),
    );
}

#[test]
fn a_path_from_a_smaller_tree() {
    assert_caught(|opening| opening.leaves[0].path.truncate(1), |fault| matches!(fault, PathLength { .. }));
}

#[test]
fn a_leaf_or_path_changed_after_the_commit() {
    let is_wrong_path = |fault| matches!(fault, WrongPath { .. });
    assert_caught(|opening| opening.leaves.last_mut().unwrap().values[63] ^= 1, is_wrong_path);
    assert_caught(|opening| opening.leaves[0].path[1][0] ^= 1, is_wrong_path);
    assert_caught(|opening| opening.leaves.reverse(), is_wrong_path);
}

#[test]
fn the_impostor_is_caught_only_by_a_recomputed_value() {
    let evidence = Worked::with(&ImpostorProver, challenge(ClassParameters::H100, 8), u16::MAX).open();
    assert!(matches!(evidence.fault(), (Phase::Memory, WrongValue { .. })));
    assert!(evidence.failure().is_wrong_opening());
}

/// Honest in the memory phase, and makes up the compute phase.
struct SkipsCompute;
struct ByPhase([Box<dyn FilledProcessor>; 2]);

impl Prover for SkipsCompute {
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        let fill = |prover: &dyn Prover| prover.fill(processor, class, key, is_abandoned);
        Ok(Box::new(ByPhase([fill(&ReferenceProver)?, fill(&ImpostorProver)?])))
    }
}

impl FilledProcessor for ByPhase {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        self.0[phase as usize].step(phase, chain_value)
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        self.0[phase as usize].open(phase, chain_value, leaves)
    }
}

#[test]
fn real_memory_does_not_cover_for_made_up_compute() {
    let fault = Worked::with(&SkipsCompute, challenge(CLASS, 1), STEPS).open().fault();
    assert!(matches!(fault, (Phase::Compute, WrongValue { .. })), "{fault:?}");
}

#[test]
fn work_done_for_another_device_hour_or_class_does_not_count() {
    let changes: [fn(&mut Challenge); 3] = [
        |other| other.assignment.device = [9; 32],
        |other| other.announcement.hour -= 1,
        |other| other.assignment.class.pages /= 2,
    ];
    for change in changes {
        let mut other = challenge(CLASS, 1);
        change(&mut other);
        let copied =
            Worked { challenge: challenge(CLASS, 1), ..Worked::with(&ReferenceProver, other, STEPS) };
        assert_eq!(copied.open().fault(), (Phase::Memory, BrokenChain));
    }
}

#[test]
fn one_processor_cannot_answer_for_two() {
    let mut worked = Worked::with(&ReferenceProver, challenge(CLASS, 2), STEPS);
    for commit in [&mut worked.memory, worked.compute.as_mut().unwrap()] {
        commit.chain_ends[1] = commit.chain_ends[0];
    }
    let mut first = None;
    let evidence = worked.open_with(|opening| *opening = first.get_or_insert(opening.clone()).clone());
    assert_eq!(
        evidence.failure(),
        Failure::WrongOpening { processor: 1, phase: Phase::Memory, fault: BrokenChain }
    );

    let failure = Worked { challenge: challenge(CLASS, 2), ..Worked::honestly() }.open().failure();
    assert_eq!(failure, Failure::ProcessorCount { phase: Phase::Memory, committed: 1, registered: 2 });
}

#[test]
fn a_step_count_out_of_range() {
    for steps in [0, 2049] {
        let mut worked = Worked::honestly();
        worked.memory.chain_ends[0].steps = steps;
        assert_eq!(worked.open().failure(), Failure::StepCount { processor: 0, phase: Phase::Memory, steps });
    }
}

#[test]
fn a_commit_signed_by_another_key() {
    let failure = Worked { signing_key: [9; 32], ..Worked::honestly() }.open().failure();
    assert_eq!(failure, Failure::CommitSignature { phase: Phase::Memory });
}
