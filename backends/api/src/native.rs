//! Kernels that are host code: how our own libraries reach a tuned BLAS from a stream or a graph.

use crate::{Error, Kernel, KernelResources, Result};

/// Gets a launch's arguments, aligned to 8. On a processor it runs for each block of a grid along x,
/// with the block's index. On a GPU it runs once, with the runtime's own stream, and adds work there.
///
/// It returns 0, or 1 if it declined and did nothing, or else it failed.
pub type NativeFunction = unsafe extern "C" fn(arguments: *const u8, place: usize) -> u32;

#[derive(Clone, Copy)]
pub struct NativeKernel(pub NativeFunction);

impl NativeKernel {
    pub fn outcome(status: u32) -> Result<()> {
        match status {
            0 => Ok(()),
            1 => Err(Error::InvalidValue),
            _ => Err(Error::Failed("a library's native function failed".into())),
        }
    }

    pub fn aligned(arguments: &[u8]) -> Vec<u64> {
        let word = |bytes: &[u8]| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        Vec::from_iter(arguments.chunks(8).map(word).map(u64::from_ne_bytes))
    }
}

impl Kernel for NativeKernel {
    fn resources(&self) -> KernelResources {
        KernelResources {
            registers: 1,
            local_bytes: 0,
            max_threads: 1,
        }
    }

    fn resident_blocks(&self, _threads: u32, _shared_bytes: u32) -> u32 {
        1
    }
}
