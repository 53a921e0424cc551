//! A local network with rentable hosts, all driven through the `ionet` binary.

pub mod measure;
pub mod openssh;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ionet_testkit::engine::{BUSYBOX, Cable, HUB, Lan, ScratchEngine};
use ionet_testkit::eventually;
use ionet_testkit::process::{Process, isolate};
use serde_json::Value;
use tempfile::TempDir;

pub struct Host {
    worker: Option<Process>,
    pub engine: ScratchEngine,
    /// Without one, its worker runs beside the chain.
    pub cable: Option<Cable>,
    device: String,
}

impl Host {
    pub fn namespace_of_job(&self) -> Result<File> {
        Ok(File::open(self.process_of_job()?.join("ns/net"))?)
    }

    /// Its folder in /proc.
    pub fn process_of_job(&self) -> Result<PathBuf> {
        let listed = self.engine.client(["ps", "--format", "{{.ID}} {{.Image}}"])?;
        let job = listed
            .lines()
            .find_map(|line| line.split_once(' ').filter(|(_, image)| image.starts_with(BUSYBOX)));
        let process =
            self.engine.client(["inspect", "--format", "{{.State.Pid}}", job.context("no job runs")?.0])?;
        Ok(format!("/proc/{}", process.trim()).into())
    }
}

pub struct Network {
    pub hosts: Vec<Host>,
    chain: Option<Process>,
    ionet: PathBuf,
    pub home: TempDir,
}

impl Network {
    /// With so many hosts on a `Lan`, or else with one on loopback.
    pub fn start(ionet: PathBuf, lan: Option<(&Lan, usize)>) -> Result<Self> {
        let address = lan.map(|_| format!("--address {HUB}")).unwrap_or_default();
        let mut network = Self::with(ionet, &format!("--workers 0 {address}"))?;
        for number in 0..lan.map_or(1, |(_, hosts)| hosts) {
            let registered = network
                .run(&format!("device register --name host-{number} --class cpu --country IN --price 0.1"))?;
            let engine =
                if lan.is_some() { ScratchEngine::with_cluster_image() } else { ScratchEngine::start() }?;
            let cable = lan.map(|(lan, _)| lan.connect(&engine)).transpose()?;
            network.hosts.push(Host {
                worker: None,
                engine,
                cable,
                device: text(&registered["device"])?.into(),
            });
            network.restart_worker(number, false)?;
        }
        eventually("the hosts are proven", || {
            network.run("localnet advance 10m").and_then(|_| network.has_offers())
        })?;
        Ok(network)
    }

    /// It has a funded wallet, and only the workers that `ionet localnet` runs with these options.
    pub fn with(ionet: PathBuf, options: &str) -> Result<Self> {
        let mut network =
            Self { hosts: Vec::new(), chain: None, ionet, home: TempDir::with_prefix("bench-")? };
        let chain = network.spawn(&format!("localnet {options}"))?;
        network.chain.insert(chain).first_line().context("the local network did not start")?;
        network.run("wallet new")?;
        network.run("localnet fund")?;
        Ok(network)
    }

    /// Adds a host that is the cheapest on offer, and whose worker has been killed.
    pub fn add_dead_host(&self) -> Result<()> {
        let registered = self.run("device register --name dead --class cpu --country IN --price 0.05")?;
        let device = text(&registered["device"])?;
        let _worker = self.spawn(&format!("worker --device {device}"))?;
        eventually("the cheapest host is proven", || {
            self.run("localnet advance 10m")?;
            anyhow::Ok(self.run("offers")?[0]["device"] == device)
        })
    }

    /// The new worker adopts any job of the old one.
    pub fn restart_worker(&mut self, number: usize, is_relay_only: bool) -> Result<()> {
        self.hosts[number].worker = None;
        let (host, paths) = (&self.hosts[number], if is_relay_only { "--relay-only" } else { "" });
        let mut command =
            host.cable.as_ref().map_or_else(|| Command::new("env"), |_| host.engine.on_host("env"));
        self.prepare(command.arg(&self.ionet), &format!("worker --device {} {paths}", host.device));
        self.hosts[number].worker = Some(Process::spawn(command.env("IONET_ENGINE", host.engine.socket()))?);
        Ok(())
    }

    pub fn host(&self, device: &str) -> Result<&Host> {
        self.hosts.iter().find(|host| host.device == device).context("no host has that device")
    }

    /// Its cable goes first, so nothing on it says goodbye.
    pub fn kill(&mut self, device: &str) -> Result<()> {
        self.host(device)?.cable.iter().try_for_each(Cable::cut)?;
        self.hosts.retain(|host| host.device != device);
        Ok(())
    }

    /// Gives the job's cluster, and the machine's uptime when `ionet run` was started.
    pub fn start_job(&self, image: &str, keys: &str) -> Result<(String, f64)> {
        fs::write(self.home.path().join("job.yaml"), format!("image: {image}\nhours: 1\n{keys}"))?;
        self.await_idle()?;
        let asked_at = measure::now()?;
        Ok((text(&self.run("run job.yaml --detach")?["cluster"])?.into(), asked_at))
    }

    /// Returns once the last job is wiped and every host is for rent again.
    pub fn await_idle(&self) -> Result<()> {
        let is_empty = |host: &Host| {
            host.engine.client(["ps", "--all", "--quiet"]).is_ok_and(|ids| ids.trim().is_empty())
        };
        eventually("the hosts are idle", || Ok(self.has_offers()? && self.hosts.iter().all(is_empty)))
    }

    fn has_offers(&self) -> Result<bool> {
        let offers = self.run("offers")?.to_string();
        Ok(self.hosts.iter().all(|host| offers.contains(&host.device)))
    }

    pub fn run(&self, arguments: &str) -> Result<Value> {
        let output = self.command(arguments).args(["--json", "--yes"]).output()?;
        ensure!(output.status.success(), "`ionet {arguments}`: {}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn spawn(&self, arguments: &str) -> Result<Process> {
        Process::spawn(&mut self.command(arguments))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.ionet);
        self.prepare(&mut command, arguments);
        command
    }

    fn prepare(&self, command: &mut Command, arguments: &str) {
        isolate(command.args(arguments.split_whitespace()), self.home.path()).env("RUST_LOG", "off");
    }
}

pub fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}
