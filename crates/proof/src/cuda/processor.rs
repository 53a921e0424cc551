//! One GPU's dataset, steps and openings.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaSlice, CudaStream, CudaView};

use super::kernels::{Kernels, Streams};
use super::layout::Layout;
use super::open_gpu;
use super::product::{Cut, Product};
use crate::chacha::FAST_ROUNDS;
use crate::tree::{Leaf, NO_SIBLING};
use crate::work::{FIRST_STREAM_OF_B, PAGE_BYTES, ROW_BYTES};
use crate::{ClassParameters, FilledProcessor, Hash, LeafOpening, Phase, ProverError, rehearsal};

/// A fill can be abandoned after each 512 MiB.
const PAGES_PER_LAUNCH: usize = 1 << 18;

/// It keeps only the latest step's tree, and runs a step again to open it.
pub struct CudaProcessor {
    layout: Layout,
    fill_key: Hash,
    kernels: Kernels,
    product: Product,
    /// The fill chooses the fastest. Every cut gives the same values.
    pub cut: Cut,
    /// The pages, with the matrices over the first of them while `holds_matrices`.
    arena: CudaSlice<u8>,
    holds_matrices: bool,
    /// By phase. No kernel writes past a step's last value, so the last leaf keeps its zeros.
    values: [CudaSlice<u8>; 2],
    tree: CudaSlice<Hash>,
    stream: Arc<CudaStream>,
}

impl CudaProcessor {
    pub fn fill(
        processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, ProverError> {
        let (stream, layout) = (open_gpu(processor, class)?.new_stream()?, Layout::of(class));
        let values = |phase| stream.alloc_zeros(layout.values_bytes(phase));
        let mut gpu = Self {
            layout,
            fill_key: *fill_key,
            kernels: Kernels::load(stream.clone())?,
            product: Product::new(stream.clone())?,
            cut: Cut::WHOLE,
            arena: stream.alloc_zeros(layout.arena_bytes())?,
            holds_matrices: false,
            values: [values(Phase::Memory)?, values(Phase::Compute)?],
            tree: stream.alloc_zeros(layout.most_nodes())?,
            stream,
        };
        let pages = class.pages as usize;
        for first in (0..pages).step_by(PAGES_PER_LAUNCH) {
            if is_abandoned() {
                return Err(ProverError::Abandoned);
            }
            gpu.write_pages(first..pages.min(first + PAGES_PER_LAUNCH))?;
            gpu.stream.synchronize()?;
        }
        gpu.cut = gpu.fastest_cut()?;
        // Memory last, which puts back the pages under the matrices.
        gpu.rehearse(Phase::Compute)?;
        gpu.rehearse(Phase::Memory)?;
        Ok(gpu)
    }

    /// The pages stand in for the matrices, being as random.
    fn fastest_cut(&mut self) -> Result<Cut, ProverError> {
        let mut trials = Vec::new();
        // A cut's first run also loads its kernel.
        for cut in Cut::ALL.repeat(2) {
            let started = Instant::now();
            self.repeat_product(cut)?;
            trials.push((started.elapsed(), cut));
        }
        Ok(trials.into_iter().min().map_or(Cut::WHOLE, |(_, cut)| cut))
    }

    /// This also has CUDA load the phase's kernels before their time counts.
    fn rehearse(&mut self, phase: Phase) -> Result<(), ProverError> {
        let (class, key) = (self.layout.class, self.fill_key);
        rehearsal::check_step(&class, &key, phase, |chain_value, leaves| {
            let root = self.step(phase, chain_value)?;
            let openings = leaves.iter().map(|&leaf| self.read_opening(phase, leaf as usize));
            Ok((root, openings.collect::<Result<_, _>>()?))
        })
    }

    /// Only the product of the last compute step, again: the yardstick for a whole step.
    pub fn repeat_product(&mut self, cut: Cut) -> Result<(), ProverError> {
        self.holds_matrices = true;
        self.product.multiply(&mut self.arena, &self.layout, cut)?;
        Ok(self.stream.synchronize()?)
    }

    fn write_pages(&mut self, pages: Range<usize>) -> Result<(), ProverError> {
        let rounds = self.layout.class.page_rounds;
        let streams =
            Streams { key: &self.fill_key, first: pages.start as u64, bytes_each: PAGE_BYTES, rounds };
        let mut output = self.arena.slice_mut(pages.start * PAGE_BYTES..pages.end * PAGE_BYTES);
        self.kernels.write_streams(&mut output, streams)
    }

    fn multiply_pages(&mut self, chain_value: &Hash) -> Result<(), ProverError> {
        let class = self.layout.class;
        if self.holds_matrices {
            self.write_pages(0..self.layout.matrices_bytes().div_ceil(PAGE_BYTES).min(class.pages as usize))?;
            self.holds_matrices = false;
        }
        let mut values = self.values[Phase::Memory as usize].as_view_mut();
        self.kernels.multiply_pages(&mut values, &self.arena.as_view(), &class, chain_value)
    }

    fn multiply_matrices(&mut self, chain_value: &Hash) -> Result<(), ProverError> {
        self.holds_matrices = true;
        let bytes = self.layout.operand_bytes();
        for (start, first) in [(0, 0), (bytes, FIRST_STREAM_OF_B)] {
            let rows = Streams { key: chain_value, first, bytes_each: ROW_BYTES, rounds: FAST_ROUNDS };
            self.kernels.write_streams(&mut self.arena.slice_mut(start..start + bytes), rows)?;
        }
        self.product.multiply(&mut self.arena, &self.layout, self.cut)?;
        if !self.layout.is_hashed_in_place(Phase::Compute) {
            let mut values = self.values[Phase::Compute as usize].as_view_mut();
            self.kernels.drop_padding(&mut values, &self.arena.slice(2 * bytes..), &self.layout)?;
        }
        Ok(())
    }

    fn hash_tree(&mut self, phase: Phase) -> Result<(), ProverError> {
        let values = step_values(&self.layout, &self.arena, &self.values, phase);
        self.kernels.hash_leaves(&mut self.tree.slice_mut(..self.layout.leaves(phase)), &values)?;
        for level in self.layout.levels(phase).filter(|level| level.nodes > 1) {
            self.kernels.hash_parents(&mut self.tree.slice_mut(level.start..), level.nodes as u64)?;
        }
        Ok(())
    }

    fn read_node(&self, index: usize) -> Result<Hash, ProverError> {
        let nodes = self.stream.clone_dtoh(&self.tree.slice(index..=index))?;
        self.stream.synchronize()?;
        Ok(nodes[0])
    }

    fn read_opening(&self, phase: Phase, leaf: usize) -> Result<LeafOpening, ProverError> {
        let values = step_values(&self.layout, &self.arena, &self.values, phase);
        let start = leaf * size_of::<Leaf>();
        let bytes = self.stream.clone_dtoh(&values.slice(start..start + size_of::<Leaf>()))?;
        self.stream.synchronize()?;
        let path =
            self.layout.levels(phase).filter(|level| level.nodes > 1).zip(0..).map(|(level, height)| {
                let sibling = (leaf >> height) ^ 1usize;
                if sibling < level.nodes { self.read_node(level.start + sibling) } else { Ok(NO_SIBLING) }
            });
        Ok(LeafOpening {
            values: std::array::from_fn(|index| i32::from_le_bytes(bytes.as_chunks().0[index])),
            path: path.collect::<Result<_, _>>()?,
        })
    }
}

fn step_values<'a>(
    layout: &Layout,
    arena: &'a CudaSlice<u8>,
    values: &'a [CudaSlice<u8>; 2],
    phase: Phase,
) -> CudaView<'a, u8> {
    if layout.is_hashed_in_place(phase) {
        arena.slice(2 * layout.operand_bytes()..layout.matrices_bytes())
    } else {
        values[phase as usize].as_view()
    }
}

impl FilledProcessor for CudaProcessor {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        match phase {
            Phase::Memory => self.multiply_pages(chain_value),
            Phase::Compute => self.multiply_matrices(chain_value),
        }?;
        self.hash_tree(phase)?;
        self.read_node(self.layout.nodes(phase) - 1)
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        self.step(phase, chain_value)?;
        leaves.iter().map(|&leaf| self.read_opening(phase, leaf as usize)).collect()
    }
}
