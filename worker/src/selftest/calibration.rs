//! A class's marks from the rates of real processors.

use anyhow::{Result, ensure};
use ionet_proof::Phase;
use serde::{Deserialize, Serialize};

use super::{Class, Run};

const MARK_PERCENT_OF_MEDIAN: u128 = 85;

/// What a calibration reads of one host's report.
#[derive(Clone, Debug, Deserialize)]
pub struct Measurements {
    pub class: Class,
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Calibration {
    pub class: String,
    pub processors: usize,
    pub median_memory_bytes_per_second: u64,
    pub median_compute_ops_per_second: u64,
    pub memory_mark_bytes_per_second: u64,
    pub compute_mark_ops_per_second: u64,
    /// For the network's authority to run.
    pub command: String,
}

impl Calibration {
    /// Each processor counts once, at the median of its verified runs.
    pub fn of(hosts: &[Measurements]) -> Result<Self> {
        let rates = |phase| hosts.iter().flat_map(|host| host.medians(phase)).collect::<Vec<u64>>();
        let (memory_rates, compute_rates) = (rates(Phase::Memory), rates(Phase::Compute));
        let processors = memory_rates.len();
        ensure!(processors > 0, "no run has results that the verifier found right");
        let class = &hosts[0].class;
        ensure!(
            hosts.iter().all(|host| host.class.is_same_work(class)),
            "the reports differ in their class or its sizes; calibrate one class at a time"
        );
        // The name goes into a command that someone will paste into a shell.
        let is_plain = class.name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        ensure!(is_plain && !class.name.is_empty(), "{:?} is not a class's name", class.name);

        let medians = [median(memory_rates), median(compute_rates)];
        let [memory_mark, compute_mark] =
            medians.map(|rate| (u128::from(rate) * MARK_PERCENT_OF_MEDIAN / 100) as u64);
        Ok(Self {
            class: class.name.clone(),
            processors,
            median_memory_bytes_per_second: medians[0],
            median_compute_ops_per_second: medians[1],
            memory_mark_bytes_per_second: memory_mark,
            compute_mark_ops_per_second: compute_mark,
            command: format!(
                "ionet admin class {} --memory-mark {memory_mark} --compute-mark {compute_mark} --calibrated true",
                class.name
            ),
        })
    }
}

impl Measurements {
    fn medians(&self, phase: Phase) -> Vec<u64> {
        let verified = || self.runs.iter().filter(|run| run.verified);
        let processors = verified().map(|run| run.processors.len()).max().unwrap_or(0);
        let rates =
            |at| verified().filter_map(|run| Some(run.processors.get::<usize>(at)?.rate(phase))).collect();
        (0..processors).map(|at| median(rates(at))).collect()
    }
}

/// Of at least one rate.
fn median(mut rates: Vec<u64>) -> u64 {
    rates.sort_unstable();
    rates[(rates.len() - 1) / 2].midpoint(rates[rates.len() / 2])
}
