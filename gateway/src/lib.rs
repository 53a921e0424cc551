//! Authenticated connections from workers, and the proof windows that run over them.
//!
//! A worker dials out, so it can sit behind NAT. The oracle mounts a [`Hub`] and calls [`conduct_window`];
//! the worker runs a [`Responder`]. This crate knows no chain: callers say who is registered.

mod conductor;
mod dial;
mod hub;
mod responder;
mod signing;
pub mod wire;

pub use conductor::{DeviceOutcome, SlotHashSource, WindowError, WindowOutcome, conduct_window};
pub use dial::{Connection, ConnectionError, Credentials};
pub use hub::{Hub, WORKER_PATH, WorkerRegistry};
pub use responder::{Responder, ResponderStatus};
pub use signing::recheck;
