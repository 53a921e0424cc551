//! How much a job has done, for telling when it does nothing.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::processes::Process;
use crate::sandbox::Sandbox;

/// /proc counts time in these.
const TICK: Duration = Duration::from_millis(10);

/// Totals, of which only the change means anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// It falls when a command from outside ends.
    pub processor_time: Duration,
    /// Loopback counts too, and so do forwarded ports.
    pub network_bytes: u64,
}

impl Sandbox {
    pub async fn activity(&self) -> Result<Activity> {
        let (_, init) = self.running_job().await?;
        tokio::task::spawn_blocking(move || read(init)).await?.context("cannot see what the job does")
    }
}

fn read(init: Process) -> Result<Activity> {
    let sum = |fields: &mut dyn Iterator<Item = &str>| {
        fields.filter_map(|field| field.parse::<u64>().ok()).sum::<u64>()
    };
    let mut ticks = 0;
    for entry in fs::read_dir(init.path("root/proc"))?.flatten() {
        let is_process = entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        let stat = is_process.then(|| fs::read(entry.path().join("stat")).ok()).flatten().unwrap_or_default();
        // Its own times and its dead children's are the four fields that begin 12 after its name.
        let stat = String::from_utf8_lossy(&stat);
        ticks += sum(&mut stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4));
    }
    let interfaces = fs::read_to_string(init.path("net/dev"))?;
    // An interface's line has 8 counts of what it received and 8 of what it sent, and each 8 begin with the bytes.
    let counts = interfaces.lines().filter_map(|line| line.split_once(':')).map(|(_, counts)| counts);
    let network_bytes = counts.map(|counts| sum(&mut counts.split_whitespace().step_by(8))).sum();
    Ok(Activity { processor_time: TICK.mul_f64(ticks as f64), network_bytes })
}
