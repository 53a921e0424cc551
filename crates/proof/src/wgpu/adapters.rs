//! Which GPUs there are, in what order, and how much memory each has.

use std::sync::LazyLock;

use ash::vk;
use wgpu::{Adapter, AdapterInfo, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags};

/// Shared, so that the drivers are loaded once and stay loaded.
static INSTANCE: LazyLock<Instance> = LazyLock::new(|| {
    let defaults = InstanceDescriptor::new_without_display_handle();
    Instance::new(InstanceDescriptor {
        backends: Backends::VULKAN,
        flags: InstanceFlags::empty(),
        ..defaults
    })
});

pub(super) fn suitable(allows_software: bool) -> Vec<Adapter> {
    let adapters = pollster::block_on(INSTANCE.enumerate_adapters(Backends::VULKAN));
    in_processor_order(adapters, Adapter::get_info, allows_software)
}

/// Cards come before integrated graphics, and then by their place on the bus, which outlasts a restart.
fn in_processor_order<T>(mut adapters: Vec<T>, info: fn(&T) -> AdapterInfo, allows_software: bool) -> Vec<T> {
    adapters.retain(|adapter| allows_software || info(adapter).device_type != DeviceType::Cpu);
    adapters.sort_by_cached_key(|adapter| {
        let AdapterInfo { device_type, device_pci_bus_id, .. } = info(adapter);
        (device_type == DeviceType::Cpu, device_type != DeviceType::DiscreteGpu, device_pci_bus_id)
    });
    // A card with two drivers installed is listed twice.
    adapters.dedup_by(|one, other| {
        let place = info(one).device_pci_bus_id;
        !place.is_empty() && place == info(other).device_pci_bus_id
    });
    adapters
}

/// In bytes.
pub(super) struct Memory {
    pub free: u64,
    pub total: u64,
}

/// Of the largest heap on the GPU. wgpu does not report it, so this asks Vulkan.
pub(super) fn memory(adapter: &Adapter) -> Option<Memory> {
    // SAFETY: the handles are only read, and `adapter` keeps them alive.
    let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = vulkan.shared_instance();
    let (raw, device) = (instance.raw_instance(), vulkan.raw_physical_device());
    // SAFETY: the device is this instance's.
    let properties = unsafe { raw.get_physical_device_memory_properties(device) };
    let (index, heap) = (properties.memory_heaps_as_slice().iter().enumerate())
        .filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
        .max_by_key(|(_, heap)| heap.size)?;

    if instance.instance_api_version() < vk::API_VERSION_1_1
        || !vulkan.physical_device_capabilities().supports_extension(ash::ext::memory_budget::NAME)
    {
        return Some(Memory { free: heap.size, total: heap.size });
    }
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut request = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: the version and the extension that this call needs were checked above.
    unsafe { raw.get_physical_device_memory_properties2(device, &mut request) };
    Some(Memory {
        free: budget.heap_budget[index].saturating_sub(budget.heap_usage[index]),
        total: heap.size,
    })
}

#[cfg(test)]
mod tests {
    use DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};

    use super::*;

    #[test]
    fn cards_come_first_and_once_each_and_software_only_if_allowed() {
        let info = |&(device_type, place): &(DeviceType, &str)| AdapterInfo {
            device_pci_bus_id: place.into(),
            ..AdapterInfo::new(device_type, wgpu::Backend::Vulkan)
        };
        let [first, second] = [(DiscreteGpu, "0000:03:00.0"), (DiscreteGpu, "0000:0a:00.0")];
        let (integrated, software) = ((IntegratedGpu, "0000:00:02.0"), (Cpu, ""));
        let found = vec![software, second, integrated, first, software, second];
        assert_eq!(in_processor_order(found.clone(), info, false), [first, second, integrated]);
        assert_eq!(in_processor_order(found, info, true), [first, second, integrated, software, software]);
    }
}
