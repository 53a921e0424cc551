//! A Merkle tree that is built from a stream and stored in small groups.
//!
//! Aligned groups of a power of two are whole subtrees. So a path is the path through the leaf's
//! group, then through that group's root's group in the tier above, and so on.

use ionet_economics::merkle::{EMPTY_ROOT, Hash, Tree};

use crate::sha256;

/// The leaves or nodes in a group.
pub const GROUP: usize = 32;

/// Takes leaves in order, and keeps one hash for each group of them.
#[derive(Debug, Default)]
pub(super) struct TierBuilder {
    group: Vec<Hash>,
    roots: Vec<Hash>,
}

impl TierBuilder {
    pub fn push(&mut self, leaf: Hash) {
        self.group.push(leaf);
        if self.group.len() == GROUP {
            self.close_group();
        }
    }

    fn close_group(&mut self) {
        let group = std::mem::replace(&mut self.group, Vec::with_capacity(GROUP));
        self.roots.push(Tree::new(sha256, group).root());
    }

    pub fn finish(mut self) -> Tiers {
        if !self.group.is_empty() {
            self.close_group();
        }
        let mut tiers = vec![self.roots];
        while let Some(below) = tiers.last().filter(|tier| tier.len() > GROUP) {
            tiers.push(below.chunks(GROUP).map(|group| Tree::new(sha256, group.to_vec()).root()).collect());
        }
        Tiers(tiers)
    }
}

/// The roots of the groups of leaves, then the roots of groups of those, up to a tier of one group.
#[derive(Clone, Debug)]
pub struct Tiers(Vec<Vec<Hash>>);

impl Tiers {
    pub fn root(&self) -> Hash {
        self.0.last().map_or(EMPTY_ROOT, |top| Tree::new(sha256, top.clone()).root())
    }

    /// Every group, with its tier and its place in that tier.
    pub fn groups(&self) -> impl Iterator<Item = ((u8, u32), &[Hash])> {
        (0..).zip(&self.0).flat_map(|(tier, nodes)| {
            (0..).zip(nodes.chunks(GROUP)).map(move |(place, group)| ((tier, place), group))
        })
    }

    /// The groups that the path of leaf `index` passes through, in a tree of `leaves` leaves.
    pub fn groups_above(index: u32, leaves: u32) -> Vec<(u8, u32)> {
        let size = GROUP as u32;
        let (mut groups, mut place, mut nodes) = (Vec::new(), index / size, leaves.div_ceil(size));
        for tier in 0.. {
            place /= size;
            groups.push((tier, place));
            if nodes <= size {
                break;
            }
            nodes = nodes.div_ceil(size);
        }
        groups
    }

    /// The path of leaf `index`, from its own group of leaves and then those of `groups_above`.
    pub fn path(index: u32, groups: impl IntoIterator<Item = Vec<Hash>>) -> Vec<Hash> {
        let (mut path, mut index) = (Vec::new(), index as usize);
        for group in groups {
            path.extend(Tree::new(sha256, group).path(index % GROUP));
            index /= GROUP;
        }
        path
    }
}
