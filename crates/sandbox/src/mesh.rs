//! A WireGuard interface in the holder's network. It is made on the host and then moved there, so its
//! encrypted packets use the host's network, while the job sees only the other nodes.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ionet_job::topology::{INTERFACE, PREFIX_LENGTH, Slot, node_address};
use tokio::task::spawn_blocking;

use crate::engine::Engine;
use crate::network::Holder;
use crate::sandbox::Sandbox;
use crate::tools::{find, run};

const DISCARD_PORT: u16 = 9;
/// With its headers it fills WireGuard's MTU of 1,420, since a path can carry small packets and drop large ones.
pub const PROBE_BYTES: usize = 1_392;

#[derive(Clone)]
struct Tools {
    ip: PathBuf,
    wg: PathBuf,
    /// None where the kernel has WireGuard.
    userspace: Option<PathBuf>,
}

impl Tools {
    fn find() -> Result<Self> {
        static KERNEL_HAS_IT: OnceLock<bool> = OnceLock::new();
        let ip = find("ip").context("`ip` is missing (install iproute2)")?;
        let wg = find("wg").context("`wg` is missing (install wireguard-tools)")?;
        // Only an attempt loads the module.
        let kernel_has_it = KERNEL_HAS_IT.get_or_init(|| {
            let name = format!("ionet{}", std::process::id());
            run(&ip, &["link", "add", &name, "type", "wireguard"], "").is_ok()
                && run(&ip, &["link", "delete", &name], "").is_ok()
        });
        // Debian calls it `wireguard`.
        let userspace = || {
            let found = find("wireguard-go").or_else(|| find("wireguard"));
            found.context("the kernel has no WireGuard (install wireguard-go)")
        };
        Ok(Self { ip, wg, userspace: (!kernel_has_it).then(userspace).transpose()? })
    }

    fn ip(&self, arguments: &str) -> Result<String> {
        run(&self.ip, &arguments.split(' ').collect::<Vec<_>>(), "")
    }
}

pub struct Interface {
    holder: Holder,
    wg: PathBuf,
    /// What `wg` knows it by.
    name: String,
    /// Inside the holder's network.
    prober: UdpSocket,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    /// The public one.
    pub key: String,
    pub port: u16,
    pub peers: Vec<PeerReading>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct PeerReading {
    pub key: String,
    pub endpoint: Option<SocketAddr>,
    pub has_shaken_hands: bool,
    pub received_bytes: u64,
}

impl Engine {
    /// Fails, with the fix, if a job here cannot join a cluster.
    pub async fn check_mesh(&self) -> Result<()> {
        self.0.nft.clone().map_err(|cause| anyhow!(cause))?;
        spawn_blocking(|| Tools::find().map(drop)).await?
    }
}

impl Sandbox {
    /// Finds the interface, or makes it with a new key that is stored nowhere. It listens on `port`, or any free one.
    pub async fn raise_mesh(&self, port: Option<u16>) -> Result<Interface> {
        self.engine.check_mesh().await?;
        let memo = self.memo();
        let _changing = memo.changing.lock().await;
        let holder = self.running_holder().await?.context("the job's network is gone")?;
        let address = node_address(holder.slot.context("the job is not a cluster's")?);
        let (tools, born_as) = (spawn_blocking(Tools::find).await??, self.name_on_host());

        let inside = tools.clone();
        if holder.inside(move || inside.ip(&format!("link show {INTERFACE}"))).await.is_err() {
            let (tools, name, pid) = (tools.clone(), born_as.clone(), holder.pid);
            spawn_blocking(move || create(&tools, &name, port, pid)).await??;
        }
        let inside = tools.clone();
        let prober = holder.inside(move || {
            inside.ip(&format!("address replace {address}/{PREFIX_LENGTH} dev {INTERFACE}"))?;
            inside.ip(&format!("link set {INTERFACE} up"))?;
            let prober = UdpSocket::bind((address, 0))?;
            Ok(prober.set_nonblocking(true).map(|()| prober)?)
        });
        let prober = prober.await?;
        let is_userspace = UnixStream::connect(format!("/var/run/wireguard/{born_as}.sock")).is_ok();
        let name = if is_userspace { born_as } else { INTERFACE.into() };
        Ok(Interface { holder, wg: tools.wg, name, prober })
    }

    /// Frees its port at once. Otherwise it goes with the holder's network, some time after the holder.
    pub(crate) async fn lower_mesh(&self) {
        if let (Ok(Some(holder @ Holder { slot: Some(_), .. })), Some(ip)) =
            (self.running_holder().await, find("ip"))
        {
            holder.inside(move || run(&ip, &["link", "delete", INTERFACE], "")).await.ok();
        }
    }

    /// Within the kernel's 15 letters.
    fn name_on_host(&self) -> String {
        let hash = ionet_job::spec::hash(self.holder.as_bytes());
        format!("ion{:012x}", hash[..6].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

/// The move comes last, so an interface that is found in the holder's network is whole.
fn create(tools: &Tools, name: &str, port: Option<u16>, holder_pid: u32) -> Result<()> {
    // One that a killed worker left half made.
    tools.ip(&format!("link delete {name}")).ok();
    let port = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, port.unwrap_or(0)))
        .and_then(|socket| socket.local_addr())
        .context("the mesh's port is taken")?
        .port();
    match &tools.userspace {
        Some(program) => run(program, &[name], "")?,
        None => tools.ip(&format!("link add {name} type wireguard"))?,
    };
    let finish = || {
        let key = run(&tools.wg, &["genkey"], "")?;
        let set = |file: &str| {
            run(&tools.wg, &["set", name, "listen-port", &port.to_string(), "private-key", file], &key)
        };
        set("/dev/stdin").or_else(|refusal| {
            // Ubuntu's AppArmor lets `wg` read only its own folder.
            let file = tempfile::NamedTempFile::new_in("/etc/wireguard").map_err(|_| refusal)?;
            std::fs::write(&file, &key)?;
            set(&file.path().to_string_lossy())
        })?;
        tools.ip(&format!("link set {name} netns {holder_pid} name {INTERFACE}"))
    };
    finish().map(drop).inspect_err(|_| drop(tools.ip(&format!("link delete {name}"))))
}

impl Interface {
    pub async fn read(&self) -> Result<Reading> {
        parse(&self.wg("show", vec!["dump".into()]).await?).context("`wg show` cannot be understood")
    }

    /// Lets the holder of `key` speak for that node's address, and no other.
    pub async fn set_peer(&self, key: &str, slot: Slot, endpoint: SocketAddr) -> Result<()> {
        ensure!(
            BASE64_STANDARD.decode(key).is_ok_and(|bytes| bytes.len() == 32),
            "a peer's key is not WireGuard's"
        );
        let (endpoint, address) = (endpoint.to_string(), format!("{}/32", node_address(slot)));
        let arguments = ["peer", key, "endpoint", &endpoint, "allowed-ips", &address];
        self.wg("set", arguments.map(String::from).into()).await.map(drop)
    }

    pub async fn remove_peer(&self, peer: &PeerReading) -> Result<()> {
        self.wg("set", ["peer", &peer.key, "remove"].map(String::from).into()).await.map(drop)
    }

    /// Sends a packet that starts a handshake, or shows the node that the link works.
    pub fn probe(&self, slot: Slot) {
        self.prober.send_to(&[0; PROBE_BYTES], (node_address(slot), DISCARD_PORT)).ok();
    }

    async fn wg(&self, verb: &'static str, rest: Vec<String>) -> Result<String> {
        let (wg, name) = (self.wg.clone(), self.name.clone());
        let call = move || {
            let arguments: Vec<&str> =
                [verb, &name].into_iter().chain(rest.iter().map(String::as_str)).collect();
            run(&wg, &arguments, "")
        };
        self.holder.inside(call).await
    }
}

fn parse(dump: &str) -> Option<Reading> {
    let mut rows = dump.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let [_, key, port, ..] = rows.next()?[..] else { return None };
    let peer = |row: Vec<&str>| {
        let [key, _, endpoint, _, handshake, received, ..] = row[..] else { return None };
        Some(PeerReading {
            key: key.into(),
            endpoint: endpoint.parse().ok(),
            has_shaken_hands: handshake != "0",
            received_bytes: received.parse().ok()?,
        })
    };
    Some(Reading { key: key.into(), port: port.parse().ok()?, peers: rows.map(peer).collect::<Option<_>>()? })
}
