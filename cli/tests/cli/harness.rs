use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use ionet_client::economics::decimal;
use ionet_testkit::eventually;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

pub type Share = SemaphorePermit<'static>;

/// A proof has real deadlines, so no more tests run networks at once than a small machine can serve.
pub fn machine() -> Share {
    static MACHINE: Semaphore = Semaphore::const_new(2);
    pollster::block_on(MACHINE.acquire()).unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// An amount in whole tokens, as hundred-millionths.
pub fn units(value: &Value) -> u64 {
    decimal::parse(text(value), 8).unwrap()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The body of the reply, or `None` if nothing listens there.
fn get(address: SocketAddr, path: &str) -> Option<String> {
    let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").ok()?;
    stream.read_to_string(&mut reply).ok()?;
    Some(reply.split_once("\r\n\r\n")?.1.into())
}

/// A free address for a worker's `--metrics`.
pub struct Metrics {
    pub address: SocketAddr,
}

impl Metrics {
    pub fn new() -> Self {
        Self { address: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap() }
    }

    pub fn shows(&self, name: &str, value: u64) {
        let (start, end) = (format!("ionet_worker_{name}{{device="), format!(" {value}"));
        let is_it = |line: &str| line.starts_with(&start) && line.ends_with(&end);
        eventually(name, || get(self.address, "/metrics").is_some_and(|report| report.lines().any(is_it)));
    }
}

/// A child that is killed if the test ends first.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }

    pub fn wait_for_file(&mut self, path: &Path) -> Value {
        eventually(&format!("{} exists", path.display()), || {
            assert_eq!(self.0.try_wait().unwrap(), None, "the process ended");
            path.exists()
        });
        read_json(path)
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Presses Ctrl-C.
    pub fn interrupt(&mut self) -> ExitStatus {
        self.signal("INT");
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Someone at a terminal, with a key file and a home folder.
#[derive(Clone)]
pub struct User {
    pub home: PathBuf,
    pub key: PathBuf,
    pub address: String,
}

impl User {
    /// Someone who has no key yet.
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), key: home.join("id.json"), address: String::new() }
    }

    /// Someone who has just made the key `HOME/NAME.json`.
    pub fn named(home: &Path, name: &str) -> Self {
        let user = Self { key: home.join(format!("{name}.json")), ..Self::new(home) };
        Self { address: text(&user.run("wallet new")["address"]).into(), ..user }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ionet"));
        command.env_clear().env("HOME", &self.home).env("TMPDIR", &self.home).env("IONET_HOME", &self.home);
        // Otherwise a worker or the demo would find the developer's own Docker.
        command.env("IONET_ENGINE", self.home.join("no-engine.sock"));
        command.env("IONET_KEYPAIR", &self.key).args(arguments.split(' ')).stdin(Stdio::null());
        command
    }

    fn attempt(&self, arguments: &str) -> (bool, Value) {
        let output = self.command(arguments).args(["--json", "--yes"]).output().unwrap();
        let json = serde_json::from_slice(&output.stdout);
        (
            output.status.success(),
            json.unwrap_or_else(|_| panic!("`{arguments}`: {}", String::from_utf8_lossy(&output.stderr))),
        )
    }

    pub fn succeeds(&self, arguments: &str) -> bool {
        self.attempt(arguments).0
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Value {
        let (succeeded, json) = self.attempt(arguments);
        assert!(succeeded, "`{arguments}`: {json}");
        json
    }

    /// Requires the command to fail with this name, and returns the message.
    #[track_caller]
    pub fn fails(&self, arguments: &str, name: &str) -> String {
        let (succeeded, json) = self.attempt(arguments);
        assert!(!succeeded && json["error"]["name"] == name, "`{arguments}`: {json}");
        text(&json["error"]["message"]).into()
    }

    pub fn balance(&self, symbol: &str) -> u64 {
        units(&self.run("wallet show")["balances"][symbol])
    }

    pub fn register(&self, name: &str, options: &str) -> String {
        text(
            &self.run(&format!("device register --name {name} --class cpu --country in {options}"))["device"],
        )
        .into()
    }

    /// Requires one claim to pay all the emission in `device earnings`, and returns it.
    pub fn claim_what_the_books_show(&self) -> u64 {
        let before = self.balance("IO");
        // A root may mature between the two commands.
        eventually("the claims equal the books", || {
            self.run("rewards claim");
            let books = self.run("device earnings");
            let emission: u64 = books.as_array().unwrap().iter().map(|row| units(&row["emission"])).sum();
            emission == self.balance("IO") - before
        });
        self.balance("IO") - before
    }

    /// A host with its own home folder, that holds only the device's worker key.
    pub fn on_another_host(&self, device: &str) -> Self {
        let home = self.home.join(format!("host-{device}"));
        std::fs::create_dir(&home).unwrap();
        std::fs::copy(self.home.join("network.json"), home.join("network.json")).unwrap();
        std::fs::copy(self.home.join(format!("workers/{device}.json")), home.join("id.json")).unwrap();
        Self::new(&home)
    }

    /// Whether the device's worker has noted on disk that it served up to the chain's `time`.
    pub fn has_counted(&self, device: &str, time: i64) -> bool {
        let path = self.home.join(format!("uptime/{device}.json"));
        let saved = if path.exists() { read_json(&path) } else { return false };
        let mut spans =
            saved["leases"].as_object().unwrap().values().flat_map(|spans| spans.as_array().unwrap());
        spans.any(|span| span["end"].as_i64() >= Some(time))
    }

    pub fn worker(&self, device: &str, options: &str) -> Process {
        let mut command = self.command(format!("worker --device {device} {options}").trim());
        Process::spawn(command.env("RUST_LOG", "off"))
    }
}

/// A running `ionet localnet`.
pub struct Network {
    pub file: Value,
    process: Process,
    home: TempDir,
    _machine: Share,
}

impl Network {
    pub fn start(workers: u8) -> Self {
        Self::with(&format!("--workers {workers}"))
    }

    pub fn with(options: &str) -> Self {
        let (machine, home) = (machine(), TempDir::new().unwrap());
        let mut process = Process::spawn(&mut User::new(home.path()).command(&format!("localnet {options}")));
        Self {
            file: process.wait_for_file(&home.path().join("network.json")),
            process,
            home,
            _machine: machine,
        }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A new user with the faucet's usual grant.
    pub fn user(&self, name: &str) -> User {
        let user = self.penniless(name);
        user.run("localnet fund");
        user
    }

    pub fn penniless(&self, name: &str) -> User {
        User::named(self.home.path(), name)
    }

    /// The holder of one of the network's own keys: `authority`, `oracle`, `gateway` or `supplier`.
    pub fn role(&self, name: &str) -> User {
        let user = User {
            key: self.home.path().join(format!("localnet/{name}.json")),
            ..User::new(self.home.path())
        };
        User { address: text(&user.run("wallet show")["address"]).into(), ..user }
    }

    pub fn advance(&self, arguments: &str) -> Value {
        User::new(self.home.path()).run(&format!("localnet advance {arguments}"))
    }

    /// Moves the clock on until every one of the devices can be rented.
    pub fn prove(&self, devices: &[&str]) {
        for _ in 0..30 {
            self.advance("10m");
            let offers = User::new(self.home.path()).run("offers");
            if devices
                .iter()
                .all(|device| offers.as_array().unwrap().iter().any(|offer| offer["device"] == *device))
            {
                return;
            }
        }
        panic!("{devices:?} were not proven in five hours");
    }

    pub fn api(&self, path: &str) -> Value {
        let address = text(&self.file["api_url"]).trim_start_matches("http://").parse().unwrap();
        serde_json::from_str(&get(address, path).unwrap()).unwrap()
    }

    /// Requires the indexer to agree with the chain, and returns the supply.
    pub fn reconciled(&self) -> Value {
        self.advance("0s");
        User::new(self.home.path()).run("supply")
    }

    pub fn interrupt(&mut self) -> ExitStatus {
        self.process.interrupt()
    }
}
