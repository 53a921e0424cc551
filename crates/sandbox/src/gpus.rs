//! Giving a job its own cards, and no others.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use bollard::models::{DeviceMapping, DeviceRequest, SystemInfo};

use crate::confinement::{CARDS, OWNER, Workload};
use crate::engine::{Engine, Kind, Shared};

/// Before this, Podman accepts a device request and ignores it.
const PODMAN_WITH_GPUS: (u32, u32) = (5, 4);
const SELECTOR: &str = "NVIDIA_VISIBLE_DEVICES";
const SHARED_NODES: [&str; 4] = ["nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub uuid: String,
    /// The number of its file in /dev. WSL2 has none.
    pub minor: Option<u32>,
}

impl Card {
    fn cdi_name(&self) -> String {
        format!("nvidia.com/gpu={}", self.uuid)
    }
}

/// What the container is made with.
#[derive(Default)]
pub(crate) struct Grant {
    pub requests: Option<Vec<DeviceRequest>>,
    pub nodes: Option<Vec<DeviceMapping>>,
    pub env: Vec<String>,
}

/// The devices that Docker has found in the host's CDI files.
pub(crate) fn cdi_names(info: &SystemInfo) -> Vec<String> {
    info.discovered_devices.iter().flatten().filter_map(|device| device.id.clone()).collect()
}

pub(crate) fn uuids(cards: &[Card]) -> String {
    Vec::from_iter(cards.iter().map(|card| card.uuid.as_str())).join(",")
}

pub(crate) fn grant(workload: &Workload, engine: &Shared) -> Result<Grant> {
    let mut grant = request(&workload.gpus, engine.kind, &engine.cdi_names)?;
    let mut usual = Vec::new();
    if !workload.gpus.is_empty() {
        // Under an engine's seccomp profile, NCCL 2.24 to 2.26 would fail to allocate.
        usual.push(("NCCL_CUMEM_HOST_ENABLE", "0"));
        usual.extend(
            workload
                .graphics
                .then_some(("NVIDIA_DRIVER_CAPABILITIES", "compute,utility,graphics,video,display")),
        );
    }
    usual.retain(|(name, _)| workload.env.iter().all(|(own, _)| own != name));
    let own =
        workload.env.iter().filter(|(name, _)| name != SELECTOR).map(|(name, value)| (&**name, &**value));
    grant.env.extend(own.chain(usual).map(|(name, value)| format!("{name}={value}")));
    Ok(grant)
}

/// Where NVIDIA's runtime is the default, it hands out the GPUs that an image's own selector names. So that is always set.
fn request(cards: &[Card], kind: Kind, cdi_names: &[String]) -> Result<Grant> {
    let none = vec![format!("{SELECTOR}=void")];
    let request = |driver: &str, ids: Vec<String>, capabilities| {
        Some(vec![DeviceRequest {
            driver: Some(driver.into()),
            device_ids: Some(ids),
            capabilities,
            ..Default::default()
        }])
    };
    match kind {
        _ if cards.is_empty() => Ok(Grant { env: none, ..Grant::default() }),
        Kind::Podman { version: version @ (major, minor) } if version < PODMAN_WITH_GPUS => {
            let (new_major, new_minor) = PODMAN_WITH_GPUS;
            bail!(
                "Podman {major}.{minor} cannot give a job GPUs: the host needs {new_major}.{new_minor}, or Docker"
            )
        }
        Kind::Docker if !cards.iter().all(|card| cdi_names.contains(&card.cdi_name())) => {
            // NVIDIA's hook opens devices behind the engine's back, and systemd closes those at its next reload.
            let own = cards.iter().filter_map(|card| Some(format!("nvidia{}", card.minor?)));
            let paths = own.chain(SHARED_NODES.map(String::from)).map(|name| format!("/dev/{name}"));
            let node = |path: String| DeviceMapping {
                path_on_host: Some(path.clone()),
                path_in_container: Some(path),
                cgroup_permissions: Some("rw".into()),
            };
            let ids = cards.iter().map(|card| card.uuid.clone()).collect();
            Ok(Grant {
                requests: request("nvidia", ids, Some(vec![vec!["gpu".into()]])),
                nodes: Some(paths.filter(|path| Path::new(path).exists()).map(node).collect()),
                env: vec![format!("{SELECTOR}={}", uuids(cards))],
            })
        }
        _ => Ok(Grant {
            requests: request("cdi", cards.iter().map(Card::cdi_name).collect(), None),
            nodes: None,
            env: none,
        }),
    }
}

impl Engine {
    /// Two workers with different homes could each take one card for their own.
    pub(crate) async fn require_unused(&self, cards: &[Card]) -> Result<()> {
        if cards.is_empty() {
            return Ok(());
        }
        for container in self.0.api.list(&[CARDS.into()]).await? {
            let labels = container.labels.unwrap_or_default();
            let theirs = labels.get(CARDS).filter(|_| labels.get(OWNER) != Some(&self.0.settings.owner));
            let is_shared = theirs.is_some_and(|theirs| {
                theirs.split(',').any(|uuid| cards.iter().any(|card| card.uuid == uuid))
            });
            ensure!(
                !is_shared || container.state == "exited",
                "another device's job has one of this device's cards"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_is_asked_for_the_cards_in_its_own_terms() {
        let cards = ["GPU-a", "GPU-b"].map(|uuid| Card { uuid: uuid.into(), minor: None });
        let asked = |kind, cdi: &[String]| {
            let grant = request(&cards, kind, cdi)?;
            anyhow::Ok(format!("{} {}", serde_json::to_string(&grant.requests)?, grant.env[0]))
        };
        assert_eq!(
            asked(Kind::Docker, &[cards[0].cdi_name()]).unwrap(),
            r#"[{"Driver":"nvidia","DeviceIDs":["GPU-a","GPU-b"],"Capabilities":[["gpu"]]}] NVIDIA_VISIBLE_DEVICES=GPU-a,GPU-b"#
        );
        let by_cdi = r#"[{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=GPU-a","nvidia.com/gpu=GPU-b"]}] NVIDIA_VISIBLE_DEVICES=void"#;
        assert_eq!(asked(Kind::Docker, &cards.each_ref().map(Card::cdi_name)).unwrap(), by_cdi);
        assert_eq!(asked(Kind::Podman { version: (5, 10) }, &[]).unwrap(), by_cdi);
        assert!(
            asked(Kind::Podman { version: (4, 9) }, &[])
                .unwrap_err()
                .to_string()
                .contains("Podman 4.9 cannot")
        );
    }
}
