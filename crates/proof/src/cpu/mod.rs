//! The prover for CPUs. The verifier recomputes its samples with the same kernels.

mod dots;
mod hashes;
mod kernels;
mod memory;
mod processor;
mod product;
mod samples;
mod simd;
mod streams;
#[cfg(test)]
mod tests;
mod threads;

use std::fmt;
use std::sync::Arc;

pub use kernels::InstructionSet;
use kernels::Kernels;
pub use processor::CpuProcessor;

use crate::{ClassParameters, FilledProcessor, Hash, Prover, ProverError};

/// A CPU class's processor is two cores.
pub const THREADS_PER_PROCESSOR: usize = 2;

/// By default it uses the fastest instruction set that the CPU has. It holds no memory between windows.
#[derive(Clone)]
pub struct CpuProver {
    instruction_set: InstructionSet,
    kernels: Arc<dyn Kernels>,
}

impl CpuProver {
    /// Fails if this CPU lacks the instructions.
    pub fn with_instruction_set(instruction_set: InstructionSet) -> Result<Self, ProverError> {
        let lacking = || ProverError::Unsupported(format!("this CPU has no {instruction_set}"));
        Ok(Self { instruction_set, kernels: instruction_set.kernels().ok_or_else(lacking)?.into() })
    }

    pub fn instruction_set(&self) -> InstructionSet {
        self.instruction_set
    }

    /// Whether the host has the memory for this many processors of the class now.
    pub fn check(processors: u8, class: &ClassParameters) -> Result<(), ProverError> {
        class.validate()?;
        memory::require(u64::from(processors) * CpuProcessor::bytes_needed(class))
    }

    /// [`Prover::fill`], without hiding the type.
    pub fn fill_processor(
        &self,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<CpuProcessor, ProverError> {
        CpuProcessor::fill(self.kernels.clone(), class, fill_key, is_abandoned)
    }
}

impl Default for CpuProver {
    fn default() -> Self {
        let fastest = InstructionSet::ALL.into_iter().find_map(|set| Self::with_instruction_set(set).ok());
        fastest.expect("the portable kernels run anywhere")
    }
}

impl fmt::Debug for CpuProver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("CpuProver").field(&self.instruction_set).finish()
    }
}

impl Prover for CpuProver {
    fn fill(
        &self,
        _processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        Ok(Box::new(self.fill_processor(class, fill_key, is_abandoned)?))
    }
}
