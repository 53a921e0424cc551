//! What the host says that it has. Any of it can be faked, so it is shown to people and is never evidence.

use std::ffi::OsStr;
use std::num::NonZero;
use std::path::PathBuf;

use ionet_client::staking::state::HostFacts;
use ionet_client::{driver, hardware};
use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;
use serde::Serialize;

const GB: u64 = 1_000_000_000;
/// Where Docker and Podman keep containers.
const CONTAINER_STORES: [&str; 3] =
    ["/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs", "/var/lib/docker", "/var/lib/containers"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Inventory {
    /// Those that this process may use.
    pub cpu_cores: usize,
    /// `None` where there is no `/proc/meminfo`.
    pub memory_bytes: Option<u64>,
    /// Free where containers are kept, or else in the user's home folder, where rootless engines keep them.
    pub disk_bytes: Option<u64>,
    /// Those that can be read, in the order of the bus. CUDA may number them otherwise.
    pub gpus: Vec<Gpu>,
    pub driver_version: Option<String>,
    /// The latest that the driver runs, as a major and a minor number.
    pub cuda_version: Option<(u32, u32)>,
    /// What an NVIDIA driver failed to tell. Having no driver is no fault.
    pub driver_faults: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Gpu {
    pub name: String,
    pub uuid: String,
    pub vram_bytes: u64,
    pub free_bytes: u64,
    /// The built-in class with this name and memory, if there is one.
    pub class: Option<&'static str>,
    /// The number of its file in /dev.
    pub minor: Option<u32>,
    /// In lower case, as images name it: `geforce` or `tesla`.
    pub brand: Option<String>,
    pub compute_capability: Option<(u32, u32)>,
    /// Whether it is cut into MIG instances, and so cannot be used whole.
    pub is_split: bool,
    pub is_busy: bool,
}

impl Inventory {
    /// Blocks while the driver starts, which can take seconds.
    pub fn read() -> Self {
        Self::with_driver(Nvml::init())
    }

    pub fn read_through(nvml_library: &OsStr) -> Self {
        Self::with_driver(Nvml::builder().lib_path(nvml_library).init())
    }

    /// The host as one device has it.
    pub fn with_only(mut self, uuids: &[String]) -> Self {
        self.gpus.retain(|gpu| uuids.contains(&gpu.uuid));
        self
    }

    /// Working or not.
    pub fn has_nvidia_driver(&self) -> bool {
        self.driver_version.is_some() || !self.driver_faults.is_empty()
    }

    /// What the host would claim on chain. A job gets at most half of the free disk, and images take some.
    pub fn facts(&self) -> HostFacts {
        let gb = |bytes: Option<u64>| u32::try_from(bytes.unwrap_or(0) / GB).unwrap_or(u32::MAX);
        HostFacts {
            driver: self
                .driver_version
                .as_deref()
                .and_then(|text| driver::parse(text).ok())
                .unwrap_or_default(),
            ram_gb: gb(self.memory_bytes),
            disk_gb: gb(self.disk_bytes.map(|free| free / 5 * 2)),
        }
    }

    fn with_driver(nvml: Result<Nvml, NvmlError>) -> Self {
        let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let mut inventory = Self {
            cpu_cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            memory_bytes: total_memory_bytes(&meminfo),
            disk_bytes: free_disk_bytes(),
            ..Self::default()
        };
        match nvml.and_then(|nvml| inventory.add_gpus(&nvml)) {
            Ok(())
            | Err(NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound | NvmlError::DriverNotLoaded) => {
            }
            Err(fault) => inventory.driver_faults.push(fault.to_string()),
        }
        inventory
    }

    fn add_gpus(&mut self, nvml: &Nvml) -> Result<(), NvmlError> {
        self.driver_version = Some(nvml.sys_driver_version()?);
        let cuda = nvml.sys_cuda_driver_version().ok().map(i32::unsigned_abs);
        self.cuda_version = cuda.map(|version| (version / 1_000, version % 1_000 / 10));
        for index in 0..nvml.device_count()? {
            // One lost card must not hide those after it.
            match read_gpu(nvml, index) {
                Ok(gpu) => self.gpus.push(gpu),
                Err(fault) => self.driver_faults.push(format!("GPU {index}: {fault}")),
            }
        }
        Ok(())
    }
}

fn read_gpu(nvml: &Nvml, index: u32) -> Result<Gpu, NvmlError> {
    let device = nvml.device_by_index(index)?;
    let name = match device.name() {
        Err(NvmlError::Utf8Error(_)) => "(unreadable name)".into(),
        name => name?,
    };
    let memory = device.memory_info()?;
    let class = hardware::of_gpu(&name, memory.total >> 20).map(|hardware| hardware.class.as_str());
    let capability = device.cuda_compute_capability().ok();
    Ok(Gpu {
        name,
        uuid: device.uuid()?,
        vram_bytes: memory.total,
        free_bytes: memory.free,
        class,
        minor: device.minor_number().ok(),
        brand: device.brand().ok().map(|brand| format!("{brand:?}").to_lowercase()),
        compute_capability: capability.map(|one| (one.major.unsigned_abs(), one.minor.unsigned_abs())),
        is_split: device.mig_mode().is_ok_and(|mode| mode.current != 0),
        is_busy: device.utilization_rates().is_ok_and(|rates| rates.gpu > 0),
    })
}

fn free_disk_bytes() -> Option<u64> {
    let mut folders = CONTAINER_STORES.into_iter().map(PathBuf::from).chain(std::env::home_dir());
    let disk = folders.find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    disk.f_bavail.checked_mul(disk.f_frsize)
}

fn total_memory_bytes(meminfo: &str) -> Option<u64> {
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_the_total_in_bytes() {
        assert_eq!(total_memory_bytes("MemFree:  1 kB\nMemTotal:       16384 kB\n"), Some(16 << 20));
        assert_eq!(total_memory_bytes("MemTotal: plenty\n"), None);
    }
}
