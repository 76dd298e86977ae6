use crate::{Error, Result};
use std::any::Any;
use std::fs::File;

/// Addresses and memory as separate things. All addresses, sizes and offsets are multiples of the
/// granularity. A reservation serves every device of the back end.
pub trait VirtualMemory: Send + Sync {
    /// A power of two, at least 4096.
    fn granularity(&self) -> u64;

    /// Whether [`Physical::export`] and [`import`](Self::import) work.
    fn is_shareable(&self) -> bool {
        false
    }

    /// Whether [`create_on_host`](Self::create_on_host) works.
    fn has_host_memory(&self) -> bool {
        false
    }

    /// `alignment` is a power of two. `hint` is a wished-for address, or 0.
    fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64>;

    /// Takes a whole reservation, with nothing mapped in it.
    fn release(&self, address: u64, bytes: u64) -> Result<()>;

    fn create(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>>;

    /// The host finds this memory at its mappings' addresses, with at least the first device's access.
    fn create_on_host(&self, _bytes: u64, _shareable: bool) -> Result<Box<dyn Physical>> {
        Err(Error::Unsupported("virtual memory on the host"))
    }

    /// Maps the first `bytes` of the memory, with [`Access::None`]. It may be mapped several times,
    /// and outlives its mappings.
    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()>;

    /// Takes one whole mapping.
    fn unmap(&self, address: u64, bytes: u64) -> Result<()>;

    /// Sets this device's access to one whole mapping.
    fn set_access(&self, address: u64, bytes: u64, access: Access) -> Result<()>;

    /// Opens what [`Physical::export`] gave, in any process.
    fn import(&self, _file: File) -> Result<Box<dyn Physical>> {
        Err(Error::Unsupported("sharing memory as a file"))
    }
}

/// Memory without an address.
pub trait Physical: Any + Send + Sync {
    fn bytes(&self) -> u64;

    fn export(&self) -> Result<File> {
        Err(Error::Unsupported("sharing memory as a file"))
    }
}

/// For a GPU's back end: an importer would take such memory for the device's.
pub fn refuse_sharing_host_memory(shareable: bool) -> Result<()> {
    match shareable {
        true => Err(Error::Unsupported("sharing the host's virtual memory")),
        false => Ok(()),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    None,
    Read,
    ReadWrite,
}
