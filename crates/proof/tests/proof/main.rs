mod cuda;
mod cuda_gpu;
mod evidence;
mod fixture;
mod forgeries;
mod formats;
mod vectors;
mod verdicts;
