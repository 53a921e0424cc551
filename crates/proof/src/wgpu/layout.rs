//! How a class's data is cut into buffers, none larger than one binding.
//!
//! The dataset is cut into shards. The matrices are never whole: a panel of A's rows meets each panel of B's
//! in turn, which makes a band of C, and the band is hashed and overwritten.

use std::iter::successors;
use std::ops::Range;

use crate::tree::{self, Leaf};
use crate::work::{PAGE_BYTES, ROW_BYTES};
use crate::{ClassParameters, Hash, Phase};

/// The side of one workgroup's part of C. A multiple of a leaf's values, so every band starts on a leaf.
pub(super) const TILE: u32 = 64;
/// Enough tiles to occupy a large GPU, and enough rows that remaking B for each band is a small cost.
const MAX_PANEL_ROWS: u64 = 2048;
pub(super) const VALUE_BYTES: u64 = size_of::<i32>() as u64;
pub(super) const LEAF_BYTES: u64 = size_of::<Leaf>() as u64;
pub(super) const HASH_BYTES: u64 = size_of::<Hash>() as u64;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub class: ClassParameters,
    pub shard_pages: u32,
    panel_rows: u32,
}

impl Layout {
    /// The cuts go no finer than a page and a tile, so compare the result's largest buffer with the limit.
    pub fn of(class: &ClassParameters, binding_bytes: u64) -> Self {
        let shard_pages = (binding_bytes / PAGE_BYTES as u64).clamp(1, class.pages.into()) as u32;
        let widest_row_bytes = (ROW_BYTES as u64).max(u64::from(class.matrix_rows) * VALUE_BYTES);
        let rows_that_fit = (binding_bytes / widest_row_bytes).min(MAX_PANEL_ROWS) as u32;
        let tiles = (rows_that_fit / TILE).clamp(1, class.matrix_rows.div_ceil(TILE));
        Self { class: *class, shard_pages, panel_rows: tiles * TILE }
    }

    /// The pages of each.
    pub fn shards(&self) -> impl Iterator<Item = Range<u32>> + use<> {
        cut(0..self.class.pages, self.shard_pages)
    }

    /// The rows of each, in A and in B alike.
    pub fn panels(&self) -> impl Iterator<Item = Range<u32>> + use<> {
        cut(0..self.class.matrix_rows, self.panel_rows)
    }

    pub fn panel_bytes(&self) -> u64 {
        u64::from(self.panel_rows) * ROW_BYTES as u64
    }

    /// Holds a memory step's values, or a band of C.
    pub fn values_bytes(&self) -> u64 {
        let band = u64::from(self.panel_rows) * u64::from(self.class.matrix_rows);
        tree::leaf_count(band.max(self.class.values_per_step(Phase::Memory))) * LEAF_BYTES
    }

    /// The nodes in each level of a step's tree, from the leaves' hashes up to the root.
    pub fn levels(&self, phase: Phase) -> Vec<u64> {
        let leaves = tree::leaf_count(self.class.values_per_step(phase));
        successors(Some(leaves), |&nodes| (nodes > 1).then(|| nodes.div_ceil(2))).collect()
    }

    /// A buffer for each level, which the larger of the two trees fills.
    pub fn level_bytes(&self) -> Vec<u64> {
        let larger = self.levels(Phase::Memory).max(self.levels(Phase::Compute));
        larger.into_iter().map(|nodes| nodes * HASH_BYTES).collect()
    }

    /// The most that one shader takes: every shard and the values, or two panels and a band.
    pub fn bindings(&self) -> u32 {
        self.class.pages.div_ceil(self.shard_pages).saturating_add(1).max(3)
    }

    pub fn largest_buffer_bytes(&self) -> u64 {
        let shard = u64::from(self.shard_pages) * PAGE_BYTES as u64;
        shard.max(self.panel_bytes()).max(self.values_bytes()).max(self.level_bytes()[0])
    }

    pub fn total_bytes(&self) -> u64 {
        let tree: u64 = self.level_bytes().iter().sum();
        self.class.dataset_bytes() + 2 * self.panel_bytes() + self.values_bytes() + tree
    }
}

/// Consecutive parts of `length`, the last of them shorter.
pub(super) fn cut(whole: Range<u32>, length: u32) -> impl Iterator<Item = Range<u32>> {
    let end = whole.end;
    whole.step_by(length as usize).map(move |start| start..end.min(start.saturating_add(length)))
}
