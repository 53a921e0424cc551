//! What an operator chooses, and what a client keeps.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, value_parser};
use ionet_client::values;
use ionet_egress::IpNet;
use serde::{Deserialize, Serialize};

/// It is not `Debug`, since it holds passwords.
pub struct Config {
    /// For scratch files, and by default the object store.
    pub folder: PathBuf,
    /// `postgres://USER:PASSWORD@HOST:PORT/NAME`, or `sqlite://PATH`.
    pub database_url: String,
    /// Where people's browsers reach it.
    pub public_url: String,
    /// By default, the one that the network names.
    pub indexer_url: Option<String>,
    pub options: Options,
    pub stripe: Option<StripeKeys>,
}

/// `HOME/cloud.json`.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub version: u16,
    pub url: String,
    pub api_key: String,
}

impl Login {
    pub const FILE: &str = "cloud.json";
    pub const VERSION: u16 = 1;

    pub fn new(url: String, api_key: String) -> Self {
        Self { version: Self::VERSION, url, api_key }
    }
}

#[derive(Clone)]
pub struct StripeKeys {
    pub url: String,
    pub secret_key: String,
    pub webhook_secret: String,
}

#[derive(Args, Clone)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// A folder or s3://BUCKET/PREFIX for logs, outputs and volumes. S3 takes the AWS_ variables [default: HOME/cloud/objects]
    #[arg(long, value_name = "PLACE", env = "IONET_CLOUD_STORE")]
    pub store: Option<String>,
    /// Let anyone make an account. Without it, people join by invitation
    #[arg(long)]
    pub open_signup: bool,
    /// A private network that accounts' webhooks and stores may be in, like 10.1.0.0/16
    #[arg(long, value_name = "RANGE")]
    pub allow_network: Vec<IpNet>,
    /// How many days an ended job keeps its log and outputs
    #[arg(long, value_name = "N", default_value_t = 90, value_parser = value_parser!(u16).range(1..))]
    pub keep_days: u16,
    /// How long a node may fail to serve before its meter is stopped
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = patience)]
    pub patience: Duration,
    /// The most that an account may pay by card until its first payment is a week old
    #[arg(long, value_name = "DOLLARS", default_value = "100", value_parser = values::dollars)]
    pub new_card_limit: u64,
    /// The most in any 30 days after that
    #[arg(long, value_name = "DOLLARS", default_value = "5000", value_parser = values::dollars)]
    pub card_limit: u64,
    /// Requests a second for each client and for each account, or 0 for no limit. Twenty seconds' worth may come at once
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub rate_limit: u32,
    /// How many proxies stand in front, each adding to X-Forwarded-For; with 0 that header is ignored
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub trusted_proxies: u8,
    /// Serve the web app from this folder, such as app/dist, instead of the built-in one
    #[arg(long, value_name = "DIR")]
    pub app_dir: Option<PathBuf>,
    /// The explorer that receipts link to [default: the indexer that it reads]
    #[arg(long, value_name = "URL")]
    pub explorer_url: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        #[derive(Parser)]
        struct Defaults {
            #[command(flatten)]
            options: Options,
        }
        Self { store: None, ..Defaults::parse_from(["cloud"]).options }
    }
}

fn patience(text: &str) -> Result<Duration, String> {
    let seconds = Some(values::duration(text)?).filter(|&seconds| seconds > 0);
    seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(|| "it must be at least 1s".into())
}
