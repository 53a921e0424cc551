//! The indexer against a local chain, with real transactions.

mod devices;
mod epochs;
mod generated;
mod http;
mod ingest;
mod market;
mod offers;
mod reconciliation;
mod rentals;
mod world;
