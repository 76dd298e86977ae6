//! Physical memory is a file in memory, which can be mapped anywhere and passed to other processes.

use crate::mapping::{self, Mapping, READ_WRITE, memory_file, system_error};
use backend_api::{Access, Budget, Error, Physical, Result, Share, VirtualMemory, downcast};
use sanitizer::memory::Permission;
use std::fs::File;
use std::sync::Arc;

/// As on NVIDIA's devices.
const GRANULARITY: u64 = 2 << 20;

pub struct AddressSpace(pub Arc<Budget>);

struct Pages {
    file: File,
    bytes: u64,
    /// Imported memory is on its maker's budget.
    _share: Option<Share>,
}

impl Physical for Pages {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn export(&self) -> Result<File> {
        self.file.try_clone().map_err(system_error)
    }
}

impl VirtualMemory for AddressSpace {
    fn granularity(&self) -> u64 {
        GRANULARITY
    }

    fn is_shareable(&self) -> bool {
        true
    }

    fn has_host_memory(&self) -> bool {
        true
    }

    fn create_on_host(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        self.create(bytes, shareable)
    }

    fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64> {
        Ok(
            Mapping::new(bytes, alignment.max(GRANULARITY), hint, libc::PROT_NONE)?
                .leak()
                .0,
        )
    }

    fn release(&self, start: u64, bytes: u64) -> Result<()> {
        drop(Mapping { start, bytes });
        Ok(())
    }

    fn create(&self, bytes: u64, _shareable: bool) -> Result<Box<dyn Physical>> {
        Ok(Box::new(Pages {
            _share: Some(self.0.take(bytes)?),
            file: memory_file(c"zluda-memory", bytes)?,
            bytes,
        }))
    }

    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()> {
        // SAFETY: the driver maps only into unused parts of a reservation.
        unsafe {
            mapping::replace(
                address,
                bytes,
                libc::PROT_NONE,
                Some(&downcast::<Pages>(memory)?.file),
            )
        }
    }

    fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        sanitizer::memory::freeing(address..address + bytes)();
        // SAFETY: the driver unmaps only what it mapped, when no work uses it.
        unsafe { mapping::replace(address, bytes, libc::PROT_NONE, None) }
    }

    fn set_access(&self, address: u64, bytes: u64, access: Access) -> Result<()> {
        let (protection, permission) = match access {
            Access::None => (libc::PROT_NONE, Permission::None),
            Access::Read => (libc::PROT_READ, Permission::Read),
            Access::ReadWrite => (READ_WRITE, Permission::ReadWrite),
        };
        sanitizer::memory::permit(address..address + bytes, permission);
        // SAFETY: the driver passes one of its mappings.
        unsafe { mapping::protect(address, bytes, protection) }
    }

    fn import(&self, file: File) -> Result<Box<dyn Physical>> {
        match file.metadata().map_err(system_error)?.len() {
            bytes if bytes > 0 && bytes.is_multiple_of(GRANULARITY) => Ok(Box::new(Pages {
                file,
                bytes,
                _share: None,
            })),
            _ => Err(Error::InvalidValue),
        }
    }
}
