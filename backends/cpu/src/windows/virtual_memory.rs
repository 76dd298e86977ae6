//! Physical memory is a section of the paging file. A reservation is made of placeholders, and a view of a
//! section takes the place of one.

use crate::mapping::{self, last_error};
use backend_api::pages::{region_at, section};
use backend_api::{Access, Budget, Physical, Result, Share, VirtualMemory, downcast};
use parking_lot::Mutex;
use sanitizer::memory::Permission;
use std::collections::BTreeMap;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::sync::Arc;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// As on NVIDIA's devices.
const GRANULARITY: u64 = 2 << 20;
const COALESCE_PLACEHOLDERS: u32 = 1;

/// The end of each reservation, by its start. The lock also keeps changes to placeholders apart.
static RESERVATIONS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

pub struct AddressSpace(pub Arc<Budget>);

struct Pages {
    section: OwnedHandle,
    share: Share,
}

impl Physical for Pages {
    fn bytes(&self) -> u64 {
        self.share.bytes()
    }
}

/// Splits, joins or frees placeholders.
///
/// # Safety
///
/// They must be the caller's.
unsafe fn change(start: u64, bytes: u64, how: u32) -> Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { VirtualFree(start as _, bytes as usize, MEM_RELEASE | how) } {
        0 => Err(last_error()),
        _ => Ok(()),
    }
}

/// The placeholder that an address lies in, if any.
fn placeholder_at(address: u64) -> Option<(u64, u64)> {
    let region = region_at(address).filter(|it| it.State == MEM_RESERVE)?;
    let end = region.BaseAddress as u64 + region.RegionSize as u64;
    Some((region.AllocationBase as u64, end))
}

impl VirtualMemory for AddressSpace {
    fn granularity(&self) -> u64 {
        GRANULARITY
    }

    fn has_host_memory(&self) -> bool {
        true
    }

    fn create_on_host(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        self.create(bytes, shareable)
    }

    fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64> {
        let (kind, alignment) = (
            MEM_RESERVE | MEM_RESERVE_PLACEHOLDER,
            alignment.max(GRANULARITY),
        );
        let start = mapping::allocate(bytes, alignment, hint, kind, PAGE_NOACCESS)?;
        RESERVATIONS.lock().insert(start, start + bytes);
        Ok(start)
    }

    fn release(&self, start: u64, _bytes: u64) -> Result<()> {
        RESERVATIONS.lock().remove(&start);
        // SAFETY: it is one of our reservations, which `unmap` has left as one placeholder.
        unsafe { change(start, 0, 0) }
    }

    fn create(&self, bytes: u64, _shareable: bool) -> Result<Box<dyn Physical>> {
        Ok(Box::new(Pages {
            share: self.0.take(bytes)?,
            section: section(bytes)?,
        }))
    }

    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()> {
        let section = downcast::<Pages>(memory)?.section.as_raw_handle();
        let _lock = RESERVATIONS.lock();
        // SAFETY: the driver maps only into unused parts of a reservation.
        unsafe {
            if placeholder_at(address) != Some((address, address + bytes)) {
                change(address, bytes, MEM_PRESERVE_PLACEHOLDER)?;
            }
            let view = MapViewOfFile3(
                section,
                GetCurrentProcess(),
                address as _,
                0,
                bytes as usize,
                MEM_REPLACE_PLACEHOLDER,
                PAGE_READWRITE,
                null_mut(),
                0,
            );
            if view.Value.is_null() {
                return Err(last_error());
            }
            mapping::protect(address, bytes, PAGE_NOACCESS)
        }
    }

    fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        sanitizer::memory::freeing(address..address + bytes)();
        let reservations = RESERVATIONS.lock();
        let view = MEMORY_MAPPED_VIEW_ADDRESS {
            Value: address as _,
        };
        // SAFETY: the driver unmaps only what it mapped, when no work uses it.
        if unsafe { UnmapViewOfFileEx(view, MEM_PRESERVE_PLACEHOLDER) } == 0 {
            return Err(last_error());
        }
        // A later view may span this placeholder and its neighbours, so they become one.
        let end = address + bytes;
        let whole = reservations.range(..=address).next_back();
        let (&first, &last) = whole.unwrap_or((&address, &end));
        let before = placeholder_at(address - 1).filter(|_| address > first);
        let after = placeholder_at(end).filter(|_| end < last);
        if before.or(after).is_none() {
            return Ok(());
        }
        let (start, end) = (
            before.map_or(address, |it| it.0),
            after.map_or(end, |it| it.1),
        );
        // SAFETY: they lie in our reservation.
        unsafe { change(start, end - start, COALESCE_PLACEHOLDERS) }
    }

    fn set_access(&self, address: u64, bytes: u64, access: Access) -> Result<()> {
        let (protection, permission) = match access {
            Access::None => (PAGE_NOACCESS, Permission::None),
            Access::Read => (PAGE_READONLY, Permission::Read),
            Access::ReadWrite => (PAGE_READWRITE, Permission::ReadWrite),
        };
        sanitizer::memory::permit(address..address + bytes, permission);
        // SAFETY: the driver passes one of its mappings.
        unsafe { mapping::protect(address, bytes, protection) }
    }
}
