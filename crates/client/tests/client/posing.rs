//! The posing rule of `docs/hardware.md`, by exhaustive search.
//!
//! A unit of weight is taken to earn the same in the CPUs' pool as in the GPUs'.

use std::cmp::Reverse;

use ionet_client::hardware::{CLASSES, Card, Hardware, proof_parameters};
use ionet_client::staking::state::ClassTerms;

const GIGA: u64 = 1_000_000_000;
/// A cheat who remakes pages and uses host memory meets a 21 GiB class with 16 GiB.
const HELD: u64 = 16;
const OUT_OF: u64 = 21;

/// Bytes held, bytes read a second, and operations a second. All names answer at once, so their needs add up.
type Resources = [u64; 3];

/// One processor of a class.
#[derive(Clone, Copy)]
struct Name {
    multiplier: u64,
    needs: Resources,
}

impl Name {
    fn of(terms: &ClassTerms) -> Self {
        let proof = proof_parameters(terms);
        let held = proof.dataset_bytes() * HELD / OUT_OF;
        Self {
            multiplier: terms.multiplier.into(),
            needs: [held, proof.memory_mark_bytes_per_second, proof.compute_mark_ops_per_second],
        }
    }
}

fn rated(card: &Card) -> Resources {
    let best = |figures: &[u64]| *figures.iter().max().unwrap();
    [best(&card.memory_mib) << 20, best(&card.bandwidths_gb_s) * GIGA, card.dense_int8_gops * GIGA]
}

/// The most weight that `resources` can prove, with any number of each name.
fn best_mix(resources: Resources, mut names: Vec<Name>) -> u64 {
    names.sort_by_key(|name| (Reverse(name.multiplier), name.needs));
    // The search stays small, since a name is useless beside one that pays as much and needs no more.
    let mut useful: Vec<Name> = Vec::new();
    for name in names {
        if !useful.iter().any(|better| better.needs.iter().zip(name.needs).all(|(&a, b)| a <= b)) {
            useful.push(name);
        }
    }
    search(resources, &useful)
}

fn search(left: Resources, names: &[Name]) -> u64 {
    let Some((name, others)) = names.split_first() else { return 0 };
    let most = left.iter().zip(name.needs).map(|(left, need)| left / need).min().unwrap();
    let with = |count: u64| {
        count * name.multiplier + search(std::array::from_fn(|at| left[at] - count * name.needs[at]), others)
    };
    if others.is_empty() { with(most) } else { (0..=most).map(with).max().unwrap() }
}

fn gains_by_posing(class: &str, table: &[Hardware]) -> bool {
    let hardware = table.iter().find(|hardware| hardware.class == class).unwrap();
    let Some(card) = &hardware.card else { return false };
    let own = u64::from(hardware.terms.multiplier);
    let names: Vec<Name> = table.iter().map(|hardware| Name::of(&hardware.terms)).collect();
    let others = names.iter().copied().filter(|name| name.multiplier != own).collect();
    // Beside one name of its own multiplier, a card always has room for a CPU's. That can only be bounded.
    best_mix(rated(card), others) > own || best_mix(rated(card), names) > own * 140 / 100
}

fn changed(class: &str, change: impl FnOnce(&mut ClassTerms)) -> Vec<Hardware> {
    let mut table = CLASSES.clone();
    change(&mut table.iter_mut().find(|hardware| hardware.class == class).unwrap().terms);
    table
}

#[test]
fn no_card_gains_by_posing_but_the_10_gb_rtx_3080() {
    let classes = CLASSES.iter().map(|hardware| hardware.class.as_str());
    assert_eq!(Vec::from_iter(classes.filter(|class| gains_by_posing(class, &CLASSES))), ["rtx3080"]);
}

#[test]
fn a_higher_multiplier_for_that_card_only_moves_the_gain_to_others() {
    for multiplier in [81, 150, 250, 260] {
        let table = changed("rtx3080", |terms| terms.multiplier = multiplier);
        assert!(gains_by_posing("rtx3070ti", &table), "{multiplier}");
    }
}

#[test]
fn each_kind_of_bad_table_is_caught() {
    for (pose, table, offender) in [
        ("a dearer class", changed("h100-pcie", |terms| terms.multiplier = 10_000), "a100-80"),
        ("two of a smaller class", changed("h200", |terms| terms.multiplier = 15_000), "h200"),
        ("a mix that beats any one class", changed("b200", |terms| terms.multiplier = 31_000), "b200"),
        ("CPUs", changed("cpu", |terms| terms.multiplier = 100), "rtx4060"),
        (
            "a class in reach of the shortcut",
            changed("rtx3060", |terms| terms.pages = 10_240 * 512),
            "rtx3070",
        ),
        ("two of its own class", changed("rtx5090", halve_the_proof), "rtx5090"),
    ] {
        assert!(gains_by_posing(offender, &table), "{offender} as {pose}");
    }
}

fn halve_the_proof(terms: &mut ClassTerms) {
    terms.pages /= 2;
    terms.memory_mark_bytes_per_second /= 2;
}
