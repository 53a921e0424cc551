//! What is common to all devices in a window.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::hash::Tag;
use crate::{Address, Hash, Phase, Schedule, Versioned};

/// One of the oracle's four secrets, in the order they are revealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Secret {
    Fill,
    Memory,
    Compute,
    Sampling,
}

impl Secret {
    pub const ALL: [Self; 4] = [Self::Fill, Self::Memory, Self::Compute, Self::Sampling];

    fn commitment(self, value: &Hash) -> Hash {
        Tag::SECRET.hash(&(self, value))
    }
}

impl From<Phase> for Secret {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Memory => Self::Memory,
            Phase::Compute => Self::Compute,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Secrets(pub [Hash; 4]);

impl Secrets {
    pub fn get(&self, secret: impl Into<Secret>) -> &Hash {
        &self.0[secret.into() as usize]
    }

    pub fn commitments(&self) -> [Hash; 4] {
        Secret::ALL.map(|secret| secret.commitment(self.get(secret)))
    }
}

/// What the oracle fixes before any work starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Announcement {
    pub network: Address,
    pub hour: u32,
    pub schedule: Schedule,
    pub secret_commitments: [Hash; 4],
}

impl Announcement {
    pub fn id(&self) -> Hash {
        Tag::WINDOW.hash(self)
    }

    pub fn commits_to(&self, secret: Secret, value: &Hash) -> bool {
        self.secret_commitments[secret as usize] == secret.commitment(value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct SlotHash {
    pub slot: u64,
    pub hash: Hash,
}

/// The source of every sample. The slot hash comes after the commits, so the oracle cannot know it early.
pub fn sample_seed(sampling_secret: &Hash, commits_root: &Hash, slot_hash: &SlotHash) -> Hash {
    Tag::SAMPLE_SEED.hash(&(sampling_secret, commits_root, slot_hash))
}

/// A finished window. With a device's transcript, it is all that a verdict depends on.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct WindowRecord {
    pub announcement: Announcement,
    pub secrets: Secrets,
    /// The number of leaves under `commits_root`: one for each device on the roster.
    pub devices: u32,
    pub commits_root: Hash,
    pub slot_hash: SlotHash,
}

impl WindowRecord {
    pub fn sample_seed(&self) -> Hash {
        sample_seed(self.secrets.get(Secret::Sampling), &self.commits_root, &self.slot_hash)
    }

    pub fn hash(&self) -> Hash {
        Tag::RECORD.hash_bytes(&self.encode())
    }
}

impl Versioned for WindowRecord {
    const VERSION: u8 = 1;
    const MAX_BYTES: usize = 512;
}
