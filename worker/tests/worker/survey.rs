use ionet_worker::inventory::Inventory;
use ionet_worker::selftest::FaultKind::{self, DriverFault, MixedGpus, TooFewProcessors, UnknownGpu};
use ionet_worker::selftest::{Class, Report, shortfall};

use crate::nvml::{self, Card, H100, RTX_4090, card, host_with};

pub fn kinds(report: &Report) -> Vec<FaultKind> {
    report.faults.iter().map(|fault| fault.kind).collect()
}

fn outcome(report: &Report) -> (Option<&str>, u8, Vec<FaultKind>) {
    (report.class.as_ref().map(|class| class.name.as_str()), report.processors, kinds(report))
}

fn cpu_host(cpu_cores: usize, memory_gib: u64) -> Inventory {
    Inventory { cpu_cores, memory_bytes: Some(memory_gib << 30), ..Inventory::default() }
}

#[test]
fn gpus_of_one_class_are_all_tested_up_to_a_device_s_limit() {
    assert_eq!(outcome(&Report::survey(host_with(&[H100; 8]), None, None)), (Some("h100"), 8, vec![]));
    assert_eq!(Report::survey(host_with(&[H100; 20]), None, None).processors, 16);
}

#[test]
fn eight_registered_and_seven_visible_is_a_fault() {
    let registered = |cards: &[Card]| Report::survey(host_with(cards), Class::built_in("h100"), Some(8));
    let mut cards = [H100; 8];
    let missing = registered(&cards[..7]);
    assert_eq!(outcome(&missing), (Some("h100"), 7, vec![TooFewProcessors]));
    assert_eq!(missing.faults[0].problem, "the device needs 8 x h100, and this host shows 7");
    cards[3] = RTX_4090;
    assert_eq!(kinds(&registered(&cards)), [TooFewProcessors]);
    cards[3] = Card { status: nvml::GPU_IS_LOST, ..H100 };
    assert_eq!(kinds(&registered(&cards)), [DriverFault, TooFewProcessors]);
}

#[test]
fn only_a_missing_processor_keeps_a_host_from_leases() {
    let of = |cards: &[Card]| shortfall(host_with(cards), Class::built_in("h100").unwrap(), 8);
    let mut cards = [H100; 9];
    cards[3].status = nvml::GPU_IS_LOST;
    assert_eq!(of(&cards), None);
    assert_eq!(of(&cards[..8]).unwrap(), "the device needs 8 x h100, and this host shows 7");
    assert_eq!(of(&[]).is_none(), cfg!(feature = "wgpu"));
}

#[test]
fn an_unknown_gpu_gets_no_class_unless_one_is_named() {
    let inventory = host_with(&[card("Odd\x1b[2J", 24_564); 2]);
    let report = Report::survey(inventory.clone(), None, None);
    assert_eq!(outcome(&report), (None, 0, vec![UnknownGpu]));
    assert_eq!(report.faults[0].problem, r#"no class is known for "Odd\u{1b}[2J" with 24564 MiB"#);
    assert_eq!(outcome(&Report::survey(inventory, Class::built_in("t4"), None)), (Some("t4"), 2, vec![]));
}

#[test]
fn mixed_gpus_are_tested_a_class_at_a_time() {
    let inventory = host_with(&[RTX_4090, H100, RTX_4090]);
    assert_eq!(outcome(&Report::survey(inventory.clone(), None, None)), (None, 0, vec![MixedGpus]));
    let report = Report::survey(inventory, Class::built_in("rtx4090"), None);
    assert_eq!(outcome(&report), (Some("rtx4090"), 2, vec![]));
    assert_eq!(report.uuids(), ["GPU-0", "GPU-2"]);
}

#[test]
fn a_broken_driver_is_not_taken_for_a_host_without_gpus() {
    let inventory = Inventory { cpu_cores: 2, ..nvml::read(nvml::VERSION_MISMATCH, 0, &[H100]) };
    assert_eq!(outcome(&Report::survey(inventory.clone(), None, None)), (None, 0, vec![DriverFault]));
    assert_eq!(kinds(&Report::survey(inventory, Class::built_in("cpu"), None)), []);
}

#[test]
fn a_host_without_gpus_is_as_many_cpus_as_it_has_cores_and_memory_for() {
    for (cores, memory_gib, processors, faults) in
        [(9, 64, 4, vec![]), (16, 7, 3, vec![]), (1, 64, 1, vec![TooFewProcessors])]
    {
        let report = Report::survey(cpu_host(cores, memory_gib), None, None);
        assert_eq!(outcome(&report), (Some("cpu"), processors, faults));
    }
}
