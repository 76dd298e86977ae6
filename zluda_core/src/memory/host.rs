//! Pinned and registered host memory.

use super::map::{self, Allocation, Found, Origin};
use super::{allocating_context, freeing_context, release};
use crate::context::Context;
use crate::error::{OrCuda, unsupported};
use crate::{Error, Result, valid};
use backend_api::MemoryKind;
use cuda_types::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_WRITECOMBINED, CU_MEMHOSTREGISTER_IOMEMORY,
    CU_MEMHOSTREGISTER_READ_ONLY,
};
use parking_lot::Mutex;

pub fn allocate_host(bytes: u64, flags: u32) -> Result<u64> {
    let context = allocating_context()?;
    valid(flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED)?;
    if bytes == 0 {
        return Ok(0);
    }
    let memory = context.device.allocate(MemoryKind::Pinned, bytes)?;
    let allocation = Allocation::of(
        memory,
        bytes,
        MemoryKind::Pinned,
        &context,
        Origin::HostAllocated { flags },
    );
    allocation.insert().host_address.ok_or(Error::UNKNOWN)
}

pub fn free_host(address: u64) -> Result {
    let context = freeing_context()?;
    if address == 0 {
        return Ok(());
    }
    let allocation = map::starting_at(address).ok_or(Error::INVALID_VALUE)?;
    valid(matches!(allocation.origin, Origin::HostAllocated { .. }))?;
    release(&allocation, context)
}

pub fn register(address: u64, bytes: u64, flags: u32) -> Result {
    static REGISTERING: Mutex<()> = Mutex::new(());
    let context = allocating_context()?;
    let end = address.checked_add(bytes).ok_or(Error::INVALID_VALUE)?;
    valid(address != 0 && bytes > 0 && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY)?;
    if flags & CU_MEMHOSTREGISTER_IOMEMORY != 0 {
        return Err(unsupported("registering another device's I/O memory"));
    }
    let _registering = REGISTERING.lock();
    if let Some(known) = map::overlapping(address, end) {
        valid(matches!(known.origin, Origin::Registered { .. }))?;
        return Err(Error::HOST_MEMORY_ALREADY_REGISTERED);
    }
    let memory = context.device.backend.register(address, bytes).or_cuda()?;
    Allocation::of(
        memory,
        bytes,
        MemoryKind::Pinned,
        &context,
        Origin::Registered { flags },
    )
    .insert();
    Ok(())
}

pub fn unregister(address: u64) -> Result {
    let context = freeing_context()?;
    valid(address != 0)?;
    let found = map::find(address).ok_or(Error::HOST_MEMORY_NOT_REGISTERED)?;
    valid(matches!(found.origin, Origin::Registered { .. }) && found.offset == 0)?;
    release(&found, context)
}

fn find_host(address: u64) -> Result<Found> {
    Context::current()?;
    map::find(address)
        .filter(|found| found.host_address.is_some())
        .ok_or(Error::INVALID_VALUE)
}

pub fn host_device_pointer(address: u64) -> Result<u64> {
    Ok(find_host(address)?.device_pointer())
}

pub fn host_flags(address: u64) -> Result<u32> {
    // With one address space, all pinned memory is mapped.
    match find_host(address)?.origin {
        Origin::HostAllocated { flags } => Ok(flags | CU_MEMHOSTALLOC_DEVICEMAP),
        Origin::Registered { flags } => {
            Ok(flags & !CU_MEMHOSTREGISTER_READ_ONLY | CU_MEMHOSTALLOC_DEVICEMAP)
        }
        _ => Err(Error::INVALID_VALUE),
    }
}
