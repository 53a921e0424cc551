//! Testing this host against its class, and suggesting a class's marks.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use ionet_client::hardware::CLASSES;
use ionet_client::staking::state::HardwareClass;
use ionet_proof::{MAX_PROCESSORS, Phase, Rates, Schedule};
use ionet_worker::inventory::Inventory;
use ionet_worker::selftest::{Calibration, Class, Measurements, Report};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::context::{Context, find_class};
use crate::failure::{failed_check, failure, invalid};
use crate::files;
use crate::output::{Output, table};

#[derive(Args)]
pub struct Selftest {
    /// Take the class and the number of processors from this device on chain
    #[arg(long)]
    device: Option<String>,
    /// [default: the device's, or the one that the GPUs match, or else cpu]
    #[arg(long)]
    class: Option<String>,
    /// [default: the device's, or all that this host has]
    #[arg(long, value_parser = value_parser!(u8).range(1..=MAX_PROCESSORS as i64))]
    processors: Option<u8>,
    /// How many windows to run [default: 1, or 5 with --calibrate]
    #[arg(long, value_parser = value_parser!(u8).range(1..))]
    runs: Option<u8>,
    /// Suggest the class's marks from the measured rates
    #[arg(long)]
    calibrate: bool,
    /// Run nothing, and suggest marks from the output of --json on several hosts
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["device", "class", "processors", "runs"])]
    from_reports: Vec<PathBuf>,
}

impl Selftest {
    pub async fn run(self, context: &Context) -> Result<Output> {
        if !self.from_reports.is_empty() {
            return calibrate_from(&self.from_reports);
        }
        let (class, processors) = self.subject(context).await?;
        let runs = self.runs.unwrap_or(if self.calibrate { 5 } else { 1 });
        let report =
            test(spawn_blocking(Inventory::read).await?, class, processors, Schedule::STANDARD, runs).await?;
        let mut output = show(&report)?;
        if let Some(class) = report.class.clone().filter(|_| self.calibrate) {
            match Calibration::of(&[Measurements { class, runs: report.runs.clone() }]) {
                Ok(calibration) => {
                    output.text += &format!("\n\n{}", describe_calibration(&calibration));
                    output.json["calibration"] = serde_json::to_value(calibration)?;
                }
                Err(error) => output.text += &format!("\n\nNo marks are suggested: {error}."),
            }
        }
        conclude(output, &report)
    }

    /// The class and the number of processors, as far as the arguments fix them.
    async fn subject(&self, context: &Context) -> Result<(Option<Class>, Option<u8>)> {
        let Some(device) = &self.device else {
            return Ok((self.class.as_deref().map(built_in).transpose()?, self.processors));
        };
        let client = context.client().await?;
        let device = context.device(&client, device).await?;
        let class = match &self.class {
            Some(name) => find_class(&client, name).await?,
            None => client.fetch::<HardwareClass>(&device.class).await?,
        };
        Ok((Some(Class::new(&class.name, &class.terms)), self.processors.or(Some(device.processors))))
    }
}

pub async fn test(
    inventory: Inventory,
    class: Option<Class>,
    processors: Option<u8>,
    schedule: Schedule,
    runs: u8,
) -> Result<Report> {
    let test = move || {
        let mut report = Report::survey(inventory, class, processors);
        report.test(schedule, runs, |number| eprintln!("Running proof window {number} of {runs}..."));
        report
    };
    Ok(spawn_blocking(test).await?)
}

pub fn show(report: &Report) -> Result<Output> {
    Ok(Output::new(describe(report), serde_json::to_value(report)?))
}

/// Fails, still with the output, if the report has a fault.
pub fn conclude(output: Output, report: &Report) -> Result<Output> {
    match report.faults.first() {
        None => Ok(output),
        Some(fault) => Err(failed_check("SelftestFailed", &fault.problem, output)),
    }
}

fn built_in(name: &str) -> Result<Class> {
    let known = CLASSES.iter().map(|hardware| hardware.class.as_str());
    let name = ionet_client::class_names::one(name, known).map_err(|fault| failure("UnknownClass", fault))?;
    Ok(Class::built_in(name).expect("the name is a built-in one"))
}

fn calibrate_from(paths: &[PathBuf]) -> Result<Output> {
    let read = |path: &PathBuf| {
        let missing = || failure("UnreadableFile", format!("{}: there is no such file", path.display()));
        files::read_json::<Measurements>(path)?.ok_or_else(missing)
    };
    let calibration =
        Calibration::of(&paths.iter().map(read).collect::<Result<Vec<_>>>()?).map_err(invalid)?;
    Ok(Output::new(describe_calibration(&calibration), json!({"calibration": calibration})))
}

fn describe(report: &Report) -> String {
    let mut sections = vec![describe_inventory(&report.inventory)];
    sections.extend(report.notes.iter().cloned());
    if let Some(class) = &report.class {
        sections.push(describe_class(class, report));
        if !report.runs.is_empty() {
            sections.push(describe_runs(class, report));
        }
    }
    for alike in report.faults.chunk_by(|fault, next| fault.kind == next.kind) {
        let problems: Vec<&str> = alike.iter().map(|fault| fault.problem.as_str()).collect();
        sections.push(format!("Fault   {}\nFix     {}", problems.join("\n        "), alike[0].fix));
    }
    if report.faults.is_empty() {
        sections.push("No faults.".into());
    }
    sections.join("\n\n")
}

fn describe_inventory(inventory: &Inventory) -> String {
    let memory = inventory.memory_bytes.map(|bytes| format!(", {} MiB of memory", bytes >> 20));
    let driver = match &inventory.driver_version {
        Some(version) => format!("NVIDIA driver {}", version.escape_debug()),
        None if inventory.has_nvidia_driver() => "a broken NVIDIA driver".into(),
        None => "no NVIDIA driver".into(),
    };
    let host = format!("Host    {} CPU cores{}, {driver}", inventory.cpu_cores, memory.unwrap_or_default());
    let rows = inventory.gpus.iter().map(|gpu| {
        json!({
            "gpu": gpu.name,
            "memory_mib": gpu.vram_bytes >> 20,
            "free_mib": gpu.free_bytes >> 20,
            "class": gpu.class.unwrap_or("unknown"),
        })
    });
    let gpus = table(&rows.collect::<Vec<_>>(), &["gpu", "memory_mib", "free_mib", "class"]);
    if inventory.gpus.is_empty() { host } else { format!("{host}\n\n{gpus}") }
}

fn describe_class(class: &Class, report: &Report) -> String {
    format!(
        "Class   {} x {}, with a dataset of {} MiB each\nMarks   {} ({})\nProver  {}",
        report.processors,
        class.name,
        class.parameters().dataset_bytes() >> 20,
        rates(class.memory_mark_bytes_per_second, class.compute_mark_ops_per_second),
        if class.calibrated { "calibrated" } else { "uncalibrated" },
        report.prover.as_deref().unwrap_or("none"),
    )
}

fn describe_runs(class: &Class, report: &Report) -> String {
    let (mut rows, mut verdicts) = (Vec::new(), String::new());
    for (run_number, run) in (1..).zip(&report.runs) {
        for (processor, figures) in run.processors.iter().enumerate() {
            let of_mark = |phase: Phase| {
                100 * u128::from(figures.rate(phase)) / u128::from(class.parameters().mark(phase).max(1))
            };
            let [memory, compute] = [Phase::Memory, Phase::Compute].map(|phase| figures.rate(phase) as f64);
            rows.push(json!({
                "run": run_number,
                "processor": processor,
                "fill": format!("{:.1} s", figures.fill_seconds),
                "memory": format!("{:.1} GB/s, {}% of the mark", memory / 1e9, of_mark(Phase::Memory)),
                "compute": format!("{:.2} TOPS, {}% of the mark", compute / 1e12, of_mark(Phase::Compute)),
            }));
        }
        verdicts += &format!("\nRun {run_number:<4}{}", run.verdict);
    }
    format!("{}\n{verdicts}", table(&rows, &["run", "processor", "fill", "memory", "compute"]))
}

fn describe_calibration(calibration: &Calibration) -> String {
    format!(
        "Median  {}, over {} x {}\nMarks   {}\nThe network's authority proposes these marks with:\n  {}",
        rates(calibration.median_memory_bytes_per_second, calibration.median_compute_ops_per_second),
        calibration.processors,
        calibration.class,
        rates(calibration.memory_mark_bytes_per_second, calibration.compute_mark_ops_per_second),
        calibration.command,
    )
}

fn rates(memory_bytes_per_second: u64, compute_ops_per_second: u64) -> Rates {
    Rates { memory_bytes_per_second, compute_ops_per_second }
}
