//! What tests and benchmarks share. It knows no service, so that any crate's tests can use it.

pub mod cloud;
pub mod cluster_image;
pub mod engine;
mod poll;
pub mod postgres;
pub mod process;
#[cfg(feature = "rpc")]
pub mod provider;
pub mod released;
#[cfg(feature = "rpc")]
pub mod rpc_proxy;
#[cfg(feature = "s3")]
pub mod s3;
mod skip;

#[cfg(feature = "async")]
pub use poll::eventually_async;
pub use poll::{Outcome, eventually, poll_for};
pub use skip::skip;
