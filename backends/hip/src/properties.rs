//! What a device can do, from HIP's answers.

use crate::Gpu;
use crate::error::{ask, call};
use backend_api::{Abilities, DeviceInfo, Limits, PciAddress, Result};
use hip_runtime_sys::{hipDeviceAttribute_t as Attribute, hipDeviceProp_tR0600};
use ptx_abi::{Target, amdgpu};
use std::ffi::c_char;

pub fn has(gpu: Gpu, attribute: Attribute) -> bool {
    // SAFETY: it writes one number.
    unsafe { ask!(gpu.hip, hipDeviceGetAttribute(attribute, gpu.ordinal)) }
        .is_ok_and(|value| value != 0)
}

pub fn timer_khz(gpu: Gpu) -> u32 {
    /// That of all GPUs but three Instincts. HIP may not know it on Windows.
    const USUAL_KHZ: u32 = 100_000;
    let rate = Attribute::hipDeviceAttributeWallClockRate;
    // SAFETY: it writes one number.
    match unsafe { ask!(gpu.hip, hipDeviceGetAttribute(rate, gpu.ordinal)) } {
        Ok(khz @ 1..) => khz.cast_unsigned(),
        _ => USUAL_KHZ,
    }
}

pub fn describe(gpu: Gpu) -> Result<DeviceInfo> {
    let hip = gpu.select()?;
    // SAFETY: it fills the structure of that name.
    let device: hipDeviceProp_tR0600 =
        unsafe { ask!(hip, hipGetDevicePropertiesR0600(gpu.ordinal)) }?;
    let (mut least, mut greatest) = (0, 0);
    // SAFETY: it writes two numbers.
    unsafe {
        call!(
            hip,
            hipDeviceGetStreamPriorityRange(&raw mut least, &raw mut greatest)
        )
    }?;

    let mut target = text(&device.gcnArchName);
    let pci = PciAddress {
        domain: device.pciDomainID as u32,
        bus: device.pciBusID as u32,
        device: device.pciDeviceID as u32,
    };
    let name = Some(text(&device.name)).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| format!("AMD {target}"));
    if device.hostNativeAtomicSupported == 0 && device.integrated == 0 {
        target += amdgpu::NO_BUS_ATOMICS;
    }
    Ok(DeviceInfo {
        name,
        uuid: uuid(device.uuid.bytes, pci),
        pci,
        total_memory: device.totalGlobalMem as u64,
        multiprocessors: device.multiProcessorCount as u32,
        clock_khz: device.clockRate as u32,
        memory_clock_khz: device.memoryClockRate as u32,
        memory_bus_bits: device.memoryBusWidth as u32,
        l2_cache_bytes: device.l2CacheSize as u32,
        limits: Limits {
            threads_per_block: 1024,
            shared_bytes_per_block: device.sharedMemPerBlock as u32,
            threads_per_grid_axis: u32::MAX.into(),
            stack_bytes: crate::kernel::Stack::MOST_LIMIT,
            // HIP's normal priority is 0, and higher ones are negative.
            highest_priority: greatest.unsigned_abs(),
            // Beyond some 24 hardware queues, the GPU's scheduler gives each a slice of time.
            polling_queues: Some(32),
        },
        abilities: Abilities {
            specialise_on_block: true,
            specialise_on_shared: true,
            drafts: false,
            integrated: device.integrated != 0,
            // Where pages cannot migrate, HIP gives coherent host memory, which is slower but right.
            managed_memory: true,
            concurrent_managed_access: true,
            pageable_memory_access: device.pageableMemoryAccess != 0 && target.contains("xnack+"),
            registered_memory_keeps_address: device.canUseHostPointerForRegisteredMem != 0,
            cooperative_launch: device.cooperativeLaunch != 0,
            ipc_memory: cfg!(unix),
            has_time_limit: device.kernelExecTimeoutEnabled != 0,
            stops_at_fault: false,
        },
        target: Target::Amdgpu(target),
    })
}

fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters
        .iter()
        .map(|&byte| byte as u8)
        .take_while(|&byte| byte != 0)
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Many Radeon cards have no serial number, so HIP gives them all the same UUID.
fn uuid(from_hip: [c_char; 16], pci: PciAddress) -> [u8; 16] {
    let place = u128::from(pci.domain) << 16 | u128::from(pci.bus) << 8 | u128::from(pci.device);
    (u128::from_be_bytes(from_hip.map(|byte| byte as u8)) ^ place).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_without_a_serial_number_differ() {
        let on_bus = |bus| {
            uuid(
                [0; 16],
                PciAddress {
                    bus,
                    ..PciAddress::default()
                },
            )
        };
        assert_ne!(on_bus(3), on_bus(4));
    }
}
