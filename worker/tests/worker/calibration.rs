use ionet_worker::selftest::{Calibration, Class, Measurements, ProcessorFigures, Run};

/// A processor for each memory rate, which computes ten times as fast.
fn run(verified: bool, memory_rates: &[u64]) -> Run {
    let figures = |&rate: &u64| ProcessorFigures {
        fill_seconds: 1.0,
        memory_bytes_per_second: rate,
        compute_ops_per_second: 10 * rate,
        opening_seconds: 1.0,
    };
    Run { verdict: String::new(), verified, processors: memory_rates.iter().map(figures).collect() }
}

fn host(runs: Vec<Run>) -> Measurements {
    Measurements { class: Class::built_in("t4").unwrap(), runs }
}

#[test]
fn marks_are_85_percent_of_the_median_card_however_often_each_ran() {
    let two_cards =
        host(vec![run(true, &[1_000, 2_000]), run(true, &[1, 2_000]), run(true, &[1_000, 2_000])]);
    let often = host(vec![run(true, &[9_000]); 20]);
    let calibration = Calibration::of(&[two_cards.clone(), often]).unwrap();
    assert_eq!(calibration.processors, 3);
    assert_eq!(
        calibration.command,
        "ionet admin class t4 --memory-mark 1700 --compute-mark 17000 --calibrated true"
    );
    assert_eq!(Calibration::of(&[two_cards]).unwrap().median_memory_bytes_per_second, 1_500);
}

#[test]
fn unverified_runs_do_not_count() {
    let lies = vec![run(false, &[9_000]); 2];
    assert!(Calibration::of(&[host(lies.clone())]).is_err());
    let calibration = Calibration::of(&[host([lies, vec![run(true, &[100])]].concat())]).unwrap();
    assert_eq!(calibration.memory_mark_bytes_per_second, 85);
}

#[test]
fn reports_must_be_of_the_same_work_under_a_plain_name() {
    let usual = host(vec![run(true, &[100])]);
    let with = |class| Measurements { class, ..usual.clone() };
    let joins = |class| Calibration::of(&[usual.clone(), with(class)]).is_ok();
    assert!(joins(Class { compute_mark_ops_per_second: 1, ..usual.class.clone() }));
    assert!(!joins(Class { matrix_rows: 64, ..usual.class.clone() }));
    assert!(!joins(Class { name: "l4".into(), ..usual.class.clone() }));
    assert!(Calibration::of(&[with(Class { name: "t4; reboot".into(), ..usual.class.clone() })]).is_err());
}
