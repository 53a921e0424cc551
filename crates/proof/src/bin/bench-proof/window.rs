//! One device's window on the real clock, judged by the verifier. Only the network and ed25519 are left out.

use std::error::Error;
use std::time::{Duration, Instant};

use ionet_proof::*;

const SECRETS: Secrets = Secrets([[1; 32], [2; 32], [3; 32], [4; 32]]);
const UNSIGNED: Signature = [0; 64];

/// Whether to start another step, after this many in this time.
pub type Pace = fn(Phase, u16, Duration) -> bool;

pub struct Answered {
    pub fill: Duration,
    pub opening: Duration,
    pub record: WindowRecord,
    pub transcript: Transcript,
}

impl Answered {
    /// Fails unless the verdict is proven.
    pub fn rates(&self) -> Result<Rates, Box<dyn Error>> {
        match verify(&self.record, &self.transcript, |_, _, _| true)? {
            Verdict::Proven(rates) => Ok(rates),
            other => Err(other.to_string().into()),
        }
    }

    pub fn check_deadlines(&self) -> Result<(), String> {
        let schedule = self.record.announcement.schedule;
        within("fill", self.fill, schedule.fill())?;
        within("opening", self.opening, schedule.opening())
    }
}

/// Like a worker, it starts no step that would overrun.
pub fn by_the_clock(_phase: Phase, steps: u16, elapsed: Duration) -> bool {
    elapsed + elapsed / u32::from(steps) <= Schedule::STANDARD.work()
}

pub fn answer(prover: &dyn Prover, class: ClassParameters, pace: Pace) -> Result<Answered, ProverError> {
    let schedule = Schedule::STANDARD;
    let announcement =
        Announcement { network: [5; 32], hour: 1, schedule, secret_commitments: SECRETS.commitments() };
    let assignment = Assignment { device: [6; 32], worker_key: [7; 32], processors: 1, class };
    let challenge = Challenge { announcement, assignment };

    let started = Instant::now();
    let mut proof = ProcessorProof::fill(prover, challenge, 0, SECRETS.get(Secret::Fill), &|| false)?;
    let fill = started.elapsed();
    let memory = run_phase(&mut proof, Phase::Memory, pace)?;
    let compute = Some(run_phase(&mut proof, Phase::Compute, pace)?);

    let participation = Participation::Committed { memory, compute };
    let commits = CommitsTree::new([(&assignment, &participation)]);
    let slot_hash = SlotHash { slot: 1, hash: [8; 32] };
    let record =
        WindowRecord { announcement, secrets: SECRETS, devices: 1, commits_root: commits.root(), slot_hash };
    let started = Instant::now();
    let openings = vec![Signed { body: proof.open(&record.sample_seed())?, signature: UNSIGNED }];
    let opening = started.elapsed();

    let (record_hash, inclusion) = (record.hash(), commits.inclusion(0));
    let transcript =
        Transcript { record_hash, assignment, participation, inclusion, openings, excused: false };
    Ok(Answered { fill, opening, record, transcript })
}

fn run_phase(proof: &mut ProcessorProof, phase: Phase, pace: Pace) -> Result<TimedCommit, ProverError> {
    let started = Instant::now();
    let end = proof.run_phase(phase, SECRETS.get(phase), |steps| pace(phase, steps, started.elapsed()))?;
    Ok(TimedCommit {
        commit: Signed { body: Commit { chain_ends: vec![end] }, signature: UNSIGNED },
        elapsed_microseconds: started.elapsed().as_micros() as u64,
    })
}

fn within(stage: &str, elapsed: Duration, limit: Duration) -> Result<(), String> {
    if elapsed > limit {
        return Err(format!("the {stage} took {elapsed:.1?}, and the schedule allows {limit:?}"));
    }
    Ok(())
}
