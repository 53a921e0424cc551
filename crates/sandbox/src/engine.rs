//! Finding an engine, and what it can do.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use bollard::models::SystemInfo;
use ipnet::IpNet;

use crate::api::{Api, plainly};
use crate::confinement::{NAME, OWNER};
use crate::processes::Process;
use crate::sandbox::{Memo, Sandbox};
use crate::{disk, gpus, tools};

const HOW_TO_START: &str = "Install Docker or Podman, start it (`systemctl start docker`, or \
    `systemctl start podman.socket`), and run this as root";

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Or else `DOCKER_HOST`, and then the usual sockets of Docker and Podman.
    pub socket: Option<PathBuf>,
    /// Only this owner's sandboxes are listed or touched.
    pub owner: String,
    /// Private ranges that the host's operator opens, for a store or a registry on their network.
    pub allowed_networks: Vec<IpNet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub memory_bytes: u64,
    /// Free in the engine's store.
    pub disk_bytes: u64,
    pub cpus: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Docker,
    Podman { version: (u32, u32) },
}

/// Who a job's root is on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobRoot {
    /// Nobody, since each sandbox asks for a user namespace. Only Podman takes that request.
    MappedOnRequest,
    /// Nobody, since Docker runs with `userns-remap`.
    MappedByEngine,
    /// The host's root, or the user who runs a rootless engine.
    EnginesUser,
}

#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub api: Api,
    pub kind: Kind,
    pub settings: Settings,
    pub store: PathBuf,
    pub job_root: JobRoot,
    pub process: Option<Process>,
    pub cdi_names: Vec<String>,
    /// Whether this process is root on the engine's machine, and so can open its processes and files.
    pub sees_processes: bool,
    /// The `nft` program, or why jobs' traffic cannot be filtered.
    pub nft: Result<PathBuf, &'static str>,
    pub memos: Mutex<HashMap<String, Arc<Memo>>>,
}

impl Engine {
    pub async fn connect(settings: Settings) -> Result<Self> {
        let (api, engine_pid) = reach(&sockets(&settings)?).await?;
        let (version, info) = tokio::try_join!(api.docker.version(), api.docker.info()).map_err(plainly)?;
        let is_podman = version.components.iter().flatten().any(|part| part.name.starts_with("Podman"));
        let kind = match version.version.filter(|_| is_podman) {
            Some(text) => Kind::Podman { version: major_and_minor(&text) },
            None => Kind::Docker,
        };
        require_limits(&info)?;
        let is_elsewhere = engine_pid == 0 || info.operating_system.as_deref() == Some("Docker Desktop");
        let is_root = rustix::process::geteuid().is_root();
        let sees_processes = is_root && !is_elsewhere;
        let nft = if !is_root {
            Err("the worker is not root")
        } else if is_elsewhere {
            Err("the engine's processes cannot be seen from here, as with Docker Desktop")
        } else {
            tools::find("nft").ok_or("`nft` is missing (install nftables)")
        };
        let engine = Self(Arc::new(Shared {
            api,
            kind,
            settings,
            job_root: job_root(kind, &info, sees_processes),
            process: (!is_elsewhere).then_some(Process(engine_pid)),
            cdi_names: gpus::cdi_names(&info),
            store: store(&info),
            sees_processes,
            nft,
            memos: Mutex::default(),
        }));
        engine.provide_holder_image().await?;
        Ok(engine)
    }

    /// Why jobs get no network here, if they get none.
    pub fn limitation(&self) -> Option<String> {
        let cause = self.0.nft.as_ref().err()?;
        Some(format!("jobs get no network, since their traffic cannot be filtered: {cause}"))
    }

    /// Whether a job's root is a user who owns nothing on the host.
    pub fn isolates_root(&self) -> bool {
        self.0.job_root != JobRoot::EnginesUser
    }

    /// Fails, naming `what`, unless this process can open a job's files and processes.
    pub fn require_root(&self, what: &str) -> Result<()> {
        ensure!(self.0.sees_processes, "{what} takes a worker that is root, on its engine's own machine");
        Ok(())
    }

    pub async fn capacity(&self) -> Result<Capacity> {
        let info = self.0.api.docker.info().await.map_err(plainly)?;
        Ok(Capacity {
            memory_bytes: info.mem_total.context("the engine does not give its memory")?.try_into()?,
            disk_bytes: disk::space(&self.0.store)?.free,
            cpus: info.ncpu.context("the engine does not count its CPUs")?.try_into()?,
        })
    }

    /// A handle. Nothing need exist.
    pub fn sandbox(&self, name: &str) -> Sandbox {
        Sandbox::new(self.clone(), name)
    }

    /// The names of this owner's sandboxes, in any state, the half-made too.
    pub async fn sandboxes(&self) -> Result<Vec<String>> {
        let owner = &self.0.settings.owner;
        let listed = self.0.api.list(&[format!("{OWNER}={owner}")]).await?;
        // An engine takes an empty value in a filter for any value.
        let own =
            listed.into_iter().filter_map(|row| row.labels).filter(|labels| labels.get(OWNER) == Some(owner));
        let names: BTreeSet<String> = own.filter_map(|mut labels| labels.remove(NAME)).collect();
        Ok(names.into_iter().collect())
    }
}

fn sockets(settings: &Settings) -> Result<Vec<PathBuf>> {
    if let Some(socket) = &settings.socket {
        return Ok(vec![socket.clone()]);
    }
    if let Some(host) = env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()) {
        let path = host.strip_prefix("unix://");
        let path =
            path.with_context(|| format!("DOCKER_HOST is {host}, but only a unix:// socket will do"))?;
        return Ok(vec![path.into()]);
    }
    let mut sockets = vec!["/var/run/docker.sock".into(), "/run/podman/podman.sock".into()];
    if let Some(folder) = env::var_os("XDG_RUNTIME_DIR") {
        sockets.extend(["docker.sock", "podman/podman.sock"].map(|name| Path::new(&folder).join(name)));
    }
    Ok(sockets)
}

/// The first socket that answers, and the process behind it, which is 0 if it cannot be seen.
async fn reach(sockets: &[PathBuf]) -> Result<(Api, i32)> {
    let mut tried = Vec::new();
    for socket in sockets {
        match tokio::net::UnixStream::connect(socket).await {
            Ok(stream) => return Ok((Api::new(socket)?, stream.peer_cred()?.pid().unwrap_or(0))),
            Err(error) => tried.push(format!("{}: {}", socket.display(), error.kind())),
        }
    }
    bail!("no container engine answers ({}). {HOW_TO_START}", tried.join("; "))
}

/// Where containers write. With containerd's image store that is containerd's own folder, unless Docker runs it.
fn store(info: &SystemInfo) -> PathBuf {
    let uses_containerd =
        info.driver_status.iter().flatten().flatten().any(|word| word.starts_with("io.containerd."));
    let address = info.containerd.as_ref().and_then(|containerd| containerd.address.as_deref());
    if !uses_containerd || address.is_some_and(|address| address.contains("/docker/containerd/")) {
        return info.docker_root_dir.as_deref().unwrap_or("/").into();
    }
    let config = fs::read_to_string("/etc/containerd/config.toml").unwrap_or_default();
    let mut top = config.lines().map(str::trim).take_while(|line| !line.starts_with('['));
    let root = top.find_map(|line| {
        line.strip_prefix("root")?.trim_start().strip_prefix('=')?.split(['"', '\'']).nth(1)
    });
    root.unwrap_or("/var/lib/containerd").into()
}

fn has_security_option(info: &SystemInfo, name: &str) -> bool {
    info.security_options.iter().flatten().any(|option| option.strip_prefix("name=") == Some(name))
}

fn job_root(kind: Kind, info: &SystemInfo, sees_processes: bool) -> JobRoot {
    let kernel_has_namespaces =
        fs::read_to_string("/proc/sys/user/max_user_namespaces").is_ok_and(|most| most.trim() != "0");
    match kind {
        _ if has_security_option(info, "rootless") => JobRoot::EnginesUser,
        Kind::Docker if has_security_option(info, "userns") => JobRoot::MappedByEngine,
        Kind::Podman { .. } if kernel_has_namespaces && sees_processes => JobRoot::MappedOnRequest,
        _ => JobRoot::EnginesUser,
    }
}

/// An engine that cannot apply a limit drops it with a warning, and starts the container all the same.
fn require_limits(info: &SystemInfo) -> Result<()> {
    let is_rootless = has_security_option(info, "rootless");
    let has_v2 = info.cgroup_version.is_some_and(|version| version.as_ref() == "2");
    ensure!(
        info.memory_limit == Some(true) && info.pids_limit == Some(true) && (has_v2 || !is_rootless),
        "this container engine cannot limit memory and processes. Run it as root, with those cgroup controllers on"
    );
    Ok(())
}

fn major_and_minor(version: &str) -> (u32, u32) {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
