//! Memory that Vulkan has exported as a file descriptor.

use crate::Gpu;
use crate::error::{ask, call};
use crate::memory::pointer;
use backend_api::{ExternalMemory, LentFile, Memory, Result};
use hip_runtime_sys::*;
use std::ffi::c_void;
use std::fs::File;

pub struct Exported {
    gpu: Gpu,
    file: File,
    bytes: u64,
    dedicated: bool,
}

impl Exported {
    pub fn new(gpu: Gpu, file: File, bytes: u64, dedicated: bool) -> Result<Self> {
        let memory = Self {
            gpu,
            file,
            bytes,
            dedicated,
        };
        memory.map(0, bytes)?;
        Ok(memory)
    }
}

impl ExternalMemory for Exported {
    /// Each range has an import of its own, since HIP would give overlapping ones the same addresses.
    fn map(&self, offset: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        let (hip, lent) = (self.gpu.select()?, LentFile::new(&self.file)?);
        let mut what = hipExternalMemoryHandleDesc {
            type_: hipExternalMemoryHandleType::hipExternalMemoryHandleTypeOpaqueFd,
            size: self.bytes,
            flags: self.dedicated.into(),
            ..Default::default()
        };
        what.handle.fd = lent.descriptor();
        // SAFETY: it writes one handle, and the kernel's driver checks the descriptor.
        let import: hipExternalMemory_t =
            unsafe { ask!(hip, hipImportExternalMemory(&raw const what)) }?;
        let mut part = Part {
            gpu: self.gpu,
            import: import as u64,
            start: None,
            offset,
            bytes,
            _lent: lent.is_open().then_some(lent),
        };
        let whole = hipExternalMemoryBufferDesc {
            size: self.bytes,
            ..Default::default()
        };
        // SAFETY: it writes one pointer, for an import that is alive.
        let start: *mut c_void = unsafe {
            ask!(
                hip,
                hipExternalMemoryGetMappedBuffer(import, &raw const whole)
            )
        }?;
        part.start = Some(start as u64);
        Ok(Box::new(part))
    }
}

struct Part {
    gpu: Gpu,
    import: u64,
    start: Option<u64>,
    offset: u64,
    bytes: u64,
    _lent: Option<LentFile>,
}

// SAFETY: it gives no host address.
unsafe impl Memory for Part {
    fn address(&self) -> u64 {
        self.start.unwrap_or_default() + self.offset
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        None
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        let Ok(hip) = self.gpu.select() else { return };
        // SAFETY: this object owns both, and the work that used them has ended.
        unsafe {
            if let Some(start) = self.start {
                let _ = call!(hip, hipFree(pointer(start)));
            }
            let _ = call!(hip, hipDestroyExternalMemory(pointer(self.import)));
        }
    }
}
