//! The project's chores: `cargo xtask --help`.

mod agave;
mod bench;
mod cargo;
mod cloud;
mod cluster;
mod dist;
mod layers;
mod own;
mod plot;
mod programs;
mod rental;
mod stamp;
mod testbed;
mod toolchain;
mod transfers;
mod validator;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, generates and measures")]
enum Task {
    /// Builds the programs' bytecode and IDLs into the repository.
    Programs {
        /// Writes nothing, and fails if what is committed is stale.
        #[arg(long)]
        check: bool,
        /// Leaves the IDLs as they are.
        #[arg(long, conflicts_with = "check")]
        skip_idl: bool,
        /// Builds them into this folder instead, under the ids of the keys there, which it makes if need be.
        #[arg(long, value_name = "DIR", conflicts_with = "skip_idl")]
        own: Option<PathBuf>,
    },
    /// Prints a table and, as its last line, one JSON object of figures.
    Bench {
        name: bench::Name,
        /// For `indexer`: the larger simulated fleet, in whole hundreds of thousands.
        #[arg(long)]
        devices: Option<u32>,
        /// For `rpc`: how long to count calls. Under an hour, what happens once an hour is misjudged.
        #[arg(long, default_value_t = 60)]
        minutes: u64,
    },
    /// Runs the whole story on Agave's own validator, which it builds the first time.
    Agave {
        /// Leaves out the first run, which is under today's consensus.
        #[arg(long)]
        alpenglow: bool,
    },
    /// Packs a release into target/dist.
    Dist(dist::Args),
    /// Fails if a package depends on one that it must not know.
    Layers,
    /// Draws the emission schedule for the docs.
    Plot,
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    // Read when it runs, so that a copied build cannot write into the checkout that it came from.
    let own_folder = shell.var("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    shell.change_dir(Path::new(&own_folder).parent().context("xtask has no workspace")?);
    match Task::parse() {
        Task::Programs { check, skip_idl, own } => {
            programs::run(&shell, check, skip_idl, own.map(std::path::absolute).transpose()?.as_deref())
        }
        Task::Dist(args) => dist::run(&shell, args),
        Task::Bench { name, devices, minutes } => bench::run(&shell, name, devices, minutes),
        Task::Agave { alpenglow } => agave::run(&shell, alpenglow),
        Task::Layers => layers::run(&shell),
        Task::Plot => plot::run(&shell),
    }
}
