//! What a worker sends: a commit after each phase, then an opening for each processor.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::encoding::at_most;
use crate::sample::COMPUTE_SAMPLES;
use crate::tree::{Leaf, MAX_STEP_DEPTH};
use crate::{ChainEnd, Hash, MAX_PROCESSORS, MAX_STEPS, Signature};

/// Signed by the worker key, over a digest from the [`Challenge`](crate::Challenge).
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Signed<T> {
    pub body: T,
    pub signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Commit {
    /// One for each processor, in order.
    #[borsh(deserialize_with = "at_most::<MAX_PROCESSORS, _>")]
    pub chain_ends: Vec<ChainEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Opening {
    pub memory: PhaseOpening,
    pub compute: PhaseOpening,
}

impl Opening {
    /// Holds any signed opening that decodes, with room for a message's header.
    pub const MAX_BYTES: usize = 272 * 1024;
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct PhaseOpening {
    /// Every step's, or a prover could break the chain and run many steps in one pass over memory.
    #[borsh(deserialize_with = "at_most::<MAX_STEPS, _>")]
    pub step_roots: Vec<Hash>,
    /// One for each sample, in the order drawn.
    #[borsh(deserialize_with = "at_most::<COMPUTE_SAMPLES, _>")]
    pub leaves: Vec<LeafOpening>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct LeafOpening {
    pub values: Leaf,
    #[borsh(deserialize_with = "at_most::<MAX_STEP_DEPTH, _>")]
    pub path: Vec<Hash>,
}
