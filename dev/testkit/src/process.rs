//! Running the `ionet` binary.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A child that is killed when this is dropped.
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdout(Stdio::piped()).spawn()?))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub fn first_line(&mut self) -> Result<String> {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().context("it has no output")?).read_line(&mut line)?;
        ensure!(!line.is_empty(), "it ended without a word");
        Ok(line)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Gives the command `home` for everything, so that none of the developer's own settings, keys or engines reach it.
pub fn isolate<'a>(command: &'a mut Command, home: &Path) -> &'a mut Command {
    command.current_dir(home).stdin(Stdio::null());
    command.env_clear().envs(["HOME", "TMPDIR", "IONET_HOME"].map(|name| (name, home)));
    command.env("IONET_KEYPAIR", home.join("id.json")).env("IONET_ENGINE", home.join("no-engine.sock"))
}

/// The most memory that a live process has had resident.
pub fn peak_mib(id: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status"))?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the kernel gives no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
