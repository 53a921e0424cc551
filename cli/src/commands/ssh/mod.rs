//! `ionet ssh`. The job needs no sshd and its host no open port: OpenSSH talks to this process, which asks the node.

mod config;
mod server;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
pub use config::refresh as refresh_config;
use ionet_job::{Slot, Stage};
use ionet_rent::NodeChoice;

use super::cluster::exec;
use super::volume;
use crate::context::{Context, Globals};
use crate::failure::failure;
use crate::output::Output;
use crate::renting::{self, Printer, explained};

const NO_FILE: &str = "-";

#[derive(Args)]
pub struct Ssh {
    /// The job's name, or its cluster's address
    #[arg(required_unless_present = "config")]
    name: Option<String>,
    /// Which node of a cluster, like 1 or node-1 [default: the head]
    #[arg(long, value_name = "NODE", value_parser = renting::slot)]
    node: Option<Slot>,
    /// With no file: have ~/.ssh/config include an entry for every job, now and later, and print those entries
    // It has the name of a global option, whose meaning it keeps when it is given a file.
    #[arg(long, short = 'C', value_name = "FILE", num_args = 0..=1, default_missing_value = NO_FILE)]
    config: Option<PathBuf>,
    /// Speak SSH on stdin and stdout, as those entries have it do
    #[arg(long, hide = true)]
    stdio: bool,
    /// After `--`: a program and its arguments, or one string for the job's shell
    #[arg(last = true)]
    command: Vec<String>,
}

impl Ssh {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let config = self.config.filter(|file| file.as_os_str() != NO_FILE);
        let context = &Context { globals: Globals { config, ..context.globals.clone() } };
        let Some(name) = &self.name else { return config::install(context).await };
        let (name, node) =
            if self.stdio { config::target(context, name).await? } else { (name.clone(), self.node) };
        let session = async |node| match &self.command[..] {
            _ if self.stdio => server::serve(node).await.map(|()| Output::silent()),
            [] => exec::run(&node, exec::shell(None)).await,
            [script] => exec::run(&node, exec::shell(Some(script))).await,
            words => exec::run(&node, words.into()).await,
        };
        if let Some(cloud) = context.cloud()? {
            return session(cloud.node(name.trim(), node).await?).await;
        }
        let client = &context.client().await?;
        let printer = Printer::new(false);
        let (cluster, renter) =
            tokio::try_join!(context.cluster(client, &name), context.renter(client, &printer, None))?;
        let rental = renter.rental(cluster);
        let outcome = async {
            let job = rental.job(node.map(NodeChoice::Slot).unwrap_or_default()).await?;
            volume::start_keeper(context, &rental).await?;
            if self.stdio && job.node.status().await?.stage != Stage::Running {
                rental.account().await?.require_live()?;
                return Err(failure("NotRunning", "the job is not running"));
            }
            session(job.node).await
        };
        explained(&rental, outcome.await).await
    }
}
