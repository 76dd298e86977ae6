//! What each device is, and how to find it.

use crate::answer::{List, Out, Text, write_text};
use crate::session::{device, handle, index, inventory};
use crate::types::*;
use crate::{Error, Result};
use nvml_inventory::Device;
use std::ffi::c_char;

pub fn count(count: Out<u32>) -> Result {
    count.set(inventory()?.devices.len() as u32)
}

pub fn by_index(index: u32, answer: Out<nvmlDevice_t>) -> Result {
    let handle = handle(index as usize);
    device(handle).and_then(|_| answer.set(handle))
}

fn find(answer: Out<nvmlDevice_t>, wanted: impl Fn(&Device) -> bool) -> Result {
    let index = inventory()?.devices.iter().position(wanted);
    answer.set(handle(index.ok_or(Error::NOT_FOUND)?))
}

pub fn by_uuid(uuid: Text, answer: Out<nvmlDevice_t>) -> Result {
    let uuid = uuid.get()?;
    find(answer, |device| {
        device.uuid_text().eq_ignore_ascii_case(&uuid)
    })
}

pub fn by_pci_address(address: Text, answer: Out<nvmlDevice_t>) -> Result {
    let pci = nvml_inventory::parse_pci(&address.get()?).ok_or(Error::INVALID_ARGUMENT)?;
    find(answer, |device| device.pci == pci)
}

pub fn index_of(handle: nvmlDevice_t, answer: Out<u32>) -> Result {
    answer.set(index(handle)? as u32)
}

pub fn name(handle: nvmlDevice_t, name: List<c_char>, room: u32) -> Result {
    write_text(&name, room, &device(handle)?.name)
}

pub fn uuid(handle: nvmlDevice_t, uuid: List<c_char>, room: u32) -> Result {
    write_text(&uuid, room, &device(handle)?.uuid_text())
}

fn characters<const N: usize>(text: String) -> [c_char; N] {
    std::array::from_fn(|index| {
        *text
            .as_bytes()
            .get(index)
            .filter(|_| index + 1 < N)
            .unwrap_or(&0) as c_char
    })
}

fn pci_info(handle: nvmlDevice_t) -> Result<nvmlPciInfo_t> {
    let found = device(handle)?;
    let (pci_id, subsystem_id) = found.pci_ids().unwrap_or_default();
    let [domain, bus, device] = found.pci;
    Ok(nvmlPciInfo_t {
        busIdLegacy: characters(format!("{domain:04X}:{bus:02X}:{device:02X}.0")),
        domain,
        bus,
        device,
        pciDeviceId: pci_id,
        pciSubSystemId: subsystem_id,
        busId: characters(found.pci_text()),
    })
}

pub fn pci(handle: nvmlDevice_t, info: Out<nvmlPciInfo_t>) -> Result {
    info.set(pci_info(handle)?)
}

/// Before the third version, the structure ended in 16 unused bytes where `busId` now starts.
pub fn old_pci(handle: nvmlDevice_t, info: Out<nvmlPciInfo_t>) -> Result {
    info.set_start(
        pci_info(handle)?,
        std::mem::offset_of!(nvmlPciInfo_t, busId),
    )
}

pub fn capability(handle: nvmlDevice_t, major: Out<i32>, minor: Out<i32>) -> Result {
    let capability = device(handle)?.capability;
    major
        .set(capability[0] as i32)
        .and(minor.set(capability[1] as i32))
}

pub fn architecture(handle: nvmlDevice_t, architecture: Out<u32>) -> Result {
    architecture.set(match device(handle)?.capability {
        [3, _] => 2,
        [5, _] => 3,
        [6, _] => 4,
        [7, ..5] => 5,
        [7, _] => 6,
        [8, ..9] => 7,
        [8, _] => 8,
        [9, _] => 9,
        [10..=12, _] => 10,
        _ => u32::MAX,
    })
}

pub fn brand(handle: nvmlDevice_t, brand: Out<nvmlBrandType_t>) -> Result {
    device(handle).and_then(|_| brand.set(nvmlBrandType_t::NVML_BRAND_UNKNOWN))
}

pub fn compute_mode(handle: nvmlDevice_t, mode: Out<nvmlComputeMode_t>) -> Result {
    device(handle).and_then(|_| mode.set(nvmlComputeMode_t::NVML_COMPUTEMODE_DEFAULT))
}

pub fn is_partition(handle: nvmlDevice_t, answer: Out<u32>) -> Result {
    device(handle).and_then(|_| answer.set(0))
}

pub fn memory_bus_bits(handle: nvmlDevice_t, bits: Out<u32>) -> Result {
    bits.set(device(handle)?.memory_bus_bits)
}

pub fn peer_status(
    from: nvmlDevice_t,
    to: nvmlDevice_t,
    ability: nvmlGpuP2PCapsIndex_t,
    status: Out<nvmlGpuP2PStatus_t>,
) -> Result {
    let plain = [
        nvmlGpuP2PCapsIndex_t::NVML_P2P_CAPS_INDEX_READ,
        nvmlGpuP2PCapsIndex_t::NVML_P2P_CAPS_INDEX_WRITE,
    ];
    status.set(
        if device(from)?.peers[index(to)?] && plain.contains(&ability) {
            nvmlGpuP2PStatus_t::NVML_P2P_STATUS_OK
        } else {
            nvmlGpuP2PStatus_t::NVML_P2P_STATUS_NOT_SUPPORTED
        },
    )
}

/// Each field has a result of its own. None of them has a meaning on our devices.
pub fn field_values(handle: nvmlDevice_t, count: i32, fields: List<nvmlFieldValue_t>) -> Result {
    device(handle)?;
    let count = usize::try_from(count).map_err(|_| Error::INVALID_ARGUMENT)?;
    (0..count)
        .map(|index| fields.item(index))
        .try_for_each(|field| {
            field.set(nvmlFieldValue_t {
                nvmlReturn: Err(Error::NOT_SUPPORTED),
                value: nvmlValue_t::default(),
                ..field.get()?
            })
        })
}
