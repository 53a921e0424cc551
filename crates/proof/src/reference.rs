//! The plainest honest prover, against which the fast ones are checked.

use crate::tree::{self, Tree};
use crate::work::{self, Page, Row, Triple};
use crate::{ClassParameters, FilledProcessor, Hash, LeafOpening, Phase, Prover, ProverError};

// Past these it could meet no deadline, and would only take the host's memory.
const MAX_DATASET_BYTES: u64 = 1 << 30;
const MAX_MATRIX_ROWS: u32 = 512;

/// Portable code on one thread a processor. It keeps no trees, and runs a step again to open it.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceProver;

impl Prover for ReferenceProver {
    fn fill(
        &self,
        _processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        if class.dataset_bytes() > MAX_DATASET_BYTES || class.matrix_rows > MAX_MATRIX_ROWS {
            return Err(ProverError::Unsupported(format!(
                "the reference prover takes at most {} MiB of pages and {MAX_MATRIX_ROWS} matrix rows",
                MAX_DATASET_BYTES >> 20
            )));
        }
        let mut pages = Vec::new();
        pages
            .try_reserve_exact(class.pages as usize)
            .map_err(|error| ProverError::Hardware(error.to_string()))?;
        for index in 0..class.pages {
            if is_abandoned() {
                return Err(ProverError::Abandoned);
            }
            pages.push(work::page(fill_key, index, class.page_rounds));
        }
        Ok(Box::new(Dataset { class: *class, pages }))
    }
}

struct Dataset {
    class: ClassParameters,
    pages: Vec<Page>,
}

impl Dataset {
    fn step_values(&self, phase: Phase, chain_value: &Hash) -> Vec<i32> {
        match phase {
            Phase::Memory => self.page_products(chain_value),
            Phase::Compute => self.matrix_product(chain_value),
        }
    }

    fn page_products(&self, chain_value: &Hash) -> Vec<i32> {
        let page = |index: u32| &self.pages[index as usize];
        (0..self.class.values_per_step(Phase::Memory))
            .map(|index| Triple::draw(chain_value, index, self.class.pages))
            .map(|triple| {
                work::rotated_dot(page(triple.first_page), page(triple.second_page), triple.rotation)
            })
            .collect()
    }

    fn matrix_product(&self, chain_value: &Hash) -> Vec<i32> {
        let rows = 0..self.class.matrix_rows;
        let b: Vec<Row> = rows.clone().map(|row| work::row_of_b(chain_value, row)).collect();
        let mut product = Vec::with_capacity(b.len() * b.len());
        for row in rows {
            let row_of_a = work::row_of_a(chain_value, row);
            product.extend(b.iter().map(|row_of_b| work::dot(&row_of_a, row_of_b)));
        }
        product
    }
}

impl FilledProcessor for Dataset {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        Ok(Tree::of_values(&self.step_values(phase, chain_value)).root())
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        let values = self.step_values(phase, chain_value);
        let tree = Tree::of_values(&values);
        let open = |&index| LeafOpening { values: tree::leaf(&values, index), path: tree.path(index) };
        Ok(leaves.iter().map(open).collect())
    }
}
