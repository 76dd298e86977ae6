//! Calls a kernel so that a crash in it ends only the call.

#[cfg_attr(target_arch = "x86_64", path = "guard/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "guard/aarch64.rs")]
mod processor;
#[cfg_attr(unix, path = "guard/signals.rs")]
#[cfg_attr(windows, path = "windows/exceptions.rs")]
mod traps;

pub use traps::watch_signals;

use backend_api::Result;
use ptx_abi::cpu::Entry;
use ptx_abi::services::Fault;
use std::cell::Cell;

thread_local! {
    /// While a kernel runs, the stack pointer that returns from it. Else 0.
    static ESCAPE: Cell<usize> = const { Cell::new(0) };
}

/// Makes the current thread fit to run kernels, until it is dropped.
pub struct Guard {
    stack: traps::Stack,
}

impl Guard {
    pub fn new() -> Result<Self> {
        // A thread inherits the rounding and flushing modes of whichever thread started it.
        processor::reset_float_modes();
        traps::Stack::new().map(|stack| Self { stack })
    }

    /// # Safety
    ///
    /// The arguments must be what the entry expects.
    pub unsafe fn call(&self, entry: Entry, args: &[*const u8; 5]) -> Result<(), Fault> {
        // SAFETY: the caller's promise. The cell lasts as long as the thread.
        let code = unsafe { processor::enter(entry, args, ESCAPE.with(Cell::as_ptr)) };
        ESCAPE.set(0);
        match code {
            0 => Ok(()),
            _ => {
                self.stack.recover();
                Err(Fault::from_code(code))
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::call`].
    pub unsafe fn call_flushing(&self, entry: Entry, args: &[*const u8; 5]) -> Result<(), Fault> {
        // SAFETY: the caller's promise. The services that a kernel calls use only integers.
        let result = unsafe {
            processor::flush_subnormals();
            self.call(entry, args)
        };
        processor::reset_float_modes();
        result
    }
}

/// Ends the kernel that this thread runs, with a [`Fault`].
///
/// # Safety
///
/// A kernel must be running, and the frames above it must have nothing to drop.
pub unsafe fn leave(fault: u32) -> ! {
    // SAFETY: the caller's promise.
    unsafe { processor::escape(ESCAPE.get(), fault) }
}
