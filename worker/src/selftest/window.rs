//! One device's window on the real clock, judged by the verifier.
//!
//! It leaves out the network, the signatures and the waits between phases.

use std::time::{Duration, Instant};

use ionet_proof::{Announcement, Assignment, Challenge, ClassParameters, Commit, CommitsTree, Failure};
use ionet_proof::{Participation, Phase, ProcessorProof, Prover, ProverError, Schedule, Secret, Secrets};
use ionet_proof::{Signed, SlotHash, TimedCommit, Transcript, Verdict, WindowRecord, verify};
use serde::{Deserialize, Serialize};

/// A late fill is still timed, up to this many times its deadline.
const FILL_PATIENCE: u32 = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub verdict: String,
    /// Whether the verifier found every opening right, whatever the rates.
    pub verified: bool,
    pub processors: Vec<ProcessorFigures>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessorFigures {
    pub fill_seconds: f64,
    pub memory_bytes_per_second: u64,
    pub compute_ops_per_second: u64,
    pub opening_seconds: f64,
}

impl ProcessorFigures {
    pub fn rate(&self, phase: Phase) -> u64 {
        match phase {
            Phase::Memory => self.memory_bytes_per_second,
            Phase::Compute => self.compute_ops_per_second,
        }
    }
}

/// Each processor that failed, and why.
type Errors = Vec<(u8, ProverError)>;

pub(super) fn run(
    prover: &dyn Prover,
    class: ClassParameters,
    processors: u8,
    schedule: Schedule,
) -> Result<(Run, Verdict), Errors> {
    let secrets = Secrets(rand::random());
    let announcement =
        Announcement { network: [0; 32], hour: 1, schedule, secret_commitments: secrets.commitments() };
    let assignment = Assignment { device: [0; 32], worker_key: [0; 32], processors, class };
    let challenge = Challenge { announcement, assignment };

    let give_up_at = Instant::now() + FILL_PATIENCE * schedule.fill();
    let (mut proofs, fills) = at_once(0..processors, |processor| {
        let is_abandoned = || Instant::now() > give_up_at;
        ProcessorProof::fill(prover, challenge, processor, secrets.get(Secret::Fill), &is_abandoned)
    })?;
    let memory = run_phase(&mut proofs, Phase::Memory, &secrets, schedule.work())?;
    let compute = run_phase(&mut proofs, Phase::Compute, &secrets, schedule.work())?;
    let rates: Vec<(u64, u64)> =
        memory.rates(&challenge, Phase::Memory).zip(compute.rates(&challenge, Phase::Compute)).collect();

    let participation = Participation::Committed { memory, compute: Some(compute) };
    let commits = CommitsTree::new([(&assignment, &participation)]);
    let slot_hash = SlotHash { slot: 0, hash: rand::random() };
    let record = WindowRecord { announcement, secrets, devices: 1, commits_root: commits.root(), slot_hash };
    let (openings, opening_times) = at_once(proofs, |proof| proof.open(&record.sample_seed()).map(unsigned))?;

    let (record_hash, inclusion) = (record.hash(), commits.inclusion(0));
    let transcript =
        Transcript { record_hash, assignment, participation, inclusion, openings, excused: false };
    let verdict =
        verify(&record, &transcript, |_, _, _| true).expect("the record was made for this transcript");
    let figures =
        rates.into_iter().zip(fills).zip(opening_times).map(|(((memory, compute), fill), opening)| {
            ProcessorFigures {
                fill_seconds: fill.as_secs_f64(),
                memory_bytes_per_second: memory,
                compute_ops_per_second: compute,
                opening_seconds: opening.as_secs_f64(),
            }
        });
    // The verifier looks at the marks last.
    let verified = matches!(verdict, Verdict::Proven(_) | Verdict::Failed(Failure::BelowMark { .. }));
    Ok((Run { verdict: verdict.to_string(), verified, processors: figures.collect() }, verdict))
}

/// Like a worker, it starts no step that would overrun.
fn run_phase(
    proofs: &mut [ProcessorProof],
    phase: Phase,
    secrets: &Secrets,
    work: Duration,
) -> Result<TimedCommit, Errors> {
    let started = Instant::now();
    let has_time = |steps: u16| started.elapsed() + started.elapsed() / u32::from(steps) <= work;
    let (chain_ends, _) = at_once(proofs, |proof| proof.run_phase(phase, secrets.get(phase), has_time))?;
    let elapsed_microseconds = started.elapsed().as_micros() as u64;
    Ok(TimedCommit { commit: unsigned(Commit { chain_ends }), elapsed_microseconds })
}

/// Runs a job for each processor on its own thread, and says when each one ended.
fn at_once<Input: Send, Output: Send>(
    inputs: impl IntoIterator<Item = Input>,
    job: impl Fn(Input) -> Result<Output, ProverError> + Sync,
) -> Result<(Vec<Output>, Vec<Duration>), Errors> {
    let (started, job) = (Instant::now(), &job);
    let (mut finished, mut errors) = (Vec::new(), Errors::new());
    std::thread::scope(|scope| {
        let spawn = |input| scope.spawn(move || job(input).map(|output| (output, started.elapsed())));
        let threads: Vec<_> = inputs.into_iter().map(spawn).collect();
        for (processor, thread) in (0..).zip(threads) {
            match thread.join().unwrap_or_else(|_| Err(ProverError::Hardware("the prover crashed".into()))) {
                Ok(output) => finished.push(output),
                Err(error) => errors.push((processor, error)),
            }
        }
    });
    if errors.is_empty() { Ok(finished.into_iter().unzip()) } else { Err(errors) }
}

fn unsigned<T>(body: T) -> Signed<T> {
    Signed { body, signature: [0; 64] }
}
