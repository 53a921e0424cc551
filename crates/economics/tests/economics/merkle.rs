use ionet_economics::merkle::{EMPTY_ROOT, Hash, Tree, attestation_leaf, reward_leaf, root_from};
use proptest::collection::vec;
use proptest::prelude::*;
use sha2::{Digest, Sha256};

fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// From the top down, where the crate builds from the bottom up.
fn reference_root(leaves: &[Hash]) -> Hash {
    if let [leaf] = leaves {
        return *leaf;
    }
    let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
    let mut pair = [reference_root(left), reference_root(right)];
    pair.sort();
    sha256(&[&[0][..], &pair[0], &pair[1]].concat())
}

/// Few first bytes, so that pairs often tie on the byte that the crate compares first.
fn leaves() -> impl Strategy<Value = Vec<Hash>> {
    let leaf = any::<Hash>().prop_map(|mut leaf| {
        leaf[0] %= 3;
        leaf
    });
    vec(leaf, 1..70)
}

proptest! {
    #[test]
    fn every_path_leads_to_the_reference_root(leaves in leaves()) {
        let (tree, root) = (Tree::new(sha256, leaves.clone()), reference_root(&leaves));
        prop_assert_eq!(tree.root(), root);
        for (index, &leaf) in leaves.iter().enumerate() {
            let path = tree.path(index);
            prop_assert!(1 << path.len() <= leaves.len().next_power_of_two());
            prop_assert_eq!(root_from(sha256, leaf, &path), root);
        }
    }

    #[test]
    fn one_flipped_bit_leads_elsewhere(leaves in leaves(), index: usize, step: usize, bit in 0..256usize) {
        let (tree, index) = (Tree::new(sha256, leaves.clone()), index % leaves.len());
        let mut hashes = [vec![leaves[index]], tree.path(index)].concat();
        let step = step % hashes.len();
        hashes[step][bit / 8] ^= 1 << (bit % 8);
        prop_assert_ne!(root_from(sha256, hashes[0], &hashes[1..]), tree.root());
    }

    #[test]
    fn each_kind_of_leaf_has_its_own_first_byte(key: [u8; 32], value: u32) {
        let expected = |kind: u8| sha256(&[&[kind][..], &key, &u64::from(value).to_le_bytes()].concat());
        prop_assert_eq!(reward_leaf(sha256, &key, value.into()), expected(1));
        prop_assert_eq!(attestation_leaf(sha256, &key, value), expected(2));
    }
}

#[test]
fn a_tree_of_nothing_has_the_empty_root() {
    assert_eq!(Tree::new(sha256, Vec::new()).root(), EMPTY_ROOT);
}
