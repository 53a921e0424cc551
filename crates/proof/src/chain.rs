//! A phase's steps in order: each one's inputs depend on every result of the one before.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::Hash;
use crate::hash::Tag;

/// What a processor commits to after a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ChainEnd {
    pub steps: u16,
    pub value: Hash,
}

#[derive(Clone, Debug)]
pub struct Chain {
    /// The input of each step, then the last value.
    values: Vec<Hash>,
    roots: Vec<Hash>,
}

impl Chain {
    pub fn new(key: Hash) -> Self {
        Self { values: vec![key], roots: Vec::new() }
    }

    pub fn replay(key: Hash, roots: &[Hash]) -> Self {
        let mut chain = Self::new(key);
        roots.iter().for_each(|root| chain.push(*root));
        chain
    }

    pub fn push(&mut self, root: Hash) {
        let ChainEnd { steps, value } = self.end();
        self.values.push(Tag::CHAIN.hash(&(value, u32::from(steps), root)));
        self.roots.push(root);
    }

    pub fn end(&self) -> ChainEnd {
        ChainEnd { steps: self.roots.len() as u16, value: self.values[self.roots.len()] }
    }

    /// The value that `step` draws its triples or rows from.
    pub fn input_of(&self, step: u16) -> &Hash {
        &self.values[usize::from(step)]
    }

    pub fn roots(&self) -> &[Hash] {
        &self.roots
    }
}
