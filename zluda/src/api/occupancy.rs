use crate::prelude::*;
use zluda_core::module::Function;

fn count(value: i32) -> Result<u32> {
    value.try_into().map_err(|_| Error::INVALID_VALUE)
}

fn check_flags(flags: u32) -> Result {
    valid(flags <= CUoccupancy_flags::CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0)
}

pub fn max_active_blocks_per_multiprocessor(
    blocks: Out<i32>,
    function: Arc<Function>,
    threads: i32,
    shared: u64,
) -> Result {
    blocks.set(function.resident_blocks(count(threads)?, shared)? as i32)
}

pub fn max_active_blocks_per_multiprocessor_with_flags(
    blocks: Out<i32>,
    function: Arc<Function>,
    threads: i32,
    shared: u64,
    flags: u32,
) -> Result {
    check_flags(flags)?;
    max_active_blocks_per_multiprocessor(blocks, function, threads, shared)
}

pub fn max_potential_block_size(
    grid: Out<i32>,
    block: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    shared: u64,
    limit: i32,
) -> Result {
    // SAFETY: the program gave this function, to be called with the size of a block.
    let dynamic_shared =
        |threads: u32| shared_for.map_or(shared, |ask| unsafe { ask(threads as i32) } as u64);
    let best = function.best_block(count(limit)?, dynamic_shared)?;
    grid.set(best.0 as i32)?;
    block.set(best.1 as i32)
}

pub fn max_potential_block_size_with_flags(
    grid: Out<i32>,
    block: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    shared: u64,
    limit: i32,
    flags: u32,
) -> Result {
    check_flags(flags)?;
    max_potential_block_size(grid, block, function, shared_for, shared, limit)
}

pub fn available_dynamic_smem_per_block(
    bytes: Out<usize>,
    Given(function): Given<Function>,
    blocks: i32,
    threads: i32,
) -> Result {
    bytes.set(function.available_dynamic_shared(count(blocks)?, count(threads)?)? as usize)
}
