//! A supplier's machine with a real container engine, whose worker and links a test can break.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use ionet_testkit::engine::{BUSYBOX, ScratchEngine};
use ionet_testkit::eventually;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::harness::{Network, Process, User, read_json, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// Bytes wait.
    Stalled,
    /// Connections are dropped.
    Down,
}

/// A TCP proxy.
pub struct Link {
    pub url: String,
    flow: watch::Sender<Flow>,
    _runtime: Runtime,
}

impl Link {
    pub fn to(url: &str) -> Self {
        Self::at(Ipv4Addr::LOCALHOST, url)
    }

    pub fn at(address: Ipv4Addr, url: &str) -> Self {
        let upstream: SocketAddr = url.trim_start_matches("http://").trim_end_matches('/').parse().unwrap();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind((address, 0))).unwrap();
        let (url, flow) =
            (format!("http://{}", listener.local_addr().unwrap()), watch::Sender::new(Flow::Open));
        let flows = flow.clone();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(carry(socket, upstream, flows.subscribe()));
            }
        });
        Self { url, flow, _runtime: runtime }
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }
}

async fn carry(
    mut near: TcpStream,
    upstream: SocketAddr,
    mut flow: watch::Receiver<Flow>,
) -> std::io::Result<()> {
    let mut far = TcpStream::connect(upstream).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
    loop {
        let now = *flow.borrow_and_update();
        tokio::select! {
            biased;
            () = async {}, if now == Flow::Down => return Ok(()),
            _ = flow.changed() => {}
            copied = &mut copy, if now == Flow::Open => return copied.map(drop),
        }
    }
}

pub struct Host {
    worker: Option<Process>,
    pub device: String,
    pub supplier: User,
    /// It holds the worker key alone.
    pub operator: User,
    pub rpc: Link,
    pub engine: ScratchEngine,
}

impl Host {
    /// Returns once it can be rented, at $0.18 an hour and half that for a commitment of two.
    pub fn start(network: &Network) -> Self {
        Self::on(network, "supplier", ScratchEngine::start().unwrap())
    }

    pub fn on(network: &Network, supplier: &str, engine: ScratchEngine) -> Self {
        let supplier = network.user(supplier);
        let device = supplier.register("host", "--price 0.18");
        supplier.run("device price host 0.18 --discounts 2h:50%");
        let (operator, rpc) = (supplier.on_another_host(&device), Link::to(text(&network.file["rpc_url"])));
        let mut file = network.file.clone();
        file["rpc_url"] = rpc.url.clone().into();
        std::fs::write(operator.home.join("network.json"), file.to_string()).unwrap();
        let mut host = Self { worker: None, device, supplier, operator, rpc, engine };
        host.restart();
        network.prove(&[&host.device]);
        host
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.worker = None;
    }

    /// With SIGTERM.
    pub fn terminate(&mut self) {
        let mut worker = self.worker.take().unwrap();
        worker.signal("TERM");
        assert!(worker.0.wait().unwrap().success());
    }

    pub fn restart(&mut self) {
        self.restart_with("");
    }

    /// Its worker opens no port at all, as if it were behind the strictest NAT. The test's store is on loopback.
    pub fn restart_with(&mut self, more_options: &str) {
        self.kill();
        let options = format!(
            "--relay-only --allow-network 127.0.0.1/32 --engine {} {more_options}",
            self.engine.socket().display()
        );
        self.worker = Some(self.operator.worker(&self.device, &options));
    }

    /// The ids of the containers that run a renter's image.
    pub fn containers(&self) -> Vec<String> {
        let listed = self.engine.client(["ps", "--all", "--format", "{{.ID}} {{.Image}}"]).unwrap();
        listed.lines().filter(|line| line.contains(BUSYBOX)).map(Into::into).collect()
    }

    pub fn await_wipe(&self) {
        eventually("the containers are gone", || {
            self.engine.client(["ps", "--all", "--quiet"]).unwrap().trim().is_empty()
        });
    }

    pub fn jobs_folder(&self) -> PathBuf {
        self.operator.home.join("jobs").join(&self.device)
    }

    /// What the worker has on disk, of its latest job.
    pub fn record(&self) -> Value {
        let folders = std::fs::read_dir(self.jobs_folder()).into_iter().flatten();
        let files =
            folders.map(|folder| folder.unwrap().path().join("job.json")).filter(|file| file.exists());
        files
            .map(|file| read_json(&file))
            .max_by_key(|record| record["reserved_at"].as_i64())
            .unwrap_or_default()
    }

    pub fn await_stage(&self, stage: &str) {
        eventually(&format!("the job is {stage}"), || self.record()["status"]["stage"] == stage);
    }
}

/// Writes a job file that runs BusyBox for an hour, with more keys in `rest`.
pub fn job(folder: &Path, rest: &str) -> String {
    let hours = if rest.contains("hours:") { "" } else { "hours: 1\n" };
    std::fs::write(folder.join("job.yaml"), format!("image: {BUSYBOX}\n{hours}{rest}\n")).unwrap();
    folder.join("job.yaml").display().to_string()
}

/// Requires a container to run to its end, and its rental to close.
pub fn run_a_short_job(renter: &User, keys: &str) {
    let file = job(&renter.home, &format!("{keys}\ncommand: echo $((6 * 7))"));
    let output = renter.command(&format!("run {file} --yes")).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout == "42\n" && stderr.contains("has ended: finished"),
        "{stdout}{stderr}"
    );
}

/// A copy of one of the examples. Tests reach no registry, so it names the engine's own BusyBox.
pub fn example(name: &str, folder: &Path) -> String {
    let (from, to) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name), folder.join(name));
    std::fs::create_dir_all(&to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let content = std::fs::read_to_string(entry.path()).unwrap().replace("busybox:1.37", BUSYBOX);
        std::fs::write(to.join(entry.file_name()), content).unwrap();
    }
    to.join("job.yaml").display().to_string()
}

/// The `store` of a job file, with the shell's keys named, so that they go to the host as they are.
pub fn store(url: &str, endpoint: &str) -> String {
    let keys = "access_key: $AWS_ACCESS_KEY_ID, secret_key: $AWS_SECRET_ACCESS_KEY";
    format!("store: {{url: '{url}', endpoint: '{endpoint}', {keys}}}")
}
