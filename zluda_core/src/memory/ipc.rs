//! Whole allocations, shared between processes.

use super::map::{self, Allocation, Origin};
use super::release;
use crate::context::Context;
use crate::error::OrCuda;
use crate::{Error, Object, Result, ensure, valid};
use backend_api::{IpcHandle, MemoryKind};
use parking_lot::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// Keeps the counts of opens in step with the map.
static IMPORTING: Mutex<()> = Mutex::new(());

impl Allocation {
    pub fn can_be_exported(&self) -> bool {
        matches!(self.origin, Origin::Program)
            && self.kind == MemoryKind::Device
            && self.device.info().abilities.ipc_memory
    }
}

pub fn export(address: u64) -> Result<IpcHandle> {
    Context::current()?;
    let found = map::find(address).ok_or(Error::INVALID_VALUE)?;
    valid(matches!(found.origin, Origin::Program) && found.kind == MemoryKind::Device)?;
    let export = || {
        found.device.drain();
        found
            .memory
            .as_ref()
            .ok_or(Error::INVALID_VALUE)?
            .export()
            .or_cuda()
    };
    found.exported.get_or_try_init(export).copied()
}

/// A context that opens a handle again gets the same address.
pub fn import(handle: IpcHandle) -> Result<u64> {
    let context = Context::current()?;
    let _importing = IMPORTING.lock();
    ensure(
        map::search(|own| own.exported.get() == Some(&handle)).is_none(),
        Error::INVALID_CONTEXT,
    )?;
    let is_open = |known: &Allocation| {
        known.context == context.handle()
            && matches!(known.origin, Origin::Imported { handle: open, .. } if open == handle)
    };
    if let Some(open) = map::search(is_open)
        && let Origin::Imported { opens, .. } = &open.origin
    {
        opens.fetch_add(1, Relaxed);
        return Ok(open.address);
    }
    let memory = context.device.backend.import(&handle).or_cuda()?;
    let (bytes, origin) = (
        memory.bytes(),
        Origin::Imported {
            handle,
            opens: 1.into(),
        },
    );
    Ok(
        Allocation::of(memory, bytes, MemoryKind::Device, &context, origin)
            .insert()
            .address,
    )
}

pub fn close_import(address: u64) -> Result {
    let context = Context::current()?;
    let _importing = IMPORTING.lock();
    let allocation = map::starting_at(address).ok_or(Error::INVALID_VALUE)?;
    let Origin::Imported { opens, .. } = &allocation.origin else {
        return Err(Error::INVALID_VALUE);
    };
    if opens.fetch_sub(1, Relaxed) == 1 {
        release(&allocation, Some(context))
    } else {
        Ok(())
    }
}
