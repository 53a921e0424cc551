//! Records and transcripts come from strangers, so these properties hold for any bytes.

use std::fmt::Debug;
use std::sync::LazyLock;

use ionet_proof::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::allocations::counted;
use crate::fixture::{CLASS, Evidence, STEPS, Worked, challenge};

static PROVEN: LazyLock<Evidence> = LazyLock::new(|| Worked::honestly().open());

/// The same device in the same hour, in each way that it can miss.
static UNPROVEN: LazyLock<Vec<Evidence>> = LazyLock::new(|| {
    let mut silent = Worked { elapsed_microseconds: [1; 2], ..Worked::honestly() }.open();
    silent.transcript.openings.clear();
    let mut one_commit = Worked { compute: None, ..Worked::honestly() }.open();
    one_commit.transcript.openings.clear();
    let demanding = ClassParameters { compute_mark_ops_per_second: 1 << 40, ..CLASS };
    vec![
        silent,
        one_commit,
        Evidence::sealed(challenge(CLASS, 1), Participation::Absent(Absence::Busy)),
        Worked { elapsed_microseconds: [4_000_000, 4_500_001], ..Worked::honestly() }.open(),
        Worked { signing_key: [9; 32], ..Worked::honestly() }.open(),
        Worked::with(&ReferenceProver, challenge(demanding, 1), STEPS).open(),
        Worked::with(&ImpostorProver, challenge(CLASS, 1), STEPS).open(),
    ]
});

fn unproven() -> impl Strategy<Value = usize> {
    0..UNPROVEN.len()
}

fn is_proven(record: &WindowRecord, transcript: Transcript) -> bool {
    matches!(Evidence { record: record.clone(), transcript }.verify(), Ok(Verdict::Proven(_)))
}

/// Decodes, and holds the decoder to memory in proportion to its input and to one encoding for each value.
fn decode<T: Versioned>(bytes: &[u8]) -> Option<T> {
    let (decoded, allocated) = counted(|| T::decode(bytes).ok());
    // An empty opening doubles in memory, and a growing list asks for up to four times its size in all.
    assert!(allocated <= 8 * bytes.len() + 2048, "{allocated} bytes allocated for {}", bytes.len());
    decoded.inspect(|value| assert!(value.encode() == bytes, "a second encoding was accepted"))
}

fn assert_only_the_whole_decodes<T: Versioned + PartialEq + Debug>(value: &T, cut: Index, extra: u8) {
    let mut bytes = value.encode();
    assert_eq!(decode::<T>(&bytes).as_ref(), Some(value));
    assert_eq!(decode::<T>(&bytes[..cut.index(bytes.len())]), None);
    bytes.push(extra);
    assert_eq!(decode::<T>(&bytes), None);
}

prop_compose! {
    fn records()(
        (network, hour, work_ms, ends_phases_early) in any::<(Address, u32, u32, bool)>(),
        (secret_commitments, secrets) in any::<([Hash; 4], [Hash; 4])>(),
        (devices, commits_root, slot, hash) in any::<(u32, Hash, u64, Hash)>(),
    ) -> WindowRecord {
        let schedule = Schedule { work_ms, ends_phases_early, ..Schedule::STANDARD };
        let announcement = Announcement { network, hour, schedule, secret_commitments };
        let slot_hash = SlotHash { slot, hash };
        WindowRecord { announcement, secrets: Secrets(secrets), devices, commits_root, slot_hash }
    }
}

fn hashes(most: usize) -> impl Strategy<Value = Vec<Hash>> {
    vec(any::<u8>().prop_map(|byte| [byte; 32]), 0..=most)
}

prop_compose! {
    fn commits()(
        ends in vec(any::<(u16, Hash)>(), 0..=MAX_PROCESSORS),
        (signature, elapsed_microseconds) in any::<(Signature, u64)>(),
    ) -> TimedCommit {
        let chain_ends = ends.into_iter().map(|(steps, value)| ChainEnd { steps, value }).collect();
        TimedCommit { commit: Signed { body: Commit { chain_ends }, signature }, elapsed_microseconds }
    }
}

fn participations() -> impl Strategy<Value = Participation> {
    let absences = vec![Absence::NotConnected, Absence::Busy, Absence::Silent, Absence::OracleFault];
    prop_oneof![
        select(absences).prop_map(Participation::Absent),
        (commits(), proptest::option::of(commits()))
            .prop_map(|(memory, compute)| Participation::Committed { memory, compute }),
    ]
}

prop_compose! {
    fn phase_openings()(
        step_roots in hashes(5),
        leaves in vec((any::<i32>(), hashes(tree::MAX_STEP_DEPTH)), 0..3),
    ) -> PhaseOpening {
        let leaf = |(value, path)| LeafOpening { values: [value; tree::LEAF_VALUES], path };
        PhaseOpening { step_roots, leaves: leaves.into_iter().map(leaf).collect() }
    }
}

prop_compose! {
    fn transcripts()(
        (record_hash, processors, pages, position, excused) in any::<(Hash, u8, u32, u32, bool)>(),
        participation in participations(),
        path in hashes(32),
        openings in vec((phase_openings(), phase_openings(), any::<Signature>()), 0..=MAX_PROCESSORS),
    ) -> Transcript {
        let assignment = challenge(ClassParameters { pages, ..CLASS }, processors).assignment;
        let signed = |(memory, compute, signature)| Signed { body: Opening { memory, compute }, signature };
        let openings = openings.into_iter().map(signed).collect();
        let inclusion = Inclusion { position, path };
        Transcript { record_hash, assignment, participation, inclusion, openings, excused }
    }
}

/// Mostly zeros and ones, or nearly every input would end at its first tag or length.
fn sparse_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![20 => Just(0), 2 => Just(1), 1 => any::<u8>()], 0..600)
}

#[derive(Clone, Debug)]
enum Edit {
    FlipBit(u8),
    /// Where it lands on a list's length, the list claims more than follows.
    WriteLength(u32),
    Insert(u8),
    Remove,
}

/// An edit, its place, and whether that is among the first bytes, where most of the fields are.
type Mutation = (Edit, Index, bool);

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let edit = prop_oneof![
        4 => (0..8_u8).prop_map(Edit::FlipBit),
        2 => select(vec![0, 1, 16, 64, 2048, 1 << 20, u32::MAX]).prop_map(Edit::WriteLength),
        1 => any::<u8>().prop_map(Edit::Insert),
        1 => Just(Edit::Remove),
    ];
    vec((edit, any::<Index>(), any::<bool>()), 1..4)
}

fn mutate<T: Versioned>(value: &T, mutations: &[Mutation]) -> Option<T> {
    let mut bytes = value.encode();
    for (edit, place, is_early) in mutations {
        let at = place.index(if *is_early { bytes.len().min(512) } else { bytes.len() });
        match *edit {
            Edit::FlipBit(bit) => bytes[at] ^= 1 << bit,
            Edit::WriteLength(length) => write_length(&mut bytes[at..], length),
            Edit::Insert(byte) => bytes.insert(at, byte),
            Edit::Remove => drop(bytes.remove(at)),
        }
    }
    decode(&bytes)
}

fn write_length(bytes: &mut [u8], length: u32) {
    bytes.iter_mut().zip(length.to_le_bytes()).for_each(|(old, new)| *old = new);
}

proptest! {
    #[test]
    fn a_record_round_trips_only_whole(record in records(), cut: Index, extra: u8) {
        assert_only_the_whole_decodes(&record, cut, extra);
    }

    #[test]
    fn a_transcript_round_trips_only_whole(transcript in transcripts(), cut: Index, extra: u8) {
        assert_only_the_whole_decodes(&transcript, cut, extra);
    }

    #[test]
    fn arbitrary_bytes_are_safe_to_decode(body in sparse_bytes()) {
        decode::<WindowRecord>(&[&[WindowRecord::VERSION], &body[..]].concat());
        decode::<Transcript>(&[&[Transcript::VERSION], &body[..]].concat());
    }

    #[test]
    fn no_mutation_makes_a_transcript_proven(case in unproven(), mutations in mutations()) {
        let Evidence { record, transcript } = &UNPROVEN[case];
        prop_assert!(!mutate(transcript, &mutations).is_some_and(|mutant| is_proven(record, mutant)));
    }

    #[test]
    fn no_graft_from_a_proven_transcript_proves_another(case in unproven(), grafts: [bool; 3], excused: bool) {
        let (Evidence { record, transcript }, donor) = (&UNPROVEN[case], &PROVEN.transcript);
        let pick = |field: usize| if grafts[field] { donor } else { transcript };
        let grafted = Transcript {
            assignment: pick(0).assignment,
            participation: pick(1).participation.clone(),
            openings: pick(2).openings.clone(),
            excused,
            ..transcript.clone()
        };
        prop_assert!(!is_proven(record, grafted));
    }

    #[test]
    fn any_change_to_proven_evidence_unproves_it(mutations in mutations()) {
        let Evidence { record, transcript } = &*PROVEN;
        if let Some(mutant) = mutate(transcript, &mutations) {
            // An excuse decides nothing when every opening has arrived.
            let is_unchanged = Transcript { excused: false, ..mutant.clone() } == *transcript;
            prop_assert_eq!(is_unchanged, is_proven(record, mutant));
        }
        if let Some(mutant) = mutate(record, &mutations) {
            prop_assert_eq!(mutant == *record, is_proven(&mutant, transcript.clone()));
        }
    }
}

/// Random edits seldom land on a length, so this tries every place.
#[test]
fn no_length_prefix_makes_the_decoder_allocate_for_bytes_that_are_missing() {
    let mut transcript = PROVEN.transcript.clone();
    let Opening { memory, compute } = &mut transcript.openings[0].body;
    memory.leaves.truncate(1);
    compute.leaves.truncate(1);
    let original = transcript.encode();
    for at in 0..original.len() {
        for length in [16, 64, 2048, u32::MAX] {
            let mut bytes = original.clone();
            write_length(&mut bytes[at..], length);
            decode::<Transcript>(&bytes);
        }
    }
}
