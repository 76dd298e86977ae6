//! Pages of the process, on Windows.

use backend_api::{Error, Result};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::*;

/// Views start only at multiples of this.
pub fn page_bytes() -> u64 {
    64 << 10
}

/// Whether all of a range is in this state.
fn is_all(mut start: u64, end: u64, state: VIRTUAL_ALLOCATION_TYPE) -> bool {
    let mut found = MEMORY_BASIC_INFORMATION::default();
    while start < end {
        // SAFETY: it writes one structure of this size.
        let written = unsafe { VirtualQuery(start as _, &raw mut found, size_of_val(&found)) };
        if written == 0 || found.State != state {
            return false;
        }
        start = found.BaseAddress as u64 + found.RegionSize as u64;
    }
    true
}

pub fn is_mapped(address: u64, bytes: u64) -> bool {
    is_all(address, address.saturating_add(bytes), MEM_COMMIT)
}

/// Windows gives out low addresses first.
pub fn is_unused_below(_end: u64) -> bool {
    false
}

/// Addresses that were free. A view can't replace a reservation, so nothing holds them, but they
/// lie far from those that Windows gives out.
pub struct Claim {
    start: u64,
    view: Option<View>,
}

impl Claim {
    pub fn new(start: u64, end: u64) -> Option<Self> {
        is_all(start, end, MEM_FREE).then_some(Self { start, view: None })
    }

    /// Maps the pages here too.
    pub fn show(&mut self, pages: &Pages) -> Result<()> {
        self.view = Some(View::new(&pages.section, self.start)?);
        Ok(())
    }
}

struct View(u64);

impl View {
    fn new(section: &OwnedHandle, at: u64) -> Result<Self> {
        // SAFETY: it fails if something is at the address already.
        let view =
            unsafe { MapViewOfFileEx(section.as_raw_handle(), FILE_MAP_WRITE, 0, 0, 0, at as _) };
        match view.Value as u64 {
            0 => Err(Error::OutOfMemory),
            start => Ok(Self(start)),
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view is ours, and its users are done with it.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.0 as _ }) };
    }
}

/// Memory that can be mapped twice.
pub struct Pages {
    view: View,
    section: OwnedHandle,
}

impl Pages {
    /// At `wish`, if that is free.
    pub fn new(bytes: u64, wish: u64) -> Result<Self> {
        let (high, low) = ((bytes >> 32) as u32, bytes as u32);
        // SAFETY: it makes a new section in the paging file, whose handle has no other owner.
        let section = unsafe {
            let file = INVALID_HANDLE_VALUE;
            match CreateFileMappingW(file, null(), PAGE_READWRITE, high, low, null()) {
                handle if handle.is_null() => return Err(Error::OutOfMemory),
                handle => OwnedHandle::from_raw_handle(handle),
            }
        };
        let view = View::new(&section, wish).or_else(|_| View::new(&section, 0))?;
        Ok(Self { view, section })
    }

    pub fn address(&self) -> u64 {
        self.view.0
    }
}
