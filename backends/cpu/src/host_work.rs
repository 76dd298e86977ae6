//! Runs the parts of a library's host work on the device's threads, where a bad address is a fault.

use crate::guard;
use crate::pool::{Work, Worker};
use backend_api::{Error, HostWork, Result};
use ptx_abi::cpu::Run;
use std::ops::Range;

pub struct Parts(HostWork);

impl Parts {
    pub fn new(work: HostWork) -> Self {
        guard::watch_signals();
        sanitizer::memory::expect_host_writes();
        Self(work)
    }
}

kernel_fn! {
    /// Has a kernel's signature, so that the guard can call it.
    unsafe fn run_part(
        work: *const Run,
        part: *const u8,
        result: *mut u8,
        _: *mut u8,
        _: *mut u8,
    ) {
        // SAFETY: `run` passes these three.
        unsafe { *result.cast::<Result<()>>() = (*work.cast::<HostWork>()).run(part.addr()) };
    }
}

impl Work for Parts {
    fn items(&self) -> u64 {
        self.0.parts.into()
    }

    fn batch(&self) -> u64 {
        u64::MAX
    }

    fn run(&self, mut parts: Range<u64>, worker: &mut Worker<'_>) -> Result<()> {
        let guard = worker.workspace.guard()?;
        parts.try_for_each(|part| {
            let mut result: Result<()> = Ok(());
            let args = [
                std::ptr::from_ref(&self.0).cast(),
                std::ptr::without_provenance(part as usize),
                (&raw mut result).cast_const().cast(),
                std::ptr::null(),
                std::ptr::null(),
            ];
            // SAFETY: these are the arguments that `run_part` expects.
            unsafe { guard.call(run_part, &args) }.map_err(Error::Fault)?;
            result
        })
    }
}
