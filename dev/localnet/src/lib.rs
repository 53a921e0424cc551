//! A local ionet network, whose money is worthless.
//!
//! [`Launch`] is the one way to start a chain with ionet on it. Tests that run services of their own
//! stop there. [`LocalNetwork`] adds every service in this process, for `ionet localnet` and [`demo`].

mod chain;
pub mod cheats;
mod cloud;
mod control;
pub mod demo;
mod error;
mod home;
mod launch;
mod network;
mod remote;
mod simulated;
mod stripe;
mod workers;

pub use chain::{Chain, deployed};
pub use control::{USUAL_IO, USUAL_SOL, USUAL_USDC};
pub use error::LocalnetError;
pub use launch::{Grant, Launch, Localnet, listen};
pub use network::{LocalNetwork, Options, User};
pub use remote::{ClockReply, Remote};
pub use simulated::MAX_SIMULATED_DEVICES;
pub use stripe::SimulatedStripe;
