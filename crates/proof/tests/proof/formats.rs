//! Encodings and their limits.

use ionet_proof::*;

use crate::fixture::{CLASS, Evidence, Worked, challenge};

#[test]
fn saved_evidence_gives_the_same_verdict() {
    let evidence = Worked::honestly().open();
    let reloaded = Evidence {
        record: WindowRecord::decode(&evidence.record.encode()).unwrap(),
        transcript: Transcript::decode(&evidence.transcript.encode()).unwrap(),
    };
    assert!(matches!(reloaded.verify(), Ok(Verdict::Proven(_))));
    assert_eq!(reloaded.verify(), evidence.verify());
}

#[test]
fn the_largest_valid_proof_fits_the_limits() {
    let class = ClassParameters { pages: u32::MAX, matrix_rows: 65_536, ..CLASS };
    let mut transcript = Worked::with(&ImpostorProver, challenge(class, 16), u16::MAX).open().transcript;
    transcript.inclusion.path = vec![[0; 32]; 32];
    assert!(borsh::object_length(&transcript.openings[0]).unwrap() + 64 <= Opening::MAX_BYTES);
    assert_eq!(Transcript::decode(&transcript.encode()).unwrap(), transcript);
}

#[test]
fn other_versions_and_wrong_lengths_are_refused() {
    let bytes = Worked::honestly().open().record.encode();
    let decode = |parts: &[&[u8]]| WindowRecord::decode(&parts.concat()).unwrap_err();
    assert!(matches!(decode(&[&[2], &bytes[1..]]), DecodeError::Version { found: 2, supported: 1 }));
    assert!(matches!(decode(&[&bytes, &[0]]), DecodeError::Malformed(_)));
    assert!(matches!(decode(&[&bytes, &bytes]), DecodeError::TooLarge { limit: 512, .. }));
    for length in 0..bytes.len() {
        assert!(matches!(decode(&[&bytes[..length]]), DecodeError::Malformed(_)));
    }
}

#[test]
fn a_list_is_refused_by_its_length_prefix() {
    let error = borsh::from_slice::<PhaseOpening>(&2049_u32.to_le_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "a list of 2049 is over the limit of 2048");
}

#[test]
fn every_leaf_of_a_ragged_tree_has_a_full_length_path_to_the_root() {
    for count in 1..=17_u8 {
        let tree = tree::Tree::of_hashes((1..=count).map(|leaf| [leaf; 32]).collect());
        for position in 0..count {
            let path = tree.path(position.into());
            assert_eq!(path.len(), tree::depth(count.into()));
            assert_eq!(tree::root_from_path([position + 1; 32], position.into(), &path), tree.root());
        }
    }
}
