//! What comes back from a step: its root, then each wanted leaf followed by its path.

use std::ops::Range;

use wgpu::{Buffer, CommandEncoder};

use super::gpu::Gpu;
use super::layout::{HASH_BYTES, LEAF_BYTES};
use crate::{Hash, LeafOpening, ProverError};

pub(super) struct Readback<'a> {
    /// It starts as zeros, which is also what stands for a missing sibling.
    buffer: Buffer,
    leaves: &'a [u64],
    /// The nodes in each level of the step's tree.
    levels: &'a [u64],
}

impl<'a> Readback<'a> {
    pub fn new(gpu: &Gpu, leaves: &'a [u64], levels: &'a [u64]) -> Result<Self, ProverError> {
        let buffer = gpu.readable(HASH_BYTES + leaves.len() as u64 * opening_bytes(levels))?;
        Ok(Self { buffer, leaves, levels })
    }

    /// Each wanted leaf, and where its opening starts.
    fn openings(&self) -> impl Iterator<Item = (u64, u64)> {
        self.leaves.iter().copied().zip((HASH_BYTES..).step_by(opening_bytes(self.levels) as usize))
    }

    /// Takes the wanted leaves among those that `values` now holds.
    pub fn copy_leaves(&self, encoder: &mut CommandEncoder, values: &Buffer, held: &Range<u64>) {
        for (leaf, start) in self.openings().filter(|(leaf, _)| held.contains(leaf)) {
            encoder.copy_buffer_to_buffer(
                values,
                (leaf - held.start) * LEAF_BYTES,
                &self.buffer,
                start,
                LEAF_BYTES,
            );
        }
    }

    pub fn copy_root_and_paths(&self, encoder: &mut CommandEncoder, tree: &[Buffer]) {
        let mut copy = |height: usize, node: u64, to: u64| {
            encoder.copy_buffer_to_buffer(&tree[height], node * HASH_BYTES, &self.buffer, to, HASH_BYTES);
        };
        let depth = self.levels.len() - 1;
        copy(depth, 0, 0);
        for (leaf, start) in self.openings() {
            for (height, &nodes) in self.levels[..depth].iter().enumerate() {
                let sibling = (leaf >> height) ^ 1;
                if sibling < nodes {
                    copy(height, sibling, start + LEAF_BYTES + height as u64 * HASH_BYTES);
                }
            }
        }
    }

    pub fn read(self, gpu: &Gpu) -> Result<(Hash, Vec<LeafOpening>), ProverError> {
        let bytes = gpu.read(&self.buffer)?;
        let openings =
            bytes[HASH_BYTES as usize..].chunks(opening_bytes(self.levels) as usize).map(|opening| {
                let (values, path) = opening.split_at(LEAF_BYTES as usize);
                LeafOpening {
                    values: std::array::from_fn(|index| i32::from_le_bytes(values.as_chunks().0[index])),
                    path: path.as_chunks().0.to_vec(),
                }
            });
        Ok((bytes.as_chunks().0[0], openings.collect()))
    }
}

fn opening_bytes(levels: &[u64]) -> u64 {
    LEAF_BYTES + (levels.len() as u64 - 1) * HASH_BYTES
}
