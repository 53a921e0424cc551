//! Cheating provers against the verifier, a whole window a trial. `--nocapture` prints the pass rates.

mod binomial;
mod card;
mod window;

use binomial::assert_pass_rate;
use card::{CLASS, Card, Claim, Clock, PHASES, WORK_MICROSECONDS, steps_at_the_mark, submit};
use ionet_proof::*;
use window::{Task, seeded};

/// For outcomes that leave nothing to chance.
const CERTAIN_TRIALS: u32 = 100;

fn seeds(name: &str) -> impl Iterator<Item = String> {
    (0..CERTAIN_TRIALS).map(move |trial| format!("{name} {trial}"))
}

/// A cheat must fail for its made-up values, and not for some slip in how the test plays it.
#[track_caller]
fn escapes_the_samples(verdict: Verdict, cheated: Phase) -> bool {
    match verdict {
        Verdict::Proven(_) => true,
        Verdict::Failed(Failure::WrongOpening { phase, fault: OpeningFault::WrongValue { .. }, .. })
            if phase == cheated =>
        {
            false
        }
        other => panic!("{other}"),
    }
}

#[test]
fn an_honest_card_at_the_marks_never_fails() {
    for seed in seeds("honest") {
        let task = Task::new(&seed);
        let fill_secret = task.secrets.get(Secret::Fill);
        let mut proof =
            ProcessorProof::fill(&ReferenceProver, task.challenge, 0, fill_secret, &|| false).unwrap();
        let arrivals = PHASES.map(|phase| {
            let mut clock = Clock::start(phase, 100);
            let has_time = |_| {
                clock.compute_steps(1);
                clock.has_time()
            };
            (proof.run_phase(phase, task.secrets.get(phase), has_time).unwrap(), clock.microseconds())
        });
        let verdict = task.judge(arrivals, |seed, _| Some(proof.open(seed).unwrap()));
        assert!(matches!(verdict, Verdict::Proven(_)), "{seed}: {verdict}");
    }
}

/// A card too slow by `percent` computes until its time is up, and claims zeros for the rest.
fn skip_compute(task: &Task, percent: u64) -> [Claim; 2] {
    let (card, mut clock) = (Card::holding(task, 100), Clock::start(Phase::Compute, 100 - percent));
    let mut compute = Claim::at_the_mark(task, Phase::Compute, |_, chain_value| {
        let mut values = card.step(Phase::Compute, chain_value);
        for value in &mut values {
            if clock.has_time() { clock.compute_values(1) } else { *value = 0 }
        }
        values
    });
    compute.microseconds = clock.microseconds();
    [card.run(task, Phase::Memory), compute]
}

fn chance_of_skipping(percent: u64) -> f64 {
    (1.0 - percent as f64 / 100.0).powi(64)
}

#[test]
fn skipping_work() {
    for (percent, trials) in [(3, 1000), (5, 300), (20, 100)] {
        assert_pass_rate(&format!("skips {percent}%"), trials, chance_of_skipping(percent), |seed| {
            let task = Task::new(seed);
            escapes_the_samples(submit(&task, &skip_compute(&task, percent)), Phase::Compute)
        });
    }
}

#[test]
fn silence_after_unlucky_samples() {
    assert_pass_rate("skips 2%, silent if sampled", 200, chance_of_skipping(2), |seed| {
        let task = Task::new(seed);
        let claims = skip_compute(&task, 2);
        let is_made_up =
            |sample: &Sample| claims[1].steps[usize::from(sample.step)][sample.index as usize] == 0;
        let verdict = task.judge(claims.each_ref().map(Claim::arrival), |_, samples| {
            (!samples.compute.iter().any(is_made_up)).then(|| card::open(&claims, samples))
        });
        match verdict {
            Verdict::Proven(_) => true,
            Verdict::Failed(Failure::NoOpening { .. }) => false,
            other => panic!("{seed}: {other}"),
        }
    });
}

#[test]
fn holding_part_of_the_dataset() {
    for (percent, trials) in [(99, 500), (97, 300), (50, 100)] {
        let chance = (f64::from(percent) / 100.0).powi(96);
        assert_pass_rate(&format!("holds {percent}%"), trials, chance, |seed| {
            let task = Task::new(seed);
            let card = Card::holding(&task, percent);
            escapes_the_samples(submit(&task, &PHASES.map(|phase| card.run(&task, phase))), Phase::Memory)
        });
    }
}

/// Takes one phase's values from the work for `source`, chains them afresh, and does the other honestly.
fn assert_borrowed_work_never_passes(cheat: &str, source: fn(Task) -> Task) {
    for borrowed in PHASES {
        assert_pass_rate(&format!("{cheat}, {borrowed}"), CERTAIN_TRIALS / 2, 0.0, |seed| {
            let task = Task::new(seed);
            let original = Card::holding(&source(task), 100).run(&source(task), borrowed);
            let card = Card::holding(&task, 100);
            let claims = PHASES.map(|phase| {
                if phase == borrowed {
                    Claim::at_the_mark(&task, phase, |step, _| original.steps[usize::from(step)].clone())
                } else {
                    card.run(&task, phase)
                }
            });
            escapes_the_samples(submit(&task, &claims), borrowed)
        });
    }
}

#[test]
fn replaying_an_earlier_window() {
    assert_borrowed_work_never_passes("replays", Task::an_hour_earlier);
}

#[test]
fn copying_another_device() {
    assert_borrowed_work_never_passes("copies", Task::for_another_device);
}

/// One card with room for both datasets works for the first name, commits, and gives the second the rest.
fn serve_two_names(task: Task, percent_of_the_marks: u64, quarters_for_the_first: u16) -> [Verdict; 2] {
    let mut clocks = PHASES.map(|phase| Clock::start(phase, percent_of_the_marks));
    let all_quarters = (percent_of_the_marks / 25) as u16;
    [(task, quarters_for_the_first), (task.for_another_device(), all_quarters - quarters_for_the_first)].map(
        |(task, quarters)| {
            let card = Card::holding(&task, 100);
            let claims = PHASES.map(|phase| {
                let (clock, steps) = (&mut clocks[phase as usize], steps_at_the_mark(phase) * quarters / 4);
                let mut claim =
                    Claim::new(&task, phase, steps, |_, chain_value| card.step(phase, chain_value));
                clock.compute_steps(steps);
                claim.microseconds = clock.microseconds();
                claim
            });
            submit(&task, &claims)
        },
    )
}

#[test]
fn one_card_behind_two_names() {
    let is_proven = |verdict| match verdict {
        Verdict::Proven(_) => true,
        Verdict::Failed(Failure::BelowMark { .. }) => false,
        other => panic!("{other}"),
    };
    let mut splits = (1..7).cycle();
    assert_pass_rate("two names at 175% of the marks", 60, 0.0, |seed| {
        serve_two_names(Task::new(seed), 175, splits.next().unwrap()).map(is_proven) == [true; 2]
    });
    // The proof shows capacity, and not the number of cards.
    assert_eq!(serve_two_names(Task::new("twice as fast"), 200, 4).map(is_proven), [true; 2]);
}

#[test]
fn a_step_root_forged_before_the_commit() {
    let steps = steps_at_the_mark(Phase::Memory);
    let chance = (1.0 - 1.0 / f64::from(steps)).powi(48);
    assert_pass_rate("forges 1 memory root of 64", 200, chance, |seed| {
        let task = Task::new(seed);
        let (card, forged) = (Card::holding(&task, 100), u16::from(seeded(seed, "step")[0]) % steps);
        let memory = Claim::at_the_mark(&task, Phase::Memory, |step, chain_value| {
            if step == forged {
                vec![0; CLASS.values_per_step(Phase::Memory) as usize]
            } else {
                card.step(Phase::Memory, chain_value)
            }
        });
        escapes_the_samples(submit(&task, &[memory, card.run(&task, Phase::Compute)]), Phase::Memory)
    });
}

/// It commits to noise, waits for the samples, and computes only those. Only the chain's end is wrong.
#[test]
fn step_roots_forged_after_the_samples() {
    assert_pass_rate("forges roots after the samples", CERTAIN_TRIALS, 0.0, |seed| {
        let task = Task::new(seed);
        let noise = PHASES.map(|phase| {
            (ChainEnd { steps: steps_at_the_mark(phase), value: seeded(seed, "noise") }, WORK_MICROSECONDS)
        });
        let verdict = task.judge(noise, |_, samples| {
            let claims = PHASES.map(|phase| {
                let asked = [&samples.memory, &samples.compute][phase as usize];
                Claim::at_the_mark(&task, phase, |step, chain_value| {
                    let mut values = vec![0; CLASS.values_per_step(phase) as usize];
                    for &Sample { index, .. } in asked.iter().filter(|sample| sample.step == step) {
                        values[index as usize] =
                            work::value(&CLASS, &task.fill_key(), phase, chain_value, index);
                    }
                    values
                })
            });
            Some(card::open(&claims, samples))
        });
        match verdict {
            Verdict::Proven(_) => true,
            Verdict::Failed(Failure::WrongOpening { fault: OpeningFault::BrokenChain, .. }) => false,
            other => panic!("{seed}: {other}"),
        }
    });
}
