use ionet_client::driver;
use ionet_client::hardware::CLASSES;
use ionet_worker::inventory::{Gpu, Inventory};

use crate::nvml::{self, Card, H100, RTX_4090, card, host_with};

fn classes(cards: &[Card]) -> Vec<Option<&'static str>> {
    let inventory = host_with(cards);
    assert_eq!(inventory.driver_faults, [""; 0]);
    inventory.gpus.iter().map(|gpu| gpu.class).collect()
}

#[test]
fn a_gpu_is_read_in_full() {
    let inventory = host_with(&[RTX_4090]);
    let gpu = Gpu {
        name: "NVIDIA GeForce RTX 4090".into(),
        uuid: "GPU-0".into(),
        vram_bytes: 24_564 << 20,
        free_bytes: 18_423 << 20,
        class: Some("rtx4090"),
        ..Gpu::default()
    };
    assert_eq!((inventory.gpus, inventory.driver_version), (vec![gpu], Some("580.95.05".into())));
}

#[test]
fn the_facts_are_in_whole_gigabytes_and_leave_room_for_images() {
    let read = host_with(&[RTX_4090]);
    assert!(read.disk_bytes.is_some());
    let facts =
        Inventory { memory_bytes: Some(64 << 30), disk_bytes: Some(1_000_000_000_000), ..read }.facts();
    assert_eq!(
        (driver::format(facts.driver), facts.ram_gb, facts.disk_gb),
        (Some("580.95.05".into()), 68, 400)
    );
}

#[test]
fn every_listed_card_finds_its_class() {
    let (mut cards, mut expected) = (Vec::new(), Vec::new());
    for hardware in CLASSES.iter() {
        let Some(listed) = &hardware.card else { continue };
        for name in &listed.nvml_names {
            cards.extend(listed.memory_mib.iter().map(|&memory_mib| card(name, memory_mib)));
        }
        expected.resize(cards.len(), Some(hardware.class.as_str()));
    }
    assert_eq!(classes(&cards), expected);
}

#[test]
fn memory_tells_apart_cards_of_one_name_and_may_vary_a_little() {
    let cards = [
        card("NVIDIA GeForce RTX 3080", 10_018),
        card("NVIDIA GeForce RTX 3080", 12_288),
        card("NVIDIA GeForce RTX 4060 Ti", 8_188),
        card("NVIDIA GeForce RTX 4060 Ti", 16_380),
        card("Tesla T4", 15_109),
    ];
    assert_eq!(classes(&cards), ["rtx3080", "rtx3080-12", "rtx4060ti", "rtx4060ti-16", "t4"].map(Some));
}

#[test]
fn an_odd_gpu_is_unknown() {
    let long_name = "NVIDIA ".repeat(40);
    let cards = [
        card("NVIDIA GeForce RTX 4060 Laptop GPU", 8_188),
        card("NVIDIA GeForce RTX 4090 D", 24_564),
        card("NVIDIA GeForce RTX 4090", 49_140),
        card("NVIDIA GeForce RTX 3060", 8_192),
        card("NVIDIA H100 80GB HBM3 MIG 1g.10gb", 9_984),
        card("NVIDIA H100 80GB HBM3", 0),
        card("NVIDIA Graphics Device", 81_559),
        card("", 2_048),
        card("Tesla T4\x1b[2J", 15_360),
        card(&long_name, u64::MAX >> 20),
        Card { name: b"Tesla \xff\xfe", ..H100 },
    ];
    assert_eq!(classes(&cards), [None; 11]);
}

#[test]
fn a_lost_gpu_is_reported_and_hides_no_other() {
    let inventory = host_with(&[H100, Card { status: nvml::GPU_IS_LOST, ..H100 }, H100]);
    assert_eq!(inventory.gpus.iter().map(|gpu| &gpu.uuid).collect::<Vec<_>>(), ["GPU-0", "GPU-2"]);
    assert!(
        matches!(&inventory.driver_faults[..], [fault] if fault.starts_with("GPU 1: device fell off the bus"))
    );
}

#[test]
fn having_no_driver_is_no_fault() {
    let no_library = Inventory::read_through("libionet-no-such-driver.so".as_ref());
    for inventory in [no_library, nvml::read(nvml::DRIVER_NOT_LOADED, 0, &[H100])] {
        assert!(inventory.gpus.is_empty() && !inventory.has_nvidia_driver(), "{inventory:?}");
    }
}

#[test]
fn a_broken_driver_is_reported() {
    for (inventory, cause) in [
        (nvml::read(nvml::VERSION_MISMATCH, 0, &[H100]), "version mismatch"),
        (nvml::read(0, nvml::NO_PERMISSION, &[H100]), "permission"),
        (nvml::read(200, 0, &[H100]), "200"),
    ] {
        assert!(inventory.gpus.is_empty() && inventory.driver_faults[0].contains(cause), "{inventory:?}");
    }
}
