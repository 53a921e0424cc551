use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::cargo::{build, build_apart};
use crate::{cloud, cluster, rental};

const ONEDNN_VERSION: &str = "3.13.4";

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// IO Cloud: a job's start beside the CLI's, a sweep on eight machines, and the API with 10,000 jobs. It takes root.
    Cloud,
    /// A Ray cluster's start and its healing, a job against bare Ray, and the mesh. It takes root.
    Cluster,
    /// Compute units and transaction bytes of every instruction.
    Compute,
    /// The whole network at io.net's size, with simulated devices.
    Fleet,
    /// Ingest, epoch files and every route, on PostgreSQL, with simulated fleets of two sizes.
    Indexer,
    /// The provers against oneDNN, a plain read and cuBLAS, and the verifier.
    Proof,
    /// The time from `ionet run` to running code, and a forwarded port against a direct one. It takes root.
    Rental,
    /// Each role's RPC calls in an hour, and a job's start at a real cluster's pace. It takes root.
    Rpc,
}

pub fn run(shell: &Shell, name: Name, devices: Option<u32>, minutes: u64) -> Result<()> {
    ensure!(devices.is_none() || matches!(name, Name::Indexer), "only `indexer` takes --devices");
    match name {
        Name::Indexer => {
            let _no_app = shell.push_env("IONET_SKIP_APP", "1");
            let bench = shell.cmd(build(shell, "bench-indexer", true, None)?).quiet();
            Ok(bench.args(devices.map(|devices| format!("--devices={devices}"))).run()?)
        }
        Name::Fleet => {
            let _no_app = shell.push_env("IONET_SKIP_APP", "1");
            Ok(shell.cmd(build(shell, "bench-fleet", true, None)?).quiet().run()?)
        }
        Name::Compute => Ok(shell.cmd(build(shell, "bench-compute", false, None)?).quiet().run()?),
        Name::Cloud => cloud::run(build(shell, "ionet", true, None)?),
        Name::Rental => rental::run(build(shell, "ionet", true, None)?),
        Name::Rpc => {
            let (ionet, story) = (build_apart(shell, "ionet", true)?, build_apart(shell, "story", true)?);
            let (ionet, story, minutes) = (ionet.path(), story.path(), minutes.to_string());
            Ok(cmd!(shell, "{story} --ionet {ionet} bench --minutes {minutes}").quiet().run()?)
        }
        Name::Cluster => {
            cmd!(shell, ".ci/cluster-image").run()?;
            cluster::run(build(shell, "ionet", true, None)?)
        }
        Name::Proof => {
            let onednn = install_onednn(shell)
                .inspect_err(|error| eprintln!("warning: oneDNN is left out: {error:#}"))
                .ok();
            let bench = cmd!(shell, "cargo run --locked --release --package ionet-proof --bin bench-proof");
            Ok(bench.args(onednn).run()?)
        }
    }
}

/// The path of conda-forge's OpenMP build, which is installed on first use.
fn install_onednn(shell: &Shell) -> Result<PathBuf> {
    let folder = PathBuf::from(shell.var("HOME")?).join(format!(".cache/onednn-{ONEDNN_VERSION}"));
    let library = folder.join(format!("lib/libdnnl{}", std::env::consts::DLL_SUFFIX));
    if !library.exists() {
        let package = format!("onednn={ONEDNN_VERSION}=omp_*");
        cmd!(shell, "micromamba create -y -q -p {folder} -c conda-forge {package}")
            .run()
            .context("installing it needs `micromamba` on the PATH")?;
    }
    Ok(library)
}
