//! The committed bytecode and IDLs.

use anchor_lang_idl::build::IdlBuilder;
use anyhow::{Result, ensure};
use xshell::Shell;

use crate::toolchain::Toolchain;

const PROGRAMS: [&str; 3] = ["staking", "rewards", "market"];

pub fn run(shell: &Shell, check: bool, skip_idl: bool) -> Result<()> {
    let toolchain = Toolchain::ensure(shell)?;
    let mut files = vec![("tests/probe/ionet_probe.so".to_owned(), toolchain.build(shell, "ionet-probe")?)];
    for name in PROGRAMS {
        files.push((format!("generated/ionet_{name}.so"), toolchain.build(shell, &format!("ionet-{name}"))?));
    }
    if !skip_idl {
        for name in PROGRAMS {
            files.push((format!("generated/ionet_{name}.json"), idl(shell, name)?));
        }
    }

    files.retain(|(path, fresh)| shell.read_binary_file(path).ok().as_ref() != Some(fresh));
    let stale: Vec<&str> = files.iter().map(|(path, _)| path.as_str()).collect();
    ensure!(
        !check || stale.is_empty(),
        "{} differ from a fresh build; run `cargo xtask programs`",
        stale.join(", ")
    );
    for (path, fresh) in &files {
        shell.write_file(path, fresh)?;
        println!("wrote {path} ({} bytes)", fresh.len());
    }
    Ok(())
}

fn idl(shell: &Shell, name: &str) -> Result<Vec<u8>> {
    // SAFETY: xtask has one thread. With this variable set, the builder asks rustup for a toolchain by a wrong name.
    unsafe { std::env::remove_var("RUSTUP_TOOLCHAIN") };
    // The builder sets RUSTFLAGS, which in a shared folder would rebuild everything.
    let target = shell.current_dir().join("target/idl").display().to_string();
    let idl = IdlBuilder::new()
        .program_path(shell.current_dir().join("programs").join(name))
        .cargo_args(["--locked", "--lib", "--target-dir", &target].map(String::from).into())
        .build()?;
    Ok((serde_json::to_string_pretty(&idl)? + "\n").into_bytes())
}
