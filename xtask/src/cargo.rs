use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, TempDir, cmd};

/// Gives the binary's path.
pub fn build(shell: &Shell, binary: &str, release: bool, features: Option<&str>) -> Result<PathBuf> {
    let (flag, folder) = if release { (Some("--release"), "release") } else { (None, "debug") };
    // Built with the whole workspace, it shares the tests' dependencies instead of rebuilding them.
    let build = cmd!(shell, "cargo build --locked --workspace {flag...} {features...} --bin {binary}");
    // `cargo run` has set these for xtask. ring watches them, and would be built again with all that uses it.
    let inherited = std::env::vars().map(|(name, _)| name);
    let inherited =
        inherited.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    inherited.fold(build, |build, name| build.env_remove(name)).run()?;
    let target = shell.var("CARGO_TARGET_DIR").unwrap_or_else(|_| "target".into());
    Ok(shell.current_dir().join(target).join(folder).join(binary))
}

/// A copy of a binary, which goes when this is dropped.
pub struct Binary(TempDir, String);

impl Binary {
    pub fn path(&self) -> PathBuf {
        self.0.path().join(&self.1)
    }
}

/// For a run of an hour or so, whose binary must not change when someone builds meanwhile.
pub fn build_apart(shell: &Shell, binary: &str, release: bool) -> Result<Binary> {
    let copy = Binary(shell.create_temp_dir()?, binary.into());
    shell.copy_file(build(shell, binary, release, None)?, copy.path())?;
    Ok(copy)
}
