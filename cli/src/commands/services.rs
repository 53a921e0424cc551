//! The long-running roles.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use ionet_client::{Commitment, Pace};
use ionet_indexer::{Config, Role};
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
    /// postgres://USER:PASSWORD@HOST:PORT/NAME or sqlite://PATH [default: sqlite://HOME/index.db]
    #[arg(long, value_name = "URL", env = "IONET_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Only serve the API, from a database that another indexer writes
    #[arg(long)]
    read_only: bool,
    /// If another indexer is the writer, wait and take over when it stops
    #[arg(long, conflicts_with = "read_only")]
    standby: bool,
}

impl Indexer {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let client = context.client().await?;
        let database_url = self
            .database
            .unwrap_or_else(|| format!("sqlite://{}", context.home().join("index.db").display()));
        let role = match (self.read_only, self.standby) {
            (true, _) => Role::Replica,
            (_, true) => Role::Standby,
            _ => Role::Writer,
        };
        let config = Config { role, ..Config::new(database_url, Commitment::Finalized) };
        let indexer = ionet_indexer::Indexer::new(client, config).await?;
        let listener = listen(self.listen).await?;
        tracing::info!("the API and the explorer are at http://{}", listener.local_addr()?);
        let interval = if context.is_local()? { LOCAL_INTERVAL } else { INTERVAL };
        indexer.run(listener, Pace::new(interval, stop_on_signal()?)).await?;
        Ok(Output::silent())
    }
}
