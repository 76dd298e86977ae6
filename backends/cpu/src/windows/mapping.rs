//! Pages of the address space.

use backend_api::{Error, Result};
use std::io;
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::{
    ERROR_COMMITMENT_LIMIT, ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY,
};
use windows_sys::Win32::System::Memory::*;

pub use backend_api::pages::is_mapped;

pub const READ_WRITE: u32 = PAGE_READWRITE;
pub const READ_EXECUTE: u32 = PAGE_EXECUTE_READ;
/// Allocations start at multiples of this.
pub const LARGEST_PAGE: u64 = 64 << 10;
const PAGE: u64 = 4096;

pub fn last_error() -> Error {
    let error = io::Error::last_os_error();
    match error.raw_os_error().map(i32::cast_unsigned) {
        Some(ERROR_NOT_ENOUGH_MEMORY | ERROR_OUTOFMEMORY | ERROR_COMMITMENT_LIMIT) => {
            Error::OutOfMemory
        }
        _ => Error::Failed(error.to_string()),
    }
}

/// Pages that are unmapped when this is dropped.
pub struct Mapping {
    pub start: u64,
    pub bytes: u64,
}

impl Mapping {
    /// Zeroed pages, at `hint` if that is free. `alignment` is a power of two.
    pub fn new(bytes: u64, alignment: u64, hint: u64, protection: u32) -> Result<Self> {
        let bytes = (bytes.checked_next_multiple_of(PAGE)).ok_or(Error::OutOfMemory)?;
        let start = allocate(bytes, alignment, hint, MEM_RESERVE | MEM_COMMIT, protection)?;
        Ok(Self { start, bytes })
    }

    /// Usable bytes, with `guard` bytes on both sides that fault.
    pub fn guarded(bytes: u64, guard: u64) -> Result<Self> {
        let usable = bytes.next_multiple_of(LARGEST_PAGE);
        let bytes = usable + 2 * guard;
        let start = allocate(bytes, 1, 0, MEM_RESERVE, PAGE_NOACCESS)?;
        let (mapping, first) = (Self { start, bytes }, (start + guard) as _);
        // SAFETY: the pages are the new mapping's.
        match unsafe { VirtualAlloc(first, usable as usize, MEM_COMMIT, READ_WRITE) }.is_null() {
            true => Err(last_error()),
            false => Ok(mapping),
        }
    }

    /// Windows gives them only to users with a special right.
    pub fn prefer_huge_pages(&self) {}
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and their users are done with them.
        unsafe { VirtualFree(self.start as _, 0, MEM_RELEASE) };
    }
}

/// Gives the start of new addresses, which is `hint` if that is free.
pub fn allocate(bytes: u64, alignment: u64, hint: u64, kind: u32, protection: u32) -> Result<u64> {
    let mut wish = MEM_ADDRESS_REQUIREMENTS {
        Alignment: alignment.max(LARGEST_PAGE) as usize,
        ..Default::default()
    };
    let mut aligned = MEM_EXTENDED_PARAMETER::default();
    aligned.Anonymous1._bitfield = MemExtendedParameterAddressRequirements as u64;
    aligned.Anonymous2.Pointer = (&raw mut wish).cast();
    let at = |address: u64, parameters, count| {
        let (address, bytes) = (address as _, bytes as usize);
        // SAFETY: it replaces nothing, and the parameters outlive the call.
        let start = unsafe {
            VirtualAlloc2(
                null_mut(),
                address,
                bytes,
                kind,
                protection,
                parameters,
                count,
            )
        };
        (!start.is_null()).then_some(start as u64)
    };
    (hint != 0 && hint.is_multiple_of(alignment.max(LARGEST_PAGE)))
        .then(|| at(hint, null_mut(), 0))
        .flatten()
        .or_else(|| at(0, &raw mut aligned, 1))
        .ok_or(Error::OutOfMemory)
}

/// # Safety
///
/// The pages must be the caller's.
pub unsafe fn protect(address: u64, bytes: u64, protection: u32) -> Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { VirtualProtect(address as _, bytes as usize, protection, &mut 0) } {
        0 => Err(last_error()),
        _ => Ok(()),
    }
}
