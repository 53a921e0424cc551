//! The long-running roles.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use ionet_client::{Commitment, Pace};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::output::Output;

/// How often a service looks at the chain.
pub const LOCAL_INTERVAL: Duration = Duration::from_millis(500);
pub const INTERVAL: Duration = Duration::from_secs(5);

/// A token that Ctrl-C or SIGTERM cancels.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        trigger.cancel();
    });
    Ok(stop)
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; pick another port"))
}

#[derive(Args)]
pub struct Indexer {
    #[arg(long, default_value = "127.0.0.1:7200")]
    listen: SocketAddr,
    /// [default: sqlite://HOME/index.db]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl Indexer {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let client = context.client().await?;
        std::fs::create_dir_all(context.home())?;
        let database_url = self
            .database
            .unwrap_or_else(|| format!("sqlite://{}", context.home().join("index.db").display()));
        let indexer = ionet_indexer::Indexer::new(
            client,
            ionet_indexer::Config { database_url, commitment: Commitment::Finalized },
        )
        .await?;
        let listener = listen(self.listen).await?;
        tracing::info!("the API and the explorer are at http://{}", listener.local_addr()?);
        let interval = if context.is_local()? { LOCAL_INTERVAL } else { INTERVAL };
        indexer.run(listener, Pace::new(interval, stop_on_signal()?)).await?;
        Ok(Output::silent())
    }
}
