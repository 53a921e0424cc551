//! The indexer: it reads the three programs' events and the epoch files into SQL, and serves them
//! over HTTP. The chain is the truth, so its database can be deleted and built again.

mod api;
pub mod apply;
pub mod database;
mod ingest;
mod metrics;
mod reconcile;
pub mod replies;
mod view;

use std::sync::Arc;

use anyhow::Result;
pub use api::openapi;
use database::Database;
use ingest::Ingest;
use ionet_client::{Client, Commitment, Pace};
use metrics::Metrics;
use tokio::net::TcpListener;

#[derive(Clone, Debug)]
pub struct Config {
    /// `postgres://USER:PASSWORD@HOST:PORT/NAME`, or `sqlite://PATH`, whose file is created if it is missing.
    pub database_url: String,
    /// How settled a transaction must be before it is indexed. Nothing indexed is ever undone.
    pub commitment: Commitment,
}

pub struct Indexer {
    client: Client,
    database: Database,
}

impl Indexer {
    /// Opens and migrates the database. One that was made from another network is refused.
    pub async fn new(client: Client, config: Config) -> Result<Self> {
        let database = Database::open(&config.database_url, &client.id()).await?;
        Ok(Self { client: client.with_commitment(config.commitment), database })
    }

    /// Ingests and serves until `pace` stops.
    pub async fn run(self, listener: TcpListener, pace: Pace) -> Result<()> {
        let Self { client, database } = self;
        let metrics = Arc::new(Metrics::new());
        let mut ingest = Ingest::new(client.clone(), database.clone(), metrics.clone());
        let router = api::router(client, database.clone(), metrics, ingest.fault());
        let serve = axum::serve(listener, router).with_graceful_shutdown(pace.stop_token().cancelled_owned());
        let read = async move { while pace.step("indexer", ingest.pass()).await {} };
        let (served, ()) = tokio::join!(serve.into_future(), read);
        database.close().await;
        Ok(served?)
    }
}
