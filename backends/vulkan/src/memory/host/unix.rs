//! Pages of the process, on Linux.

use backend_api::{Error, Result};
use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

pub fn page_bytes() -> u64 {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn is_mapped(address: u64, bytes: u64) -> bool {
    let before = address % page_bytes();
    let (start, bytes) = (address - before, bytes.saturating_add(before));
    // SAFETY: with this flag it only checks the pages.
    unsafe { libc::msync(start as _, bytes as usize, libc::MS_ASYNC) == 0 }
}

/// Whether the process has next to nothing below an address, and its heap won't grow there. Small
/// mappings in the first 4 GiB, such as the Vulkan driver's own, are easy to avoid.
pub fn is_unused_below(end: u64) -> bool {
    // SAFETY: it only reads the end of the heap.
    let heap = unsafe { libc::sbrk(0) } as u64;
    heap > end && Claim::new(1 << 32, end).is_some()
}

/// Addresses that nothing else in the process can get.
pub struct Claim {
    start: u64,
    bytes: usize,
}

impl Claim {
    pub fn new(start: u64, end: u64) -> Option<Self> {
        let start = start - start % page_bytes();
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: it replaces nothing. Kernels older than that flag take the address as a hint.
        let claim = unsafe { Self::map(start, (end - start) as usize, libc::PROT_NONE, flags, -1) };
        claim.ok().filter(|claim| claim.start == start)
    }

    /// Maps the pages here too.
    pub fn show(&mut self, pages: &Pages) -> Result<()> {
        let (flags, file) = (libc::MAP_SHARED | libc::MAP_FIXED, pages.file.as_raw_fd());
        // SAFETY: the addresses are this claim's, which goes on owning them.
        unsafe { Self::map(self.start, self.bytes, READ_WRITE, flags, file) }.map(std::mem::forget)
    }

    /// # Safety
    ///
    /// With `MAP_FIXED`, the addresses must be the caller's.
    unsafe fn map(at: u64, bytes: usize, access: c_int, flags: c_int, file: c_int) -> Result<Self> {
        // SAFETY: the caller's promise.
        match unsafe { libc::mmap(at as _, bytes, access, flags, file, 0) } {
            libc::MAP_FAILED => Err(Error::OutOfMemory),
            start => Ok(Self {
                start: start as u64,
                bytes,
            }),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and their users are done with them.
        unsafe { libc::munmap(self.start as _, self.bytes) };
    }
}

/// Memory that can be mapped twice.
pub struct Pages {
    file: File,
    view: Claim,
}

impl Pages {
    /// At `wish`, if that is free.
    pub fn new(bytes: u64, wish: u64) -> Result<Self> {
        // SAFETY: the name ends in a NUL, and a new descriptor has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"zluda-pinned".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(Error::OutOfMemory),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(bytes).map_err(|_| Error::OutOfMemory)?;
        let (bytes, descriptor) = (bytes as usize, file.as_raw_fd());
        // SAFETY: without MAP_FIXED it replaces nothing.
        let view = unsafe { Claim::map(wish, bytes, READ_WRITE, libc::MAP_SHARED, descriptor) }?;
        Ok(Self { file, view })
    }

    pub fn address(&self) -> u64 {
        self.view.start
    }
}
