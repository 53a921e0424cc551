//! H: keyed BLAKE3, with a tag per use.
//!
//! The tag is the key rather than a prefix, so a tree node costs one compression and a leaf four.

use borsh::BorshSerialize;

use crate::Hash;

/// A BLAKE3 key: an ASCII name padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub [u8; 32]);

impl Tag {
    pub const FILL_KEY: Self = Self::named("ionet/1/fill-key");
    pub const MEMORY_KEY: Self = Self::named("ionet/1/memory-key");
    pub const COMPUTE_KEY: Self = Self::named("ionet/1/compute-key");
    pub const SAMPLE_KEY: Self = Self::named("ionet/1/sample-key");
    pub const LEAF: Self = Self::named("ionet/1/leaf");
    pub const NODE: Self = Self::named("ionet/1/node");
    pub const CHAIN: Self = Self::named("ionet/1/chain");
    pub const SECRET: Self = Self::named("ionet/1/secret");
    pub const SAMPLE_SEED: Self = Self::named("ionet/1/sample-seed");
    pub const WINDOW: Self = Self::named("ionet/1/window");
    pub const COMMIT: Self = Self::named("ionet/1/commit");
    pub const OPENING: Self = Self::named("ionet/1/opening");
    pub const PARTICIPATION: Self = Self::named("ionet/1/participation");
    pub const RECORD: Self = Self::named("ionet/1/record");
    pub const TRANSCRIPT: Self = Self::named("ionet/1/transcript");

    /// Panics if the name is over 32 bytes, which for a constant is a compile error.
    pub const fn named(name: &str) -> Self {
        let mut key = [0; 32];
        key.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self(key)
    }

    pub fn hash_bytes(&self, bytes: &[u8]) -> Hash {
        blake3::keyed_hash(&self.0, bytes).into()
    }

    /// Hashes the Borsh encoding of `value`.
    pub fn hash(&self, value: &impl BorshSerialize) -> Hash {
        // In one piece, because BLAKE3 uses its vectors only on a long write.
        self.hash_bytes(&borsh::to_vec(value).expect("a vector accepts every write"))
    }
}
