//! The `ionet` binary: a thin front for every role.

mod cloud;
mod commands;
mod context;
mod failure;
mod logs;
mod multisig;
mod nodes;
mod output;
mod prompt;
mod renting;
mod secrets;

use std::io::Write;

use clap::{CommandFactory, FromArgMatches};
use commands::Cli;
use ionet_client::{files, values};

#[tokio::main]
async fn main() {
    secrets::watch_arguments_and_variables();
    let cli = parse_arguments();
    logs::start(cli.globals.log_format, cli.command.is_service());

    let json = cli.globals.json;
    let mut results: Box<dyn Write> = match cli.command.shows_a_jobs_log() && !json {
        true => Box::new(std::io::stderr()),
        false => Box::new(std::io::stdout()),
    };
    let status = match cli.run().await {
        Ok(output) if output.json.is_null() => 0,
        Ok(output) => {
            // A closed pipe is the reader's choice, not a failure.
            writeln!(results, "{}", output.render(json)).ok();
            0
        }
        Err(error) => failure::report(&error, json, &mut results),
    };
    // A proof may still be running on a blocking thread, and nothing needs its result.
    std::process::exit(status);
}

/// As `Cli::parse`, whose help shows the variables' values and whose errors repeat what was typed.
fn parse_arguments() -> Cli {
    fn hide_values(command: clap::Command) -> clap::Command {
        command.mut_args(|argument| argument.hide_env_values(true)).mut_subcommands(hide_values)
    }
    let matches = hide_values(Cli::command()).try_get_matches();
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        eprint!("{}", secrets::censor(&error.to_string()));
        std::process::exit(error.exit_code())
    })
}
