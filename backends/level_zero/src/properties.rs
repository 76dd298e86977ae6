//! What a device is and can do.

use crate::kernel_driver::KernelDriver;
use backend_api::{Abilities, DeviceInfo, Limits, PciAddress};
use level_zero::sys::{
    ze_command_queue_group_property_flag_t as Group, ze_device_fp_flag_t as Float,
    ze_device_module_flag_t as Module, ze_device_property_flag_t as Property,
    ze_memory_access_cap_flag_t as Access,
};
use level_zero::{Device, Result};
use ptx_abi::Target;
use ptx_abi::level_zero::{LevelZeroTarget, SHARED_BYTES};

const WARP: u32 = 32;
/// The oldest build of Intel's driver, 26.27, that we have seen compile DPAS for sub-groups of 32.
const LEAST_DPAS_BUILD: u32 = 39122;
/// Data Center GPU Max 1550VG.
const MAX_WITHOUT_DPAS: u32 = 0x0bd4;

/// What keeps the device from giving CUDA's results, if anything does.
pub fn lack(device: Device) -> Result<Option<&'static str>> {
    let (compute, module) = (device.compute_properties()?, device.module_properties()?);
    let mut sizes = compute
        .subGroupSizes
        .iter()
        .take(compute.numSubGroupSizes as usize);
    let needs = [
        (module.spirvVersionSupported != 0, "SPIR-V"),
        (sizes.any(|&size| size == WARP), "sub-groups of 32"),
        (
            compute.maxSharedLocalMemory >= SHARED_BYTES,
            "64 KiB of shared memory",
        ),
        (
            module.flags & Module::ZE_DEVICE_MODULE_FLAG_FP16.0 != 0,
            "16-bit floats",
        ),
        (
            module.flags & Module::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS.0 != 0,
            "64-bit atomics",
        ),
        (
            module.fp32flags & Float::ZE_DEVICE_FP_FLAG_DENORM.0 != 0,
            "subnormal floats",
        ),
    ];
    Ok(needs
        .into_iter()
        .find(|(is_met, _)| !is_met)
        .map(|(_, need)| need))
}

pub fn pci_address(device: Device) -> PciAddress {
    let pci = device.pci_properties().unwrap_or_default().address;
    PciAddress {
        domain: pci.domain,
        bus: pci.bus,
        device: pci.device,
    }
}

/// Whether the host and the device can use a kind of memory at once, with atomics too.
fn is_coherent(abilities: u32) -> bool {
    let needed = Access::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0
        | Access::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0
        | Access::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0;
    abilities & needed == needed
}

pub fn describe(
    device: Device,
    driver_version: u32,
    kernel_driver: KernelDriver,
) -> Result<DeviceInfo> {
    let (general, compute) = (device.properties()?, device.compute_properties()?);
    let (memories, access) = (device.memories()?, device.memory_access()?);
    let fastest = memories.first().copied().unwrap_or_default();
    let cache = device.caches()?.iter().map(|cache| cache.cacheSize).max();
    let doubles = device.module_properties()?.flags & Module::ZE_DEVICE_MODULE_FLAG_FP64.0 != 0;
    // Arc A's compiler has no DPAS for sub-groups of 32. Its units are 8 lanes wide, and later ones 16.
    let is_wide = general.physicalEUSimdWidth >= 16;
    let dpas = general.physicalEUSimdWidth == 16
        && general.deviceId != MAX_WITHOUT_DPAS
        && (driver_version > 0x0103_ffff || driver_version & 0xffff >= LEAST_DPAS_BUILD);
    let max_threads = compute.maxTotalGroupSize.min(1024);
    let managed = access.sharedSingleDeviceAllocCapabilities;
    let multiprocessors = match device.engine_count()? / general.numEUsPerSubslice.max(1) {
        0 => (general.numSlices * general.numSubslicesPerSlice).max(1),
        working => working,
    };
    // Before Xe-HPC, Intel's driver promises one block at a time. CUDA needs one for each multiprocessor.
    let fills_device = is_wide || multiprocessors == 1;
    let cooperative = Group::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    Ok(DeviceInfo {
        name: device.name()?,
        uuid: general.uuid.id,
        pci: pci_address(device),
        target: Target::LevelZero(LevelZeroTarget {
            doubles,
            dpas,
            max_threads,
        }),
        total_memory: memories.iter().map(|memory| memory.totalSize).sum(),
        multiprocessors,
        clock_khz: general.coreClockRate * 1000,
        memory_clock_khz: fastest.maxClockRate * 1000,
        memory_bus_bits: fastest.maxBusWidth,
        l2_cache_bytes: cache.unwrap_or(0).try_into().unwrap_or(u32::MAX),
        limits: Limits {
            threads_per_block: max_threads,
            shared_bytes_per_block: compute.maxSharedLocalMemory,
            // Intel's driver keeps a launch's size in 32 bits.
            threads_per_grid_axis: u32::MAX.into(),
            stack_bytes: 0,
            highest_priority: 1,
            polling_queues: Some(device.compute_group()?.1.numQueues),
        },
        abilities: Abilities {
            specialise_on_block: true,
            specialise_on_shared: false,
            drafts: false,
            integrated: general.flags & Property::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0 != 0,
            managed_memory: managed & Access::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 != 0,
            concurrent_managed_access: is_coherent(managed),
            pageable_memory_access: is_coherent(access.sharedSystemAllocCapabilities),
            registered_memory_keeps_address: true,
            cooperative_launch: fills_device
                && device.compute_group()?.1.flags & cooperative.0 != 0,
            ipc_memory: cfg!(target_os = "linux") && device.can_share_memory(),
            has_time_limit: kernel_driver.has_time_limit,
            stops_at_fault: false,
        },
    })
}
