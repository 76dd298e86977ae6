//! Queries the CUDA driver for the inventory.

use crate::{Device, Inventory};
use cuda_client::{Driver, Result, answer};
use cuda_types::{CUdevice, CUdevice_attribute as Attribute};
use std::ffi::CStr;

/// The UUID and free memory of the current context's device. It does not initialise the driver.
pub(crate) fn current_free_memory(driver: &Driver) -> Result<([u8; 16], u64)> {
    // SAFETY: each call writes numbers to our own variables.
    let (device, free) = unsafe {
        let device = answer(|device| driver.cuCtxGetDevice(device))?;
        (device, answer(|free| driver.cuMemGetInfo_v2(free, &mut 0))?)
    };
    Ok((uuid(driver, device)?, free as u64))
}

pub(crate) fn inventory(driver: &Driver, free_memory: bool) -> Result<Inventory> {
    // SAFETY: each call takes a number, or writes one.
    let (cuda_version, count) = unsafe {
        driver.cuInit(0)?;
        let version = answer(|version| driver.cuDriverGetVersion(version))?;
        (version, answer(|count| driver.cuDeviceGetCount(count))?)
    };
    let devices = (0..count).map(|device| describe(driver, device, count, free_memory));
    Ok(Inventory {
        cuda_version,
        devices: devices.collect::<Result<_>>()?,
    })
}

fn describe(driver: &Driver, device: CUdevice, count: i32, free_memory: bool) -> Result<Device> {
    let mut name = [0_u8; 256];
    // SAFETY: the name has the room that is stated, and the other call writes one number.
    let total = unsafe {
        driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)?;
        answer(|total| driver.cuDeviceTotalMem_v2(total, device))?
    };
    let attribute = |attribute| {
        // SAFETY: it writes one number.
        answer(|value| unsafe { driver.cuDeviceGetAttribute(value, attribute, device) })
            .map(i32::cast_unsigned)
    };
    // SAFETY: it writes one number.
    let reaches = |peer| answer(|can| unsafe { driver.cuDeviceCanAccessPeer(can, device, peer) });
    Ok(Device {
        name: CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        uuid: uuid(driver, device)?,
        pci: [
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
        ],
        capability: [
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ],
        total_memory: total as u64,
        free_memory: free_memory
            .then(|| free_memory_of(driver, device))
            .transpose()?,
        clock_khz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        memory_clock_khz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
        memory_bus_bits: attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        has_host_virtual_memory: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        ) == Ok(1),
        peers: (0..count)
            .map(|peer| reaches(peer).is_ok_and(|can| can != 0))
            .collect(),
    })
}

fn uuid(driver: &Driver, device: CUdevice) -> Result<[u8; 16]> {
    // SAFETY: it writes one UUID.
    let uuid = answer(|uuid| unsafe { driver.cuDeviceGetUuid(uuid, device) })?;
    Ok(uuid.bytes.map(|byte| byte as u8))
}

fn free_memory_of(driver: &Driver, device: CUdevice) -> Result<u64> {
    // SAFETY: one call writes a handle, and the other takes it.
    unsafe {
        driver.cuCtxSetCurrent(answer(|context| {
            driver.cuDevicePrimaryCtxRetain(context, device)
        })?)
    }?;
    Ok(current_free_memory(driver)?.1)
}
