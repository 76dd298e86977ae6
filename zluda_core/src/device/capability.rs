//! The limits that come with a compute capability. Programs assume them, so every device has them.

use crate::settings::SETTINGS;
use backend_api::Limits;

#[derive(Clone, Copy)]
pub struct Capability {
    /// The most that a kernel can opt in to.
    pub shared_bytes_per_block: u32,
    pub shared_bytes_per_multiprocessor: u32,
    /// What each block takes of the multiprocessor's shared memory beyond its own.
    pub reserved_shared_bytes: u32,
    pub threads_per_multiprocessor: u32,
    pub blocks_per_multiprocessor: u32,
}

impl Capability {
    pub(super) fn reported(hardware: &Limits) -> Self {
        let mut limits = Self::of(SETTINGS.capability);
        if SETTINGS.only_fast_shared {
            let fast = (hardware.shared_bytes_per_block).max(super::SHARED_BYTES_WITHOUT_OPT_IN);
            limits.shared_bytes_per_block = limits.shared_bytes_per_block.min(fast);
        }
        limits
    }

    /// From the table in CUDA's programming guide.
    fn of(number: u32) -> Self {
        let (shared_kib, threads, blocks) = match number {
            ..=49 => (48, 2048, 16),
            52 | 61 | 70..=74 => (96, 2048, 32),
            50..=69 => (64, 2048, 32),
            75..=79 => (64, 1024, 16),
            80 => (164, 2048, 32),
            87 => (164, 1536, 16),
            81..=88 => (100, 1536, 16),
            90..=109 => (228, 2048, 32),
            110..=119 => (228, 1536, 24),
            89 | 120.. => (100, 1536, 24),
        };
        let reserved_shared_bytes = if number >= 80 { 1 << 10 } else { 0 };
        Self {
            shared_bytes_per_block: match number {
                ..70 => super::SHARED_BYTES_WITHOUT_OPT_IN,
                _ => (shared_kib << 10) - reserved_shared_bytes,
            },
            shared_bytes_per_multiprocessor: shared_kib << 10,
            reserved_shared_bytes,
            threads_per_multiprocessor: threads,
            blocks_per_multiprocessor: blocks,
        }
    }
}
