mod account;
mod admin;
mod audit;
mod cloud;
pub mod cluster;
#[cfg(feature = "localnet")]
mod demo;
mod desk;
pub mod device;
pub mod gateway;
mod inference;
pub mod listing;
#[cfg(feature = "localnet")]
mod localnet;
mod network;
mod offline;
mod oracle;
mod owner_key;
mod pause;
#[cfg(all(test, feature = "localnet"))]
mod released;
mod rewards;
pub mod run;
mod selftest;
pub mod services;
mod setup;
pub mod ssh;
mod stake;
pub mod volume;
mod wallet;
mod wallet_import;
mod watch;
pub mod worker;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use serde_json::json;

use crate::context::{Context, Globals};
use crate::multisig::Unsigned;
use crate::output::Output;

/// An open GPU marketplace on Solana.
#[derive(Parser)]
#[command(name = "ionet", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Subcommand)]
pub enum Command {
    /// Tell the whole story on a local network
    #[cfg(feature = "localnet")]
    Demo(demo::Args),
    /// Run a local network with rentable CPU workers, or fund a wallet or move the clock on one
    #[cfg(feature = "localnet")]
    Localnet(localnet::Args),
    /// Show the most $IO that an hour releases; works offline
    Emission(offline::Emission),
    /// Price a rental; works offline for USDC
    Quote(offline::Quote),
    /// Search the devices that can be rented now
    Offers(network::Offers),
    /// Show the supply of $IO, and check the indexer's totals against the chain
    Supply,
    /// Make or import a key, or show a wallet's balances
    #[command(subcommand)]
    Wallet(wallet::Command),
    /// Rent a machine and run a job file's container on it. After an interruption, run it again
    Run(run::Run),
    /// Reach a job, and manage its rental
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Open a shell in a job, or make stock ssh, scp, rsync and VS Code reach jobs by name
    Ssh(ssh::Ssh),
    /// List, copy, save and remove the folders that jobs keep from run to run
    Volume(volume::Args),
    /// Add up what your rentals have cost
    Spend(cluster::Spend),
    /// Keep a key for IO Cloud, through which renting then goes with no wallet
    Login(account::Login),
    /// Forget that key
    Logout,
    /// Show your credit in IO Cloud, add to it, or keep secrets there
    Account(account::Account),
    /// List and check the receipts of requests to a job's public port
    #[command(subcommand)]
    Inference(inference::Command),
    /// Supply a machine
    #[command(subcommand)]
    Device(device::Command),
    /// Stake $IO behind a device
    #[command(subcommand)]
    Stake(stake::Command),
    /// See, explain and claim emission
    #[command(subcommand)]
    Rewards(rewards::Command),
    /// Buy waiting fees and earnings with $IO
    #[command(subcommand)]
    Desk(desk::Command),
    /// Stop the meter of any node that keeps billing but has stopped serving
    Watch(watch::Watch),
    /// Answer proofs and run jobs for one device, or test this host
    Worker(worker::Args),
    /// Run and recheck proof windows, sign each hour's roots, and turn the cranks
    Oracle(oracle::Oracle),
    /// Relay to workers, serve the public endpoints of jobs, and hold connections for an oracle
    Gateway(gateway::Gateway),
    /// Index the chain, and serve the API and the explorer
    Indexer(services::Indexer),
    /// Run IO Cloud, which rents for accounts that have credit and API keys
    Cloud(cloud::Args),
    /// Recheck an hour's proofs and rewards, or a slash case's evidence. It needs no key
    Audit(audit::Args),
    /// Deploy and govern a network
    #[command(subcommand)]
    Admin(admin::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Whether stdout is the job's, so that the command's own result belongs on stderr.
    pub fn shows_a_jobs_log(&self) -> bool {
        match self {
            Self::Run(run) => run.attaches(),
            Self::Cluster(command) => command.attaches(),
            _ => false,
        }
    }

    pub fn is_service(&self) -> bool {
        matches!(
            self,
            Self::Worker(worker::Args { command: None, .. })
                | Self::Oracle(_)
                | Self::Gateway(_)
                | Self::Indexer(_)
                | Self::Cloud(cloud::Args { command: None, .. })
                | Self::Watch(_)
                | Self::Desk(desk::Command::Buy { keeper: true, .. })
        )
    }
}

impl Cli {
    pub async fn run(self) -> Result<Output> {
        let context = &Context { globals: self.globals };
        let outcome = match self.command {
            // These two run other commands in turn.
            #[cfg(feature = "localnet")]
            Command::Demo(args) => Box::pin(args.run(context)).await,
            #[cfg(feature = "localnet")]
            Command::Localnet(args) => Box::pin(args.run(context)).await,
            Command::Emission(args) => Ok(args.run()),
            Command::Quote(args) => args.run(context).await,
            Command::Offers(args) => args.run(context).await,
            Command::Supply => network::supply(context).await,
            Command::Wallet(command) => command.run(context).await,
            Command::Run(args) => Box::pin(args.run(context)).await,
            Command::Watch(args) => Box::pin(args.run(context)).await,
            Command::Cluster(command) => Box::pin(command.run(context)).await,
            Command::Ssh(args) => Box::pin(args.run(context)).await,
            Command::Volume(args) => Box::pin(args.run(context)).await,
            Command::Spend(args) => Box::pin(args.run(context)).await,
            Command::Login(args) => Box::pin(args.run(context)).await,
            Command::Logout => account::logout(context),
            Command::Account(args) => Box::pin(args.run(context)).await,
            Command::Cloud(args) => Box::pin(args.run(context)).await,
            Command::Inference(command) => Box::pin(command.run(context)).await,
            Command::Device(command) => Box::pin(command.run(context)).await,
            Command::Stake(command) => Box::pin(command.run(context)).await,
            Command::Rewards(command) => Box::pin(command.run(context)).await,
            Command::Desk(command) => Box::pin(command.run(context)).await,
            Command::Worker(args) => Box::pin(args.run(context)).await,
            Command::Oracle(args) => Box::pin(args.run(context)).await,
            Command::Gateway(args) => Box::pin(args.run(context)).await,
            Command::Audit(args) => Box::pin(args.run(context)).await,
            Command::Indexer(args) => Box::pin(args.run(context)).await,
            Command::Admin(command) => Box::pin(command.run(context)).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "ionet", &mut script);
                let script = String::from_utf8(script)?;
                Ok(Output::new(script.trim_end(), json!({"script": script})))
            }
        };
        outcome.or_else(|error| error.downcast::<Unsigned>()?.output())
    }
}
