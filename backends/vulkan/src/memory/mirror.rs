//! Registered memory, for a driver that can't import the program's.
//!
//! Vulkan's memory takes the place of the whole pages, with their contents. The pages at both ends hold other data too, which
//! other threads may be using. So the device has a copy of these *edges*, and changes are carried over whenever work is
//! submitted or seen to have ended.

use super::host;
use super::remap::Moved;
use backend_api::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ptr, slice};

/// By the program's address.
static EDGES: Mutex<BTreeMap<u64, Edge>> = Mutex::new(BTreeMap::new());
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

struct Edge {
    copy: u64,
    /// What both had when they last agreed.
    agreed: Vec<u8>,
}

impl Edge {
    fn reconcile(&mut self, own: u64) {
        for (from, to) in [(own, self.copy), (self.copy, own)] {
            for (offset, agreed) in (0..).zip(&mut self.agreed) {
                // SAFETY: both are mapped while the edge is listed. Only bytes that the other side has written are written.
                unsafe {
                    let byte = ((from + offset) as *const u8).read_volatile();
                    if std::mem::replace(agreed, byte) != byte {
                        ((to + offset) as *mut u8).write_volatile(byte);
                    }
                }
            }
        }
    }
}

/// Carries changes of all edges over, in both directions.
pub fn reconcile() {
    if IS_IN_USE.load(Relaxed) {
        (EDGES.lock().iter_mut()).for_each(|(&own, edge)| edge.reconcile(own));
    }
}

pub struct Mirror {
    edges: Vec<u64>,
    /// In the order of dropping: Vulkan's pages leave, and the program's come back.
    middle: Option<(Moved, Moved, u64)>,
}

impl Mirror {
    /// `copy` is where the driver has mapped the bytes that stand for the program's, at the same offset in a page.
    ///
    /// # Safety
    ///
    /// Both must stay mapped for as long as this lives.
    pub unsafe fn new(own: u64, copy: u64, bytes: u64) -> Result<Self> {
        let (page, end) = (host::page_bytes(), own + bytes);
        let first = own.next_multiple_of(page).min(end);
        let last = (end - end % page).max(first);
        if is_shared(own, end) {
            return Err(Error::Unsupported(
                "registering memory that other processes share",
            ));
        }
        // SAFETY: the caller's promise. The whole pages hold nothing but the program's registered bytes.
        unsafe {
            ptr::copy_nonoverlapping(own as *const u8, copy as *mut u8, bytes as usize);
            let mut mirror = Self {
                edges: Vec::new(),
                middle: None,
            };
            if first < last {
                let programs = Moved::aside(first, last - first)?;
                let vulkans = Moved::onto(first, copy + (first - own), last - first)?;
                mirror.middle = Some((vulkans, programs, last - first));
            }
            for edge in [own..first, last..end]
                .into_iter()
                .filter(|it| !it.is_empty())
            {
                let copy = copy + (edge.start - own);
                let agreed =
                    slice::from_raw_parts(copy as _, (edge.end - edge.start) as usize).to_vec();
                EDGES.lock().insert(edge.start, Edge { copy, agreed });
                mirror.edges.push(edge.start);
            }
            IS_IN_USE.store(true, Relaxed);
            Ok(mirror)
        }
    }
}

/// Whether another process could write a part of the range. It would go on using the old pages.
fn is_shared(start: u64, end: u64) -> bool {
    let overlaps = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (from, to) = range.split_once('-')?;
        let [from, to] = [from, to].map(|it| u64::from_str_radix(it, 16).ok());
        Some(from? < end && start < to? && rest.starts_with("rw-s"))
    };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.lines().any(|line| overlaps(line) == Some(true))
}

impl Drop for Mirror {
    fn drop(&mut self) {
        for own in &self.edges {
            EDGES.lock().remove(own);
        }
        let Some((vulkans, programs, bytes)) = &self.middle else {
            return;
        };
        let page = host::page_bytes() as usize;
        for offset in (0..*bytes).step_by(page) {
            let [new, old] = [vulkans, programs].map(|it| (it.address + offset) as *mut u8);
            // SAFETY: both pages are mapped. One that is read-only has not changed, so it isn't written.
            unsafe {
                if slice::from_raw_parts(new, page) != slice::from_raw_parts(old, page) {
                    ptr::copy_nonoverlapping(new, old, page);
                }
            }
        }
    }
}
