//! Brief spinning before a thread sleeps, which saves a wake-up if the other side answers quickly.
//!
//! It is skipped when both were last seen on one core, where it would only delay the answer. Unless the
//! program asks, a thread never yields: on a busy machine that loses a whole time slice.

use crate::system::current_core;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A little more than it takes to wake a thread, so that two threads can catch each other awake.
pub const SPIN_TIME: Duration = Duration::from_micros(60);

/// The core on which some kind of thread was last seen.
pub struct LastCore(AtomicI32);

/// Of the program's threads that add work.
pub static CALLER: LastCore = LastCore(AtomicI32::new(-1));
pub static WORKER: LastCore = LastCore(AtomicI32::new(-1));

impl LastCore {
    pub fn note_current(&self) {
        self.0.store(current_core(), Relaxed);
    }

    pub fn is_elsewhere(&self) -> bool {
        self.0.load(Relaxed) != current_core()
    }
}

pub fn until(ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !ready() && start.elapsed() < SPIN_TIME {
        std::hint::spin_loop();
    }
}
