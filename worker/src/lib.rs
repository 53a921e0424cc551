//! IO Worker: inventory, proofs and checkpoints.

pub mod inventory;
