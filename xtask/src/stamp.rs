//! The record of which sources the committed bytecode was built from.
//!
//! The compiler orders a program by hashes that depend on where its tools are installed, so two
//! machines build different bytes from the same source. Staleness is judged by this record instead.

use anyhow::Result;
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

pub const PATH: &str = "generated/bytecode.sha256";

const SOURCES: [&str; 7] = [
    "programs",
    "crates/economics/Cargo.toml",
    "crates/economics/src",
    "tests/probe/Cargo.toml",
    "tests/probe/src",
    "xtask/sbpf",
    "xtask/src/toolchain.rs",
];

/// The record for today's sources and for the bytecode files as they are on disk.
pub fn compute(shell: &Shell, bytecode: &[&str]) -> Result<Vec<u8>> {
    let mut record = format!("{}  sources\n", hex::encode(sources(shell)?));
    for path in bytecode {
        record += &format!("{}  {path}\n", hex::encode(Sha256::digest(shell.read_binary_file(path)?)));
    }
    Ok(record.into_bytes())
}

fn sources(shell: &Shell) -> Result<[u8; 32]> {
    let files = cmd!(shell, "git ls-files --cached --others --exclude-standard -- {SOURCES...}").read()?;
    let mut files: Vec<&str> = files.lines().filter(|path| shell.path_exists(path)).collect();
    files.sort_unstable();
    let mut hasher = Sha256::new();
    for path in files {
        hasher.update(path);
        hasher.update(Sha256::digest(shell.read_binary_file(path)?));
    }
    let tree = cmd!(
        shell,
        "cargo tree --locked --package ionet-market --package ionet-probe --edges normal,no-proc-macro
         --target bpfel-unknown-none --prefix none"
    );
    // Each dependency's name and version, without the path that follows a local one.
    for line in tree.read()?.lines() {
        hasher.update(line.split(" (").next().unwrap_or(line));
    }
    Ok(hasher.finalize().into())
}
