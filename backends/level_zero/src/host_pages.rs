//! The host's memory behind a reservation. Every device, and the host, can read and write all of its mappings.

use crate::device::Gpu;
use crate::error::OrBackend;
use crate::platform::Platform;
use backend_api::{Physical, Result};
use level_zero::sys::ze_memory_access_attribute_t as Attribute;
use level_zero::{PhysicalMemory, Version};
use std::ops::Range;

pub struct HostPages {
    memory: PhysicalMemory<'static>,
    bytes: u64,
}

pub fn are_possible(platform: &Platform) -> bool {
    let least = Version(1, 11);
    platform.driver.api_version().is_ok_and(|it| it >= least)
}

impl HostPages {
    pub fn new(gpu: &'static Gpu, bytes: u64) -> Result<Self> {
        let memory = PhysicalMemory::on_host(&gpu.platform.context, gpu.device, bytes as usize);
        memory.or_backend().map(|memory| Self { memory, bytes })
    }

    /// # Safety
    /// As for [`level_zero::Context::map`].
    pub unsafe fn map(&self, platform: &Platform, at: Range<usize>) -> Result<()> {
        let (context, devices) = (&platform.context, platform.driver.devices().or_backend()?);
        let all = Attribute::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
        // SAFETY: the caller's promise, and no command uses the mapping yet.
        unsafe {
            context.map(at.clone(), &self.memory, all).or_backend()?;
            let admit = |device| context.make_resident(device, at.clone());
            let admitted = devices.into_iter().try_for_each(admit);
            if admitted.is_err() && context.unmap(at.clone()).is_ok() {
                fill_hole(at);
            }
            admitted.or_backend()
        }
    }
}

impl Physical for HostPages {
    fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// Intel's driver gives an unmapped range back to the system, though its reservation will map over it again.
pub fn fill_hole(at: Range<usize>) {
    use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE};
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing.
    unsafe { libc::mmap(at.start as _, at.len(), PROT_NONE, flags, -1, 0) };
}
