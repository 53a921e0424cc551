//! The CUDA prover on GPU 0: `cargo test --workspace --test proof -- --ignored`.

use ionet_proof::*;

use crate::fixture::{CLASS, STEPS, Worked, challenge};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn roots_and_openings_are_the_reference_s() {
    // One value; partial warps, leaves and levels; C padded and in place; pages beyond the matrices, and
    // beyond one launch of the fill.
    let sizes =
        [(8, 8, 1), (1100, 12, 12), (4097, 1024, 16), (8192, 8, 67), (20_011, 20, 48), (270_001, 8, 256)];
    for (pages, page_rounds, matrix_rows) in sizes {
        let class = ClassParameters { pages, page_rounds, matrix_rows, ..CLASS };
        let provers: [&dyn Prover; 2] = [&CudaProver, &ReferenceProver];
        let [mut gpu, mut reference] =
            provers.map(|prover| prover.fill(0, &class, &[9; 32], &|| false).unwrap());
        let mut chain_value = [3; 32];
        // The second memory step needs the pages that the matrices overwrote.
        for phase in [Phase::Memory, Phase::Compute, Phase::Memory, Phase::Compute] {
            let root = reference.step(phase, &chain_value).unwrap();
            assert_eq!(gpu.step(phase, &chain_value).unwrap(), root, "{phase} of {class:?}");
            gpu.step(phase, &root).unwrap();
            let last = tree::leaf_count(class.values_per_step(phase)) - 1;
            let leaves = [last, 0, last / 2];
            let expected = reference.open(phase, &chain_value, &leaves).unwrap();
            assert_eq!(gpu.open(phase, &chain_value, &leaves).unwrap(), expected, "{phase} of {class:?}");
            chain_value = root;
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_cut_of_the_product_gives_the_same_root() {
    // Fewer rows than blocks, a short last block, and even blocks.
    for matrix_rows in [5, 67, 208, 256] {
        let class = ClassParameters { matrix_rows, ..CLASS };
        let mut gpu = CudaProcessor::fill(0, &class, &[9; 32], &|| false).unwrap();
        let mut reference = ReferenceProver.fill(0, &class, &[9; 32], &|| false).unwrap();
        // Each has its own matrices, so that a block that it left out cannot hold the last one's values.
        for (cut, chain_value) in Cut::ALL.into_iter().zip((0..).map(|number| [number; 32])) {
            gpu.cut = cut;
            let root = reference.step(Phase::Compute, &chain_value).unwrap();
            assert_eq!(
                gpu.step(Phase::Compute, &chain_value).unwrap(),
                root,
                "{cut:?} of {matrix_rows} rows"
            );
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_window_that_changes_threads_gives_the_reference_s_transcript() {
    let worked = Worked::with(&CudaProver, challenge(CLASS, 1), STEPS);
    let evidence = std::thread::spawn(|| worked.open()).join().unwrap();
    assert_eq!(evidence.transcript, Worked::honestly().open().transcript);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn too_few_gpus_too_little_memory_and_an_abandoned_window_are_named() {
    let refusal = |processor, class| CudaProver::check(processor, &class).unwrap_err().to_string();
    assert!(refusal(u8::MAX, CLASS).contains("processor 255 has no GPU"));
    assert!(refusal(0, ClassParameters { pages: u32::MAX, ..CLASS }).contains("MiB of GPU memory"));
    assert!(matches!(CudaProver.fill(0, &CLASS, &[0; 32], &|| true), Err(ProverError::Abandoned)));
}
