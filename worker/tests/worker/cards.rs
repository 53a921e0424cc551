//! Two devices on one host, with stand-in cards that Docker hands out by CDI.

use std::fs;

use futures_util::TryStreamExt;
use ionet_sandbox::{Engine, Settings, Workload};
use ionet_testkit::engine::{self, BUSYBOX, ScratchEngine};
use ionet_worker::Share;
use ionet_worker::cards::{Wanted, claim};
use serde_json::json;

use crate::nvml::{H100, host_with};

#[tokio::test]
async fn each_device_gives_its_jobs_its_own_cards_alone() {
    if engine::either_is_missing() {
        return;
    }
    let (docker, home, host) =
        (ScratchEngine::docker().unwrap(), tempfile::tempdir().unwrap(), host_with(&[H100; 3]));
    let card = |number| {
        let node = json!({"path": format!("/dev/nvidia{number}"), "hostPath": "/dev/null"});
        json!({"name": format!("GPU-{number}"), "containerEdits": {"deviceNodes": [node]}})
    };
    let spec = json!({"cdiVersion": "0.6.0", "kind": "nvidia.com/gpu", "devices": ([0, 1, 2].map(card))});
    fs::write(docker.home().join("cdi/nvidia.json"), spec.to_string()).unwrap();
    ionet_testkit::eventually("Docker has the cards", || {
        docker.client(["info"]).unwrap().contains("gpu=GPU-2")
    });

    let start = async |device: &str, share: &Share| {
        let settings = Settings {
            socket: Some(docker.socket().into()),
            owner: device.into(),
            allowed_networks: Vec::new(),
        };
        let sandbox = Engine::connect(settings).await?.sandbox("job");
        let workload = Workload {
            image: BUSYBOX.into(),
            command: ["sleep", "3600"].map(String::from).into(),
            env: vec![("NVIDIA_VISIBLE_DEVICES".into(), "all".into())],
            gpus: share.cards(),
            memory_bytes: 64 << 20,
            shared_memory_bytes: 1 << 20,
            disk_bytes: 64 << 20,
            ..Workload::default()
        };
        sandbox.create(&workload).await?;
        sandbox.start().await?;
        let script = ["sh", "-c", "echo /dev/nvidia* $NVIDIA_VISIBLE_DEVICES"].map(String::from);
        let output = sandbox.exec(&script, None).await?.output;
        anyhow::Ok(String::from_utf8(output.map_ok(|(_, bytes)| bytes.to_vec()).try_concat().await?)?)
    };
    let [one, two] = [("one", 1), ("two", 2)].map(|(device, count)| {
        let uuids = claim(home.path(), &host, &Wanted { device, class: "h100", count, named: &[] }).unwrap();
        Share::of(&host, host.clone().with_only(&uuids).gpus, count as u8)
    });
    assert_eq!(start("one", &one).await.unwrap(), "/dev/nvidia0 void\n");
    assert_eq!(start("two", &two).await.unwrap(), "/dev/nvidia1 /dev/nvidia2 void\n");
    assert_eq!([one.part_of(900), two.part_of(900)], [300, 600]);
    let refusal = start("of-another-home", &one).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("another device's job"), "{refusal:#}");
}
