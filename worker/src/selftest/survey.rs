//! From the inventory to the class and the number of processors to test.

use std::collections::BTreeSet;

use ionet_proof::{MAX_PROCESSORS, THREADS_PER_PROCESSOR};

use super::{Class, Fault, FaultKind, Report};
use crate::inventory::{Gpu, Inventory};

impl Report {
    /// What the inventory alone shows. Whatever is not asked for is taken from it.
    pub fn survey(inventory: Inventory, class: Option<Class>, processors: Option<u8>) -> Self {
        let mut report = Self {
            inventory,
            class: None,
            processors: 0,
            prover: None,
            runs: Vec::new(),
            notes: Vec::new(),
            faults: Vec::new(),
        };
        if class.as_ref().is_none_or(|class| class.is_gpu) {
            let unreadable = |fault| format!("the NVIDIA driver cannot be read: {fault}");
            let problems = report.inventory.driver_faults.iter().map(unreadable);
            report.faults.extend(problems.map(|problem| Fault::new(FaultKind::DriverFault, problem)));
        }
        report.class = class.or_else(|| report.matching_class());
        if let Some(class) = report.class.clone() {
            report.count_processors(&class, processors);
        }
        report
    }

    fn matching_class(&mut self) -> Option<Class> {
        let gpus = &self.inventory.gpus;
        let classes: BTreeSet<Option<&str>> = gpus.iter().map(|gpu| gpu.class).collect();
        let fault = match Vec::from_iter(classes).as_slice() {
            [] if !self.inventory.driver_faults.is_empty() => return None,
            [] => {
                self.notes
                    .push("No NVIDIA GPU is visible, so the CPU is tested; for a GPU, pass --class.".into());
                return Class::built_in("cpu");
            }
            [Some(class)] => return Class::built_in(class),
            [None] => Fault::new(FaultKind::UnknownGpu, format!("no class is known for {}", describe(gpus))),
            _ => Fault::new(
                FaultKind::MixedGpus,
                format!("the GPUs are of several classes: {}", describe(gpus)),
            ),
        };
        self.faults.push(fault);
        None
    }

    fn count_processors(&mut self, class: &Class, asked: Option<u8>) {
        let shown =
            if class.is_gpu { self.count_gpus(class) } else { Some(self.count_core_pairs(class, asked)) };
        let shown = shown.map(|count| count.min(MAX_PROCESSORS) as u8);
        let wanted = asked.or(shown).unwrap_or(1).max(1);
        if let Some(shown) = shown.filter(|&shown| shown < wanted) {
            self.faults.push(Fault::new(FaultKind::TooFewProcessors, too_few(class, wanted, shown)));
        }
        self.processors = wanted.min(shown.unwrap_or(wanted)).max(1);
    }

    fn count_core_pairs(&self, class: &Class, asked: Option<u8>) -> usize {
        let pairs = self.inventory.cpu_cores / THREADS_PER_PROCESSOR;
        // Unasked, it tests no more than the host could be registered as.
        match self.inventory.memory_bytes.filter(|_| asked.is_none()) {
            Some(bytes) => pairs.min(((bytes >> 20) / u64::from(class.memory_mib.max(1))).max(1) as usize),
            None => pairs,
        }
    }

    /// `None` where NVML shows no GPU, and only the prover can tell.
    fn count_gpus(&mut self, class: &Class) -> Option<usize> {
        let gpus = &self.inventory.gpus;
        let of_class = gpus.iter().filter(|gpu| gpu.class == Some(&class.name)).count();
        for gpu in gpus.iter().filter(|gpu| gpu.is_split) {
            self.faults.push(Fault::new(
                FaultKind::SplitGpu,
                format!("{} is cut into MIG instances", gpu.uuid.escape_debug()),
            ));
        }
        if gpus.is_empty() {
            return None;
        }
        // A name is no evidence either way, so the proof decides.
        if of_class == 0 {
            self.notes.push(format!("Class {} does not list these GPUs: {}.", class.name, describe(gpus)));
            return Some(gpus.len());
        }
        Some(of_class)
    }
}

/// Why the host is less than the device that it is sold as, in few enough words for a decline.
pub fn shortfall(inventory: Inventory, class: Class, processors: u8) -> Option<String> {
    // The wgpu prover's GPUs are in no inventory.
    if class.is_gpu && inventory.gpus.is_empty() && !cfg!(feature = "wgpu") {
        return Some(too_few(&class, processors, 0));
    }
    let mut faults = Report::survey(inventory, Some(class), Some(processors)).faults.into_iter();
    faults
        .find(|fault| [FaultKind::TooFewProcessors, FaultKind::SplitGpu].contains(&fault.kind))
        .map(|fault| fault.problem)
}

fn too_few(class: &Class, wanted: u8, shown: u8) -> String {
    format!("the device needs {wanted} x {}, and this host shows {shown}", class.name)
}

/// Each model once. Names are escaped, since they come from the driver.
fn describe(gpus: &[Gpu]) -> String {
    let model = |gpu: &Gpu| format!("{:?} with {} MiB", gpu.name, gpu.vram_bytes >> 20);
    Vec::from_iter(gpus.iter().map(model).collect::<BTreeSet<_>>()).join(", ")
}
