//! How many blocks run at once, from the resources of the compiled kernel.

use super::Function;
use crate::device::SHARED_ALLOCATION_UNIT;
use crate::{Result, valid};

const WARP: u32 = 32;

impl Function {
    /// On one multiprocessor. 0 if such a block can't be launched.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: u64) -> Result<u32> {
        valid(threads > 0)?;
        let view = self.view();
        let most_shared = view.max_dynamic_shared(view.for_queries()?);
        if threads > view.max_threads()? || dynamic_shared > most_shared.into() {
            return Ok(0);
        }
        self.fitting_blocks(threads, dynamic_shared as u32)
    }

    /// The same by the device's limits alone.
    pub(super) fn fitting_blocks(&self, threads: u32, dynamic_shared: u32) -> Result<u32> {
        let view = self.view();
        let (loaded, limits) = (view.for_queries()?, view.device.capability);
        let declared = (loaded.info.static_shared_bytes).saturating_add(dynamic_shared);
        if declared > limits.shared_bytes_per_block {
            return Ok(0);
        }
        let by_threads = limits.threads_per_multiprocessor / threads.next_multiple_of(WARP);
        let taken =
            (declared + limits.reserved_shared_bytes).next_multiple_of(SHARED_ALLOCATION_UNIT);
        let by_shared = limits.shared_bytes_per_multiprocessor / taken.max(1);
        let is_folded = threads > view.device.info().limits.threads_per_block;
        let by_kernel = match is_folded || loaded.overflows(dynamic_shared, view.device) {
            true => 1,
            false => (loaded.kernel).resident_blocks(threads, loaded.shared_bytes(dynamic_shared)),
        };
        Ok(by_kernel
            .min(by_threads)
            .min(by_shared)
            .min(limits.blocks_per_multiprocessor))
    }

    /// The grid and the largest block that keep the most threads busy. A `limit` of 0 is none.
    pub fn best_block(
        &self,
        limit: u32,
        dynamic_shared: impl Fn(u32) -> u64,
    ) -> Result<(u32, u32)> {
        let most = self
            .view()
            .max_threads()?
            .min(if limit == 0 { u32::MAX } else { limit });
        let (mut blocks, mut size) = (0, 0);
        for warps in (1..=most.div_ceil(WARP)).rev() {
            let threads = most.min(warps * WARP);
            let resident = self.resident_blocks(threads, dynamic_shared(threads))?;
            if resident * threads > blocks * size {
                (blocks, size) = (resident, threads);
            }
        }
        Ok((
            blocks * self.module.context.device.info().multiprocessors,
            size,
        ))
    }

    /// The most dynamic shared memory with which this many blocks still fit.
    pub fn available_dynamic_shared(&self, blocks: u32, threads: u32) -> Result<u64> {
        valid(blocks > 0 && self.resident_blocks(threads, 0)? >= blocks)?;
        let view = self.view();
        let most = view.max_dynamic_shared(view.for_queries()?);
        Ok(u64::from(self.least_excess_shared(blocks, threads, most)?) - 1)
    }

    /// The least dynamic shared memory with which this many blocks don't fit, or that is beyond `most`.
    pub(super) fn least_excess_shared(&self, blocks: u32, threads: u32, most: u32) -> Result<u32> {
        let (mut least, mut excess) = (0, most + 1);
        while least < excess {
            let middle = least.midpoint(excess);
            match self.fitting_blocks(threads, middle)? >= blocks {
                true => least = middle + 1,
                false => excess = middle,
            }
        }
        Ok(excess)
    }
}
