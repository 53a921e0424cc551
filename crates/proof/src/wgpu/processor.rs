//! One GPU's dataset, steps and openings.

use std::ops::Range;

use wgpu::{Buffer, CommandEncoder};

use super::gpu::Gpu;
use super::kernels::{Kernels, Streams};
use super::layout::{LEAF_BYTES, Layout, VALUE_BYTES, cut};
use super::readback::Readback;
use crate::chacha::FAST_ROUNDS;
use crate::tree::{self, LEAF_VALUES};
use crate::work::{FIRST_STREAM_OF_B, PAGE_BYTES, ROW_BYTES};
use crate::{FilledProcessor, Hash, LeafOpening, Phase, ProverError, rehearsal};

/// A fill can be abandoned after each 64 MiB, which is also too short to trip a driver's watchdog.
const PAGES_PER_SUBMISSION: u32 = 1 << 15;

/// It keeps nothing of a step, and runs it again to open it.
pub(super) struct WgpuProcessor {
    gpu: Gpu,
    layout: Layout,
    kernels: Kernels,
    shards: Vec<Buffer>,
    /// Of A, and of B.
    panels: [Buffer; 2],
    values: Buffer,
    /// By level, from the leaves' hashes up.
    tree: Vec<Buffer>,
}

impl WgpuProcessor {
    pub fn fill(
        gpu: Gpu,
        layout: Layout,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, ProverError> {
        let shard = |pages: Range<u32>| gpu.storage(pages.len() as u64 * PAGE_BYTES as u64);
        let processor = Self {
            kernels: Kernels::compile(&gpu, &layout)?,
            shards: layout.shards().map(shard).collect::<Result<_, _>>()?,
            panels: [gpu.storage(layout.panel_bytes())?, gpu.storage(layout.panel_bytes())?],
            values: gpu.storage(layout.values_bytes())?,
            tree: layout
                .level_bytes()
                .into_iter()
                .map(|bytes| gpu.storage(bytes))
                .collect::<Result<_, _>>()?,
            gpu,
            layout,
        };
        processor.write_pages(fill_key, is_abandoned)?;
        for phase in [Phase::Memory, Phase::Compute] {
            let run = |chain_value: &Hash, leaves: &[u64]| processor.run(phase, chain_value, leaves);
            rehearsal::check_step(&layout.class, fill_key, phase, run)?;
        }
        Ok(processor)
    }

    fn write_pages(&self, key: &Hash, is_abandoned: &dyn Fn() -> bool) -> Result<(), ProverError> {
        let rounds = self.layout.class.page_rounds;
        for (shard, held) in self.shards.iter().zip(self.layout.shards()) {
            for pages in cut(held.clone(), PAGES_PER_SUBMISSION) {
                if is_abandoned() {
                    return Err(ProverError::Abandoned);
                }
                let (first, count, slot) = (pages.start.into(), pages.len() as u32, pages.start - held.start);
                let streams = Streams { key, first, count, bytes_each: PAGE_BYTES, rounds };
                self.gpu.submit(|encoder| self.kernels.write_streams(encoder, shard, slot, streams))?;
                self.gpu.wait()?;
            }
        }
        Ok(())
    }

    /// A step's root, and the openings of `leaves`.
    fn run(
        &self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<(Hash, Vec<LeafOpening>), ProverError> {
        let levels = self.layout.levels(phase);
        let readback = Readback::new(&self.gpu, leaves, &levels)?;
        match phase {
            Phase::Memory => self.multiply_pages(chain_value, &readback),
            Phase::Compute => self.multiply_matrices(chain_value, &readback),
        }?;
        self.gpu.submit(|encoder| {
            for height in 1..levels.len() {
                self.kernels.hash_parents(
                    encoder,
                    &self.tree[height],
                    &self.tree[height - 1],
                    levels[height - 1],
                );
            }
            readback.copy_root_and_paths(encoder, &self.tree);
        })?;
        readback.read(&self.gpu)
    }

    fn multiply_pages(&self, chain_value: &Hash, readback: &Readback) -> Result<(), ProverError> {
        let class = &self.layout.class;
        self.gpu.submit(|encoder| {
            self.kernels.multiply_pages(encoder, &self.values, &self.shards, class, chain_value);
            self.hash_values(encoder, 0..class.values_per_step(Phase::Memory), readback);
        })
    }

    fn multiply_matrices(&self, chain_value: &Hash, readback: &Readback) -> Result<(), ProverError> {
        let ([a, b], width) = (&self.panels, self.layout.class.matrix_rows);
        let streams = |first_stream: u64, rows: &Range<u32>| Streams {
            key: chain_value,
            first: first_stream + u64::from(rows.start),
            count: rows.len() as u32,
            bytes_each: ROW_BYTES,
            rounds: FAST_ROUNDS,
        };
        self.layout.panels().try_for_each(|rows| {
            self.gpu.submit(|encoder| {
                self.kernels.write_streams(encoder, a, 0, streams(0, &rows));
                for columns in self.layout.panels() {
                    self.kernels.write_streams(encoder, b, 0, streams(FIRST_STREAM_OF_B, &columns));
                    self.kernels.multiply_panels(
                        encoder,
                        &self.values,
                        &self.panels,
                        [&rows, &columns],
                        width,
                    );
                }
                let [start, end] = [rows.start, rows.end].map(|row| u64::from(row) * u64::from(width));
                self.hash_values(encoder, start..end, readback);
            })
        })
    }

    /// Hashes the part of a step's values that was just computed, which starts on a leaf.
    fn hash_values(&self, encoder: &mut CommandEncoder, part: Range<u64>, readback: &Readback) {
        let leaves = part.start / LEAF_VALUES as u64..tree::leaf_count(part.end);
        let filled = (part.end - part.start) * VALUE_BYTES;
        // The last leaf's padding may hold an earlier band, or the other phase's values.
        encoder.clear_buffer(&self.values, filled, Some(filled.next_multiple_of(LEAF_BYTES) - filled));
        self.kernels.hash_leaves(encoder, &self.tree[0], &self.values, &leaves);
        readback.copy_leaves(encoder, &self.values, &leaves);
    }
}

impl FilledProcessor for WgpuProcessor {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        Ok(self.run(phase, chain_value, &[])?.0)
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        Ok(self.run(phase, chain_value, leaves)?.1)
    }
}
