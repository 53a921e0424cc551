//! The committed bytecode on LiteSVM, driven through the SDK's builders.
//!
//! A [`World`] derefs to its `Deployment`, so `world.run(&[world.device_retire(owner, device)])`
//! builds and sends. Every key is fixed, so every run is the same.

pub mod bench;
mod epochs;
mod hosts;
pub mod idl;
mod launch;
mod rentals;
mod send;
mod tokens;
pub mod tour;
mod world;

pub use hosts::{Host, Machine};
pub use launch::{IO_PRICE, ONE_USDC, Roles};
pub use rentals::{Rental, Wish};
pub use send::{Failure, Receipt};
pub use tokens::TOKEN_2022_PROGRAM;
pub use world::World;
