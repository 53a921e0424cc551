//! Whether a count of passes agrees with a stated chance.

use std::ops::RangeInclusive;

/// The chance that a right verifier's count falls outside the interval, on each side.
const TAIL: f64 = 0.000_05;

/// The central 99.99% of the binomial distribution, from its exact terms.
fn interval(trials: u32, chance: f64) -> RangeInclusive<u32> {
    let mut log_term = f64::from(trials) * (-chance).ln_1p();
    let (mut at_most, mut lowest) = (0.0, 0);
    for passes in 0..trials {
        at_most += log_term.exp();
        if at_most <= TAIL {
            lowest = passes + 1;
        }
        if at_most >= 1.0 - TAIL {
            return lowest..=passes;
        }
        log_term += (f64::from(trials - passes) / f64::from(passes + 1) * chance / (1.0 - chance)).ln();
    }
    lowest..=trials
}

/// Runs a trial for each seed. Too few passes fail too: the stated chance would then be wrong.
#[track_caller]
pub fn assert_pass_rate(cheat: &str, trials: u32, chance: f64, mut passes: impl FnMut(&str) -> bool) {
    let passed = (0..trials).filter(|trial| passes(&format!("{cheat} {trial}"))).count() as u32;
    let allowed = interval(trials, chance);
    let report = format!("{cheat}: {passed} of {trials} passed; a chance of {chance:.3e} allows {allowed:?}");
    assert!(allowed.contains(&passed), "{report}");
    println!("{report}");
}

#[test]
fn intervals_match_those_worked_out_in_exact_fractions() {
    assert_eq!(interval(600, 0.25), 110..=192);
    assert_eq!(interval(300, 0.0375), 1..=26);
    assert_eq!(interval(100, 1e-29), 0..=0);
}
