//! Every amount that ionet computes, for the programs, the oracle, the indexer and the CLI alike.
//!
//! Token amounts are `u64` base units. All arithmetic is checked and integer, and each function
//! that divides says which way it rounds.

#![deny(clippy::arithmetic_side_effects)]

pub mod decimal;
pub mod desk;
pub mod emission;
pub mod fees;
pub mod hours;
pub mod merkle;
pub mod meter;
pub mod price;
pub mod reward;
pub mod stake;
mod units;
mod wide;

pub use units::{Bps, IO_DECIMALS, MicroUsd, Multiplier, ONE_IO};
pub use wide::{Checked, Overflow, mul_div_ceil, mul_div_floor};
