//! The posing rule of `docs/design/cheating.md`, for every pair of classes and every mix.

use ionet_client::hardware::{CLASSES, Card, Hardware, named};
use ionet_client::staking::state::ClassTerms;

use crate::cheat::Cheat;

/// Each of the functions below lists the ways in which a table breaks one line of the rule.
type Breaches = Vec<String>;
const NONE: [&str; 0] = [];

fn cards(table: &[Hardware]) -> impl Iterator<Item = (&Hardware, &Card)> {
    table.iter().filter_map(|hardware| Some((hardware, hardware.card.as_ref()?)))
}

fn false_promises(table: &[Hardware]) -> Breaches {
    let mut breaches = Vec::new();
    for (own, card) in cards(table) {
        let cheat = Cheat::card_alone(card);
        // Cards that are sold as one size differ by up to 3%.
        let larger =
            table.iter().filter(|class| u64::from(class.terms.memory_mib) * 100 > cheat.memory_mib() * 103);
        breaches.extend(larger.filter(|class| cheat.passes(&[class])).map(|class| breach(own, &[class])));
    }
    breaches
}

/// The cards that pass a mix of the `allowed` classes with over `percent` more weight than their own.
fn gains(
    table: &[Hardware],
    cheat: fn(&Card) -> Cheat,
    percent: u32,
    allowed: fn(own: &Hardware, name: &Hardware) -> bool,
) -> Breaches {
    let gain = |(own, card): (&Hardware, &Card)| {
        let names = table.iter().filter(|name| allowed(own, name)).collect();
        let mix = cheat(card).mix_above(own.terms.multiplier * (100 + percent) / 100, names)?;
        Some(breach(own, &mix))
    };
    cards(table).filter_map(gain).collect()
}

fn gains_as_other_cards(table: &[Hardware]) -> Breaches {
    gains(table, Cheat::card_alone, 0, |own, name| {
        // The dataset of a card of 40 GB or more leaves room for a small card's name beside its own.
        let is_roomy = own.card.as_ref().is_some_and(|card| card.memory_mib[0] >= 40 * 1024);
        name.card.is_some() && !(is_roomy && name.terms.multiplier == own.terms.multiplier)
    })
}

fn gains_from_spare_room(table: &[Hardware]) -> Breaches {
    gains(table, Cheat::card_alone, 20, |_, _| true)
}

fn gains_from_host_memory(table: &[Hardware]) -> Breaches {
    gains(table, Cheat::with_host_memory, 67, |_, name| name.card.is_some())
}

fn breach(own: &Hardware, mix: &[&Hardware]) -> String {
    let names: Vec<&str> = mix.iter().map(|name| name.class.as_str()).collect();
    format!("{} as {}", own.class, names.join(" + "))
}

#[test]
fn no_card_alone_passes_a_class_with_more_memory_than_it_has() {
    assert_eq!(false_promises(&CLASSES), NONE);
}

#[test]
fn no_card_alone_gains_by_posing_as_other_cards() {
    assert_eq!(gains_as_other_cards(&CLASSES), NONE);
}

#[test]
fn spare_room_adds_at_most_a_fifth() {
    assert_eq!(gains_from_spare_room(&CLASSES), NONE);
}

#[test]
fn host_memory_adds_at_most_two_thirds() {
    assert_eq!(gains_from_host_memory(&CLASSES), NONE);
}

#[test]
fn the_10_gb_rtx_3080_gains_nothing_as_other_cards_even_with_host_memory() {
    let breaches = gains(&CLASSES, Cheat::with_host_memory, 0, |own, name| {
        own.class == "rtx3080" && name.card.is_some()
    });
    assert_eq!(breaches, NONE);
}

#[test]
fn the_bus_decides_whether_a_card_reaches_a_larger_class() {
    let card = |class| named(class).unwrap().card.as_ref().unwrap();
    let larger = [named("rtx3060").unwrap()];
    assert!(Cheat::with_host_memory(card("rtx3070")).passes(&larger));
    assert!(!Cheat::card_alone(card("rtx3070")).passes(&larger));
    assert!(!Cheat::with_host_memory(card("rtx4060ti")).passes(&larger), "its bus is half as wide");
}

/// Checks that a line of the rule catches a table with one class changed.
#[track_caller]
fn catches(line: fn(&[Hardware]) -> Breaches, class: &str, change: fn(&mut ClassTerms), expected: &str) {
    let mut table = CLASSES.clone();
    change(&mut table.iter_mut().find(|hardware| hardware.class == class).unwrap().terms);
    let breaches = line(&table);
    assert!(breaches.iter().any(|breach| breach.starts_with(expected)), "{breaches:?}");
}

#[test]
fn a_12_gb_dataset_in_reach_of_a_10_gb_card_is_caught() {
    catches(false_promises, "rtx4070", |terms| terms.pages = 10_240 * 512, "rtx3080 as rtx4070");
}

#[test]
fn a_dearer_class_in_reach_is_caught() {
    catches(gains_as_other_cards, "h100-pcie", |terms| terms.multiplier = 10_000, "a100-80 as h100-pcie");
}

#[test]
fn a_mix_that_beats_any_one_class_is_caught() {
    catches(gains_as_other_cards, "rtx5080", |terms| terms.multiplier = 399, "rtx5080 as");
}

#[test]
fn a_card_that_is_two_of_its_own_class_is_caught() {
    let halve = |terms: &mut ClassTerms| {
        terms.pages /= 2;
        terms.memory_mark_bytes_per_second /= 2;
        terms.compute_mark_ops_per_second /= 2;
    };
    catches(gains_from_spare_room, "h100", halve, "h100 as h100 + h100");
}

#[test]
fn a_cpu_class_that_is_worth_posing_as_is_caught() {
    catches(gains_from_spare_room, "cpu", |terms| terms.multiplier = 20, "rtx4060 as cpu + cpu");
}

#[test]
fn a_gain_that_needs_host_memory_is_caught() {
    catches(gains_from_host_memory, "rtx3070", |terms| terms.multiplier = 149, "rtx3070 as");
}
