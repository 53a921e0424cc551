//! Binary Merkle trees. A node without a right sibling is paired with zeros.
//!
//! So every path has the same length, and each aligned run of 2^k leaves is a subtree that can be hashed,
//! dropped and rebuilt alone.

use crate::Hash;
use crate::hash::Tag;

pub const LEAF_VALUES: usize = 64;
/// The depth of a step's tree in the largest valid class.
pub const MAX_STEP_DEPTH: usize = 26;

pub(crate) const NO_SIBLING: Hash = [0; 32];

pub type Leaf = [i32; LEAF_VALUES];

/// Leaf `index` of a step's values. The last one is padded with zeros.
pub fn leaf(values: &[i32], index: u64) -> Leaf {
    let mut leaf = [0; LEAF_VALUES];
    for (slot, value) in leaf.iter_mut().zip(values.iter().skip(index as usize * LEAF_VALUES)) {
        *slot = *value;
    }
    leaf
}

pub fn leaf_count(values: u64) -> u64 {
    values.div_ceil(LEAF_VALUES as u64)
}

pub fn hash_leaf(leaf: &Leaf) -> Hash {
    Tag::LEAF.hash_bytes(leaf.map(i32::to_le_bytes).as_flattened())
}

pub fn hash_node(left: &Hash, right: &Hash) -> Hash {
    Tag::NODE.hash_bytes([*left, *right].as_flattened())
}

/// The length of every path in a tree of this many leaves.
pub fn depth(leaves: u64) -> usize {
    leaves.next_power_of_two().ilog2() as usize
}

pub fn root_from_path(leaf_hash: Hash, mut position: u64, path: &[Hash]) -> Hash {
    path.iter().fold(leaf_hash, |node, sibling| {
        let is_left = position.is_multiple_of(2);
        position /= 2;
        if is_left { hash_node(&node, sibling) } else { hash_node(sibling, &node) }
    })
}

pub struct Tree {
    /// From the leaves' hashes up to the root.
    levels: Vec<Vec<Hash>>,
}

impl Tree {
    pub fn of_values(values: &[i32]) -> Self {
        let leaves = 0..leaf_count(values.len() as u64);
        Self::of_hashes(leaves.map(|index| hash_leaf(&leaf(values, index))).collect())
    }

    pub fn of_hashes(leaf_hashes: Vec<Hash>) -> Self {
        Self::with_node_hasher(leaf_hashes, |pairs| {
            pairs.iter().map(|[left, right]| hash_node(left, right)).collect()
        })
    }

    /// `hash_nodes` gives [`hash_node`] of each pair of a level.
    pub(crate) fn with_node_hasher(
        leaf_hashes: Vec<Hash>,
        hash_nodes: impl Fn(&[[Hash; 2]]) -> Vec<Hash>,
    ) -> Self {
        let mut levels = vec![leaf_hashes];
        while let Some(level) = levels.last().filter(|level| level.len() > 1) {
            let (pairs, unpaired) = level.as_chunks();
            let mut parents = hash_nodes(pairs);
            parents.extend(unpaired.iter().map(|left| hash_node(left, &NO_SIBLING)));
            levels.push(parents);
        }
        Self { levels }
    }

    /// Zeros for an empty tree.
    pub fn root(&self) -> Hash {
        self.node(self.levels.len() - 1, 0)
    }

    /// The siblings from the leaf upwards.
    pub fn path(&self, position: u64) -> Vec<Hash> {
        (0..self.levels.len() - 1).map(|level| self.node(level, (position >> level) ^ 1)).collect()
    }

    fn node(&self, level: usize, position: u64) -> Hash {
        self.levels[level].get(position as usize).copied().unwrap_or(NO_SIBLING)
    }
}
