//! The functions that a running kernel calls.

use crate::guard;
use crate::pool::{Job, Pool};
use ptx_abi::services::Fault;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a block waits before it suspects that what it waits for has no thread to run on.
const PATIENCE: Duration = Duration::from_millis(2);

/// Most waits are for another lane or gang of the same block, and need no help from the system.
const ROUNDS_PER_YIELD: u32 = 16;

/// What the services know of the kernel that calls them.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub pool: &'a Arc<Pool>,
    pub job: &'a Job,
}

thread_local! {
    static CALLER: Cell<*const Caller<'static>> = const { Cell::new(std::ptr::null()) };
    static ROUNDS: Cell<u32> = const { Cell::new(0) };
    /// When to ask for another thread.
    static DUE: Cell<Option<Instant>> = const { Cell::new(None) };
}

impl Caller<'_> {
    /// Kernels may run on this thread only inside `run`.
    pub fn serve<T>(&self, run: impl FnOnce() -> T) -> T {
        CALLER.set(std::ptr::from_ref(self).cast());
        DUE.set(None);
        run()
    }

    fn current() -> Self {
        // SAFETY: only a kernel calls the services, and it runs inside `serve`.
        unsafe { *CALLER.get() }
    }

    /// Keeps the rest of the device going while this block waits.
    fn note_waiting(&self, now: Instant) {
        if self.job.alarm.is_raised() {
            // What the block waits for may never happen. The alarm keeps its first error.
            abort(Fault::Trap as u32);
        }
        match DUE.get() {
            Some(due) if now < due => return,
            Some(_) => self.pool.add_thread(),
            None => {}
        }
        DUE.set(Some(now + PATIENCE));
    }
}

kernel_fn! {
    pub fn relax(_shared: *mut u8) {
        ROUNDS.set((ROUNDS.get() + 1) % ROUNDS_PER_YIELD);
        if ROUNDS.get() == 0 {
            Caller::current().note_waiting(Instant::now());
            std::thread::yield_now();
        }
    }
}

kernel_fn! {
    pub fn abort(fault: u32) -> ! {
        // SAFETY: a kernel called this, and no frame since holds anything to drop.
        unsafe { guard::leave(fault) }
    }
}

kernel_fn! {
    /// A kernel that reads the clock again and again is waiting, too.
    pub fn time() -> u64 {
        Caller::current().note_waiting(Instant::now());
        backend_api::steady_time()
    }
}
