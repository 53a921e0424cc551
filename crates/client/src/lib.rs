//! The Rust SDK for ionet.
//!
//! [`Deployment`] derives addresses and builds instructions with no I/O. [`Client`] reads a chain
//! and sends to it over JSON-RPC. [`api::Api`] reads an indexer.

mod address;
pub mod api;
pub mod artifacts;
mod chain;
pub mod class_names;
mod countries;
pub mod declines;
pub mod display;
pub mod driver;
pub mod epoch;
mod error;
pub mod events;
pub mod evidence;
pub mod files;
pub mod fleet;
pub mod genesis;
pub mod hardware;
pub mod inference;
pub mod instructions;
mod network_file;
mod pace;
pub mod programs;
pub mod supply;
pub mod values;

pub use address::{Deployment, Keyed, ProgramIds, associated_token_account};
pub use anchor_lang::prelude::Pubkey;
pub use anchor_lang::solana_program::instruction::{AccountMeta, Instruction};
pub use chain::{
    Block, Booking, Client, Commitment, Envelope, Holding, Memo, Offering, Renewal, Request, affordable_time,
};
pub use chain::{
    Endpoint, EndpointStats, Endpoints, Listed, Reading, Selection, Stored, Transaction, history, loader,
};
pub use chain::{News, ReadAt, Snapshot, Topic, Written, batches};
pub use error::{ClientError, Result};
pub use network_file::NetworkFile;
pub use pace::Pace;
pub use solana_keypair::Keypair;
pub use solana_signature::Signature;
pub use solana_signer::Signer;
pub use {
    ionet_economics as economics, ionet_market as market, ionet_rewards as rewards, ionet_staking as staking,
};

/// The hash of epoch files and of their Merkle trees.
pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    <sha2::Sha256 as sha2::Digest>::digest(bytes).into()
}
