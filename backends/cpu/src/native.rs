//! Runs a library's host code as the blocks of a kernel.

use crate::guard;
use crate::pool::{Work, Worker};
use backend_api::{Error, Launch, NativeKernel, Result};
use ptx_abi::cpu::Run;
use std::ops::Range;

pub struct NativeGrid {
    kernel: NativeKernel,
    blocks: u32,
    arguments: Vec<u64>,
}

impl NativeGrid {
    pub fn new(kernel: NativeKernel, launch: &Launch<'_>) -> Self {
        guard::watch_signals();
        Self {
            kernel,
            blocks: launch.grid[0],
            arguments: NativeKernel::aligned(launch.arguments),
        }
    }
}

/// Has a kernel's signature, so that the guard can call it.
unsafe extern "C" fn run_block(
    grid: *const Run,
    block: *const u8,
    status: *mut u8,
    _: *mut u8,
    _: *mut u8,
) {
    // SAFETY: `run` passes these three, and the library vouches for its function and arguments.
    unsafe {
        let grid = &*grid.cast::<NativeGrid>();
        *status.cast() = grid.kernel.0(grid.arguments.as_ptr().cast(), block.addr());
    }
}

impl Work for NativeGrid {
    fn items(&self) -> u64 {
        self.blocks.into()
    }

    fn batch(&self) -> u64 {
        u64::MAX
    }

    fn run(&self, mut blocks: Range<u64>, worker: &mut Worker<'_>) -> Result<()> {
        let guard = worker.workspace.guard()?;
        blocks.try_for_each(|block| {
            let mut status = 0_u32;
            let args = [
                std::ptr::from_ref(self).cast(),
                std::ptr::without_provenance(block as usize),
                (&raw mut status).cast_const().cast(),
                std::ptr::null(),
                std::ptr::null(),
            ];
            // SAFETY: these are the arguments that `run_block` expects.
            unsafe { guard.call(run_block, &args) }.map_err(Error::Fault)?;
            NativeKernel::outcome(status)
        })
    }
}
