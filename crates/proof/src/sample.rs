//! Which values a processor must open.

use crate::hash::Tag;
use crate::tree::LEAF_VALUES;
use crate::{ChainEnd, Challenge, Hash, Phase, chacha};

pub(crate) const MEMORY_SAMPLES: usize = 48;
pub(crate) const COMPUTE_SAMPLES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub step: u16,
    /// Among the step's values.
    pub index: u64,
}

impl Sample {
    pub fn leaf(&self) -> u64 {
        self.index / LEAF_VALUES as u64
    }

    pub fn offset_in_leaf(&self) -> usize {
        (self.index % LEAF_VALUES as u64) as usize
    }
}

/// Independent and uniform over every value of every claimed step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Samples {
    pub memory: Vec<Sample>,
    pub compute: Vec<Sample>,
}

impl Samples {
    pub fn draw(
        challenge: &Challenge,
        seed: &Hash,
        processor: u8,
        memory: ChainEnd,
        compute: ChainEnd,
    ) -> Self {
        let key = Tag::SAMPLE_KEY.hash(&(seed, challenge.assignment.device, processor, memory, compute));
        let draw_phase = |phase: Phase, end: ChainEnd, count: usize| {
            let values = challenge.assignment.class.values_per_step(phase);
            (0..count as u64)
                .map(|number| chacha::draw(&key, phase as u64, number))
                .map(|[step, index]| Sample {
                    step: chacha::scale(step, end.steps.into()) as u16,
                    index: chacha::scale(index, values),
                })
                .collect()
        };
        Self {
            memory: draw_phase(Phase::Memory, memory, MEMORY_SAMPLES),
            compute: draw_phase(Phase::Compute, compute, COMPUTE_SAMPLES),
        }
    }
}
