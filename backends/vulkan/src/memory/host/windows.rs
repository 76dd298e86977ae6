//! Pages of the process, on Windows.

use backend_api::pages::{is_all, section};
use backend_api::{Error, Result};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use windows_sys::Win32::System::Memory::*;

pub use backend_api::pages::is_mapped;

/// Views start only at multiples of this.
pub fn page_bytes() -> u64 {
    64 << 10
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
        let section = section(bytes)?;
        let view = View::new(&section, wish).or_else(|_| View::new(&section, 0))?;
        Ok(Self { view, section })
    }

    pub fn address(&self) -> u64 {
        self.view.0
    }
}
