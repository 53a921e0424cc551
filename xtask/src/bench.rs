use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// Compute units and transaction bytes of every instruction.
    Compute,
}

pub fn run(shell: &Shell, name: Name) -> Result<()> {
    let binary = match name {
        Name::Compute => "bench-compute",
    };
    // Built with the whole workspace, it shares the tests' dependencies instead of rebuilding them.
    cmd!(shell, "cargo build --locked --workspace --bin {binary}").run()?;
    let target = shell.var("CARGO_TARGET_DIR").unwrap_or_else(|_| "target".into());
    Ok(cmd!(shell, "{target}/debug/{binary}").quiet().run()?)
}
