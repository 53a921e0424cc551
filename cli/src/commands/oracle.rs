//! The oracle, and the gateways that hold its workers' connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ionet_client::{Pace, Pubkey, Signer};
use ionet_gateway::GatewayConfig;
use ionet_oracle::{Config, Paces, Timing};

use super::services::{INTERVAL, LOCAL_INTERVAL, listen, stop_on_signal};
use crate::context::Context;
use crate::output::Output;
use crate::values;

const CRANK_INTERVAL: Duration = Duration::from_secs(60);

pub fn timing(context: &Context) -> Result<Timing> {
    Ok(if context.is_local()? { Timing::LOCAL } else { Timing::STANDARD })
}

#[derive(Args)]
pub struct Oracle {
    /// Where workers, gateways, other oracles and auditors connect
    #[arg(long, default_value = "127.0.0.1:7100")]
    listen: SocketAddr,
    /// The key of a gateway that may relay and time this oracle's windows. Repeat it for each
    #[arg(long, value_name = "ADDRESS", value_parser = values::address, value_delimiter = ',')]
    gateway: Vec<Pubkey>,
    /// How long to keep transcripts
    #[arg(long, value_name = "DAYS", default_value_t = ionet_oracle::KEEP_DAYS, value_parser = clap::value_parser!(u32).range(1..))]
    keep_days: u32,
    /// Sign this hour's root again although it was vetoed. A quorum must pass this
    #[arg(long, value_name = "HOUR")]
    repost: Option<u32>,
}

impl Oracle {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let defaults = Config::new(Arc::new(context.key()?), context.home().join("oracle"), timing(context)?);
        let config =
            Config { keep_days: self.keep_days, gateways: self.gateway, repost: self.repost, ..defaults };
        let oracle = ionet_oracle::Oracle::new(context.client().await?, config).await?;
        let (listener, stop) = (listen(self.listen).await?, stop_on_signal()?);
        tracing::info!("the oracle is at http://{}", listener.local_addr()?);
        let interval = if context.is_local()? { LOCAL_INTERVAL } else { INTERVAL };
        let [windows, quorum, cranks] =
            [interval, interval, CRANK_INTERVAL].map(|rest| Pace::new(rest, stop.clone()));
        oracle.run(listener, Paces { windows, quorum, cranks }).await?;
        Ok(Output::silent())
    }
}

#[derive(Args)]
pub struct Gateway {
    /// The oracle that it serves, which must list this key under --gateway
    #[arg(long, value_name = "URL")]
    oracle: String,
    /// Where workers connect
    #[arg(long, default_value = "127.0.0.1:7300")]
    listen: SocketAddr,
    /// The address that workers are sent to [default: http://LISTEN]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
}

impl Gateway {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let (key, network) = (Arc::new(context.key()?), context.client().await?.id());
        let listener = listen(self.listen).await?;
        let public_url = self.public_url.unwrap_or(format!("http://{}", listener.local_addr()?));
        tracing::info!("gateway {} is at {public_url}", key.pubkey());
        let gateway =
            ionet_gateway::Gateway::new(GatewayConfig { network, oracle_url: self.oracle, public_url, key });
        gateway.run(listener, stop_on_signal()?).await?;
        Ok(Output::silent())
    }
}
