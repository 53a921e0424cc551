//! These freeze the formats. The values came from a separate implementation, in Python.

use chacha20::rand_core::{Rng, SeedableRng};
use chacha20::{ChaCha8Rng, ChaCha20Rng};
use ionet_proof::work::Triple;
use ionet_proof::*;

use crate::fixture::{CLASS, SECRETS, Worked, challenge};

fn fill_key() -> Hash {
    challenge(CLASS, 1).fill_key(SECRETS.get(Secret::Fill), 0)
}

#[test]
fn chacha_agrees_with_the_chacha20_crate() {
    let (key, stream) = (fill_key(), 0x0123_4567_89ab_cdef);
    let mut expected = [0; 2048];

    let mut twenty = ChaCha20Rng::from_seed(key);
    twenty.set_stream(stream);
    twenty.fill_bytes(&mut expected);
    assert_eq!(chacha::keystream(&key, stream, 20), expected);

    let mut eight = ChaCha8Rng::from_seed(key);
    eight.set_stream(stream);
    eight.set_block_pos(1 << 40);
    eight.fill_bytes(&mut expected);
    assert_eq!(chacha::block(&key, stream, 1 << 40, 8), expected[..64]);
}

#[test]
fn fill() {
    assert_eq!(hex::encode(fill_key()), "4475c039ac09284baa83ccb2e80dddd418dac757731e89fce746a9417a8bcdf5");
    let page = blake3::hash(&work::page(&fill_key(), 7, 1024));
    assert_eq!(page.to_string(), "9fb6270dcfcb40d83fa69b7d1fc5438a0c1f49c62748e3fe54d6c0aa6ffe9f1c");
}

#[test]
fn a_triple_over_a_large_dataset() {
    let expected = Triple { first_page: 20_828_255, second_page: 3_907_043, rotation: 702 };
    assert_eq!(Triple::draw(&fill_key(), 5, ClassParameters::H100.pages), expected);
}

/// `values` are the first, second and last of the first step.
fn check_phase(phase: Phase, key: &str, values: [i32; 3], first_root: &str, end_of_three_steps: &str) {
    let chain_key = challenge(CLASS, 1).chain_key(phase, SECRETS.get(phase), 0);
    assert_eq!(hex::encode(chain_key), key);
    let indices = [0, 1, CLASS.values_per_step(phase) - 1];
    assert_eq!(indices.map(|index| work::value(&CLASS, &fill_key(), phase, &chain_key, index)), values);

    let mut processor = ReferenceProver.fill(0, &CLASS, &fill_key(), &|| false).unwrap();
    let mut chain = Chain::new(chain_key);
    for _ in 0..3 {
        chain.push(processor.step(phase, &chain.end().value).unwrap());
    }
    assert_eq!(hex::encode(chain.roots()[0]), first_root);
    assert_eq!(hex::encode(chain.end().value), end_of_three_steps);
}

#[test]
fn memory_steps() {
    check_phase(
        Phase::Memory,
        "cbc46aada24f88ac4000b74949bdd9b0a94e375ea1dc1aaac65727a7a329b804",
        [126_856, 179_117, -270_644],
        "4729b971dc0542f4fe5891f4e4324da22a825e9f2e9a70448f361505721e7528",
        "cf8b48b3480fde33a987bb3dec689cbb4fab3df50741dfdcaaf25857a5403db5",
    );
}

#[test]
fn compute_steps() {
    check_phase(
        Phase::Compute,
        "5902844f7263869816f3a1189c27342428dd97331a7f0dccaff883403073b3fe",
        [-698_950, -633_706, -575_793],
        "b5f131574161e4bf4af7df2dbc2fb4de30ca4522eb59f8a50628e40533a7a0f2",
        "3a6e69f2ecc0bab4e14578d8eb180dd3cf2e1fd5d7a58ca919c216ead9285e75",
    );
}

#[test]
fn a_whole_window() {
    let worked = Worked::honestly();
    let (memory_end, compute_end) =
        (worked.memory.chain_ends[0], worked.compute.as_ref().unwrap().chain_ends[0]);
    let evidence = worked.open();
    let (record, transcript) = (evidence.record, evidence.transcript);

    let samples = Samples::draw(&challenge(CLASS, 1), &record.sample_seed(), 0, memory_end, compute_end);
    assert_eq!(samples.memory[47..], [Sample { step: 0, index: 42 }]);
    assert_eq!(samples.compute[63..], [Sample { step: 2, index: 37 }]);
    assert_eq!(
        [record.announcement.id(), record.hash(), transcript.hash()].map(hex::encode),
        [
            "04987def25930b608be8c57ab6b65c531000f11c07b07ddef639944c7f52772a",
            "8bf2a19af60fda27c5df61273cf5b366c07af2ebe40942f484abee14c44978bd",
            "25a959698fa07175eca33dbeaddfbd2aed4f28746ed9488a46309efc2dc8a86a",
        ]
    );
}

#[test]
fn the_extreme_products_are_exact() {
    let (lowest, highest) = ([i8::MIN as u8; work::ROW_BYTES], [i8::MAX as u8; work::ROW_BYTES]);
    assert_eq!(work::dot(&lowest, &lowest), 1 << 29);
    assert_eq!(work::dot(&lowest, &highest), -128 * 127 * 32_768);
}
