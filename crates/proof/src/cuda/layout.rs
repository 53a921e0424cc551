//! Where a class's data lies in GPU memory.
//!
//! The matrices lie over the first pages, or a card that the dataset nearly fills would have no room for them.

use std::iter::successors;

use crate::tree::{self, Leaf};
use crate::work::ROW_BYTES;
use crate::{ClassParameters, Hash, Phase};

/// cuBLAS's int8 kernels take only some sizes, so the matrices get spare rows up to a multiple of this.
pub(super) const ROW_MULTIPLE: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub class: ClassParameters,
    pub padded_rows: u32,
}

impl Layout {
    pub fn of(class: &ClassParameters) -> Self {
        Self { class: *class, padded_rows: class.matrix_rows.next_multiple_of(ROW_MULTIPLE) }
    }

    /// Of A, and of B.
    pub fn operand_bytes(&self) -> usize {
        self.padded_rows as usize * ROW_BYTES
    }

    /// A, B and C, in that order from the start of the arena.
    pub fn matrices_bytes(&self) -> usize {
        2 * self.operand_bytes() + (self.padded_rows as usize).pow(2) * size_of::<i32>()
    }

    pub fn arena_bytes(&self) -> usize {
        self.matrices_bytes().max(self.class.dataset_bytes() as usize)
    }

    /// Whether C, where cuBLAS leaves it, is already the step's leaves.
    pub fn is_hashed_in_place(&self, phase: Phase) -> bool {
        phase == Phase::Compute && self.padded_rows == self.class.matrix_rows
    }

    pub fn leaves(&self, phase: Phase) -> usize {
        tree::leaf_count(self.class.values_per_step(phase)) as usize
    }

    /// Of the buffer for a step's values, outside the arena. Never zero, which CUDA does not allocate.
    pub fn values_bytes(&self, phase: Phase) -> usize {
        size_of::<Leaf>() * if self.is_hashed_in_place(phase) { 1 } else { self.leaves(phase) }
    }

    /// From the leaves' hashes up to the root.
    pub fn levels(&self, phase: Phase) -> impl Iterator<Item = Level> + use<> {
        successors(Some(Level { start: 0, nodes: self.leaves(phase) }), |&Level { start, nodes }| {
            (nodes > 1).then(|| Level { start: start + nodes, nodes: nodes.div_ceil(2) })
        })
    }

    /// The last of them is the root.
    pub fn nodes(&self, phase: Phase) -> usize {
        self.levels(phase).map(|level| level.nodes).sum()
    }

    pub fn most_nodes(&self) -> usize {
        self.nodes(Phase::Memory).max(self.nodes(Phase::Compute))
    }

    pub fn total_bytes(&self) -> usize {
        let values = self.values_bytes(Phase::Memory) + self.values_bytes(Phase::Compute);
        self.arena_bytes() + values + self.most_nodes() * size_of::<Hash>()
    }
}

/// A run of the tree's buffer, counted in hashes.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub start: usize,
    pub nodes: usize,
}
