//! The Merkle trees of an epoch.
//!
//! A first byte tells each kind of leaf from the other and from a node. Pairs are sorted, so a
//! path needs no index, and a node without a sibling moves up unchanged. The caller supplies
//! SHA-256, since a program reaches it by a syscall.

pub type Hash = [u8; 32];

/// The root of a tree with no leaves. Nothing hashes to it.
pub const EMPTY_ROOT: Hash = [0; 32];
/// Enough for 16 million leaves.
pub const MAX_DEPTH: usize = 24;

const NODE: u8 = 0;
const REWARD_LEAF: u8 = 1;
const ATTESTATION_LEAF: u8 = 2;

/// Says that `wallet` has earned `lifetime` base units since the launch.
pub fn reward_leaf(sha256: impl Fn(&[u8]) -> Hash, wallet: &[u8; 32], lifetime: u64) -> Hash {
    leaf(sha256, REWARD_LEAF, wallet, lifetime)
}

/// Says that `device` was proven or rented in the root's hour, and last proven in `proven_hour`.
pub fn attestation_leaf(sha256: impl Fn(&[u8]) -> Hash, device: &[u8; 32], proven_hour: u32) -> Hash {
    leaf(sha256, ATTESTATION_LEAF, device, proven_hour.into())
}

/// The root that `path` leads to from `leaf`.
pub fn root_from(sha256: impl Fn(&[u8]) -> Hash, leaf: Hash, path: &[Hash]) -> Hash {
    path.iter().fold(leaf, |below, sibling| node(&sha256, &below, sibling))
}

fn leaf(sha256: impl Fn(&[u8]) -> Hash, kind: u8, key: &[u8; 32], value: u64) -> Hash {
    let mut bytes = [kind; 41];
    bytes[1..33].copy_from_slice(key);
    bytes[33..].copy_from_slice(&value.to_le_bytes());
    sha256(&bytes)
}

fn node(sha256: impl Fn(&[u8]) -> Hash, a: &Hash, b: &Hash) -> Hash {
    // The first bytes nearly always decide, which saves a program the syscall of a full comparison.
    let a_first = if a[0] == b[0] { a <= b } else { a[0] < b[0] };
    let (low, high) = if a_first { (a, b) } else { (b, a) };
    let mut bytes = [NODE; 65];
    bytes[1..33].copy_from_slice(low);
    bytes[33..].copy_from_slice(high);
    sha256(&bytes)
}

/// A whole tree, for whoever builds roots and paths.
#[derive(Clone, Debug)]
pub struct Tree {
    levels: Vec<Vec<Hash>>,
}

impl Tree {
    pub fn new(sha256: impl Fn(&[u8]) -> Hash, leaves: Vec<Hash>) -> Self {
        let mut levels = vec![leaves];
        while let Some(level) = levels.last().filter(|level| level.len() > 1) {
            let parent = |pair: &[Hash]| pair.get(1).map_or(pair[0], |right| node(&sha256, &pair[0], right));
            levels.push(level.chunks(2).map(parent).collect());
        }
        Self { levels }
    }

    pub fn root(&self) -> Hash {
        self.levels.last().and_then(|top| top.first()).copied().unwrap_or(EMPTY_ROOT)
    }

    /// The path of the leaf at `index`.
    pub fn path(&self, index: usize) -> Vec<Hash> {
        let sibling = |(height, level): (usize, &Vec<Hash>)| level.get((index >> height) ^ 1).copied();
        self.levels.iter().enumerate().filter_map(sibling).collect()
    }
}
