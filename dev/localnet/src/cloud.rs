//! The local network's IO Cloud, with one funded account and a simulated Stripe.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ionet_client::files::{write_json, write_key};
use ionet_client::{Client, Keypair, Pace, Pubkey, Signer};
use ionet_cloud::wire::Dollars;
use ionet_cloud::{Config, Login, Operator, Options, Service};
use tokio::net::TcpListener;

use crate::{Grant, SimulatedStripe, listen};

const GRANT: Grant = Grant { lamports: 1_000_000_000_000, io: 0, usdc: 1_000_000_000_000 };
const CREDIT: Dollars = Dollars(1_000_000_000);

pub struct LocalCloud {
    pub url: String,
    listener: TcpListener,
    wallet: Keypair,
}

impl LocalCloud {
    /// It is on loopback whatever the network's address, since anyone can sign up and pay with a simulated card.
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let (listener, url) = listen(Ipv4Addr::LOCALHOST, port).await?;
        Ok(Self { url, listener, wallet: Keypair::new() })
    }

    pub fn grant(&self) -> (Pubkey, Grant) {
        (self.wallet.pubkey(), GRANT)
    }

    /// Gives what runs it.
    pub async fn open(
        self,
        client: Client,
        state: &Path,
        app_dir: Option<PathBuf>,
        pace: Pace,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let Self { url, listener, wallet } = self;
        let (folder, stop) = (state.join("cloud"), pace.stop_token());
        let database_url = format!("sqlite://{}", folder.join("cloud.db").display());
        write_key(&folder.join("wallet.json"), &wallet)?;
        let operator = Operator::open(&database_url, &wallet.pubkey()).await?;
        let first = operator.add_account("local", &url).await?;
        operator.grant(&first.account, CREDIT, "play money").await?;
        write_json(&state.join(Login::FILE), &Login::new(url.clone(), first.api_key))?;

        let stripe = SimulatedStripe::start(vec![url.clone()], stop.clone()).await?;
        // So a store or a webhook on this computer can be tried. All of its clients share one address, so none has a rate.
        let allow_network = vec!["127.0.0.1/32".parse()?];
        let options =
            Options { open_signup: true, allow_network, rate_limit: 0, app_dir, ..Options::default() };
        let config = Config {
            folder,
            database_url,
            public_url: url,
            indexer_url: None,
            options,
            stripe: Some(stripe.keys),
        };
        Ok(Service::new(client, wallet, config, stop).await?.run(listener, None, pace))
    }
}
