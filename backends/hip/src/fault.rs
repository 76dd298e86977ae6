//! Survives a kernel's wild address.
//!
//! The HSA runtime below HIP ends the process on a page fault, unless a handler claims the event. The
//! kernel's driver has then stopped all of the process's queues for good, and HIP 6 would wait for them
//! for ever. So waits poll, and once there has been a fault, HIP gets no more calls.

use backend_api::Result;
use libloading::Library;
use std::ffi::c_void;
use std::thread;
use std::time::{Duration, Instant};

/// How long a wait stays awake.
pub const SPIN: Duration = Duration::from_millis(2);

/// Waits until `is_done`. After [`SPIN`] it sleeps, for about a hundredth of the time so far.
pub fn poll(mut is_done: impl FnMut(Duration) -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        if is_done(waited)? {
            return Ok(());
        }
        if waited < SPIN {
            thread::yield_now();
        } else {
            thread::sleep(SPIN.min(waited / 100));
        }
    }
}

/// An `hsa_amd_event_t` starts with its kind, and both functions return an `hsa_status_t`.
type Handler = unsafe extern "C" fn(kind: *const u32, data: *mut c_void) -> u32;
type Register = unsafe extern "C" fn(handler: Handler, data: *mut c_void) -> u32;

/// The HSA runtime that this HIP brought with it. On Windows there is none.
pub struct Hsa(Register);

impl Hsa {
    pub fn below(hip: &Library) -> Option<Self> {
        // SAFETY: the type is that of HSA's header. The search covers the library's dependencies.
        let register = unsafe { hip.get(b"hsa_amd_register_system_event_handler") };
        register.ok().map(|symbol| Self(*symbol))
    }

    /// HIP must have started.
    pub fn claim_page_faults(self) {
        // SAFETY: neither HIP nor the driver is ever unloaded.
        unsafe { (self.0)(on_event, std::ptr::null_mut()) };
    }
}

unsafe extern "C" fn on_event(kind: *const u32, _: *mut c_void) -> u32 {
    const MEMORY_FAULT: u32 = 0;
    const CLAIMED: u32 = 0;
    const DECLINED: u32 = 0x1000;
    // SAFETY: HSA passes a whole event.
    if unsafe { *kind } != MEMORY_FAULT {
        return DECLINED;
    }
    crate::gate::close_after_fault();
    CLAIMED
}
