use std::collections::HashSet;

use ionet_client::economics::ONE_IO;
use ionet_client::hardware::{CLASSES, proof_parameters, with_proof};
use ionet_client::staking::state::{ClassTerms, Params, ProcessorKind, is_label};

fn terms(class: &str) -> ClassTerms {
    CLASSES.iter().find(|hardware| hardware.class == class).unwrap().terms
}

#[test]
fn the_staking_program_accepts_every_class() {
    for hardware in CLASSES.iter() {
        let name = &hardware.class;
        assert!(hardware.terms.check().is_ok() && hardware.terms.price_ceiling > 0, "{name}");
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        assert!(plain && is_label(name), "{name}");
    }
}

#[test]
fn no_name_leads_to_two_classes() {
    let mut names = HashSet::new();
    for name in CLASSES.iter().flat_map(|hardware| hardware.nvml_names.iter().chain([&hardware.class])) {
        assert!(names.insert(name), "{name}");
    }
}

#[test]
fn each_proof_s_dataset_fits_its_class_s_memory() {
    const PAGES_PER_MIB: u32 = 512;
    for hardware in CLASSES.iter() {
        assert!(hardware.terms.pages / PAGES_PER_MIB < hardware.terms.memory_mib, "{}", hardware.class);
    }
}

#[test]
fn the_table_s_units_become_the_program_s() {
    let stake = |class, processors| terms(class).required_stake(&Params::default(), processors).unwrap();
    assert_eq!((stake("h100", 8), stake("t4", 1)), (16_000 * ONE_IO, 200 * ONE_IO));
    assert_eq!((terms("rtx4090").multiplier, terms("rtx4090").price_ceiling), (750, 1_500_000));
    assert_eq!((terms("h100").kind, terms("cpu").kind), (ProcessorKind::Gpu, ProcessorKind::Cpu));
}

#[test]
fn another_proof_leaves_the_economic_terms_alone() {
    let (gpu, cpu) = (terms("h100"), terms("cpu"));
    let mixed = with_proof(gpu, proof_parameters(&cpu));
    assert_eq!(
        (mixed.pages, mixed.matrix_rows, mixed.multiplier),
        (cpu.pages, cpu.matrix_rows, gpu.multiplier)
    );
    assert_eq!(with_proof(mixed, proof_parameters(&gpu)), gpu);
}
