//! The one place that picks a prover, so that the self-test runs what the worker will.

use std::sync::Arc;

use ionet_client::staking::state::ProcessorKind;
use ionet_proof::{ClassParameters, CpuProver, CudaProver, FilledProcessor, Hash, Prover, ProverError};

/// How the CUDA prover says that its driver is missing.
pub(crate) const NO_CUDA_DRIVER: &str = "no NVIDIA driver";

pub struct Choice {
    pub name: String,
    pub prover: Arc<dyn Prover>,
    /// Why it could not start on the class now.
    pub obstacles: Vec<ProverError>,
}

/// Blocks while the drivers start. GPU processor i is the card with `uuids[i]`.
pub fn choose(kind: ProcessorKind, class: &ClassParameters, processors: u8, uuids: &[String]) -> Choice {
    match kind {
        ProcessorKind::Cpu => for_cpus(class, processors),
        ProcessorKind::Gpu => for_gpus(class, processors, uuids),
    }
}

fn for_cpus(class: &ClassParameters, processors: u8) -> Choice {
    let prover = CpuProver::default();
    let obstacles = CpuProver::check(processors, class).err().into_iter().collect();
    Choice { name: format!("CPU ({})", prover.instruction_set()), prover: Arc::new(prover), obstacles }
}

fn for_gpus(class: &ClassParameters, processors: u8, uuids: &[String]) -> Choice {
    let cards = OnCards(uuids.into());
    let check = |processor| CudaProver::check(cards.ordinal(processor)?, class);
    let obstacles: Vec<_> = (0..processors).filter_map(|processor| check(processor).err()).collect();
    // Only for a missing driver: on NVIDIA's cards, wgpu would hide a fault behind a slow proof.
    #[cfg(feature = "wgpu")]
    if obstacles.iter().any(|obstacle| obstacle.to_string().contains(NO_CUDA_DRIVER)) {
        let prover = ionet_proof::WgpuProver::default();
        let obstacles = (0..processors).filter_map(|gpu| prover.check(gpu, class).err()).collect();
        return Choice { name: "wgpu".into(), prover: Arc::new(prover), obstacles };
    }
    Choice { name: "CUDA".into(), prover: Arc::new(cards), obstacles }
}

/// The CUDA prover, on the cards with these UUIDs. With none, it takes CUDA's first.
struct OnCards(Vec<String>);

impl OnCards {
    fn ordinal(&self, processor: u8) -> Result<u8, ProverError> {
        if self.0.is_empty() {
            return Ok(processor);
        }
        let (shown, own) = (CudaProver::uuids()?, self.0.get(usize::from(processor)));
        let ordinal = shown.iter().position(|uuid| Some(uuid) == own).and_then(|at| u8::try_from(at).ok());
        ordinal.ok_or_else(|| {
            ProverError::Unsupported(format!("processor {processor} has no GPU that CUDA shows"))
        })
    }
}

impl Prover for OnCards {
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        CudaProver.fill(self.ordinal(processor)?, class, fill_key, is_abandoned)
    }
}
