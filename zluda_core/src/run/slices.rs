//! Splits a grid into several launches if it is too wide for the device, or if its local memory or part of
//! its shared memory must live in a buffer that can't hold all blocks at once.

use crate::handle::unique_id;
use crate::module::{Geometry, Loaded};
use crate::stream::Stream;
use crate::{Error, Result};
use backend_api::{Tile, tiles};
use ptx_abi::{Hidden, KernelInfo};

/// Slices of this many times what the device runs at once keep it busy for most of the time.
const ROUNDS_PER_SLICE: u64 = 4;
/// The buffer takes no more than this part of the device's, unless blocks wait for each other.
const MEMORY_DIVISOR: u64 = 32;
/// The program chose its stack limit for NVIDIA's frames. Ours may take twice that, and this much more.
const EXTRA_STACK_BYTES: u32 = 2 << 10;
const ALIGNMENT: u32 = 256;
/// Pipelined kernels read a little past their shared memory, and drop what they get.
const OVERFLOW_SLACK_BYTES: u64 = 128 << 10;

pub(super) struct Slice {
    pub tile: Tile,
    pub frames: u64,
    pub frame_bytes: u32,
    pub overflow: u64,
    pub overflow_bytes: u32,
    pub grid_id: u64,
}

/// The local memory that a thread has in the buffer.
fn frame_bytes(kernel: &KernelInfo, stream: &Stream) -> u32 {
    let stack = 2 * stream.context.stack_bytes() + EXTRA_STACK_BYTES;
    match kernel.hidden.contains(&Hidden::Frames) {
        true => kernel.local_bytes + if kernel.dynamic_stack { stack } else { 0 },
        false => 0,
    }
    .next_multiple_of(16)
}

pub(super) fn cut(
    geometry: Geometry,
    code: &Loaded,
    is_cooperative: bool,
    stream: &Stream,
) -> Result<impl Iterator<Item = Slice>> {
    let (device, grid) = (stream.context.device.info(), geometry.grid.map(u64::from));
    let threads = geometry.block.iter().product::<u32>().next_multiple_of(32);
    let frame_bytes = frame_bytes(&code.info, stream);
    let dynamic = geometry.dynamic_shared;
    let overflow_bytes = code.shared_bytes(dynamic) - code.fast_shared_bytes(dynamic);
    let overflow_bytes = overflow_bytes.next_multiple_of(ALIGNMENT);
    let local_bytes = u64::from(threads) * u64::from(frame_bytes);
    let block_bytes = local_bytes + u64::from(overflow_bytes);
    let (mut at_once, mut frames) = (grid.iter().product::<u64>(), 0);
    if let Some(affordable) = (device.total_memory / MEMORY_DIVISOR).checked_div(block_bytes) {
        let limits = &stream.context.device.capability;
        let resident = (limits.threads_per_multiprocessor / threads)
            .min(limits.blocks_per_multiprocessor)
            * device.multiprocessors;
        let needed = match is_cooperative || code.info.may_wait {
            true => at_once.min(resident.into()),
            false => 1,
        };
        at_once = at_once.min(affordable.min(ROUNDS_PER_SLICE * u64::from(resident)));
        at_once = at_once.max(needed);
        let slack = u64::from(overflow_bytes > 0) * OVERFLOW_SLACK_BYTES;
        frames = loop {
            match stream.frames(at_once * block_bytes + slack) {
                Err(Error::OUT_OF_MEMORY) if at_once > needed => at_once = needed.max(at_once / 2),
                result => break result?,
            }
        };
    }
    let width = device.limits.threads_per_grid_axis / u64::from(geometry.block[0]);
    let grid_id = unique_id();
    Ok(tiles(grid, width, at_once).map(move |tile| Slice {
        tile,
        frames,
        frame_bytes,
        overflow: frames + at_once * local_bytes,
        overflow_bytes,
        grid_id,
    }))
}
