use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use ionet_client::Pubkey;
use ionet_client::display::{io, sol};
use ionet_client::economics::decimal;
use ionet_client::genesis::USDC_DECIMALS;
use ionet_localnet::{
    Grant, LocalNetwork, MAX_SIMULATED_DEVICES, Options, Remote, USUAL_IO, USUAL_SOL, USUAL_USDC,
};
use serde_json::json;

use super::services::stop_on_signal;
use super::worker::EngineOption;
use crate::context::Context;
use crate::output::Output;
use crate::values;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    serving: Serving,
    /// How many CPU workers to run, for renting
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=8))]
    workers: u8,
    /// Add this many simulated GPU devices, with stakers, rentals and a history. Their proofs and jobs are made up
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_SIMULATED_DEVICES.into()))]
    fleet: Option<u16>,
    /// The hours of history that the simulated devices start with
    #[arg(long, value_name = "N", default_value_t = 6, requires = "fleet", value_parser = clap::value_parser!(u32).range(3..=72))]
    fleet_hours: u32,
}

#[derive(clap::Args, Clone)]
pub struct Serving {
    /// Serve workers on other machines at this address of yours. Anyone who reaches it can rewrite the chain [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    address: Option<Ipv4Addr>,
    /// [default: any free one]
    #[arg(long, value_name = "PORT")]
    rpc_port: Option<u16>,
    /// The API's and the explorer's [default: any free one]
    #[arg(long, value_name = "PORT")]
    api_port: Option<u16>,
    /// IO Cloud's [default: any free one]
    #[arg(long, value_name = "PORT")]
    cloud_port: Option<u16>,
    /// Serve the web app from this folder, such as app/dist, instead of the built-in one
    #[arg(long, value_name = "DIR")]
    app_dir: Option<PathBuf>,
    /// Run the programs in this folder, from `cargo xtask programs --own`, instead of the built-in ones
    #[arg(long, value_name = "DIR")]
    programs: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineOption,
}

impl From<Serving> for Options {
    fn from(Serving { address, rpc_port, api_port, cloud_port, app_dir, programs, engine }: Serving) -> Self {
        Self {
            address,
            rpc_port,
            api_port,
            cloud_port,
            app_dir,
            programs,
            engine: engine.engine,
            simulated_devices: 0,
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Give a wallet worthless SOL, $IO and USDC
    Fund {
        /// [default: your own]
        #[arg(value_parser = values::address)]
        wallet: Option<Pubkey>,
        #[arg(long, default_value = USUAL_SOL, value_parser = values::sol)]
        sol: u64,
        #[arg(long, default_value = USUAL_IO, value_parser = values::io)]
        io: u64,
        #[arg(long, default_value = USUAL_USDC, value_parser = values::usdc)]
        usdc: u64,
    },
    /// Move the clock on, a checkpoint interval at a time, waiting for the services at each step
    Advance {
        /// Like 90m or 2h
        #[arg(value_parser = values::duration)]
        duration: u32,
        /// Go in one step, as if every service were down meanwhile
        #[arg(long)]
        jump: bool,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        match self.command {
            None => serve(context, self.start).await,
            Some(Command::Fund { wallet, sol: lamports, io: io_amount, usdc }) => {
                let (wallet, grant) = (context.wallet_or(wallet)?, Grant { lamports, io: io_amount, usdc });
                let signature = remote(context)?.fund(wallet, grant).await?;
                let [sol, io, usdc] = [sol(lamports), io(io_amount), decimal::format(usdc, USDC_DECIMALS)];
                let text = format!("Gave {wallet} {sol} SOL, {io} IO and {usdc} USDC.");
                Ok(Output::sent(
                    text,
                    json!({"wallet": wallet.to_string(), "sol": sol, "io": io, "usdc": usdc}),
                    signature,
                ))
            }
            Some(Command::Advance { duration, jump }) => {
                let reply = remote(context)?.advance(duration, jump).await?;
                Ok(Output::new(format!("It is {}, in hour {}.", reply.time, reply.hour), json!(reply)))
            }
        }
    }
}

async fn serve(context: &Context, Start { serving, workers, fleet, fleet_hours }: Start) -> Result<Output> {
    let stop = stop_on_signal()?;
    eprintln!("Starting a local network, and proving its workers...");
    let options = Options { simulated_devices: fleet.unwrap_or(0), ..serving.into() };
    let network = LocalNetwork::start(&context.home(), options).await?;
    let run = async {
        let on_hour = |hour| eprintln!("Simulating hour {hour} of {fleet_hours}...");
        network.populate(workers, fleet_hours, on_hour).await?;
        let file = network.announce()?;
        let text = format!(
            "RPC:       {}\nExplorer:  {}\nCloud:     {}\nAuthority: {}\nCommands with --home {} use this network. Ctrl-C ends it, and all its state.",
            file.rpc_url,
            network.api_url(),
            file.cloud_url.as_deref().unwrap_or_default(),
            network.authority_key_path().display(),
            context.home().display(),
        );
        println!("{}", Output::new(text, json!(file)).render(context.globals.json));
        network.until_a_service_fails().await
    };
    let outcome = stop.run_until_cancelled(run).await.transpose();
    outcome.and(network.end().await)?;
    Ok(Output::silent())
}

fn remote(context: &Context) -> Result<Remote> {
    Ok(Remote::new(context.home(), context.network_in_use()?)?)
}
