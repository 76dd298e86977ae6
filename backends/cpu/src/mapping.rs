//! Pages of the address space.

use backend_api::{Error, Result};
use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

pub const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
pub const READ_EXECUTE: c_int = libc::PROT_READ | libc::PROT_EXEC;
/// A multiple of every page size that Linux uses on these processors.
pub const LARGEST_PAGE: u64 = 64 << 10;
const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

fn page_bytes() -> u64 {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn is_mapped(address: u64, bytes: u64) -> bool {
    let before = address % page_bytes();
    let bytes = bytes.saturating_add(before) as usize;
    // SAFETY: with this flag it only checks that the pages are mapped.
    unsafe { libc::msync((address - before) as _, bytes, libc::MS_ASYNC) == 0 }
}

pub fn system_error(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::ENOMEM | libc::ENOSPC) => Error::OutOfMemory,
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
    pub fn new(bytes: u64, alignment: u64, hint: u64, protection: c_int) -> Result<Self> {
        let page = page_bytes();
        let bytes = bytes
            .checked_next_multiple_of(page)
            .ok_or(Error::OutOfMemory)?;
        let anywhere = |bytes| {
            // SAFETY: without MAP_FIXED, it replaces nothing.
            let start = unsafe { map(hint, bytes, protection, ANONYMOUS, -1) }?;
            Ok::<_, Error>(Self { start, bytes })
        };
        let lucky = anywhere(bytes)?;
        if lucky.start.is_multiple_of(alignment) {
            return Ok(lucky);
        }
        drop(lucky);
        let (first, total) = anywhere(bytes.saturating_add(alignment))?.leak();
        let start = first.next_multiple_of(alignment);
        drop(Self {
            start: first,
            bytes: start - first,
        });
        drop(Self {
            start: start + bytes,
            bytes: first + total - start - bytes,
        });
        Ok(Self { start, bytes })
    }

    /// Usable bytes, with `guard` bytes on both sides that fault.
    pub fn guarded(bytes: u64, guard: u64) -> Result<Self> {
        let bytes = bytes.next_multiple_of(LARGEST_PAGE);
        let mapping = Self::new(bytes + 2 * guard, 1, 0, libc::PROT_NONE)?;
        // SAFETY: the pages are the new mapping's.
        unsafe { protect(mapping.start + guard, bytes, READ_WRITE) }?;
        Ok(mapping)
    }

    pub fn prefer_huge_pages(&self) {
        // SAFETY: it is only advice, about our own pages.
        unsafe { libc::madvise(self.start as _, self.bytes as usize, libc::MADV_HUGEPAGE) };
    }

    /// Keeps the pages mapped, and gives their start and size.
    pub fn leak(self) -> (u64, u64) {
        let this = std::mem::ManuallyDrop::new(self);
        (this.start, this.bytes)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: the pages are ours, and their users are done with them.
            unsafe { libc::munmap(self.start as _, self.bytes as usize) };
        }
    }
}

/// # Safety
///
/// With `MAP_FIXED`, the pages must be the caller's.
unsafe fn map(
    address: u64,
    bytes: u64,
    protection: c_int,
    flags: c_int,
    file: c_int,
) -> Result<u64> {
    // SAFETY: the caller's promise.
    match unsafe { libc::mmap(address as _, bytes as usize, protection, flags, file, 0) } {
        libc::MAP_FAILED => Err(system_error(io::Error::last_os_error())),
        start => Ok(start as u64),
    }
}

/// Puts the start of a file, or nothing, in place of some pages.
///
/// # Safety
///
/// The pages must be the caller's, and unused.
pub unsafe fn replace(
    address: u64,
    bytes: u64,
    protection: c_int,
    file: Option<&File>,
) -> Result<()> {
    let (flags, file) = file.map_or((ANONYMOUS, -1), |file| (libc::MAP_SHARED, file.as_raw_fd()));
    // SAFETY: the caller's promise.
    unsafe { map(address, bytes, protection, flags | libc::MAP_FIXED, file) }.map(drop)
}

/// # Safety
///
/// The pages must be the caller's.
pub unsafe fn protect(address: u64, bytes: u64, protection: c_int) -> Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { libc::mprotect(address as _, bytes as usize, protection) } {
        0 => Ok(()),
        _ => Err(system_error(io::Error::last_os_error())),
    }
}

/// A file that is only in memory.
pub fn memory_file(name: &CStr, bytes: u64) -> Result<File> {
    // SAFETY: the name ends in a NUL, and a new descriptor has no other owner.
    let file = unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(system_error(io::Error::last_os_error())),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.set_len(bytes).map_err(system_error)?;
    // A copy never has the number of a standard stream that the program has closed.
    file.try_clone().map_err(system_error)
}
