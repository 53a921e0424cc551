mod allocations;
mod cheats;
mod cuda;
mod cuda_gpu;
mod decoders;
mod evidence;
mod fixture;
mod forgeries;
mod formats;
mod vectors;
mod verdicts;
#[cfg(feature = "wgpu")]
mod wgpu;
