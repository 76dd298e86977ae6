use super::Context;
use crate::{Error, Result, valid};
use cuda_types::CUlimit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most local memory of one thread on NVIDIA's GPUs.
const MAX_STACK_BYTES: u64 = 512 << 10;

pub(super) struct Limits {
    stack: AtomicU64,
    pub output: AtomicU64,
    pub heap: AtomicU64,
    pending_launches: AtomicU64,
    l2_fetch: AtomicU64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            stack: 1024.into(),
            output: (8 << 20).into(),
            heap: (8 << 20).into(),
            pending_launches: 2048.into(),
            l2_fetch: 64.into(),
        }
    }
}

impl Context {
    pub(crate) fn stack_bytes(&self) -> u32 {
        self.limits.stack.load(Relaxed) as u32
    }

    pub fn limit(&self, limit: CUlimit) -> Result<u64> {
        let limits = &self.limits;
        Ok(match limit {
            CUlimit::CU_LIMIT_STACK_SIZE => limits.stack.load(Relaxed),
            CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => limits.output.load(Relaxed),
            CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => limits.heap.load(Relaxed),
            CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => {
                limits.pending_launches.load(Relaxed)
            }
            CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY => limits.l2_fetch.load(Relaxed),
            CUlimit::CU_LIMIT_SHMEM_SIZE => self
                .device
                .capability
                .shared_bytes_per_multiprocessor
                .into(),
            CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE
            | CUlimit::CU_LIMIT_CIG_ENABLED
            | CUlimit::CU_LIMIT_CIG_SHMEM_FALLBACK_ENABLED => 0,
            CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => return Err(Error::UNSUPPORTED_LIMIT),
            _ => return Err(Error::INVALID_VALUE),
        })
    }

    pub fn set_limit(&self, limit: CUlimit, value: u64) -> Result {
        let limits = &self.limits;
        let memory = self.device.info().total_memory;
        let (field, value) = match limit {
            CUlimit::CU_LIMIT_STACK_SIZE => {
                valid(value <= MAX_STACK_BYTES)?;
                (&limits.stack, value.next_multiple_of(16))
            }
            CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => {
                valid(self.services.output.get().is_none())?;
                (
                    &limits.output,
                    value.clamp(4096, 1 << 31).next_multiple_of(256),
                )
            }
            CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => {
                valid(self.services.heap.get().is_none())?;
                (
                    &limits.heap,
                    value.min(memory).max(4 << 20).next_multiple_of(64 << 10),
                )
            }
            CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => (&limits.pending_launches, value),
            CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY => {
                valid(value <= 128)?;
                (&limits.l2_fetch, value.max(32).next_power_of_two())
            }
            // A request is cut down to what the device can set aside, which is nothing.
            CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE => return Ok(()),
            _ => return Err(self.limit(limit).err().unwrap_or(Error::NOT_PERMITTED)),
        };
        field.store(value, Relaxed);
        Ok(())
    }
}
