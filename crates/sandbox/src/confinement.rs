//! The two containers, as the engine is asked for them. Nothing in a workload can loosen these.

use std::fs;

use anyhow::{Result, ensure};
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use ionet_job::topology::{Slot, node_address, node_name};

use crate::api::{Container, Labels};
use crate::engine::{JobRoot, Kind, Shared};
use crate::{Card, gpus, limits};

/// The 1 is the version of how a sandbox is laid out in an engine.
pub(crate) const OWNER: &str = "ionet.1.owner";
pub(crate) const NAME: &str = "ionet.1.name";
pub(crate) const ROLE: &str = "ionet.1.role";
pub(crate) const DISK_BYTES: &str = "ionet.1.disk-bytes";
pub(crate) const PRIVATE_IMAGE: &str = "ionet.1.private-image";
pub(crate) const SLOT: &str = "ionet.1.slot";
pub(crate) const CARDS: &str = "ionet.1.cards";
pub(crate) const VOLUME: &str = "ionet.1.volume";
const OWN_USERS: &str = "ionet.1.own-users";
pub(crate) const REASON: &str = "ionet.1.reason";

pub(crate) const HOLDER_IMAGE: &str = "localhost/ionet/holder:1";
/// How much of a job's log is kept, as it is stored.
pub const LOG_BYTES: u64 = 1 << 30;
const DOCKER_LOG_FILES: u64 = 16;
/// Podman drops a log that reaches its size, so one that this process trims gets a size that none reaches.
const UNREACHABLE_BYTES: u64 = 1 << 50;
/// A job's users on the host. The range is above all that systemd and `useradd` hand out.
const FIRST_HOST_ID: u32 = 0x7000_0000;
const ID_COUNT: u32 = 1 << 27;
const HOSTNAME: &str = "node";
const MIN_MEMORY_BYTES: u64 = 16 << 20;
/// What package managers, `sudo` and sshd need.
const CAPABILITIES: [&str; 10] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
    "SYS_CHROOT",
];

#[derive(Clone, Default)]
pub struct Workload {
    pub image: String,
    /// Replaces the image's entrypoint and command, unless it is empty.
    pub command: Vec<String>,
    /// They follow `command`, or else the image's entrypoint.
    pub args: Vec<String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    /// A folder in the container that the host can read and write directly.
    pub volume: Option<String>,
    pub env: Vec<(String, String)>,
    pub gpus: Vec<Card>,
    pub graphics: bool,
    pub cpus: Option<u32>,
    /// Shared memory counts towards it.
    pub memory_bytes: u64,
    pub shared_memory_bytes: u64,
    pub disk_bytes: u64,
    /// It was pulled with a login, so it goes with the sandbox.
    pub private_image: bool,
    pub place: Option<Place>,
}

/// In a cluster.
#[derive(Clone, Copy)]
pub struct Place {
    pub slot: Slot,
    /// How many slots the cluster has.
    pub slots: Slot,
}

fn hostname(place: Option<Place>) -> String {
    place.map_or(HOSTNAME.into(), |place| node_name(place.slot))
}

pub(crate) fn holder(mut labels: Labels, engine: &Shared, place: Option<Place>) -> ContainerCreateBody {
    let (has_network, has_own_users) = (engine.nft.is_ok(), engine.job_root == JobRoot::MappedOnRequest);
    let ids = format!("0:{FIRST_HOST_ID}:{ID_COUNT}");
    labels.extend(has_own_users.then(|| (OWN_USERS.into(), ids.clone())));
    labels.extend(place.map(|place| (SLOT.into(), place.slot.to_string())));
    let entry = |slot| format!("{}:{}", node_name(slot), node_address(slot));
    ContainerCreateBody {
        image: Some(HOLDER_IMAGE.into()),
        cmd: Some(vec!["/bin/sleep".into(), i32::MAX.to_string()]),
        hostname: Some(hostname(place)),
        user: Some("65534:65534".into()),
        labels: Some(labels),
        // As process 1, `sleep` ignores any other.
        stop_signal: Some("SIGKILL".into()),
        host_config: Some(HostConfig {
            network_mode: Some(if has_network { "bridge" } else { "none" }.into()),
            // With every id given, `auto` needs nothing in /etc/subuid.
            userns_mode: has_own_users
                .then(|| format!("auto:size={ID_COUNT},uidmapping={ids},gidmapping={ids}")),
            ipc_mode: Some("none".into()),
            extra_hosts: place.map(|place| (0..place.slots).map(entry).collect()),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub(crate) fn check(workload: &Workload) -> Result<()> {
    // To an engine, zero means no limit.
    ensure!(
        workload.memory_bytes >= MIN_MEMORY_BYTES,
        "a job needs {} MiB of memory",
        MIN_MEMORY_BYTES >> 20
    );
    ensure!(workload.cpus != Some(0), "a job needs a CPU");
    Ok(())
}

/// A field that is added here must be added to [`crate::podman::spec`] too.
pub(crate) fn job(
    workload: &Workload,
    image: &str,
    holder: &Container,
    mut labels: Labels,
    engine: &Shared,
) -> Result<ContainerCreateBody> {
    let (kind, holders) = (engine.kind, format!("container:{}", holder.id));
    labels.insert(DISK_BYTES.into(), workload.disk_bytes.to_string());
    labels.extend(workload.volume.clone().map(|path| (VOLUME.into(), path)));
    labels.extend((!workload.gpus.is_empty()).then(|| (CARDS.into(), gpus::uuids(&workload.gpus))));
    let grant = gpus::grant(workload, engine)?;
    let memory = Some(workload.memory_bytes.try_into()?);
    Ok(ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(workload.command.clone()).filter(|command| !command.is_empty()),
        cmd: Some(workload.args.clone()).filter(|args| !args.is_empty()),
        user: workload.user.clone(),
        volumes: workload.volume.clone().map(|path| vec![path]),
        working_dir: workload.workdir.clone(),
        env: Some(grant.env),
        // Docker gives it the holder's, and refuses another.
        hostname: (kind != Kind::Docker).then(|| hostname(workload.place)),
        labels: Some(labels),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        host_config: Some(HostConfig {
            userns_mode: holder.label(OWN_USERS).map(|_| holders.clone()),
            network_mode: Some(holders),
            cap_add: Some(CAPABILITIES.map(String::from).into()),
            ipc_mode: Some("private".into()),
            init: Some(true),
            memory,
            memory_swap: memory,
            shm_size: Some(workload.shared_memory_bytes.try_into()?),
            nano_cpus: workload.cpus.map(|cpus| i64::from(cpus) * 1_000_000_000),
            pids_limit: Some(process_limit(workload.memory_bytes).try_into()?),
            // When the host itself runs out of memory, the job goes before the worker.
            oom_score_adj: Some(500),
            device_requests: grant.requests,
            devices: grant.nodes,
            ulimits: Some(limits::for_job(engine.process, workload.memory_bytes)),
            log_config: Some(log(engine)),
            // `sudo` may work: it gains no more than a job that asks to be root has from the start.
            cap_drop: Some(vec!["ALL".into()]),
            ..Default::default()
        }),
        ..Default::default()
    })
}

/// Podman's `json-file` keeps any byte. Docker's does not, and its `local` does.
fn log(engine: &Shared) -> HostConfigLogConfig {
    let (driver, file_bytes) = match engine.kind {
        Kind::Docker => ("local", LOG_BYTES / DOCKER_LOG_FILES),
        Kind::Podman { .. } if engine.sees_processes => ("json-file", UNREACHABLE_BYTES),
        Kind::Podman { .. } => ("json-file", LOG_BYTES),
    };
    let mut options = Labels::from([("max-size".into(), file_bytes.to_string())]);
    if engine.kind == Kind::Docker {
        options
            .extend([("max-file".into(), DOCKER_LOG_FILES.to_string()), ("compress".into(), "false".into())]);
    }
    HostConfigLogConfig { typ: Some(driver.into()), config: Some(options) }
}

/// A process or thread for each MiB, and at most half of all that the kernel can number.
fn process_limit(memory_bytes: u64) -> u64 {
    let numbers =
        fs::read_to_string("/proc/sys/kernel/pid_max").ok().and_then(|text| text.trim().parse().ok());
    (memory_bytes >> 20).max(256).min(numbers.unwrap_or(32_768u64) / 2)
}
