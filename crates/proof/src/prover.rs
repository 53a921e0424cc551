//! The boundary between the protocol and the hardware that runs it.

use std::collections::BTreeMap;

use crate::{Chain, ChainEnd, Challenge, ClassParameters, Hash, InvalidParameters, LeafOpening, MAX_STEPS};
use crate::{Opening, Phase, PhaseOpening, Sample, Samples};

#[derive(Debug, thiserror::Error)]
pub enum ProverError {
    #[error(transparent)]
    Parameters(#[from] InvalidParameters),
    #[error("this prover cannot run the class: {0}")]
    Unsupported(String),
    #[error("the processor failed: {0}")]
    Hardware(String),
    #[error("the window was abandoned")]
    Abandoned,
}

/// A kind of hardware. Calls block, and those for different processors run at the same time.
pub trait Prover: Send + Sync {
    /// Builds one processor's dataset, giving up soon after `is_abandoned` turns true.
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError>;
}

/// A processor that holds its dataset, until it is dropped.
pub trait FilledProcessor: Send {
    /// Runs the step that draws from `chain_value`, and returns its tree's root.
    fn step(&mut self, phase: Phase, chain_value: &Hash) -> Result<Hash, ProverError>;

    /// Opens these leaves, in order, of an earlier step, either by running it again or from tree levels
    /// kept under its `chain_value`. No step is opened twice.
    fn open(
        &mut self,
        phase: Phase,
        chain_value: &Hash,
        leaves: &[u64],
    ) -> Result<Vec<LeafOpening>, ProverError>;
}

/// One processor's way through a window, the same for every [`Prover`].
pub struct ProcessorProof {
    challenge: Challenge,
    processor: u8,
    filled: Box<dyn FilledProcessor>,
    /// By phase; without steps until that phase has run.
    chains: [Chain; 2],
}

impl ProcessorProof {
    pub fn fill(
        prover: &dyn Prover,
        challenge: Challenge,
        processor: u8,
        secret: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, ProverError> {
        challenge.validate()?;
        let fill_key = challenge.fill_key(secret, processor);
        let filled = prover.fill(processor, &challenge.assignment.class, &fill_key, is_abandoned)?;
        Ok(Self { challenge, processor, filled, chains: [Chain::new([0; 32]), Chain::new([0; 32])] })
    }

    /// Runs one step, then more for as long as `has_time(steps so far)`.
    pub fn run_phase(
        &mut self,
        phase: Phase,
        secret: &Hash,
        mut has_time: impl FnMut(u16) -> bool,
    ) -> Result<ChainEnd, ProverError> {
        let chain = &mut self.chains[phase as usize];
        *chain = Chain::new(self.challenge.chain_key(phase, secret, self.processor));
        loop {
            chain.push(self.filled.step(phase, &chain.end().value)?);
            let end = chain.end();
            if usize::from(end.steps) == MAX_STEPS || !has_time(end.steps) {
                return Ok(end);
            }
        }
    }

    /// What it has committed to, by phase.
    pub fn chain_ends(&self) -> [ChainEnd; 2] {
        self.chains.each_ref().map(Chain::end)
    }

    /// To be called once both phases have run.
    pub fn open(mut self, sample_seed: &Hash) -> Result<Opening, ProverError> {
        let [memory_end, compute_end] = self.chain_ends();
        let samples = Samples::draw(&self.challenge, sample_seed, self.processor, memory_end, compute_end);
        Ok(Opening {
            memory: self.open_phase(Phase::Memory, &samples.memory)?,
            compute: self.open_phase(Phase::Compute, &samples.compute)?,
        })
    }

    fn open_phase(&mut self, phase: Phase, samples: &[Sample]) -> Result<PhaseOpening, ProverError> {
        // Grouped, so that a prover that recomputes runs each step once.
        let mut numbers_by_step = BTreeMap::<u16, Vec<usize>>::new();
        for (number, sample) in samples.iter().enumerate() {
            numbers_by_step.entry(sample.step).or_default().push(number);
        }
        let chain = &self.chains[phase as usize];
        let mut leaves_by_number = BTreeMap::new();
        for (step, numbers) in numbers_by_step {
            let leaves: Vec<u64> = numbers.iter().map(|&number| samples[number].leaf()).collect();
            let opened = self.filled.open(phase, chain.input_of(step), &leaves)?;
            leaves_by_number.extend(numbers.into_iter().zip(opened));
        }
        Ok(PhaseOpening {
            step_roots: chain.roots().to_vec(),
            leaves: leaves_by_number.into_values().collect(),
        })
    }
}
