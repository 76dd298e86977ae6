//! What the device does differently under `zluda sanitize`.

use crate::mapping::Mapping;
use crate::services::abort;
use parking_lot::Mutex;
use ptx_abi::checks::Operands;
use sanitizer::{Block, Geometry, Kernel, Launch};
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

/// The unused addresses on each side of an allocation.
const RED_ZONE: u64 = 64 << 10;
/// How many freed allocations keep their addresses, and how many addresses those may be.
const QUARANTINE_COUNT: usize = 1 << 14;
/// On Windows they keep their memory too.
const QUARANTINE_BYTES: u64 = if cfg!(windows) { 1 << 30 } else { 1 << 40 };

pub fn red_zone() -> u64 {
    RED_ZONE * u64::from(sanitizer::tools().any())
}

/// Frees the memory of an allocation's pages, but not yet their addresses.
pub fn quarantine(pages: Mapping) {
    static WAITING: Mutex<(VecDeque<Mapping>, u64)> = Mutex::new((VecDeque::new(), 0));
    let range = |pages: &Mapping| pages.start..pages.start + pages.bytes;
    sanitizer::memory::release(range(&pages));
    #[cfg(unix)]
    // SAFETY: the pages are ours. They stay mapped, for a kernel that was checked just before.
    unsafe {
        libc::madvise(pages.start as _, pages.bytes as usize, libc::MADV_DONTNEED)
    };
    let (waiting, bytes) = &mut *WAITING.lock();
    *bytes += pages.bytes;
    waiting.push_back(pages);
    while (waiting.len() > QUARANTINE_COUNT || *bytes > QUARANTINE_BYTES)
        && let Some(oldest) = waiting.pop_front()
    {
        *bytes -= oldest.bytes;
        sanitizer::memory::forget(range(&oldest));
    }
}

/// A launch that is checked.
pub struct CheckedGrid {
    kernel: Arc<Kernel>,
    geometry: Geometry,
    /// With the arguments that the checker has completed.
    started: OnceLock<(Launch, Vec<u128>)>,
}

impl CheckedGrid {
    pub fn new(kernel: Arc<Kernel>, geometry: Geometry) -> Box<Self> {
        Box::new(Self {
            kernel,
            geometry,
            started: OnceLock::new(),
        })
    }

    /// The first block to run starts it, so that it sees what earlier work has written and freed.
    pub fn started(&self, arguments: &[u128]) -> &(Launch, Vec<u128>) {
        self.started.get_or_init(|| {
            let mut words = arguments.to_vec();
            // SAFETY: the words are these bytes, and any bytes make a word.
            let bytes = unsafe {
                std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(arguments))
            };
            (
                Launch::start(self.kernel.clone(), self.geometry, bytes),
                words,
            )
        })
    }
}

kernel_fn! {
    /// # Safety
    ///
    /// Only a kernel calls it, with the `checker` of its run and operands of its own.
    pub unsafe fn check(checker: u64, site: u32, warp: u32, mask: u32, operands: *mut Operands) {
        // SAFETY: the caller's promise. The run's checker is a `Block`, which only this thread uses.
        let (block, operands) = unsafe { (&mut *(checker as *mut Block<'_>), &mut *operands) };
        block.visit(site, warp, mask, operands);
        if let Some(fault) = block.fault() {
            abort(fault as u32);
        }
    }
}
