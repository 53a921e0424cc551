//! One device's part in a window: the keys that it works from and the digests that it signs.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::hash::Tag;
use crate::{Address, Announcement, ClassParameters, Commit, Hash, InvalidParameters, MAX_PROCESSORS};
use crate::{ChainEnd, Opening, Phase};

/// A device as the chain describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Assignment {
    pub device: Address,
    pub worker_key: Address,
    pub processors: u8,
    pub class: ClassParameters,
}

impl Assignment {
    pub fn validate(&self) -> Result<(), InvalidParameters> {
        if !(1..=MAX_PROCESSORS).contains(&usize::from(self.processors)) {
            return Err(InvalidParameters::Processors);
        }
        self.class.validate()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Challenge {
    pub announcement: Announcement,
    pub assignment: Assignment,
}

impl Challenge {
    pub fn validate(&self) -> Result<(), InvalidParameters> {
        self.announcement.schedule.validate()?;
        self.assignment.validate()
    }

    pub fn fill_key(&self, secret: &Hash, processor: u8) -> Hash {
        self.key(Tag::FILL_KEY, secret, processor)
    }

    /// The first value of a phase's chain.
    pub fn chain_key(&self, phase: Phase, secret: &Hash, processor: u8) -> Hash {
        let tag = match phase {
            Phase::Memory => Tag::MEMORY_KEY,
            Phase::Compute => Tag::COMPUTE_KEY,
        };
        self.key(tag, secret, processor)
    }

    fn key(&self, tag: Tag, secret: &Hash, processor: u8) -> Hash {
        let Assignment { device, class, .. } = self.assignment;
        tag.hash(&(secret, self.announcement.hour, device, processor, class))
    }

    /// Covers the whole challenge, so an oracle cannot set one task and judge the answer against another.
    pub fn commit_digest(&self, phase: Phase, commit: &Commit) -> Hash {
        Tag::COMMIT.hash(&(self, phase, commit))
    }

    /// Covers the seed and the processor's two commits, so that an honest opening of other samples, or from
    /// a second run of the same window, cannot be shown as a wrong one.
    pub fn opening_digest(
        &self,
        sample_seed: &Hash,
        processor: u8,
        ends: [ChainEnd; 2],
        opening: &Opening,
    ) -> Hash {
        Tag::OPENING.hash(&(self, sample_seed, processor, ends, opening))
    }
}
