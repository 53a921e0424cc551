//! What the host says that it has. Any of it can be faked, so it is shown to people and is never evidence.

use std::num::NonZero;

use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Inventory {
    /// Those that this process may use.
    pub cpu_cores: usize,
    /// `None` where there is no `/proc/meminfo`.
    pub memory_bytes: Option<u64>,
    pub gpus: Vec<Gpu>,
    pub driver_version: Option<String>,
    /// Set if there is an NVIDIA driver that cannot be read. Having no driver is no fault.
    pub driver_fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gpu {
    pub name: String,
    pub vram_bytes: u64,
}

impl Inventory {
    /// Blocks while the driver starts, which can take seconds.
    pub fn read() -> Self {
        Self::with_driver(Nvml::init())
    }

    fn with_driver(nvml: Result<Nvml, NvmlError>) -> Self {
        let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let mut inventory = Self {
            cpu_cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            memory_bytes: total_memory_bytes(&meminfo),
            gpus: Vec::new(),
            driver_version: None,
            driver_fault: None,
        };
        match nvml.and_then(|nvml| inventory.add_gpus(&nvml)) {
            Ok(())
            | Err(NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound | NvmlError::DriverNotLoaded) => {
            }
            Err(fault) => inventory.driver_fault = Some(fault.to_string()),
        }
        inventory
    }

    fn add_gpus(&mut self, nvml: &Nvml) -> Result<(), NvmlError> {
        self.driver_version = Some(nvml.sys_driver_version()?);
        for index in 0..nvml.device_count()? {
            let device = nvml.device_by_index(index)?;
            self.gpus.push(Gpu { name: device.name()?, vram_bytes: device.memory_info()?.total });
        }
        Ok(())
    }
}

fn total_memory_bytes(meminfo: &str) -> Option<u64> {
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_driver_has_no_gpus_and_no_fault() {
        let nvml = Nvml::builder().lib_path("libionet-no-such-driver.so".as_ref()).init();
        let Inventory { gpus, driver_version, driver_fault, .. } = Inventory::with_driver(nvml);
        assert_eq!((gpus, driver_version, driver_fault), (Vec::new(), None, None));
    }

    #[test]
    fn a_broken_driver_is_reported() {
        let inventory = Inventory::with_driver(Err(NvmlError::LibRmVersionMismatch));
        assert_eq!(inventory.driver_fault, Some(NvmlError::LibRmVersionMismatch.to_string()));
    }

    #[test]
    fn memory_is_the_total_in_bytes() {
        assert_eq!(total_memory_bytes("MemFree:  1 kB\nMemTotal:       16384 kB\n"), Some(16 << 20));
        assert_eq!(total_memory_bytes("MemTotal: plenty\n"), None);
    }
}
