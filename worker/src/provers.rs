//! The one place that picks a prover, so that the self-test runs what the worker will.

use std::sync::Arc;

use ionet_client::staking::state::ProcessorKind;
use ionet_proof::{ClassParameters, CpuProver, CudaProver, Prover, ProverError};

/// How the CUDA prover says that its driver is missing.
pub(crate) const NO_CUDA_DRIVER: &str = "no NVIDIA driver";

pub struct Choice {
    pub name: String,
    pub prover: Arc<dyn Prover>,
    /// Why it could not start on the class now.
    pub obstacles: Vec<ProverError>,
}

/// Blocks while the drivers start.
pub fn choose(kind: ProcessorKind, class: &ClassParameters, processors: u8) -> Choice {
    match kind {
        ProcessorKind::Cpu => for_cpus(class, processors),
        ProcessorKind::Gpu => for_gpus(class, processors),
    }
}

fn for_cpus(class: &ClassParameters, processors: u8) -> Choice {
    let prover = CpuProver::default();
    let obstacles = CpuProver::check(processors, class).err().into_iter().collect();
    Choice { name: format!("CPU ({})", prover.instruction_set()), prover: Arc::new(prover), obstacles }
}

fn for_gpus(class: &ClassParameters, processors: u8) -> Choice {
    let obstacles: Vec<_> = (0..processors).filter_map(|gpu| CudaProver::check(gpu, class).err()).collect();
    // Only for a missing driver: on NVIDIA's cards, wgpu would hide a fault behind a slow proof.
    #[cfg(feature = "wgpu")]
    if obstacles.iter().any(|obstacle| obstacle.to_string().contains(NO_CUDA_DRIVER)) {
        let prover = ionet_proof::WgpuProver::default();
        let obstacles = (0..processors).filter_map(|gpu| prover.check(gpu, class).err()).collect();
        return Choice { name: "wgpu".into(), prover: Arc::new(prover), obstacles };
    }
    Choice { name: "CUDA".into(), prover: Arc::new(CudaProver), obstacles }
}
