use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// Compute units and transaction bytes of every instruction.
    Compute,
    /// The CUDA prover against cuBLAS, and a whole H100-class proof.
    Proof,
}

pub fn run(shell: &Shell, name: Name) -> Result<()> {
    match name {
        Name::Compute => run_debug_build(shell, "bench-compute"),
        Name::Proof => {
            Ok(cmd!(shell, "cargo run --locked --release --package ionet-proof --bin bench-proof").run()?)
        }
    }
}

fn run_debug_build(shell: &Shell, binary: &str) -> Result<()> {
    // Built with the whole workspace, it shares the tests' dependencies instead of rebuilding them.
    cmd!(shell, "cargo build --locked --workspace --bin {binary}").run()?;
    let target = shell.var("CARGO_TARGET_DIR").unwrap_or_else(|_| "target".into());
    Ok(cmd!(shell, "{target}/debug/{binary}").quiet().run()?)
}
