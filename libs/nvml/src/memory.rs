//! Memory, and the processes that use it.

use crate::answer::{List, Out, check_version, write_text};
use crate::session::{ask_driver, device, inventory};
use crate::types::*;
use crate::{Error, Result};
use std::ffi::c_char;

fn usage(handle: nvmlDevice_t) -> Result<nvmlMemory_t> {
    let device = device(handle)?;
    let total = device.total_memory;
    let free = device
        .free_memory_now(|| ask_driver(true).ok())
        .ok_or(Error::GPU_IS_LOST)?;
    Ok(nvmlMemory_t {
        total,
        free,
        used: total.saturating_sub(free),
    })
}

pub fn info(handle: nvmlDevice_t, memory: Out<nvmlMemory_t>) -> Result {
    memory.set(usage(handle)?)
}

pub fn info_v2(handle: nvmlDevice_t, memory: Out<nvmlMemory_v2_t>) -> Result {
    let version = memory.get()?.version;
    check_version::<nvmlMemory_v2_t>(version, 2)?;
    let nvmlMemory_t { total, free, used } = usage(handle)?;
    memory.set(nvmlMemory_v2_t {
        version,
        total,
        reserved: 0,
        free,
        used,
    })
}

fn list<T: Copy>(
    handle: nvmlDevice_t,
    count: Out<u32>,
    list: List<T>,
    entry: impl Fn((u32, u64)) -> T,
) -> Result {
    let processes = device(handle)?.processes().ok_or(Error::NOT_SUPPORTED)?;
    let processes = Vec::from_iter(processes.into_iter().map(entry));
    let room = count.get()?;
    count.set(processes.len() as u32)?;
    crate::answer::fill(&list, room, &processes)
}

pub fn processes_v1(
    handle: nvmlDevice_t,
    count: Out<u32>,
    processes: List<nvmlProcessInfo_v1_t>,
) -> Result {
    list(handle, count, processes, |(pid, usedGpuMemory)| {
        nvmlProcessInfo_v1_t { pid, usedGpuMemory }
    })
}

pub fn processes(
    handle: nvmlDevice_t,
    count: Out<u32>,
    processes: List<nvmlProcessInfo_t>,
) -> Result {
    const NO_PARTITION: u32 = u32::MAX;
    list(handle, count, processes, |(pid, usedGpuMemory)| {
        nvmlProcessInfo_t {
            pid,
            usedGpuMemory,
            gpuInstanceId: NO_PARTITION,
            computeInstanceId: NO_PARTITION,
        }
    })
}

/// A name that is too long is cut, not refused.
pub fn process_name(pid: u32, name: List<c_char>, room: u32) -> Result {
    inventory()?;
    let longest = (room as usize)
        .checked_sub(1)
        .ok_or(Error::INVALID_ARGUMENT)?;
    let program = nvml_inventory::process_name(pid).ok_or(Error::NOT_FOUND)?;
    write_text(
        &name,
        room,
        &program[..program.floor_char_boundary(longest)],
    )
}
