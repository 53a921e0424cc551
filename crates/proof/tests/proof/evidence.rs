//! An oracle doctors what it publishes. That must never read as a lie by the worker.

use ionet_proof::*;

use crate::fixture::{CLASS, Evidence, WORKER_KEY, Worked, challenge, signature};

fn doctored(doctor: impl FnOnce(&mut WindowRecord, &mut Transcript)) -> Evidence {
    let mut evidence = Worked::honestly().open();
    doctor(&mut evidence.record, &mut evidence.transcript);
    evidence.transcript.record_hash = evidence.record.hash();
    evidence
}

#[test]
fn a_transcript_from_another_window() {
    let mut evidence = Worked::honestly().open();
    evidence.record.announcement.hour += 1;
    assert_eq!(evidence.verify(), Err(InvalidEvidence::OtherWindow));
}

#[test]
fn a_secret_chosen_afterwards() {
    for secret in 0..4 {
        let evidence = doctored(|record, _| record.secrets.0[secret] = [9; 32]);
        assert_eq!(evidence.verify(), Err(InvalidEvidence::SecretMismatch));
    }
}

#[test]
fn a_time_class_or_place_changed_after_the_seal() {
    let doctors: [fn(&mut Transcript); 4] = [
        |transcript| match &mut transcript.participation {
            Participation::Committed { memory, .. } => memory.elapsed_microseconds += 1,
            Participation::Absent(_) => unreachable!("the fixture commits"),
        },
        |transcript| transcript.participation = Participation::Absent(Absence::Silent),
        |transcript| transcript.assignment.class.compute_mark_ops_per_second = 1,
        |transcript| transcript.inclusion.position = 1,
    ];
    for doctor in doctors {
        assert_eq!(doctored(|_, transcript| doctor(transcript)).verify(), Err(InvalidEvidence::NotSealed));
    }
}

#[test]
fn another_fill_secret_with_a_matching_commitment() {
    let evidence = doctored(|record, _| {
        record.secrets.0[0] = [9; 32];
        record.announcement.secret_commitments = record.secrets.commitments();
    });
    assert_eq!(evidence.failure(), Failure::CommitSignature { phase: Phase::Memory });
    assert!(!evidence.failure().is_wrong_opening());
}

#[test]
fn other_samples_or_a_changed_opening() {
    for evidence in [
        doctored(|record, _| record.slot_hash.hash = [9; 32]),
        doctored(|_, transcript| transcript.openings[0].body.compute.leaves[0].values[0] ^= 1),
    ] {
        assert_eq!(evidence.failure(), Failure::OpeningSignature { processor: 0 });
        assert!(!evidence.failure().is_wrong_opening());
    }
}

#[test]
fn an_extra_opening() {
    let evidence = doctored(|_, transcript| transcript.openings.push(transcript.openings[0].clone()));
    assert_eq!(evidence.verify(), Err(InvalidEvidence::ExtraOpenings));
}

#[test]
fn commits_under_an_impossible_class() {
    let challenge = challenge(ClassParameters { matrix_rows: 0, ..CLASS }, 1);
    let evidence = Worked { challenge, ..Worked::honestly() }.open();
    assert_eq!(evidence.verify(), Err(InvalidParameters::MatrixRows.into()));
}

#[test]
fn an_opening_from_a_second_run_of_the_same_window() {
    let second_run = Worked::with(&ReferenceProver, challenge(CLASS, 1), 1);
    let (challenge, ends) = (second_run.challenge, second_run.proofs[0].chain_ends());
    let mut spliced = Worked { proofs: second_run.proofs, ..Worked::honestly() }.open();
    let (seed, opening) = (spliced.record.sample_seed(), &mut spliced.transcript.openings[0]);
    opening.signature = signature(&WORKER_KEY, &challenge.opening_digest(&seed, 0, ends, &opening.body));
    assert_eq!(spliced.failure(), Failure::OpeningSignature { processor: 0 });
}
