//! Where a device may meet memory that is not its own. Its fast atomic operations are silently lost
//! there, so kernels test each address against this span.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// It covers all such memory that there has ever been, and so may cover some of the device's own.
pub(crate) struct ForeignSpan {
    start: AtomicU64,
    end: AtomicU64,
}

impl Default for ForeignSpan {
    fn default() -> Self {
        Self {
            start: u64::MAX.into(),
            end: 0.into(),
        }
    }
}

impl ForeignSpan {
    pub fn cover(&self, address: u64, bytes: u64) {
        self.start.fetch_min(address, Relaxed);
        self.end.fetch_max(address.saturating_add(bytes), Relaxed);
    }

    pub fn start(&self) -> u64 {
        self.start.load(Relaxed)
    }

    pub fn end(&self) -> u64 {
        self.end.load(Relaxed)
    }
}
