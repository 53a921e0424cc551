//! `ionet demo`, which types the commands of the local network's story.

use std::io::Write;

use anyhow::{Context as _, Result};
use clap::Parser;
use ionet_localnet::demo::{self, Reply, Terminal};
use ionet_localnet::{LocalNetwork, User};
use tokio_util::sync::CancellationToken;

use super::Cli;
use super::localnet::Serving;
use super::services::stop_on_signal;
use crate::context::{Context, Globals};
use crate::failure::{INTERRUPTED, failure};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Stay up afterwards in the home folder, with the explorer, and write HOME/demo.json
    #[arg(long)]
    keep_running: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let stop = stop_on_signal()?;
        let scratch = tempfile::Builder::new().prefix("ionet-demo-").tempdir()?;
        // A demo that does not stay up needs no home, so any number can run at once.
        let home = if self.keep_running { context.home() } else { scratch.path().into() };
        let network = LocalNetwork::start(&home, self.serving.clone().into()).await?;
        let outcome = self.perform(context, &network, stop).await;
        let ended = network.end().await;
        outcome.and_then(|output| ended.map(|()| output))
    }

    async fn perform(
        &self,
        context: &Context,
        network: &LocalNetwork,
        stop: CancellationToken,
    ) -> Result<Output> {
        let terminal = ThisProcess { to_stderr: context.globals.json };
        let told = stop.run_until_cancelled(demo::tell(network, &terminal)).await;
        let summary = told.ok_or_else(|| failure(INTERRUPTED, "the demo was stopped"))??;
        if !self.keep_running {
            let text = "\nThat is the whole story. Add --keep-running to see it in the explorer.";
            return Ok(Output::new(text, summary));
        }
        let text = format!(
            "\nThe explorer is at {}\nCommands with --home {} use this network. Ctrl-C ends it.",
            network.api_url(),
            context.home().display()
        );
        println!("{}", Output::new(text, demo::announce(network, summary)?).render(context.globals.json));
        stop.run_until_cancelled(network.until_a_service_fails()).await.transpose()?;
        Ok(Output::silent())
    }
}

struct ThisProcess {
    /// With `--json`, stdout holds only the summary.
    to_stderr: bool,
}

impl Terminal for ThisProcess {
    async fn run(&self, user: &User, command: &str) -> Result<Reply> {
        let expand = |word: &str| word.strip_prefix("~/").map_or(word.into(), |rest| user.home.join(rest));
        let mut cli = Cli::try_parse_from(["ionet"].into_iter().chain(command.split(' ')).map(expand))?;
        // They are replaced whole, so that no variable of the environment can point the demo at a real network.
        cli.globals = Globals {
            home: Some(user.home.clone()),
            keypair: Some(user.key_path.clone()),
            no_cloud: true,
            yes: true,
            json: cli.globals.json,
            ..Globals::default()
        };
        let output = Box::pin(cli.run()).await.with_context(|| format!("`ionet {command}` failed"))?;
        Ok(Reply { text: output.text, json: output.json })
    }

    fn print(&self, line: &str) {
        let mut stream: Box<dyn Write> =
            if self.to_stderr { Box::new(std::io::stderr()) } else { Box::new(std::io::stdout()) };
        // A closed pipe must not keep the story from cleaning up.
        writeln!(stream, "{line}").ok();
    }
}
