//! The job file. docs/reference/job-file.md is its reference.

mod cluster;
mod node;
mod paths;
mod remote;
mod renter;
mod sent;
mod store;
mod unattended;
mod values;
mod variables;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use ionet_support::printable::is_unprintable;
use ionet_support::secrets;
use node::{Fault, Fields, Node, Value, no_advice};
pub use remote::{HubPath, Origin, RemoteInput};
use renter::{Files, Renter};
pub use sent::SentJob;
pub use values::name as parse_name;
use variables::Names;

use crate::spec::{self, Endpoint, Login, Spec, Store, StoreKeys};
use crate::topology::{RAY_CLIENT_PORT, RAY_DASHBOARD_PORT};

const KEYS: &[&str] = &[
    "image",
    "hours",
    "name",
    "registry",
    "command",
    "args",
    "user",
    "graphics",
    "workdir",
    "env",
    "secrets",
    "ports",
    "shared_memory",
    "disk",
    "grace",
    "idle",
    "restart",
    "retries",
    "volume",
    "inputs",
    "outputs",
    "store",
    "machine",
    "nodes",
    "gpus",
    "ray",
    "heal",
    "state",
    "commit",
    "budget",
    "max_price",
    "pay_in",
    "version",
];
const MAX_FORWARDS: usize = 64;

#[derive(Clone, PartialEq, Eq)]
pub struct Job {
    pub name: Option<String>,
    /// A filter of `ionet offers`, unparsed. It may be empty.
    pub machine: String,
    pub size: Size,
    pub hours: u32,
    pub commit: bool,
    /// The most that the whole booking may cost with its fees, in millionths of a dollar.
    pub budget: Option<u64>,
    /// In millionths of a dollar a processor-hour.
    pub max_price: Option<u64>,
    pub pay_in: String,
    /// The ports that the renter's machine gets while it is attached.
    pub forwards: Vec<u16>,
    pub public_ports: Vec<u16>,
    pub inputs: Vec<Input>,
    /// The inputs that the node fetches.
    pub remote_inputs: Vec<RemoteInput>,
    /// How many more machines may be booked, should the job's own be lost.
    pub retries: u32,
    /// The renter's variables (as `$NAME`) and files whose content the host will get, for a plan to show.
    pub secret_sources: Vec<String>,
    /// The store's keys, if the file does not name them. No host may get these, so the spec's are empty.
    pub shell_keys: Option<StoreKeys>,
    /// With no salt and no endpoints yet.
    pub spec: Spec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Nodes(u16),
    /// On the fewest hosts that hold them.
    Gpus(u16),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// A file or folder of the renter's. The links on the way to it are resolved, and it may be one itself.
    pub from: PathBuf,
    /// The absolute path that it has in the container.
    pub to: String,
}

#[derive(Debug, thiserror::Error)]
pub struct JobFileError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for JobFileError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        // The cause quotes the file, which may hold a secret and must not steer a terminal.
        let cause = secrets::hide_typed(&self.cause).replace(is_unprintable, "?");
        write!(formatter, "{}{line}: {cause}", self.path.display())
    }
}

impl Job {
    pub fn read(path: &Path) -> Result<Self, JobFileError> {
        Self::read_with(path, &|name| std::env::var(name).ok())
    }

    /// Its store as the renter reaches it, with the keys that no host gets.
    pub fn own_store(&self) -> Option<Store> {
        with_own_keys(&self.spec.store, &self.shell_keys)
    }

    /// Sets variables in place of the file's, be those under `env` or `secrets`.
    pub fn set_variables(&mut self, variables: &BTreeMap<String, String>) -> Result<(), spec::SpecError> {
        self.spec.secrets.retain(|name, _| !variables.contains_key(name));
        self.spec.env.extend(variables.clone());
        Spec::from_json(self.spec.to_json().as_bytes()).map(drop)
    }

    /// Reads it with these variables in place of the process's.
    pub fn read_with(path: &Path, variables: &dyn Fn(&str) -> Option<String>) -> Result<Self, JobFileError> {
        let read = || {
            let root = yaml::parse(&ionet_support::read(path).map_err(Fault::anywhere)?)?;
            Self::from_yaml(&root, &Renter::new(Files::Beside(path.parent().unwrap_or(path)), variables))
        };
        read().map_err(|Fault { line, cause }| JobFileError { path: path.into(), line, cause })
    }

    fn from_yaml(root: &Node, renter: &Renter) -> Result<Self, Fault> {
        check_version(root)?;
        let (fields, mut names) = (root.fields(KEYS, advise)?, Names::default());
        let workdir = fields.parse("workdir", |typed| paths::in_container(typed, None))?;
        let outputs = fields.read("outputs", |node| paths::outputs(node, workdir.as_deref()))?;
        let outputs = outputs.unwrap_or_default();
        let volume = fields.read("volume", |node| paths::volume(node, workdir.as_deref()))?;
        let (mut forwards, public_ports) = fields.read("ports", ports)?.unwrap_or_default();
        let machine = fields.read("machine", machine)?.unwrap_or_default();
        let (size, cluster) = cluster::read(&fields, workdir.as_deref(), &machine)?;
        let has_state = cluster.as_ref().is_some_and(|cluster| cluster.state.is_some());
        if cluster.as_ref().is_some_and(|cluster| cluster.ray) {
            let of_ray = [RAY_DASHBOARD_PORT, RAY_CLIENT_PORT];
            forwards.retain(|port| !of_ray.contains(port));
            forwards.extend(of_ray);
        }
        let store = fields.read("store", |node| match outputs.as_slice() {
            [] if !has_state && volume.is_none() => {
                Err(node.fault("it would get nothing; list the files to keep under `outputs`"))
            }
            _ => store::read(node, renter),
        })?;
        let (store, shell_keys) = store.unzip();
        let shell_keys = shell_keys.flatten();
        // An input may be in the job's own store, which its keys then open.
        let own_store = with_own_keys(&store, &shell_keys);
        let inputs = fields
            .read("inputs", |node| paths::inputs(node, workdir.as_deref(), own_store.as_ref(), renter))?;
        let (inputs, remote_inputs) = inputs.unwrap_or_default();
        let (restart, retries) = unattended::restarts(&fields)?;
        let (command, args) = program(&fields)?;
        let spec = Spec {
            version: spec::VERSION,
            salt: [0; 32],
            image: fields.require("image", |node| node.parse(values::image))?,
            registry: fields.read("registry", |node| login(node, renter))?,
            command,
            args,
            user: fields.parse("user", values::name)?,
            graphics: fields.parse("graphics", values::flag)?.unwrap_or(false),
            workdir,
            env: fields.read("env", |node| names.env(node))?.unwrap_or_default(),
            secrets: fields.read("secrets", |node| names.secrets(node, renter))?.unwrap_or_default(),
            shared_memory_bytes: fields.parse("shared_memory", values::size)?,
            disk_bytes: fields.parse("disk", values::size)?,
            grace_seconds: fields.parse("grace", values::grace)?,
            idle_seconds: fields.parse("idle", unattended::idle)?,
            restart,
            volume,
            has_downloads: !remote_inputs.is_empty(),
            has_inputs: !inputs.is_empty(),
            store,
            outputs,
            endpoints: Vec::new(),
            cluster,
        };
        fields.read("state", |node| match spec.store {
            None => Err(node.fault("it needs a `store` to be saved in")),
            Some(_) => Ok(()),
        })?;
        check_as_a_node_would(&spec, &public_ports)?;
        Ok(Self {
            name: fields.parse("name", values::name)?,
            machine,
            size,
            hours: fields.require("hours", |node| node.parse(values::hours))?,
            commit: fields.parse("commit", values::flag)?.unwrap_or(false),
            budget: fields.parse("budget", values::dollars)?,
            max_price: fields.parse("max_price", values::dollars)?,
            pay_in: fields.parse("pay_in", values::name)?.unwrap_or_else(|| "usdc".into()),
            forwards,
            public_ports,
            inputs,
            remote_inputs,
            retries,
            secret_sources: renter.secret_sources(),
            shell_keys,
            spec,
        })
    }
}

fn with_own_keys(store: &Option<Store>, shell_keys: &Option<StoreKeys>) -> Option<Store> {
    let store = store.clone()?;
    Some(shell_keys.clone().into_iter().fold(store, Store::with_keys))
}

/// Comes first, since a later version's keys would be unknown here.
fn check_version(root: &Node) -> Result<(), Fault> {
    let Value::Map(pairs) = &root.value else { return Ok(()) };
    let version =
        pairs.iter().find(|(key, _)| key.text().is_ok_and(|key| key.eq_ignore_ascii_case("version")));
    version.map_or(Ok(()), |(_, version)| version.parse(values::version))
}

fn check_as_a_node_would(spec: &Spec, public_ports: &[u16]) -> Result<(), Fault> {
    let endpoints = public_ports.iter().map(|&port| Endpoint { port, key_sha256: [0; 32] }).collect();
    let json = Spec { endpoints, ..spec.clone() }.to_json();
    Spec::from_json(json.as_bytes()).map(drop).map_err(Fault::anywhere)
}

/// For the keys that other tools have, in lower case and without separators.
fn advise(key: &str) -> Option<&'static str> {
    Some(match key {
        "privileged" | "capadd" | "capabilities" | "securityopt" | "securitycontext" | "devices" | "pid"
        | "hostpid" | "userns" | "usernsmode" | "sysctls" | "ulimits" | "runtime" | "cgroupparent" => {
            "a job cannot loosen its confinement"
        }
        "volumes" | "mount" | "mounts" | "binds" | "volumesfrom" => {
            "a job cannot loosen its confinement; keep a folder with `volume`, and move files with `inputs` and `outputs`"
        }
        "services" => {
            "this is a Compose file. A job is one service: put its `image` and `command` at the top, and add `hours`"
        }
        "autostop" | "idleminutes" | "idletimeout" | "inactivityduration" => "did you mean `idle`?",
        "retry" | "maxretries" | "backofflimit" => "did you mean `retries`?",
        "net" | "network" | "networks" | "networkmode" | "hostnetwork" | "extrahosts" | "dns" => {
            "a job cannot loosen its confinement; reach it through `ports`"
        }
        "ipc" | "hostipc" => "a job cannot loosen its confinement; set `shared_memory`",
        "gpu" | "vram" | "country" | "resources" | "accelerators" => {
            "choose hardware with a filter, like `machine: gpu=h100 gpus>=8`"
        }
        "cmd" | "run" | "entrypoint" | "script" => "did you mean `command`?",
        "environment" | "variables" => "did you mean `env`?",
        "shm" | "shmsize" => "did you mean `shared_memory`?",
        "cwd" | "workingdir" | "workingdirectory" => "did you mean `workdir`?",
        "duration" | "time" | "timeout" => "did you mean `hours`?",
        "replicas" | "numnodes" | "nnodes" | "workers" | "machines" => "did you mean `nodes`?",
        "checkpoint" | "checkpoints" => "did you mean `state`?",
        "stopgraceperiod" | "terminationgraceperiodseconds" => "did you mean `grace`?",
        "price" => "did you mean `max_price`?",
        _ => return None,
    })
}

/// The `command` and the `args`.
fn program(fields: &Fields) -> Result<(Vec<String>, Vec<String>), Fault> {
    let words =
        |list: &[Node]| list.iter().map(|word| word.text().map(String::from)).collect::<Result<Vec<_>, _>>();
    let args = fields.read("args", |node| match &node.value {
        Value::List(list) => words(list),
        _ => shlex::split(node.text()?).ok_or_else(|| node.fault("a quote in it is not closed")),
    })?;
    let command = fields.read("command", |node| match &node.value {
        Value::List(list) => {
            let words = words(list)?;
            match words.first().filter(|first| first.contains(' ') && !first.starts_with(['/', '.'])) {
                Some(first) => Err(node.fault(format!(
                    "a list is one program and its arguments, and `{first}` names no program; \
                     for a shell's commands, write one string, like `a && b`"
                ))),
                None => Ok(words),
            }
        }
        _ if args.is_some() => {
            Err(node.fault("a string goes to a shell, which takes no `args`; put them in it"))
        }
        _ => Ok(["/bin/sh", "-c", node.text()?].map(String::from).into()),
    })?;
    Ok((command.unwrap_or_default(), args.unwrap_or_default()))
}

fn machine(node: &Node) -> Result<String, Fault> {
    let terms: Result<Vec<&str>, _> = node.items().iter().map(Node::text).collect();
    let terms = terms.map_err(|_| node.fault("write a filter of `ionet offers`, like `gpu=h100 gpus>=8`"))?;
    Ok(terms.join(" ").trim().into())
}

fn login(node: &Node, renter: &Renter) -> Result<Login, Fault> {
    let fields = node.fields(&["username", "password"], no_advice)?;
    // A name is taken as typed, since NVIDIA's registry has everyone log in as `$oauthtoken`.
    let username =
        |node: &Node| if node.is_map() { renter.secret(node) } else { node.text().map(Into::into) };
    Ok(Login {
        username: fields.require("username", username)?,
        password: fields.require("password", |node| renter.secret(node))?,
    })
}

/// The forwarded ports and the public ones.
fn ports(node: &Node) -> Result<(Vec<u16>, Vec<u16>), Fault> {
    let (mut forwards, mut public) = (Vec::new(), Vec::new());
    for item in node.items() {
        let (port, is_public) = if item.is_map() {
            let fields = item.fields(&["port", "public"], no_advice)?;
            (fields.require("port", |node| node.parse(values::port))?, fields.parse("public", values::flag)?)
        } else {
            (item.parse(values::port)?, None)
        };
        let (list, limit, kind) = match is_public {
            Some(true) => (&mut public, spec::MAX_ENDPOINTS, "public"),
            _ => (&mut forwards, MAX_FORWARDS, "forwarded"),
        };
        if list.contains(&port) {
            return Err(item.fault(format!("{port} is listed twice")));
        }
        if list.len() == limit {
            return Err(item.fault(format!("a job may have {limit} {kind} ports")));
        }
        list.push(port);
    }
    Ok((forwards, public))
}
