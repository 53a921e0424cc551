//! The indexer against a local chain, with real transactions.

#[macro_use]
mod storage;

mod apply;
mod database;
mod devices;
mod epochs;
mod events;
mod export;
mod generated;
mod http;
mod ingest;
mod limits;
mod market;
mod offers;
mod outlook;
mod reconciliation;
mod recording;
mod rentals;
mod replicas;
mod story;
mod world;
