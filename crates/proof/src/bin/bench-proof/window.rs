//! One device's window on the real clock, judged by the verifier. Only the network and ed25519 are left out.

use std::error::Error;
use std::time::{Duration, Instant};

use ionet_proof::*;

const SECRETS: Secrets = Secrets([[1; 32], [2; 32], [3; 32], [4; 32]]);
const UNSIGNED: Signature = [0; 64];

pub struct Proven {
    pub fill: Duration,
    pub opening: Duration,
    pub rates: Rates,
}

/// Fails unless every deadline is met and the verdict is proven.
pub fn prove(prover: &dyn Prover, class: ClassParameters) -> Result<Proven, Box<dyn Error>> {
    let schedule = Schedule::STANDARD;
    let announcement =
        Announcement { network: [5; 32], hour: 1, schedule, secret_commitments: SECRETS.commitments() };
    let assignment = Assignment { device: [6; 32], worker_key: [7; 32], processors: 1, class };
    let challenge = Challenge { announcement, assignment };

    let started = Instant::now();
    let mut proof = ProcessorProof::fill(prover, challenge, 0, SECRETS.get(Secret::Fill), &|| false)?;
    let fill = within("fill", started, schedule.fill())?;
    let memory = run_phase(&mut proof, Phase::Memory, schedule.work())?;
    let compute = Some(run_phase(&mut proof, Phase::Compute, schedule.work())?);

    let participation = Participation::Committed { memory, compute };
    let commits = CommitsTree::new([(&assignment, &participation)]);
    let slot_hash = SlotHash { slot: 1, hash: [8; 32] };
    let record =
        WindowRecord { announcement, secrets: SECRETS, devices: 1, commits_root: commits.root(), slot_hash };
    let started = Instant::now();
    let openings = vec![Signed { body: proof.open(&record.sample_seed())?, signature: UNSIGNED }];
    let opening = within("opening", started, schedule.opening())?;

    let (record_hash, inclusion) = (record.hash(), commits.inclusion(0));
    let transcript =
        Transcript { record_hash, assignment, participation, inclusion, openings, excused: false };
    match verify(&record, &transcript, |_, _, _| true)? {
        Verdict::Proven(rates) => Ok(Proven { fill, opening, rates }),
        other => Err(other.to_string().into()),
    }
}

/// Like a worker, it starts no step that would overrun.
fn run_phase(proof: &mut ProcessorProof, phase: Phase, work: Duration) -> Result<TimedCommit, ProverError> {
    let started = Instant::now();
    let has_time = |steps: u16| started.elapsed() + started.elapsed() / u32::from(steps) <= work;
    let end = proof.run_phase(phase, SECRETS.get(phase), has_time)?;
    Ok(TimedCommit {
        commit: Signed { body: Commit { chain_ends: vec![end] }, signature: UNSIGNED },
        elapsed_microseconds: started.elapsed().as_micros() as u64,
    })
}

fn within(stage: &str, started: Instant, limit: Duration) -> Result<Duration, String> {
    let elapsed = started.elapsed();
    if elapsed > limit {
        return Err(format!("the {stage} took {elapsed:.1?}, and the schedule allows {limit:?}"));
    }
    Ok(elapsed)
}
