use std::cell::RefCell;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The one source of chance, so that a seed replays a run.
pub struct Dice(RefCell<ChaCha8Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(ChaCha8Rng::seed_from_u64(seed)))
    }

    pub fn roll<T: SampleUniform>(&self, range: impl SampleRange<T>) -> T {
        self.0.borrow_mut().random_range(range)
    }

    pub fn percent(&self, chance: u32) -> bool {
        self.roll(0..100) < chance
    }

    /// From 1 to `most`, with small amounts as likely as large ones.
    pub fn amount(&self, most: u64) -> u64 {
        self.roll(1..=(most >> self.roll(0..=most.max(1).ilog2())).max(1))
    }

    pub fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len())]
    }

    pub fn any<T>(&self, choices: impl Iterator<Item = T>) -> Option<T> {
        let choices: Vec<T> = choices.collect();
        choices.into_iter().choose(&mut *self.0.borrow_mut())
    }
}
