//! From a window record and a transcript to a verdict.

use std::time::Duration;

use crate::{Absence, TimedCommit, Transcript, Verdict, WindowRecord, tree};
use crate::{Address, Chain, ChainEnd, Challenge, Failure, Hash, InvalidParameters, MAX_STEPS, OpeningFault};
use crate::{ClassParameters, CpuProver};
use crate::{Opening, Participation, Phase, PhaseOpening, Rates, Sample, Samples, Secret, Signature, Signed};

/// Says whether `signature` is `key`'s over `digest`. The network uses ed25519.
pub type SignatureCheck = fn(key: &Address, digest: &Hash, signature: &Signature) -> bool;

/// Stands for [`work::value`](crate::work::value).
type Recompute<'a> = &'a dyn Fn(&ClassParameters, &Hash, Phase, &Hash, u64) -> i32;

/// The record and transcript cannot both be true. That is their publisher's fault, never the device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidEvidence {
    #[error("the transcript belongs to another window record")]
    OtherWindow,
    #[error("the record's secrets are not the ones that the oracle committed to")]
    SecretMismatch,
    #[error("the transcript's commits are not the ones sealed before the samples were drawn")]
    NotSealed,
    #[error("the transcript has more openings than the device has processors that committed")]
    ExtraOpenings,
    #[error(transparent)]
    Parameters(#[from] InvalidParameters),
}

/// Whether the record's network, hour, schedule and slot hash and the transcript's assignment agree with
/// the chain is for the caller to check.
pub fn verify(
    record: &WindowRecord,
    transcript: &Transcript,
    is_signed: SignatureCheck,
) -> Result<Verdict, InvalidEvidence> {
    let cpu = CpuProver::default();
    verify_with(record, transcript, is_signed, &|class, fill_key, phase, chain_value, index| {
        cpu.value(class, fill_key, phase, chain_value, index)
    })
}

/// For the benchmark, which must time the whole of a proof that it has no GPU to make.
#[doc(hidden)]
pub fn verify_with(
    record: &WindowRecord,
    transcript: &Transcript,
    is_signed: SignatureCheck,
    recompute: Recompute,
) -> Result<Verdict, InvalidEvidence> {
    if transcript.record_hash != record.hash() {
        return Err(InvalidEvidence::OtherWindow);
    }
    if record.secrets.commitments() != record.announcement.secret_commitments {
        return Err(InvalidEvidence::SecretMismatch);
    }
    if !transcript.is_sealed_in(record) {
        return Err(InvalidEvidence::NotSealed);
    }
    let committed_processors = match transcript.participation {
        Participation::Committed { compute: Some(_), .. } => transcript.assignment.processors,
        _ => 0,
    };
    if transcript.openings.len() > usize::from(committed_processors) {
        return Err(InvalidEvidence::ExtraOpenings);
    }
    let (memory, compute) = match &transcript.participation {
        Participation::Absent(absence) => return Ok(Verdict::Absent(*absence)),
        Participation::Committed { memory, compute } => (memory, compute.as_ref()),
    };
    let challenge = Challenge { announcement: record.announcement, assignment: transcript.assignment };
    challenge.validate()?;
    let verifier = Verifier { record, challenge, is_signed, recompute };
    Ok(match verifier.judge(memory, compute, &transcript.openings) {
        Ok(rates) => Verdict::Proven(rates),
        // Every opening that did arrive has been checked by now, so an excuse hides no lie.
        Err(Failure::NoOpening { .. }) if transcript.excused => Verdict::Absent(Absence::OracleFault),
        Err(failure) => Verdict::Failed(failure),
    })
}

struct Verifier<'a> {
    record: &'a WindowRecord,
    challenge: Challenge,
    is_signed: SignatureCheck,
    recompute: Recompute<'a>,
}

impl Verifier<'_> {
    fn judge(
        &self,
        memory: &TimedCommit,
        compute: Option<&TimedCommit>,
        openings: &[Signed<Opening>],
    ) -> Result<Rates, Failure> {
        let memory_ends = self.check_commit(Phase::Memory, memory)?;
        let compute = compute.ok_or(Failure::NoComputeCommit)?;
        let compute_ends = self.check_commit(Phase::Compute, compute)?;
        for (processor, (memory_end, compute_end)) in (0..).zip(memory_ends.iter().zip(compute_ends)) {
            // Silence fails, or a cheat would skip the samples that it cannot answer.
            let opening = openings.get(usize::from(processor)).ok_or(Failure::NoOpening { processor })?;
            self.check_opening(processor, *memory_end, *compute_end, opening)?;
        }
        // Marks come last, so that a slow cheat is still on record as a cheat.
        Ok(Rates {
            memory_bytes_per_second: self.check_rate(Phase::Memory, memory)?,
            compute_ops_per_second: self.check_rate(Phase::Compute, compute)?,
        })
    }

    fn check_commit<'c>(&self, phase: Phase, timed: &'c TimedCommit) -> Result<&'c [ChainEnd], Failure> {
        let Signed { body: commit, signature } = &timed.commit;
        if !self.worker_signed(&self.challenge.commit_digest(phase, commit), signature) {
            return Err(Failure::CommitSignature { phase });
        }
        let deadline = self.record.announcement.schedule.commit_deadline();
        if Duration::from_micros(timed.elapsed_microseconds) > deadline {
            let elapsed_ms = timed.elapsed_microseconds.div_ceil(1000);
            return Err(Failure::LateCommit { phase, elapsed_ms, deadline_ms: deadline.as_millis() as u64 });
        }
        let (committed, registered) = (commit.chain_ends.len(), self.challenge.assignment.processors);
        if committed != usize::from(registered) {
            return Err(Failure::ProcessorCount { phase, committed, registered });
        }
        for (processor, &ChainEnd { steps, .. }) in (0..).zip(&commit.chain_ends) {
            if !(1..=MAX_STEPS).contains(&usize::from(steps)) {
                return Err(Failure::StepCount { processor, phase, steps });
            }
        }
        Ok(&commit.chain_ends)
    }

    fn check_opening(
        &self,
        processor: u8,
        memory_end: ChainEnd,
        compute_end: ChainEnd,
        signed: &Signed<Opening>,
    ) -> Result<(), Failure> {
        let Signed { body: opening, signature } = signed;
        let seed = self.record.sample_seed();
        let digest = self.challenge.opening_digest(&seed, processor, [memory_end, compute_end], opening);
        if !self.worker_signed(&digest, signature) {
            return Err(Failure::OpeningSignature { processor });
        }
        let samples = Samples::draw(&self.challenge, &seed, processor, memory_end, compute_end);
        let check =
            |phase, end, samples, opening| {
                self.check_phase(processor, phase, end, samples, opening)
                    .map_err(|fault| Failure::WrongOpening { processor, phase, fault })
            };
        check(Phase::Memory, memory_end, &samples.memory, &opening.memory)?;
        check(Phase::Compute, compute_end, &samples.compute, &opening.compute)
    }

    fn check_phase(
        &self,
        processor: u8,
        phase: Phase,
        end: ChainEnd,
        samples: &[Sample],
        opening: &PhaseOpening,
    ) -> Result<(), OpeningFault> {
        let PhaseOpening { step_roots, leaves } = opening;
        if step_roots.len() != usize::from(end.steps) {
            return Err(OpeningFault::RootCount { sent: step_roots.len(), committed: end.steps });
        }
        let secrets = &self.record.secrets;
        let chain = Chain::replay(self.challenge.chain_key(phase, secrets.get(phase), processor), step_roots);
        if chain.end() != end {
            return Err(OpeningFault::BrokenChain);
        }
        if leaves.len() != samples.len() {
            return Err(OpeningFault::SampleCount { sent: leaves.len(), asked: samples.len() });
        }

        let class = &self.challenge.assignment.class;
        let depth = tree::depth(tree::leaf_count(class.values_per_step(phase)));
        let fill_key = self.challenge.fill_key(secrets.get(Secret::Fill), processor);
        for (sample, leaf) in samples.iter().zip(leaves) {
            let Sample { step, index } = *sample;
            if leaf.path.len() != depth {
                return Err(OpeningFault::PathLength { step, index });
            }
            let root = tree::root_from_path(tree::hash_leaf(&leaf.values), sample.leaf(), &leaf.path);
            if root != step_roots[usize::from(step)] {
                return Err(OpeningFault::WrongPath { step, index });
            }
            let claimed = leaf.values[sample.offset_in_leaf()];
            let actual = (self.recompute)(class, &fill_key, phase, chain.input_of(step), index);
            if claimed != actual {
                return Err(OpeningFault::WrongValue { step, index, claimed, actual });
            }
        }
        Ok(())
    }

    /// The slowest processor's rate, if every processor meets the mark.
    fn check_rate(&self, phase: Phase, timed: &TimedCommit) -> Result<u64, Failure> {
        let mark = self.challenge.assignment.class.mark(phase);
        let mut slowest = u64::MAX;
        for (processor, rate) in (0..).zip(timed.rates(&self.challenge, phase)) {
            if rate < mark {
                return Err(Failure::BelowMark { processor, phase, rate, mark });
            }
            slowest = slowest.min(rate);
        }
        Ok(slowest)
    }

    fn worker_signed(&self, digest: &Hash, signature: &Signature) -> bool {
        (self.is_signed)(&self.challenge.assignment.worker_key, digest, signature)
    }
}
