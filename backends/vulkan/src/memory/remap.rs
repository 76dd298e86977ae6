//! Moves mappings about, for a driver that can neither map memory where we want it nor import ours.

use backend_api::{Error, Result};
use libc::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE, c_int};

use super::host::Claim;

/// # Safety
///
/// The pages must be the caller's, at both places.
unsafe fn remap(from: u64, old_bytes: u64, bytes: u64, flags: c_int, to: u64) -> Result<u64> {
    let (old_bytes, bytes, flags) = (old_bytes as usize, bytes as usize, flags | MREMAP_MAYMOVE);
    // SAFETY: the caller's promise.
    match unsafe { libc::mremap(from as _, old_bytes, bytes, flags, to as *mut u8) } {
        libc::MAP_FAILED => Err(Error::Unsupported("moving this memory to another address")),
        moved => Ok(moved as u64),
    }
}

/// A mapping at another address than its owner knows. It goes back when this is dropped, and leaves a hole.
pub struct Moved {
    pub address: u64,
    bytes: u64,
    /// `None` if the mapping is still there too.
    home: Option<u64>,
}

impl Moved {
    /// Puts a part of the driver's mapping in place of other pages. After an error, the mapping may be gone, and the driver
    /// must not unmap it.
    ///
    /// # Safety
    ///
    /// The pages must be the caller's, at both places.
    pub unsafe fn onto(address: u64, from: u64, bytes: u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            // Linux maps a file's pages a second time if the old size is 0, but not a device's.
            let copy = remap(from, 0, bytes, 0, 0).ok();
            remap(copy.unwrap_or(from), bytes, bytes, MREMAP_FIXED, address)?;
            if copy.is_none() {
                std::mem::forget(Claim::new(from, from + bytes).ok_or(Error::OutOfMemory)?);
            }
            let home = copy.is_none().then_some(from);
            Ok(Self {
                address,
                bytes,
                home,
            })
        }
    }

    /// Whether its owner's address has lost the mapping meanwhile.
    pub fn has_left_home(&self) -> bool {
        self.home.is_some()
    }

    /// Takes the program's pages away, and leaves their addresses in use.
    ///
    /// # Safety
    ///
    /// The pages must not be used until others are in their place.
    pub unsafe fn aside(home: u64, bytes: u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        let address = unsafe { remap(home, bytes, bytes, MREMAP_DONTUNMAP, 0) }?;
        Ok(Self {
            address,
            bytes,
            home: Some(home),
        })
    }
}

impl Drop for Moved {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and so is what keeps their place at home.
        unsafe {
            match self.home {
                Some(home) => _ = remap(self.address, self.bytes, self.bytes, MREMAP_FIXED, home),
                None => _ = libc::munmap(self.address as _, self.bytes as usize),
            }
        }
    }
}
