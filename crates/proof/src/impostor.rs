//! A cheat, for the demo and for tests. It is not a way to earn.

use crate::tree::{self, LEAF_VALUES};
use crate::{ClassParameters, FilledProcessor, Hash, LeafOpening, Phase, Prover, ProverError};

/// Claims any class, holds no data and does no work.
///
/// It repeats one made-up leaf across each step, so a root costs it a hash a level. Its commits are on
/// time and its chains and paths are sound: only recomputing a sample exposes it.
#[derive(Clone, Copy, Debug)]
pub struct ImpostorProver;

impl Prover for ImpostorProver {
    fn fill(
        &self,
        _processor: u8,
        class: &ClassParameters,
        _fill_key: &Hash,
        _is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        Ok(Box::new(Pretence { class: *class }))
    }
}

struct Pretence {
    class: ClassParameters,
}

impl Pretence {
    /// A root, and the opening that serves for every leaf under it.
    fn make_up_step(&self, phase: Phase, chain_value: &Hash) -> (Hash, LeafOpening) {
        let values = [i16::from_le_bytes([chain_value[0], chain_value[1]]).into(); LEAF_VALUES];
        let mut node = tree::hash_leaf(&values);
        let mut path = Vec::new();
        for _ in 0..tree::depth(tree::leaf_count(self.class.values_per_step(phase))) {
            path.push(node);
            node = tree::hash_node(&node, &node);
        }
        (node, LeafOpening { values, path })
    }
}

impl FilledProcessor for Pretence {
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError> {
        Ok(self.make_up_step(phase, chain_value).0)
    }

    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError> {
        Ok(vec![self.make_up_step(phase, chain_value).1; leaves.len()])
    }
}
