//! Keeps threads out of the Vulkan driver once the process exits, since the driver's own exit
//! handlers free its state.

use backend_api::{Error, Result};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

const EXITING: u32 = 1 << 31;

/// That flag, and the number of passes.
static STATE: AtomicU32 = AtomicU32::new(0);

/// The process's exit waits for it, though not for long.
pub struct Pass(());

pub fn pass() -> Result<Pass> {
    let (state, pass) = (STATE.fetch_add(1, SeqCst), Pass(()));
    (state < EXITING).then_some(pass).ok_or(Error::Exiting)
}

impl Drop for Pass {
    fn drop(&mut self) {
        STATE.fetch_sub(1, SeqCst);
    }
}

/// Called once the driver has started, so that this handler runs before the driver's.
#[cfg(unix)]
pub fn watch(gpu: &'static crate::gpu::Gpu) {
    use std::ffi::{c_int, c_void};
    use std::time::{Duration, Instant};
    const PATIENCE: Duration = Duration::from_secs(2);
    static WATCHED: std::sync::OnceLock<(&crate::gpu::Gpu, u32)> = std::sync::OnceLock::new();

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn close(status: c_int, _: *mut c_void) {
        let Some((gpu, _)) = WATCHED.get().filter(|it| it.1 == std::process::id()) else {
            // In a forked child, the driver's handlers would wait for threads that it doesn't have.
            // SAFETY: the process was ending anyway.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status)
            }
        };
        let deadline = Instant::now() + PATIENCE;
        while STATE.fetch_or(EXITING, SeqCst) & !EXITING != 0 && Instant::now() < deadline {
            std::thread::yield_now();
        }
        gpu.settle(deadline);
    }
    if WATCHED.set((gpu, std::process::id())).is_ok() {
        // SAFETY: this library is never unloaded.
        unsafe { on_exit(close, std::ptr::null_mut()) };
    }
}
