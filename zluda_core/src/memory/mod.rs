//! Allocations of every kind, and the map that finds one from an address.

mod advice;
pub(crate) mod checked;
pub(crate) mod foreign;
mod graph_allocation;
mod host;
mod ipc;
mod location;
pub(crate) mod map;
pub(crate) mod sync_memops;
mod transfer;
mod virtual_memory;

pub use advice::{Advice, advise, attach, discard, prefetch, range_advice};
pub use graph_allocation::GraphAllocation;
pub use host::{allocate_host, free_host, host_device_pointer, host_flags, register, unregister};
pub use ipc::{close_import, export, import};
pub use location::{Location, access_flags, access_from_flags};
pub use map::{Allocation, Found, find};
pub use virtual_memory::{
    Physical, access, free_addresses, granularity, reserve_addresses, set_access, unmap,
};

pub(crate) use graph_allocation::GraphMemory;
pub(crate) use transfer::{download, upload};
pub(crate) use virtual_memory::{PrivateMapping, is_reserved};

use crate::context::Context;
use crate::error::{OrCuda, unsupported};
use crate::stream::capture;
use crate::{Error, Handle, Object, Result, valid};
use backend_api::{MemoryKind, MemoryUsage};
use cuda_types::CUmemAttach_flags;
use map::Origin;
use std::sync::Arc;

/// What back ends promise of every allocation.
pub const ALIGNMENT: u64 = 256;

/// The current context, for a call that allocates or frees at once, which a capture may forbid.
fn allocating_context() -> Result<Arc<Context>> {
    let context = Context::current()?;
    capture::refuse_unsafe_call()?;
    Ok(context)
}

/// Freeing needs no context, but fails in one that has had a fault.
fn freeing_context() -> Result<Option<Arc<Context>>> {
    let context = Context::named_or_current(Handle::NULL).ok();
    context.as_deref().map_or(Ok(()), Context::check)?;
    capture::refuse_unsafe_call().map(|()| context)
}

pub fn usage() -> Result<MemoryUsage> {
    Context::current()?.device.backend.memory_usage().or_cuda()
}

fn allocate_as(kind: MemoryKind, bytes: u64) -> Result<u64> {
    let context = allocating_context()?;
    valid(bytes > 0)?;
    if kind == MemoryKind::Managed && !context.device.info().abilities.managed_memory {
        return Err(unsupported("managed memory on this device"));
    }
    let memory = context.device.allocate(kind, bytes)?;
    Ok(
        Allocation::of(memory, bytes, kind, &context, Origin::Program)
            .insert()
            .address,
    )
}

pub fn allocate(bytes: u64) -> Result<u64> {
    allocate_as(MemoryKind::Device, bytes)
}

/// The address and the pitch.
pub fn allocate_pitched(width: u64, height: u64, element_bytes: u32) -> Result<(u64, u64)> {
    valid(matches!(element_bytes, 4 | 8 | 16))?;
    let pitch = width
        .checked_next_multiple_of(ALIGNMENT * 2)
        .ok_or(Error::OUT_OF_MEMORY)?;
    Ok((allocate(pitch.saturating_mul(height))?, pitch))
}

pub fn allocate_managed(bytes: u64, flags: u32) -> Result<u64> {
    use CUmemAttach_flags as Attach;
    valid(matches!(
        Attach(flags),
        Attach::CU_MEM_ATTACH_GLOBAL | Attach::CU_MEM_ATTACH_HOST
    ))?;
    allocate_as(MemoryKind::Managed, bytes)
}

pub fn free(address: u64) -> Result {
    let context = freeing_context()?;
    if address == 0 {
        return Ok(());
    }
    let allocation = map::starting_at(address).ok_or(Error::INVALID_VALUE)?;
    match &allocation.origin {
        Origin::Program => release(&allocation, context).map(|()| ipc::forget_export(&allocation)),
        Origin::External => release(&allocation, context),
        Origin::Pool(pool) => {
            allocation.device.drain();
            pool.free(&allocation, None)
        }
        Origin::Graph(_) => {
            allocation.device.drain();
            let ended = GraphAllocation::at(address)?.end();
            ended.map(|()| allocation.note_freed())
        }
        _ => Err(Error::INVALID_VALUE),
    }
}

/// Takes an allocation off the map once no work of its context, or of the caller's, can use it.
fn release(allocation: &Allocation, caller: Option<Arc<Context>>) -> Result {
    let owner = Context::find(allocation.context).ok();
    caller
        .iter()
        .chain(&owner)
        .for_each(|context| context.drain());
    map::remove(allocation)
}
