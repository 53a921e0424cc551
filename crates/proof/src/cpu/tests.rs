//! Every instruction set that this CPU has, and a model of AVX-512, against the scalar reference.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::product::ByteMultiplier;
use super::simd::Model;
use super::*;
use crate::work::{self, PAGE_BYTES, ROW_BYTES, Row};
use crate::{Phase, ReferenceProver, tree};

const KEY: Hash = *b"no two words of this key agree..";

fn real_provers() -> impl Iterator<Item = CpuProver> {
    InstructionSet::ALL.into_iter().filter_map(|set| CpuProver::with_instruction_set(set).ok())
}

fn provers() -> Vec<(String, CpuProver)> {
    let model = CpuProver {
        instruction_set: InstructionSet::Avx512Vnni,
        kernels: kernels::kernels::<ByteMultiplier<_>>(Model).into(),
    };
    let mut provers: Vec<_> =
        real_provers().map(|prover| (prover.instruction_set.to_string(), prover)).collect();
    provers.push(("the model of AVX-512".into(), model));
    provers
}

fn class(pages: u32, page_rounds: u16, matrix_rows: u32) -> ClassParameters {
    ClassParameters { pages, page_rounds, matrix_rows, ..ClassParameters::LOCAL_CPU }
}

#[test]
fn roots_and_openings_are_the_reference_s() {
    // One value; partial leaves, levels, panels and tasks; costly pages; two threads.
    for class in [class(8, 8, 1), class(1100, 12, 12), class(70, 512, 33), class(20_011, 8, 67)] {
        let transcript = |prover: &dyn Prover| {
            let mut processor = prover.fill(0, &class, &KEY, &|| false).unwrap();
            [Phase::Memory, Phase::Compute].map(|phase| {
                let root = processor.step(phase, &KEY).unwrap();
                let last = tree::leaf_count(class.values_per_step(phase)) - 1;
                (root, processor.open(phase, &root, &[last, 0, last / 2]).unwrap())
            })
        };
        let expected = transcript(&ReferenceProver);
        for (name, prover) in provers() {
            assert_eq!(transcript(&prover), expected, "{name}, {class:?}");
        }
    }
}

#[test]
fn a_product_of_several_blocks_or_strassen_levels_is_exact() {
    for rows in [193, 389, 515] {
        let class = class(8, 8, rows);
        let b: Vec<_> = (0..rows).map(|row| work::row_of_b(&KEY, row)).collect();
        // Coprime to the rows, so the samples move across both rows and columns.
        let samples = (0..u64::from(rows).pow(2)).rev().step_by(61);
        let expected: Vec<_> = samples
            .map(|index| {
                let row_of_a = work::row_of_a(&KEY, (index / u64::from(rows)) as u32);
                (index, work::dot(&row_of_a, &b[(index % u64::from(rows)) as usize]))
            })
            .collect();
        let leaves: Vec<_> = expected.iter().map(|(index, _)| index / 64).collect();
        // Not the model, which would take a minute.
        for prover in real_provers() {
            let mut processor = prover.fill(0, &class, &KEY, &|| false).unwrap();
            let opened = processor.open(Phase::Compute, &KEY, &leaves).unwrap();
            for ((index, value), leaf) in expected.iter().zip(opened) {
                assert_eq!(
                    leaf.values[*index as usize % 64],
                    *value,
                    "{prover:?}, value {index} of {rows} rows"
                );
            }
        }
    }
}

#[test]
fn the_largest_bytes_neither_saturate_nor_overflow() {
    // More rows than a panel has lanes.
    let matrix = |row_of: fn(&Hash, u32) -> Row| -> Vec<Row> {
        let extremes = [0x80, 0x7f, 0xff].map(|byte| [byte; ROW_BYTES]);
        extremes.into_iter().chain((3..19).map(|row| row_of(&KEY, row))).collect()
    };
    let (a, b) = (matrix(work::row_of_a), matrix(work::row_of_b));
    let pairs = || a.iter().flat_map(|left| b.iter().map(move |right| (left, right)));
    let expected: Vec<_> = pairs().map(|(left, right)| work::dot(left, right)).collect();
    for (name, prover) in provers() {
        let mut processor = prover.fill_processor(&class(8, 8, 19), &KEY, &|| false).unwrap();
        let dots: Vec<_> = pairs().map(|(left, right)| prover.kernels.row_dot(left, right)).collect();
        assert_eq!(processor.multiply(&a, &b), expected, "{name}");
        assert_eq!(dots, expected, "{name}");
    }
}

#[test]
fn every_rotation_is_the_reference_s() {
    let [first, second] = [0, 1].map(|index| work::page(&KEY, index, 8));
    for (name, prover) in provers() {
        for rotation in 0..PAGE_BYTES as u16 {
            let expected = work::rotated_dot(&first, &second, rotation);
            assert_eq!(prover.kernels.rotated_dot((&first, &second, rotation)), expected, "{name}");
        }
    }
}

#[test]
fn a_verifier_s_values_are_the_reference_s_in_the_largest_classes() {
    for class in [ClassParameters::H100, class(u32::MAX, 10, 65_536)] {
        for phase in [Phase::Memory, Phase::Compute] {
            for index in [0, 1_234_567, class.values_per_step(phase) - 1] {
                let expected = work::value(&class, &KEY, phase, &[3; 32], index);
                for (name, prover) in provers() {
                    assert_eq!(prover.value(&class, &KEY, phase, &[3; 32], index), expected, "{name}");
                }
            }
        }
    }
}

#[test]
fn a_fill_stops_when_its_window_is_abandoned() {
    let asked = AtomicUsize::new(0);
    let on_the_third_asking = || asked.fetch_add(1, Ordering::Relaxed) == 2;
    let outcome = CpuProver::default().fill(0, &class(20_000, 8, 1), &KEY, &on_the_third_asking);
    assert!(matches!(outcome, Err(ProverError::Abandoned)));
    assert!(asked.into_inner() <= 2 + THREADS_PER_PROCESSOR);
}

#[test]
#[cfg(target_os = "linux")]
fn too_little_memory_is_named() {
    let eight_tib = class(u32::MAX, 8, 1);
    let refusals = [
        CpuProver::check(1, &eight_tib).err(),
        CpuProver::default().fill(0, &eight_tib, &KEY, &|| false).err(),
    ];
    for refusal in refusals {
        assert!(refusal.unwrap().to_string().contains("MiB of memory, and"));
    }
    CpuProver::check(1, &ClassParameters::LOCAL_CPU).unwrap();
}
