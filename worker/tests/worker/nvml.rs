//! Builds `nvml.c` for a made-up host, and reads its inventory.

use std::process::Command;

use ionet_worker::inventory::Inventory;
use tempfile::TempDir;

/// NVML's status codes.
pub const NO_PERMISSION: u8 = 4;
pub const DRIVER_NOT_LOADED: u8 = 9;
pub const GPU_IS_LOST: u8 = 15;
pub const VERSION_MISMATCH: u8 = 18;

#[derive(Clone, Copy)]
pub struct Card<'a> {
    pub name: &'a [u8],
    pub memory_mib: u64,
    pub status: u8,
}

pub const H100: Card = card("NVIDIA H100 80GB HBM3", 81_559);
pub const RTX_4090: Card = card("NVIDIA GeForce RTX 4090", 24_564);

pub const fn card(name: &str, memory_mib: u64) -> Card<'_> {
    Card { name: name.as_bytes(), memory_mib, status: 0 }
}

pub fn host_with(cards: &[Card]) -> Inventory {
    read(0, 0, cards)
}

pub fn read(init_status: u8, count_status: u8, cards: &[Card]) -> Inventory {
    let entry = |card: &Card| {
        let name: String = card.name.iter().map(|byte| format!("\\{byte:03o}")).collect();
        format!("{{\"{name}\", {}, {}}},", card.memory_mib, card.status)
    };
    let gpus: String = cards.iter().map(entry).collect();
    let header = format!(
        "#define INIT_STATUS {init_status}\n#define COUNT_STATUS {count_status}\n#define GPUS {gpus}\n"
    );
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("host.h"), header).unwrap();
    std::fs::write(folder.path().join("nvml.c"), include_str!("nvml.c")).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o", "nvml.so", "nvml.c"]).current_dir(&folder);
    assert!(compile.status().unwrap().success());
    Inventory::read_through(folder.path().join("nvml.so").as_os_str())
}
