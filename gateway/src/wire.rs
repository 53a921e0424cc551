//! The messages, one to a binary WebSocket message: [`Greeting`], [`Hello`], [`Admission`], then
//! [`ToWorker`] and [`ToHub`] in any order.

use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};
use ionet_proof::hash::Tag;
use ionet_proof::{Address, Challenge, Commit, Hash, Opening, Phase, Signature, Signed, SlotHash, Versioned};

pub const VERSION: u8 = 1;

pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(20);
/// Either side gives up on a peer that has sent or accepted nothing for this long.
pub(crate) const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

const HANDSHAKE: Tag = Tag::named("ionet/1/handshake");

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Greeting {
    pub network: Address,
    /// Fresh for each connection, so a recorded hello is of no use on another.
    pub nonce: Hash,
}

impl Greeting {
    /// What the worker key signs to speak for `device`.
    pub fn digest(&self, device: &Address) -> Hash {
        HANDSHAKE.hash(&(self, device))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Hello {
    pub device: Address,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Admission {
    Admitted,
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the hello was malformed; check that the worker and the gateway are the same version")]
    Malformed,
    #[error("the device is not registered; register it, or check its address")]
    UnknownDevice,
    #[error("the signature is not from the device's registered worker key; check the worker's key file")]
    WrongKey,
    #[error("the gateway cannot look devices up just now; try again later")]
    RegistryUnavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToWorker {
    Proof(ProofRequest),
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToHub {
    /// `window` is the announcement's id, so that a late reply cannot land in the next window.
    Proof { window: Hash, reply: ProofReply },
}

/// In the order sent. `End` may come at any point.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ProofRequest {
    Fill { challenge: Box<Challenge>, secret: Hash },
    Run { phase: Phase, secret: Hash },
    Seal { commits_root: Hash },
    Open { secret: Hash, slot_hash: SlotHash },
    End,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ProofReply {
    Busy,
    ProverFault,
    Filled,
    Commit {
        phase: Phase,
        commit: Signed<Commit>,
    },
    /// One message for each processor, in order, which keeps the size limit small.
    Opening(Signed<Opening>),
}

macro_rules! limit {
    ($($message:ty => $bytes:expr),* $(,)?) => {$(
        impl Versioned for $message {
            const VERSION: u8 = VERSION;
            const MAX_BYTES: usize = $bytes;
        }
    )*};
}

limit! {
    Greeting => 128,
    Hello => 128,
    Admission => 128,
    ToWorker => 1024,
    ToHub => Opening::MAX_BYTES,
}
