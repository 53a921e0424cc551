//! The indexer against a local chain, with real transactions.

#[macro_use]
mod storage;

mod apply;
mod database;
mod devices;
mod epochs;
mod generated;
mod http;
mod ingest;
mod market;
mod offers;
mod reconciliation;
mod recording;
mod rentals;
mod replicas;
mod world;
