//! What can keep a host from being proven, and the fix for each.

use ionet_proof::{ClassParameters, Failure, Phase, ProverError, Schedule, Verdict};
use serde::Serialize;

use super::Run;
use crate::provers::NO_CUDA_DRIVER;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FaultKind {
    NoDriver,
    DriverFault,
    MissingLibrary,
    UnknownGpu,
    MixedGpus,
    SplitGpu,
    TooFewProcessors,
    TooLittleMemory,
    TooSlow,
    WrongResults,
    /// Any other reason that a prover gives.
    CannotProve,
}

impl FaultKind {
    fn fix(self) -> &'static str {
        match self {
            Self::NoDriver => {
                "Install the GPU's driver, for NVIDIA 525 or later; in a container, pass the GPUs in. \
                 Other vendors need Vulkan, and ionet built with `--features wgpu`."
            }
            Self::DriverFault => {
                "Reboot, as a driver upgrade requires. If `nvidia-smi` still fails, check the card's seat and power."
            }
            Self::MissingLibrary => {
                "Install NVRTC and cuBLAS as it says, and add their folder to LD_LIBRARY_PATH."
            }
            Self::UnknownGpu => "Try a class with --class, or ask the network's authority to add one.",
            Self::MixedGpus => {
                "A device has one class, so register one for each, and test each with --class."
            }
            Self::SplitGpu => "A device is made of whole cards. Turn MIG off with `nvidia-smi -mig 0`.",
            Self::TooFewProcessors => {
                "Bring the missing ones back, or register a device with fewer. A processor is a GPU, or two CPU cores."
            }
            Self::TooLittleMemory => {
                "Stop what else holds the memory, a desktop included, or use a smaller class."
            }
            Self::TooSlow => {
                "Stop other work, and check the power limit and cooling. If sound hardware misses the marks, \
                 send the network's authority the output of --calibrate --json."
            }
            Self::WrongResults => {
                "Undo any overclock, and test the memory. Keep the worker off until this passes: wrong answers can be slashed."
            }
            Self::CannotProve => {
                "Check that the class suits this hardware, and look for errors in the kernel's log."
            }
        }
    }

    /// Provers give their reasons as text. One that is not listed is still shown in full.
    fn of(error: &ProverError) -> Self {
        const PHRASES: [(&str, FaultKind); 9] = [
            (NO_CUDA_DRIVER, FaultKind::NoDriver),
            ("Vulkan shows no GPU", FaultKind::NoDriver),
            ("finds no GPU", FaultKind::DriverFault),
            ("has no GPU", FaultKind::TooFewProcessors),
            ("library path", FaultKind::MissingLibrary),
            ("MiB of GPU memory", FaultKind::TooLittleMemory),
            ("MiB of memory", FaultKind::TooLittleMemory),
            ("OUT_OF_MEMORY", FaultKind::TooLittleMemory),
            ("wrong result", FaultKind::WrongResults),
        ];
        let reason = error.to_string();
        PHRASES
            .iter()
            .find(|(phrase, _)| reason.contains(phrase))
            .map_or(Self::CannotProve, |&(_, kind)| kind)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    #[serde(rename = "name")]
    pub kind: FaultKind,
    pub problem: String,
    pub fix: &'static str,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, problem: String) -> Self {
        Self { kind, problem, fix: kind.fix() }
    }

    pub(super) fn of_prover(error: &ProverError) -> Self {
        match error {
            ProverError::Abandoned => {
                Self::new(FaultKind::TooSlow, "the fill ran far past its deadline".into())
            }
            ProverError::Unsupported(reason) | ProverError::Hardware(reason) => {
                Self::new(FaultKind::of(error), reason.clone())
            }
            _ => Self::new(FaultKind::CannotProve, error.to_string()),
        }
    }

    pub(super) fn of_processor(processor: u8, error: &ProverError) -> Self {
        let fault = Self::of_prover(error);
        Self { problem: format!("processor {processor}: {}", fault.problem), ..fault }
    }
}

/// The verifier stops at the first failure and does not time the fill or the opening, so this adds the rest.
pub(super) fn in_run(
    run: &Run,
    verdict: Verdict,
    class: &ClassParameters,
    schedule: &Schedule,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    if let Verdict::Failed(failure) = verdict {
        let kind = match failure {
            Failure::BelowMark { .. } => None,
            Failure::LateCommit { .. } => Some(FaultKind::TooSlow),
            Failure::WrongOpening { .. } => Some(FaultKind::WrongResults),
            _ => Some(FaultKind::CannotProve),
        };
        faults.extend(kind.map(|kind| Fault::new(kind, failure.to_string())));
    }
    let mut too_slow = |problem| faults.push(Fault::new(FaultKind::TooSlow, problem));
    for (processor, figures) in (0..).zip(&run.processors) {
        for (stage, seconds, limit) in [
            ("fill", figures.fill_seconds, schedule.fill()),
            ("opening", figures.opening_seconds, schedule.opening()),
        ] {
            if seconds > limit.as_secs_f64() {
                too_slow(format!("processor {processor}'s {stage} took {seconds:.1} s, and has {limit:?}"));
            }
        }
        for phase in [Phase::Memory, Phase::Compute] {
            let (rate, mark) = (figures.rate(phase), class.mark(phase));
            if rate < mark {
                too_slow(Failure::BelowMark { processor, phase, rate, mark }.to_string());
            }
        }
    }
    faults
}
