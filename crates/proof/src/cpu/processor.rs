//! One processor's dataset, steps and openings.

use std::sync::Arc;

use memmap2::MmapMut;

use super::dots::TRIPLES_PER_BATCH;
use super::kernels::Kernels;
use super::memory::{self, Reservation};
use super::product::{self, BlockSums, Operands};
use super::{THREADS_PER_PROCESSOR, threads};
use crate::hash::Tag;
use crate::tree::{self, Leaf, Tree};
use crate::work::{PAGE_BYTES, Page, Row};
use crate::{ClassParameters, FilledProcessor, Hash, LeafOpening, Phase, ProverError};

/// A huge page, so that two threads never wait for the same one to be zeroed.
const PAGES_PER_TASK: usize = 1024;
const VALUES_PER_TASK: usize = 8 * TRIPLES_PER_BATCH;
/// A smaller class takes one thread: its steps would be over before a second had started.
const MIN_THREADED_DATASET_BYTES: u64 = 32 << 20;
const MIN_THREADED_MATRIX_ROWS: u32 = 64;
/// Covers a thread's slabs and sums, for the largest block.
const SCRATCH_BYTES_PER_THREAD: u64 = 5 << 20;

/// It keeps no trees, and runs a step again to open it. So opening takes no longer than the two phases did.
pub struct CpuProcessor {
    class: ClassParameters,
    kernels: Arc<dyn Kernels>,
    pages: MmapMut,
    /// By phase, in whole leaves. No step writes past its last value, so the last leaf keeps its zeros.
    values: [MmapMut; 2],
    /// One for each thread.
    sums: Vec<Box<dyn BlockSums>>,
}

impl CpuProcessor {
    pub(super) fn bytes_needed(class: &ClassParameters) -> u64 {
        let leaves = tree::leaf_count(class.values_per_step(Phase::Memory))
            + tree::leaf_count(class.values_per_step(Phase::Compute));
        let trees = leaves * (size_of::<Leaf>() + 2 * size_of::<Hash>()) as u64;
        class.dataset_bytes() + trees + thread_count(class) as u64 * SCRATCH_BYTES_PER_THREAD
    }

    pub(super) fn fill(
        kernels: Arc<dyn Kernels>,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, ProverError> {
        class.validate()?;
        let reservation = Reservation::new(Self::bytes_needed(class))?;
        let mut pages = memory::map(class.dataset_bytes())?;
        let mut is_cut_short = false;
        let tasks = pages.as_chunks_mut::<PAGE_BYTES>().0.chunks_mut(PAGES_PER_TASK);
        let tasks = tasks.zip((0..).step_by(PAGES_PER_TASK)).take_while(|_| {
            is_cut_short |= is_abandoned();
            !is_cut_short
        });
        threads::share(&mut vec![(); thread_count(class)], tasks, |(), (pages, first)| {
            for (page, index) in pages.iter_mut().zip(first..) {
                kernels.write_stream(fill_key, index, class.page_rounds, page);
            }
            reservation.mark_written(size_of_val(pages) as u64);
        });
        if is_cut_short {
            return Err(ProverError::Abandoned);
        }

        let values =
            |phase| memory::map(tree::leaf_count(class.values_per_step(phase)) * size_of::<Leaf>() as u64);
        let block_rows = product::block_rows(class.matrix_rows as usize);
        Ok(Self {
            class: *class,
            pages,
            values: [values(Phase::Memory)?, values(Phase::Compute)?],
            sums: (0..thread_count(class)).map(|_| kernels.block_sums(block_rows)).collect(),
            kernels,
        })
    }

    /// The yardstick for memory steps reads this.
    pub fn dataset(&self) -> &[u8] {
        &self.pages
    }

    /// Only a compute step's product, of matrices in memory: what a matrix library does. Panics unless each
    /// has the class's rows.
    pub fn multiply(&mut self, a: &[Row], b: &[Row]) -> &[i32] {
        assert_eq!([a.len(), b.len()], [self.class.matrix_rows as usize; 2]);
        self.multiply_matrices(Operands::Stored { a, b })
    }

    fn multiply_matrices(&mut self, operands: Operands) -> &[i32] {
        let rows = self.class.matrix_rows as usize;
        let values = &mut bytemuck::cast_slice_mut(&mut self.values[Phase::Compute as usize])[..rows * rows];
        product::multiply(&mut self.sums, operands, rows, values);
        values
    }

    fn multiply_pages(&mut self, chain_value: &Hash) {
        let pages: &[Page] = self.pages.as_chunks().0;
        let count = self.class.values_per_step(Phase::Memory) as usize;
        let values = &mut bytemuck::cast_slice_mut(&mut self.values[Phase::Memory as usize])[..count];
        let tasks = values.chunks_mut(VALUES_PER_TASK).zip((0..).step_by(VALUES_PER_TASK));
        threads::share(&mut self.sums, tasks, |_, (values, first)| {
            self.kernels.multiply_pages(pages, chain_value, first, values);
        });
    }

    fn run(&mut self, phase: Phase, chain_value: &Hash) -> (&[Leaf], Tree) {
        match phase {
            Phase::Memory => self.multiply_pages(chain_value),
            Phase::Compute => _ = self.multiply_matrices(Operands::Drawn(chain_value)),
        }
        let values = &self.values[phase as usize];
        let leaf_hashes = self.kernels.hash_each(Tag::LEAF, values, size_of::<Leaf>());
        let tree = Tree::with_node_hasher(leaf_hashes, |pairs| {
            self.kernels.hash_each(Tag::NODE, bytemuck::cast_slice(pairs), size_of::<[Hash; 2]>())
        });
        (bytemuck::cast_slice(values), tree)
    }
}

impl FilledProcessor for CpuProcessor {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        Ok(self.run(phase, chain_value).1.root())
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        let (values, tree) = self.run(phase, chain_value);
        Ok(leaves
            .iter()
            .map(|&leaf| LeafOpening { values: values[leaf as usize], path: tree.path(leaf) })
            .collect())
    }
}

fn thread_count(class: &ClassParameters) -> usize {
    let is_small =
        class.dataset_bytes() < MIN_THREADED_DATASET_BYTES && class.matrix_rows < MIN_THREADED_MATRIX_ROWS;
    if is_small { 1 } else { THREADS_PER_PROCESSOR }
}
