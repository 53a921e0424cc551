//! An honest oracle's window, with secrets and a slot hash that follow from a trial's seed.

use ionet_proof::hash::Tag;
use ionet_proof::*;

use super::card::CLASS;
use crate::fixture::{self, Evidence, WORKER_KEY, signature};

/// One name in one window.
#[derive(Clone, Copy)]
pub struct Task {
    pub challenge: Challenge,
    pub secrets: Secrets,
    slot_hash: SlotHash,
}

/// A phase's commit, and the microseconds from its secret to its arrival.
pub type Arrival = (ChainEnd, u64);

pub fn seeded(seed: &str, purpose: &str) -> Hash {
    Tag::named("trial").hash(&(seed, purpose))
}

impl Task {
    pub fn new(seed: &str) -> Self {
        let secrets = Secrets(["fill", "memory", "compute", "sampling"].map(|secret| seeded(seed, secret)));
        let mut challenge = fixture::challenge(CLASS, 1);
        challenge.announcement.secret_commitments = secrets.commitments();
        Self { challenge, secrets, slot_hash: SlotHash { slot: 1, hash: seeded(seed, "slot") } }
    }

    pub fn for_another_device(mut self) -> Self {
        self.challenge.assignment.device[0] ^= 1;
        self
    }

    /// With the same secrets, which is the best case for a replay.
    pub fn an_hour_earlier(mut self) -> Self {
        self.challenge.announcement.hour -= 1;
        self
    }

    pub fn fill_key(&self) -> Hash {
        self.challenge.fill_key(self.secrets.get(Secret::Fill), 0)
    }

    pub fn new_chain(&self, phase: Phase) -> Chain {
        Chain::new(self.challenge.chain_key(phase, self.secrets.get(phase), 0))
    }

    /// Seals the commits, and only then shows `open` the sample seed and the samples.
    pub fn judge(
        &self,
        [memory, compute]: [Arrival; 2],
        open: impl FnOnce(&Hash, &Samples) -> Option<Opening>,
    ) -> Verdict {
        let timed = |phase, (end, elapsed_microseconds)| {
            let body = Commit { chain_ends: vec![end] };
            let signature = signature(&WORKER_KEY, &self.challenge.commit_digest(phase, &body));
            TimedCommit { commit: Signed { body, signature }, elapsed_microseconds }
        };
        let participation = Participation::Committed {
            memory: timed(Phase::Memory, memory),
            compute: Some(timed(Phase::Compute, compute)),
        };
        let mut evidence = Evidence::sealed(self.challenge, participation);
        (evidence.record.secrets, evidence.record.slot_hash) = (self.secrets, self.slot_hash);
        evidence.transcript.record_hash = evidence.record.hash();

        let seed = evidence.record.sample_seed();
        if let Some(body) = open(&seed, &Samples::draw(&self.challenge, &seed, 0, memory.0, compute.0)) {
            let signature = signature(
                &WORKER_KEY,
                &self.challenge.opening_digest(&seed, 0, [memory.0, compute.0], &body),
            );
            evidence.transcript.openings.push(Signed { body, signature });
        }
        evidence.verify().unwrap()
    }
}
