//! The prover for any GPU with a Vulkan driver, through wgpu. The driver is loaded at run time.

mod adapters;
mod gpu;
mod kernels;
mod layout;
mod processor;
mod readback;

use gpu::Gpu;
use layout::Layout;
use processor::WgpuProcessor;

use crate::{ClassParameters, FilledProcessor, Hash, Prover, ProverError};

/// For the shaders' code, and the unused ends of the allocator's blocks.
const DRIVER_BYTES: u64 = 128 << 20;

/// Processor i is the i-th of [`adapter_names`](Self::adapter_names). It holds nothing between windows.
#[derive(Clone, Copy, Debug)]
pub struct WgpuProver {
    /// Whether a driver that runs on the CPU counts as a GPU. It meets no GPU's marks, so it is for tests.
    pub allows_software: bool,
    /// No buffer is larger than this, or than the adapter's own limit.
    pub max_binding_bytes: u64,
}

impl Default for WgpuProver {
    fn default() -> Self {
        // Some drivers take an offset into a buffer as a signed 32-bit number.
        Self { allows_software: false, max_binding_bytes: i32::MAX as u64 }
    }
}

impl WgpuProver {
    /// In processor order. Empty where there is no Vulkan driver.
    pub fn adapter_names(&self) -> Vec<String> {
        adapters::suitable(self.allows_software).iter().map(|adapter| adapter.get_info().name).collect()
    }

    /// The GPU's name if it could start on the class now, or else what the host lacks.
    pub fn check(&self, processor: u8, class: &ClassParameters) -> Result<String, ProverError> {
        Ok(self.plan(processor, class)?.0.get_info().name)
    }

    fn plan(&self, processor: u8, class: &ClassParameters) -> Result<(wgpu::Adapter, Layout), ProverError> {
        class.validate()?;
        let adapters = adapters::suitable(self.allows_software);
        let Some(adapter) = adapters.get(usize::from(processor)) else {
            return Err(ProverError::Unsupported(match adapters.len() {
                0 => "Vulkan shows no GPU; install the GPU's Vulkan driver and libvulkan.so.1".into(),
                gpus => format!("processor {processor} has no GPU: Vulkan shows {gpus}"),
            }));
        };
        let (name, limits) = (adapter.get_info().name, adapter.limits());
        let binding_bytes =
            self.max_binding_bytes.min(limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        let layout = Layout::of(class, binding_bytes);

        let needed = layout.total_bytes() + DRIVER_BYTES;
        if let Some(memory) = adapters::memory(adapter).filter(|memory| memory.free < needed) {
            let [needed, free, total] = [needed, memory.free, memory.total].map(|bytes| bytes >> 20);
            return Err(ProverError::Unsupported(format!(
                "it needs {needed} MiB of GPU memory, and GPU {processor}, {name}, \
                 has {free} MiB free of {total}"
            )));
        }
        let bindings = limits.max_storage_buffers_per_shader_stage.min(limits.max_bindings_per_bind_group);
        if layout.largest_buffer_bytes() > binding_bytes || layout.bindings() > bindings {
            return Err(ProverError::Unsupported(format!(
                "it needs {} buffers of up to {} KiB at once, and GPU {processor}, {name}, \
                 binds {bindings} of {} KiB",
                layout.bindings(),
                layout.largest_buffer_bytes().div_ceil(1024),
                binding_bytes / 1024,
            )));
        }
        Ok((adapter.clone(), layout))
    }
}

impl Prover for WgpuProver {
    fn fill(
        &self,
        processor: u8,
        class: &ClassParameters,
        fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        let (adapter, layout) = self.plan(processor, class)?;
        Ok(Box::new(WgpuProcessor::fill(Gpu::open(&adapter)?, layout, fill_key, is_abandoned)?))
    }
}
