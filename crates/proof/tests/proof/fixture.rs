//! A window for one device with no network or clock, which a test can corrupt at each stage.

use ionet_proof::*;

/// No size is a power of two, so both trees have a padded leaf and a node without a sibling.
pub const CLASS: ClassParameters = ClassParameters {
    pages: 1100,
    page_rounds: 12,
    matrix_rows: 12,
    memory_mark_bytes_per_second: 1000,
    compute_mark_ops_per_second: 2000,
};
pub const SECRETS: Secrets = Secrets([[1; 32], [2; 32], [3; 32], [4; 32]]);
pub const SLOT_HASH: SlotHash = SlotHash { slot: 99, hash: [8; 32] };
pub const WORKER_KEY: Address = [6; 32];
pub const STEPS: u16 = 3;

pub fn challenge(class: ClassParameters, processors: u8) -> Challenge {
    Challenge {
        announcement: Announcement {
            network: [7; 32],
            hour: 42,
            schedule: Schedule::STANDARD,
            secret_commitments: SECRETS.commitments(),
        },
        assignment: Assignment { device: [5; 32], worker_key: WORKER_KEY, processors, class },
    }
}

/// Stands in for ed25519, which the gateway's tests cover.
pub fn signature(key: &Address, digest: &Hash) -> Signature {
    [*key, *digest].as_flattened().try_into().unwrap()
}

/// A device that has done its work and not yet committed. Whatever it then sends, it signs.
pub struct Worked {
    pub challenge: Challenge,
    pub signing_key: Address,
    pub memory: Commit,
    pub compute: Option<Commit>,
    pub elapsed_microseconds: [u64; 2],
    pub proofs: Vec<ProcessorProof>,
}

impl Worked {
    pub fn honestly() -> Self {
        Self::with(&ReferenceProver, challenge(CLASS, 1), STEPS)
    }

    pub fn with(prover: &dyn Prover, challenge: Challenge, steps: u16) -> Self {
        let fill = |processor| {
            ProcessorProof::fill(prover, challenge, processor, SECRETS.get(Secret::Fill), &|| false).unwrap()
        };
        let mut proofs: Vec<_> = (0..challenge.assignment.processors).map(fill).collect();
        let [memory, compute] = [Phase::Memory, Phase::Compute].map(|phase| {
            let run =
                |proof: &mut ProcessorProof| proof.run_phase(phase, SECRETS.get(phase), |done| done < steps);
            Commit { chain_ends: proofs.iter_mut().map(run).collect::<Result<_, _>>().unwrap() }
        });
        let elapsed_microseconds = [4_000_000; 2];
        Self {
            challenge,
            signing_key: WORKER_KEY,
            memory,
            compute: Some(compute),
            elapsed_microseconds,
            proofs,
        }
    }

    pub fn open(self) -> Evidence {
        self.open_with(|_| {})
    }

    pub fn open_with(self, mut forge: impl FnMut(&mut Opening)) -> Evidence {
        let Self { challenge, signing_key, memory, compute, elapsed_microseconds, proofs } = self;
        let timed = |phase: Phase, body: Commit| TimedCommit {
            commit: Signed {
                signature: signature(&signing_key, &challenge.commit_digest(phase, &body)),
                body,
            },
            elapsed_microseconds: elapsed_microseconds[phase as usize],
        };
        let committed =
            |commit: &Commit, processor: u8| commit.chain_ends.get(usize::from(processor)).copied();
        let commits = [Some(memory.clone()), compute.clone()];
        let participation = Participation::Committed {
            memory: timed(Phase::Memory, memory),
            compute: compute.map(|commit| timed(Phase::Compute, commit)),
        };
        let mut evidence = Evidence::sealed(challenge, participation);
        let seed = evidence.record.sample_seed();
        for (processor, proof) in (0..).zip(proofs) {
            // A cheat signs for what it committed to, whatever it really ran.
            let ends = [0, 1].map(|phase| {
                commits[phase]
                    .as_ref()
                    .and_then(|commit| committed(commit, processor))
                    .unwrap_or(proof.chain_ends()[phase])
            });
            let mut body = proof.open(&seed).unwrap();
            forge(&mut body);
            let signature = signature(&signing_key, &challenge.opening_digest(&seed, processor, ends, &body));
            evidence.transcript.openings.push(Signed { body, signature });
        }
        evidence
    }
}

pub struct Evidence {
    pub record: WindowRecord,
    pub transcript: Transcript,
}

impl Evidence {
    pub fn sealed(Challenge { announcement, assignment }: Challenge, participation: Participation) -> Self {
        let commits = CommitsTree::new([(&assignment, &participation)]);
        let commits_root = commits.root();
        let record =
            WindowRecord { announcement, secrets: SECRETS, devices: 1, commits_root, slot_hash: SLOT_HASH };
        let (record_hash, inclusion) = (record.hash(), commits.inclusion(0));
        let transcript = Transcript {
            record_hash,
            assignment,
            participation,
            inclusion,
            openings: Vec::new(),
            excused: false,
        };
        Self { record, transcript }
    }

    pub fn verify(&self) -> Result<Verdict, InvalidEvidence> {
        verify(&self.record, &self.transcript, |key, digest, signed| *signed == signature(key, digest))
    }

    #[track_caller]
    pub fn failure(&self) -> Failure {
        match self.verify() {
            Ok(Verdict::Failed(failure)) => failure,
            other => panic!("expected a failure, got {other:?}"),
        }
    }

    /// The phase and fault of a wrong opening.
    #[track_caller]
    pub fn fault(&self) -> (Phase, OpeningFault) {
        match self.failure() {
            Failure::WrongOpening { phase, fault, .. } => (phase, fault),
            other => panic!("expected a wrong opening, got {other:?}"),
        }
    }
}
