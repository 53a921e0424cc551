//! Whether this host would pass its class's proof, and what to do if not. It needs no chain or key.

mod calibration;
mod class;
mod fault;
mod survey;
mod window;

use std::sync::Arc;

pub use calibration::{Calibration, Measurements};
pub use class::Class;
pub use fault::{Fault, FaultKind};
use ionet_proof::{CudaProver, Prover, Schedule};
use serde::Serialize;
pub use survey::shortfall;
pub use window::{ProcessorFigures, Run};

use crate::inventory::Inventory;
use crate::provers;

#[derive(Debug, Serialize)]
pub struct Report {
    pub inventory: Inventory,
    /// `None` if none was asked for and the GPUs point to no one class.
    pub class: Option<Class>,
    /// How many are tested: those asked for, as far as the host has them.
    pub processors: u8,
    pub prover: Option<String>,
    pub runs: Vec<Run>,
    /// Worth knowing, though a proof may pass.
    pub notes: Vec<String>,
    pub faults: Vec<Fault>,
}

impl Report {
    /// Runs up to `runs` windows with the worker's own prover, and calls `before_run` with each one's number.
    pub fn test(&mut self, schedule: Schedule, runs: u8, mut before_run: impl FnMut(u8)) {
        let Some((prover, true)) = self.choose_prover() else { return };
        for number in 1..=runs {
            before_run(number);
            if !self.run_window(&*prover, schedule) {
                return;
            }
        }
    }

    /// Adds one window's figures and faults, and says whether it ran to the end.
    pub fn run_window(&mut self, prover: &dyn Prover, schedule: Schedule) -> bool {
        let Some(class) = self.class.as_ref().map(Class::parameters) else { return false };
        match window::run(prover, class, self.processors, schedule) {
            Ok((run, verdict)) => {
                self.add_faults(fault::in_run(&run, verdict, &class, &schedule));
                self.runs.push(run);
                true
            }
            Err(errors) => {
                self.add_faults(
                    errors.iter().map(|(processor, error)| Fault::of_processor(*processor, error)),
                );
                false
            }
        }
    }

    /// The cards that are tested: those of the class, or else all.
    pub fn uuids(&self) -> Vec<String> {
        let name = self.class.as_ref().filter(|class| class.is_gpu).map(|class| class.name.as_str());
        let has_any = self.inventory.gpus.iter().any(|gpu| gpu.class == name);
        let cards =
            self.inventory.gpus.iter().filter(|gpu| name.is_some() && (gpu.class == name || !has_any));
        let mut uuids = Vec::from_iter(cards.map(|gpu| gpu.uuid.clone()));
        // Those that `CUDA_VISIBLE_DEVICES` hides come last.
        let shown = if uuids.is_empty() { Vec::new() } else { CudaProver::uuids().unwrap_or_default() };
        uuids.sort_by_key(|uuid| !shown.contains(uuid));
        uuids.truncate(self.processors.into());
        uuids
    }

    /// The prover, and whether it could start now.
    fn choose_prover(&mut self) -> Option<(Arc<dyn Prover>, bool)> {
        let class = self.class.as_ref()?;
        let choice = provers::choose(class.kind(), &class.parameters(), self.processors, &self.uuids());
        self.prover = Some(choice.name);
        self.add_faults(choice.obstacles.iter().map(Fault::of_prover));
        Some((choice.prover, choice.obstacles.is_empty()))
    }

    fn add_faults(&mut self, faults: impl IntoIterator<Item = Fault>) {
        for fault in faults {
            if !self.faults.contains(&fault) {
                self.faults.push(fault);
            }
        }
    }
}

/// The prover for a registered device, once the checks that need no window are logged. A host that cannot
/// prove now still serves: its leases need it, and the fault may be mended by the next window.
pub fn prover_for_service(inventory: Inventory, class: Class, processors: u8) -> Arc<dyn Prover> {
    let name = class.name.clone();
    let mut report = Report::survey(inventory, Some(class), Some(processors));
    let (prover, _) = report.choose_prover().expect("a survey keeps the class that it is given");
    let gpus: Vec<&str> = report.inventory.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    tracing::info!(
        prover = report.prover,
        "proving {processors} x {name} on a host with {} CPU cores and the GPUs {gpus:?}",
        report.inventory.cpu_cores,
    );
    for note in &report.notes {
        tracing::warn!("{note}");
    }
    for Fault { problem, fix, .. } in &report.faults {
        tracing::warn!("the device may miss its proofs: {problem}. {fix}");
    }
    prover
}
