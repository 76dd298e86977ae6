//! What the back ends share of Windows's address space.

use crate::{Error, Result};
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::ptr::null;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::*;

/// The pages from this address on that are alike.
pub fn region_at(address: u64) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut found = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: it writes one structure of this size.
    let written = unsafe { VirtualQuery(address as _, &raw mut found, size_of_val(&found)) };
    (written != 0).then_some(found)
}

/// Whether all of a range is in this state.
pub fn is_all(mut start: u64, end: u64, state: VIRTUAL_ALLOCATION_TYPE) -> bool {
    while start < end {
        match region_at(start) {
            Some(it) if it.State == state => start = it.BaseAddress as u64 + it.RegionSize as u64,
            _ => return false,
        }
    }
    true
}

pub fn is_mapped(address: u64, bytes: u64) -> bool {
    is_all(address, address.saturating_add(bytes), MEM_COMMIT)
}

/// Zeroed memory in the paging file, which can be mapped several times.
pub fn section(bytes: u64) -> Result<OwnedHandle> {
    let (high, low) = ((bytes >> 32) as u32, bytes as u32);
    // SAFETY: it makes a new section, whose handle has no other owner.
    unsafe {
        match CreateFileMappingW(
            INVALID_HANDLE_VALUE,
            null(),
            PAGE_READWRITE,
            high,
            low,
            null(),
        ) {
            handle if handle.is_null() => Err(Error::OutOfMemory),
            handle => Ok(OwnedHandle::from_raw_handle(handle)),
        }
    }
}
