use crate::{Error, Result};
use std::any::Any;
use std::ptr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Host memory that every device of the back end can reach. The host sees a kernel's stores
    /// while it runs.
    Pinned,
    /// Memory with one address, for the host and for every device of the back end.
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    pub free: u64,
    pub total: u64,
}

/// Names an allocation to another process.
pub type IpcHandle = [u8; 64];

/// An allocation, a registration or an import. Dropping it may wait for the whole device.
///
/// # Safety
///
/// If [`host_address`](Self::host_address) gives an address, the host can read and write
/// [`bytes`](Self::bytes) bytes there for as long as the object lives.
pub unsafe trait Memory: Any + Send + Sync {
    /// The address that kernels and transfers use.
    fn address(&self) -> u64;

    fn bytes(&self) -> u64;

    /// `Some` for pinned, registered and managed memory. Device memory may give `None` even where
    /// the host could reach it.
    fn host_address(&self) -> Option<u64>;

    /// Only called for [`MemoryKind::Device`], while no work uses it. The address stays the same.
    fn export(&self) -> Result<IpcHandle> {
        Err(Error::Unsupported("sharing memory between processes"))
    }
}

impl dyn Memory {
    fn host_range(&self, offset: u64, bytes: usize) -> Result<*mut u8> {
        let inside = offset
            .checked_add(bytes as u64)
            .is_some_and(|end| end <= self.bytes());
        match self.host_address() {
            Some(start) if inside => Ok((start + offset) as *mut u8),
            _ => Err(Error::InvalidValue),
        }
    }

    /// Reads, from the host, bytes that no queued work is writing.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let from = self.host_range(offset, into.len())?;
        // SAFETY: the range lies in the memory, which the trait promises is readable.
        unsafe { ptr::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    /// Writes, from the host, bytes that no queued work is using.
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let to = self.host_range(offset, data.len())?;
        // SAFETY: the range lies in the memory, which the trait promises is writable.
        unsafe { ptr::copy(data.as_ptr(), to, data.len()) };
        Ok(())
    }

    /// Reads a word that a kernel may be writing.
    pub fn poll(&self, offset: u64) -> Result<u32> {
        let word = self.host_range(offset, 4)?.cast::<u32>();
        if !word.is_aligned() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: the word is aligned and lies in the memory, which the trait promises is readable.
        Ok(unsafe { word.read_volatile() })
    }
}
