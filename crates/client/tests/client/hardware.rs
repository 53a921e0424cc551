use std::collections::HashSet;

use ionet_client::economics::ONE_IO;
use ionet_client::hardware::{CLASSES, Card, named, of_gpu, proof_parameters, with_proof};
use ionet_client::staking::state::{ClassTerms, Params, ProcessorKind, is_label};
use ionet_proof::work::ROW_BYTES;
use ionet_proof::{ClassParameters, MAX_STEPS, Phase, Schedule};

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
fn marks_follow_the_provisional_rule() {
    const H100_MEASURED_TOPS: u64 = 682;
    const H100_RATED_TOPS: u64 = 1_979;
    for (class, card, proof) in gpu_classes() {
        let gb_s = card.bandwidths_gb_s.iter().min().unwrap() * 70 / 100;
        let tops = card.dense_int8_gops * H100_MEASURED_TOPS * 85 / (H100_RATED_TOPS * 100 * 1_000);
        assert_eq!(PHASES.map(|phase| proof.mark(phase)), [gb_s * GIGA, tops * 1_000 * GIGA], "{class}");
    }
    assert_eq!(proof_parameters(&terms("h100")), ClassParameters::H100);
}

#[test]
fn each_dataset_leaves_room_for_the_prover_the_driver_and_a_desktop() {
    const LIBRARIES_MIB: u64 = 128;
    const DRIVER_AND_CONTEXT_MIB: u64 = 700;
    const DESKTOP_MIB: u64 = 500;
    for (class, card, proof) in gpu_classes() {
        // A tree takes a byte for each value under it, and a memory step's values are kept apart.
        let [memory_values, compute_values] = PHASES.map(|phase| proof.values_per_step(phase));
        let buffers = memory_values.max(compute_values) + 4 * memory_values;
        let headless =
            (proof.dataset_bytes() + buffers).div_ceil(MIB) + LIBRARIES_MIB + DRIVER_AND_CONTEXT_MIB;
        assert!(card.memory_mib.iter().all(|&total| headless <= total), "{class}");
        assert!(headless + DESKTOP_MIB <= card.memory_mib[0], "{class}");

        let matrices = 2 * u64::from(proof.matrix_rows) * ROW_BYTES as u64 + 4 * compute_values;
        assert!(matrices <= proof.dataset_bytes(), "{class}: the matrices lie over the pages");
    }
}

#[test]
fn each_dataset_fills_with_time_left_to_start_cuda() {
    const INTEGER_LANES_PER_MULTIPROCESSOR: u64 = 64;
    const OPERATIONS_PER_ROUND: u64 = 48;
    const BLOCK_BYTES: u64 = 64;
    const START_MS: u64 = 4_000;
    for (class, card, proof) in gpu_classes() {
        let operations =
            proof.dataset_bytes() / BLOCK_BYTES * u64::from(proof.page_rounds) * OPERATIONS_PER_ROUND;
        let per_ms = card.multiprocessors * INTEGER_LANES_PER_MULTIPROCESSOR * card.boost_mhz * 1_000;
        assert!(START_MS + operations / per_ms <= Schedule::STANDARD.fill_ms.into(), "{class}");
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
