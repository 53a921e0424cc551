use std::collections::HashSet;

use ionet_client::economics::ONE_IO;
use ionet_client::hardware::{CLASSES, Card, named, of_gpu, proof_parameters, with_proof};
use ionet_client::staking::state::{ClassTerms, Params, ProcessorKind, is_label};
use ionet_proof::work::ROW_BYTES;
use ionet_proof::{ClassParameters, MAX_STEPS, Phase, Schedule};

use crate::cheat::page_bytes_per_second;

const PHASES: [Phase; 2] = [Phase::Memory, Phase::Compute];
const GIGA: u64 = 1_000_000_000;
const MIB: u64 = 1 << 20;

fn gpu_classes() -> impl Iterator<Item = (&'static str, &'static Card, ClassParameters)> {
    CLASSES.iter().filter_map(|hardware| {
        Some((hardware.class.as_str(), hardware.card.as_ref()?, proof_parameters(&hardware.terms)))
    })
}

fn terms(class: &str) -> ClassTerms {
    named(class).unwrap().terms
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
fn no_two_classes_share_a_name_or_a_card() {
    assert_eq!(CLASSES.iter().map(|hardware| &hardware.class).collect::<HashSet<_>>().len(), CLASSES.len());
    for (class, card, _) in gpu_classes() {
        for name in &card.nvml_names {
            for &memory_mib in &card.memory_mib {
                assert_eq!(of_gpu(name, memory_mib).unwrap().class, class);
            }
        }
    }
}

#[test]
fn uncalibrated_marks_follow_the_provisional_rule() {
    const UNTUNED_H100_TOPS: u64 = 682;
    const H100_RATED_TOPS: u64 = 1_979;
    for (class, card, proof) in gpu_classes().filter(|(class, ..)| !terms(class).calibrated) {
        // At 70%, a 16 GB card with host memory would pass as this one.
        let percent = if class == "a5000" { 75 } else { 70 };
        let gb_s = card.bandwidths_gb_s.iter().min().unwrap() * percent / 100;
        let tops = card.dense_int8_gops * UNTUNED_H100_TOPS * 85 / (H100_RATED_TOPS * 100 * 1_000);
        assert_eq!(PHASES.map(|phase| proof.mark(phase)), [gb_s * GIGA, tops * 1_000 * GIGA], "{class}");
    }
    assert_eq!(proof_parameters(&terms("h100")), ClassParameters::H100);
}

const DESKTOP_MIB: u64 = 500;

/// The free memory that the CUDA prover asks for.
fn needed_mib(proof: &ClassParameters) -> u64 {
    const LIBRARIES_MIB: u64 = 128;
    // A tree takes a byte for each value under it, and a memory step's values are kept apart.
    let [memory_values, compute_values] = PHASES.map(|phase| proof.values_per_step(phase));
    let buffers = memory_values.max(compute_values) + 4 * memory_values;
    (proof.dataset_bytes() + buffers).div_ceil(MIB) + LIBRARIES_MIB
}

#[test]
fn each_dataset_fits_beside_a_linux_desktop() {
    const DRIVER_AND_CONTEXT_MIB: u64 = 700;
    for (class, card, proof) in gpu_classes() {
        for &total in &card.memory_mib {
            assert!(needed_mib(&proof) + DRIVER_AND_CONTEXT_MIB + DESKTOP_MIB <= total, "{class}");
        }
    }
}

#[test]
fn each_rtx_dataset_fits_under_windows() {
    // CUDA reports 7,063 MiB free of 8,188 there, 11,013 of 12,227, and 22,994 of 24,564.
    let free = |total: u64| total - 920 - total * 3 / 100;
    for (class, card, proof) in gpu_classes().filter(|(_, card, _)| card.nvml_names[0].contains("RTX")) {
        assert!(card.memory_mib.iter().all(|&total| needed_mib(&proof) <= free(total)), "{class}");
        // A 12 GB class's dataset could only make room for a desktop by coming within a 10 GB card's reach.
        let desktop = if card.memory_mib[0].div_ceil(1_024) == 12 { 0 } else { DESKTOP_MIB };
        assert!(needed_mib(&proof) + desktop <= free(card.memory_mib[0]), "{class} with a desktop");
    }
}

#[test]
fn the_matrices_fit_over_the_pages() {
    for (class, _, proof) in gpu_classes() {
        let operands = 2 * u64::from(proof.matrix_rows) * ROW_BYTES as u64;
        assert!(operands + 4 * proof.values_per_step(Phase::Compute) <= proof.dataset_bytes(), "{class}");
    }
}

#[test]
fn each_dataset_fills_with_time_left_to_start_cuda() {
    const START_SECONDS: f64 = 4.0;
    for (class, card, proof) in gpu_classes() {
        let seconds = proof.dataset_bytes() as f64 / page_bytes_per_second(card, proof.page_rounds);
        assert!(START_SECONDS + seconds <= Schedule::STANDARD.fill().as_secs_f64(), "{class}");
    }
}

fn steps_in_a_phase(proof: &ClassParameters, phase: Phase, rate: u64) -> u128 {
    u128::from(rate) * Schedule::STANDARD.work().as_millis() / 1_000 / proof.work_per_step(phase)
}

#[test]
fn an_unfinished_step_costs_at_most_a_twentieth_of_a_rate() {
    for hardware in CLASSES.iter() {
        let proof = proof_parameters(&hardware.terms);
        for phase in PHASES {
            assert!(steps_in_a_phase(&proof, phase, proof.mark(phase)) >= 20, "{} {phase}", hardware.class);
        }
    }
}

#[test]
fn no_card_reaches_the_limit_on_steps() {
    for (class, card, proof) in gpu_classes() {
        let ratings = [card.bandwidths_gb_s.iter().max().unwrap() * GIGA, card.dense_int8_gops * GIGA];
        for (phase, rating) in PHASES.into_iter().zip(ratings) {
            assert!(steps_in_a_phase(&proof, phase, rating) <= MAX_STEPS as u128, "{class} {phase}");
        }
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
