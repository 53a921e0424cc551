//! What other oracles send is read without a panic, and only in its one encoding.

use ionet_client::rewards::instructions::RootPostArgs;
use ionet_client::{Envelope, Keypair, Pubkey};
use ionet_oracle::{Evidence, Listing, Manifest, Motion, Request, Vote, Window, WindowId};
use ionet_proof::{Announcement, Schedule, Secrets, SlotHash, Versioned, WindowRecord};
use proptest::prelude::*;
use proptest::sample::Index;

fn reads_one_way<T: Versioned>(bytes: &[u8]) -> bool {
    T::decode(bytes).map_or(true, |decoded| decoded.encode() == bytes)
}

fn survives<T: Versioned + PartialEq + std::fmt::Debug>(value: T, at: Index, byte: u8) {
    let mut bytes = value.encode();
    assert_eq!(T::decode(&bytes).unwrap(), value);
    let at = at.index(bytes.len());
    assert!(T::decode(&bytes[..at]).is_err() && T::decode(&[&bytes[..], &[byte]].concat()).is_err());
    bytes[at] = byte;
    assert!(reads_one_way::<T>(&bytes));
}

proptest! {
    #[test]
    fn any_bytes_are_refused_or_read_exactly(body in prop::collection::vec(prop_oneof![0..3u8, any::<u8>()], 0..600)) {
        let bytes = &[&[1], &body[..]].concat();
        prop_assert!(reads_one_way::<Manifest>(bytes) && reads_one_way::<Listing>(bytes) && reads_one_way::<Evidence>(bytes));
        prop_assert!(reads_one_way::<Request>(bytes) && reads_one_way::<Vote>(bytes));
    }

    #[test]
    fn the_largest_messages_fit_and_damage_is_survived(hash: [u8; 32], hour: u32, at: Index, byte: u8) {
        let key = Pubkey::from(hash);
        let root = RootPostArgs { hour, rewards_root: hash, attestation_root: hash, file_hash: hash, amount: 1 };
        survives(Request { motion: Motion::Root(root), transaction: Some((Envelope::default(), vec![key; 7])) }, at, byte);
        survives(Vote { oracle: key, signature: Some([byte; 64]) }, at, byte);
        survives(Listing(vec![WindowId { hour, hash }; 48]), at, byte);

        let announcement = Announcement { network: hash, hour, schedule: Schedule::STANDARD, secret_commitments: [hash; 4] };
        let slot_hash = SlotHash { slot: 1, hash };
        let record = WindowRecord { announcement, secrets: Secrets([hash; 4]), devices: hour, commits_root: hash, slot_hash };
        let window = Window { leader: key, opened_at: 1, record, seal: [byte; 64], transcripts_hash: hash };
        survives(Manifest::sign(window, &Keypair::new_from_array(hash)), at, byte);
    }
}
