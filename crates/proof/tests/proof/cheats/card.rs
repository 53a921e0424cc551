//! A simulated card, whose clock moves only when it computes, and the steps that it claims.

use ionet_proof::tree::Tree;
use ionet_proof::work::{Page, Triple};
use ionet_proof::*;

use super::window::{Arrival, Task};

/// 25 values a step in each phase, so that a trial takes milliseconds.
pub const CLASS: ClassParameters = ClassParameters {
    pages: 200,
    page_rounds: 8,
    matrix_rows: 5,
    memory_mark_bytes_per_second: 1600 * 4096 / 4,
    compute_mark_ops_per_second: 100 * 65_536 / 4,
};
pub const PHASES: [Phase; 2] = [Phase::Memory, Phase::Compute];
pub const WORK_MICROSECONDS: u64 = Schedule::STANDARD.work_ms as u64 * 1000;

/// The steps that just meet the mark. The samples seldom repeat among 1,600 memory values, as y^96 assumes,
/// and each of the 100 compute values is 1% of the work.
pub fn steps_at_the_mark(phase: Phase) -> u16 {
    match phase {
        Phase::Memory => 64,
        Phase::Compute => 4,
    }
}

/// The oracle's clock in one phase, as one card's work moves it.
pub struct Clock {
    phase: Phase,
    percent_of_the_mark: u64,
    values_computed: u64,
}

impl Clock {
    pub fn start(phase: Phase, percent_of_the_mark: u64) -> Self {
        Self { phase, percent_of_the_mark, values_computed: 0 }
    }

    pub fn compute_values(&mut self, count: u64) {
        self.values_computed += count;
    }

    pub fn compute_steps(&mut self, count: u16) {
        self.compute_values(u64::from(count) * CLASS.values_per_step(self.phase));
    }

    pub fn microseconds(&self) -> u64 {
        let at_the_mark = u64::from(steps_at_the_mark(self.phase)) * CLASS.values_per_step(self.phase);
        self.values_computed * WORK_MICROSECONDS * 100 / (at_the_mark * self.percent_of_the_mark)
    }

    pub fn has_time(&self) -> bool {
        self.microseconds() < WORK_MICROSECONDS
    }
}

pub struct Card {
    pages: Vec<Page>,
}

impl Card {
    pub fn holding(task: &Task, percent_of_the_pages: u32) -> Self {
        let (key, held) = (task.fill_key(), CLASS.pages * percent_of_the_pages / 100);
        Self { pages: (0..held).map(|index| work::page(&key, index, CLASS.page_rounds)).collect() }
    }

    /// For a page that it lacks it guesses zero, the likeliest value.
    pub fn step(&self, phase: Phase, chain_value: &Hash) -> Vec<i32> {
        match phase {
            Phase::Memory => (0..CLASS.values_per_step(phase))
                .map(|index| self.page_product(Triple::draw(chain_value, index, CLASS.pages)).unwrap_or(0))
                .collect(),
            Phase::Compute => {
                let [a, b] = [work::row_of_a, work::row_of_b].map(|row| {
                    (0..CLASS.matrix_rows).map(|index| row(chain_value, index)).collect::<Vec<_>>()
                });
                a.iter().flat_map(|left| b.iter().map(|right| work::dot(left, right))).collect()
            }
        }
    }

    fn page_product(&self, triple: Triple) -> Option<i32> {
        let page = |index: u32| self.pages.get(index as usize);
        Some(work::rotated_dot(page(triple.first_page)?, page(triple.second_page)?, triple.rotation))
    }

    /// Every step that the mark asks for, as well as the card can.
    pub fn run(&self, task: &Task, phase: Phase) -> Claim {
        Claim::at_the_mark(task, phase, |_, chain_value| self.step(phase, chain_value))
    }
}

/// One phase's values, true or not, under sound trees and a sound chain.
pub struct Claim {
    chain: Chain,
    pub steps: Vec<Vec<i32>>,
    pub microseconds: u64,
}

impl Claim {
    pub fn new(
        task: &Task,
        phase: Phase,
        count: u16,
        mut values: impl FnMut(u16, &Hash) -> Vec<i32>,
    ) -> Self {
        let (mut chain, mut steps) = (task.new_chain(phase), Vec::new());
        for step in 0..count {
            let values = values(step, &chain.end().value);
            chain.push(Tree::of_values(&values).root());
            steps.push(values);
        }
        Self { chain, steps, microseconds: WORK_MICROSECONDS }
    }

    pub fn at_the_mark(task: &Task, phase: Phase, values: impl FnMut(u16, &Hash) -> Vec<i32>) -> Self {
        Self::new(task, phase, steps_at_the_mark(phase), values)
    }

    pub fn arrival(&self) -> Arrival {
        (self.chain.end(), self.microseconds)
    }

    pub fn open(&self, samples: &[Sample]) -> PhaseOpening {
        let open = |sample: &Sample| {
            let values = &self.steps[usize::from(sample.step)];
            LeafOpening {
                values: tree::leaf(values, sample.leaf()),
                path: Tree::of_values(values).path(sample.leaf()),
            }
        };
        PhaseOpening { step_roots: self.chain.roots().to_vec(), leaves: samples.iter().map(open).collect() }
    }
}

pub fn open([memory, compute]: &[Claim; 2], samples: &Samples) -> Opening {
    Opening { memory: memory.open(&samples.memory), compute: compute.open(&samples.compute) }
}

/// Commits to the claims, and opens whatever is asked.
pub fn submit(task: &Task, claims: &[Claim; 2]) -> Verdict {
    task.judge(claims.each_ref().map(Claim::arrival), |_, samples| Some(open(claims, samples)))
}
