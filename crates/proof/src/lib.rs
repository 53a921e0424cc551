//! The proof of work: protocol, provers and verifier. `docs/reference/proof.md` is the manual.
//!
//! This crate knows no network, clock, chain or signature scheme. Callers supply the times and check the
//! signatures, so a verdict is a pure function of a [`WindowRecord`] and a [`Transcript`]: see [`verify`].

mod answer;
pub mod chacha;
mod chain;
mod challenge;
mod class;
#[cfg(feature = "provers")]
mod cpu;
#[cfg(feature = "provers")]
mod cuda;
mod encoding;
pub mod hash;
#[cfg(feature = "provers")]
mod impostor;
#[cfg(feature = "provers")]
mod prover;
#[cfg(feature = "provers")]
mod reference;
#[cfg(feature = "provers")]
mod rehearsal;
mod sample;
mod schedule;
mod transcript;
pub mod tree;
mod verdict;
#[cfg(feature = "provers")]
mod verifier;
#[cfg(feature = "wgpu")]
mod wgpu;
mod window;
pub mod work;

pub use answer::{Commit, LeafOpening, Opening, PhaseOpening, Signed};
pub use chain::{Chain, ChainEnd};
pub use challenge::{Assignment, Challenge};
pub use class::{ClassParameters, InvalidParameters};
#[cfg(feature = "provers")]
pub use cpu::{CpuProcessor, CpuProver, InstructionSet, THREADS_PER_PROCESSOR};
#[cfg(feature = "provers")]
pub use cuda::{CudaProcessor, CudaProver, Cut, compile_kernels};
pub use encoding::{DecodeError, Versioned};
#[cfg(feature = "provers")]
pub use impostor::ImpostorProver;
#[cfg(feature = "provers")]
pub use prover::{FilledProcessor, ProcessorProof, Prover, ProverError};
#[cfg(feature = "provers")]
pub use reference::ReferenceProver;
pub use sample::{Sample, Samples};
pub use schedule::Schedule;
pub use transcript::{CommitsTree, Inclusion, Participation, TimedCommit, Transcript};
pub use verdict::{Absence, Failure, OpeningFault, Rates, Verdict, readable_rate};
#[cfg(feature = "provers")]
pub use verifier::{InvalidEvidence, SignatureCheck, verify, verify_with};
#[cfg(feature = "wgpu")]
pub use wgpu::WgpuProver;
pub use window::{Announcement, Secret, Secrets, SlotHash, WindowRecord, sample_seed};
pub use work::Phase;

/// A device's address, a worker's public key or a network's id.
pub type Address = [u8; 32];
pub type Hash = [u8; 32];
pub type Signature = [u8; 64];

pub const MAX_PROCESSORS: usize = 16;
/// Bounds the step roots that an opening must carry.
pub const MAX_STEPS: usize = 2048;
