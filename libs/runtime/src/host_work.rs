//! Runs an operation on a *provider*: a tuned library for the device, such as rocBLAS.
//!
//! A provider first plans the operation, and may decline it. The caller then uses our own kernels. What it
//! accepts runs as host work of our driver, which keeps the stream's order and can be captured.

use cuda_client::{Driver, Result, answer};
use cuda_private::activity::Name;
use cuda_private::host_work::{ID, Table};
pub use cuda_private::host_work::{Outcome, Platform};
use cuda_types::{CUcontext, CUstream};

/// A provider's answer to an operation that it does not serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declined;

/// An operation that a provider has accepted.
pub trait Job: Copy + 'static {
    /// What a profiler shows in place of a kernel's name.
    const NAME: &'static str = "zluda::host_work";

    /// # Safety
    /// `place` is what the device's [`Platform`] says, and the operands are as valid as the program promised.
    unsafe fn run(&self, place: usize) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct HostWork {
    table: &'static Table,
    pub platform: Platform,
}

impl HostWork {
    /// For the thread's current context. `None` on any driver but ours.
    pub fn find(driver: &Driver) -> Option<Self> {
        // SAFETY: the id is this table's, and the call writes one value.
        unsafe {
            let table: &Table = crate::tables::table(driver, ID)?;
            let platform = answer(|platform| (table.platform)(platform)).ok()?;
            Some(Self { table, platform })
        }
    }

    /// Breaks a context as a failed kernel does.
    pub fn fail(&self, context: CUcontext) -> Result {
        // SAFETY: the driver checks the handle.
        unsafe { (self.table.fail)(context) }
    }

    pub fn submit<J: Job>(&self, stream: CUstream, job: &J, parts: u32) -> Result {
        unsafe extern "C" fn body<J: Job>(job: *const u8, place: usize) -> Outcome {
            // SAFETY: the driver passes a copy of the job that was submitted, in the stream's order.
            let run = || unsafe { job.cast::<J>().read_unaligned().run(place) };
            c_edge::guard(run, || Outcome::Failed)
        }
        let (start, name) = (std::ptr::from_ref(job).cast(), Name::new(J::NAME));
        // SAFETY: the job has this many bytes, and `body` takes a copy of it.
        unsafe { (self.table.submit)(stream, Some(body::<J>), start, size_of::<J>(), parts, name) }
    }
}
