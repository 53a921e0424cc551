//! An ML engineer's week: a real image, ssh, a volume, data by URL, and jobs that nobody watches.

mod data;
mod image;
mod ssh;
mod unattended;
mod volumes;

use std::fs;
use std::process::{Command, Output};

use ionet_testkit::engine::{self, ScratchEngine};
use ionet_testkit::eventually;
use ionet_testkit::s3::{self, ScratchS3};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Network, User, text};
use crate::host::{Host, job};

struct Week {
    hosts: [Host; 2],
    renter: User,
    laptop: TempDir,
    variables: Vec<(&'static str, String)>,
    network: Network,
}

const PODMAN: usize = 0;
const DOCKER: usize = 1;

#[test]
fn a_box_with_a_private_image_is_reached_by_ssh_and_keeps_its_volume_on_either_engine() {
    if engine::either_is_missing() {
        return;
    }
    let mut week = Week::start();
    let (image, _registry) = week.publish_an_image();
    for (host, runs) in [(PODMAN, "1"), (DOCKER, "2")] {
        week.starts_a_box(&image, host, runs);
        week.uses_stock_openssh(runs);
        week.cannot_share_the_volume(1 - host);
        week.renter.run("cluster stop box");
    }
    week.manages_volumes();
    week.network.reconciled();
}

#[test]
fn jobs_fetch_their_data_and_go_on_with_nobody_watching() {
    if engine::either_is_missing() || s3::is_missing() {
        return;
    }
    let s3 = ScratchS3::start().unwrap();
    let mut week = Week::start();
    week.variables.extend(s3.variables());
    week.keeps_a_volume_in_a_store(&s3);
    week.fetches_inputs_by_url(&s3);
    week.restarts_a_job_that_fails();
    week.stops_a_forgotten_box();
    week.trains_on_after_its_host_is_killed();
}

impl Week {
    fn start() -> Self {
        let network = Network::start(0);
        let hosts = [("podman", ScratchEngine::start()), ("docker", ScratchEngine::docker())]
            .map(|(supplier, engine)| Host::on(&network, supplier, engine.unwrap()));
        Self {
            hosts,
            renter: network.user("renter"),
            laptop: TempDir::new().unwrap(),
            variables: Vec::new(),
            network,
        }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.laptop.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.laptop.path().join(name)).unwrap()
    }

    fn ionet(&self, arguments: &str) -> Command {
        let mut command = self.renter.command(arguments);
        command.envs(self.variables.clone()).current_dir(&self.laptop);
        command
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.ionet(&format!("{arguments} --yes --json")).output().unwrap().stdout)
            .unwrap()
    }

    fn await_offer(&self, host: usize) -> &str {
        let host = &self.hosts[host];
        host.await_wipe();
        eventually("the host is on offer", || self.renter.run("offers").to_string().contains(&host.device));
        &host.device
    }

    /// The arguments that run a BusyBox job there.
    fn run_on(&self, host: usize, keys: &str) -> String {
        format!("run {} --device {}", job(self.laptop.path(), keys), self.await_offer(host))
    }

    #[track_caller]
    fn prints(&self, host: usize, keys: &str) -> String {
        printed(&mut self.ionet(&format!("{} --yes", self.run_on(host, keys))))
    }

    #[track_caller]
    fn refusal(&self, arguments: &str, name: &str) -> String {
        let answer = self.json(arguments);
        assert_eq!(answer["error"]["name"], name, "{answer}");
        text(&answer["error"]["message"]).into()
    }
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(status.success(), "{status} from {:?}: {stdout}{stderr}", command.get_args());
    stdout.into()
}
