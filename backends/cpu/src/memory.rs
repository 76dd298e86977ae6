//! Allocations. Each has pages of its own, so a kernel that overruns one spares the program's heap.

use crate::checked;
use crate::mapping::{self, Mapping, READ_WRITE};
use backend_api::{Budget, Error, Memory, MemoryKind, Result, Share};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const HUGE_PAGE: u64 = 2 << 20;
/// Large arrays start this much further into their first huge page each, or the same index of all of
/// them would compete for one set of the caches. NVIDIA's start on a page, and programs rely on that.
const STAGGER: u64 = 4096;
const STAGGER_STEPS: u64 = 16;
/// On a GPU, reading a little past the end of an array goes unnoticed, and programs do it.
pub const SLACK: u64 = 1024;

pub struct Allocation {
    pages: Mapping,
    offset: u64,
    share: Share,
    #[cfg(unix)]
    export: crate::ipc::Export,
}

impl Allocation {
    pub fn new(kind: MemoryKind, bytes: u64, budget: &Arc<Budget>) -> Result<Self> {
        static LARGE_ONES: AtomicU64 = AtomicU64::new(0);
        let share = budget.take(bytes)?;
        let large = bytes >= HUGE_PAGE;
        let offset = if large {
            LARGE_ONES.fetch_add(1, Relaxed) % STAGGER_STEPS * STAGGER
        } else {
            0
        };
        let red_zone = checked::red_zone();
        let offset = offset + red_zone;
        let pages = Mapping::new(
            offset + bytes + SLACK + red_zone,
            if large { HUGE_PAGE } else { 1 },
            0,
            READ_WRITE,
        )?;
        if large {
            pages.prefer_huge_pages();
        }
        if red_zone > 0 {
            let start = pages.start + offset;
            // SAFETY: the pages are new, and they go into quarantine when this is dropped.
            unsafe { sanitizer::memory::reserve(start..start + bytes, kind == MemoryKind::Device) };
        }
        Ok(Self {
            pages,
            offset,
            share,
            #[cfg(unix)]
            export: Default::default(),
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if checked::red_zone() > 0 {
            let none = Mapping { start: 0, bytes: 0 };
            checked::quarantine(std::mem::replace(&mut self.pages, none));
        }
    }
}

// SAFETY: the bytes lie in the pages, which are mapped until it is dropped.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.pages.start + self.offset
    }

    fn bytes(&self) -> u64 {
        self.share.bytes()
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address())
    }

    #[cfg(unix)]
    fn export(&self) -> Result<backend_api::IpcHandle> {
        self.export.handle(&self.pages, self.offset, self.bytes())
    }
}

/// Kernels reach all of the program's memory, so there is nothing to pin.
pub struct Registered {
    address: u64,
    bytes: u64,
}

impl Registered {
    pub fn new(address: u64, bytes: u64) -> Result<Self> {
        match mapping::is_mapped(address, bytes) {
            true => Ok(Self { address, bytes }),
            false => Err(Error::InvalidValue),
        }
    }
}

// SAFETY: a program must keep memory for as long as it is registered.
unsafe impl Memory for Registered {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address)
    }
}
