//! A job's container in Podman's own terms. Through Docker's API, Podman would give the job the host's proxy
//! variables, and in a user namespace the host's own /sys as well.

use std::collections::BTreeMap;

use bollard::models::ContainerCreateBody;
use serde_json::{Value, json};

const CPU_PERIOD_MICROSECONDS: i64 = 100_000;

/// It carries over every field that [`crate::confinement::job`] sets.
pub(crate) fn spec(name: &str, job: ContainerCreateBody) -> Value {
    let host = job.host_config.unwrap_or_default();
    let shared_with = |mode: &str| json!({"nsmode": "container", "value": mode.strip_prefix("container:")});
    let env: BTreeMap<&str, &str> =
        job.env.iter().flatten().filter_map(|pair| pair.split_once('=')).collect();
    let devices = host.device_requests.into_iter().flatten().flat_map(|request| request.device_ids).flatten();
    let log_bytes = host.log_config.and_then(|log| log.config?.get("max-size")?.parse::<u64>().ok());
    let cpu = host.nano_cpus.map(|nanos| {
        json!({"period": CPU_PERIOD_MICROSECONDS, "quota": nanos / (1_000_000_000 / CPU_PERIOD_MICROSECONDS)})
    });

    let limits = host
        .ulimits
        .iter()
        .flatten()
        .map(|limit| json!({"type": limit.name, "soft": limit.soft, "hard": limit.hard}));

    let mount = |kind: &str, destination: &str, option: &str| {
        let options = [option, "nosuid", "nodev", "noexec"];
        json!({"type": kind, "source": kind, "destination": destination, "options": options})
    };
    // Podman's own /dev/shm is mounted on the host, where a container in a user namespace may leave it behind.
    let mut mounts = vec![mount("tmpfs", "/dev/shm", &format!("size={}", host.shm_size.unwrap_or(0)))];
    if host.userns_mode.is_some() {
        mounts.extend([mount("sysfs", "/sys", "ro"), mount("cgroup", "/sys/fs/cgroup", "ro")]);
    }
    json!({
        "name": name,
        "image": job.image,
        "entrypoint": job.entrypoint,
        "command": job.cmd,
        "user": job.user,
        "volumes": job.volumes.iter().flatten().map(|path| json!({"Dest": path})).collect::<Vec<_>>(),
        "r_limits": limits.collect::<Vec<_>>(),
        "work_dir": job.working_dir,
        "create_working_dir": true,
        "env": env,
        "httpproxy": false,
        "hostname": job.hostname,
        "labels": job.labels,
        "healthconfig": job.healthcheck,
        "init": host.init,
        "cap_drop": host.cap_drop,
        "cap_add": host.cap_add,
        "netns": host.network_mode.as_deref().map(shared_with),
        "userns": host.userns_mode.as_deref().map(shared_with),
        "ipcns": {"nsmode": "none"},
        "mounts": mounts,
        "resource_limits": {
            "memory": {"limit": host.memory, "swap": host.memory_swap},
            "cpu": cpu,
            "pids": {"limit": host.pids_limit},
        },
        "oom_score_adj": host.oom_score_adj,
        "devices": devices.map(|name| json!({"path": name})).collect::<Vec<_>>(),
        "storage_opts": host.storage_opt,
        "log_configuration": {"driver": "k8s-file", "size": log_bytes},
    })
}
