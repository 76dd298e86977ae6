//! The checker behind `zluda sanitize`.
//!
//! The driver tells [`memory`] of each allocation, free and copy. A kernel that is compiled with the sites of
//! [`ptx_abi::checks`] calls a [`Block`] at each of them. What that finds goes to a [`journal`], which the
//! command reads.

mod callers;
pub mod finding;
pub mod journal;
mod kernel;
pub mod memory;
mod races;
pub mod settings;

pub use callers::return_addresses;
pub use kernel::{Block, Geometry, Kernel, Launch};
pub use settings::tools;

/// The lanes of a mask, from the lowest.
fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes for which the test holds.
#[inline(always)]
fn lanes_where(holds: impl Fn(usize) -> bool) -> u32 {
    (0..32).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane)
}

/// The lanes of a warp that a block with this many threads has.
fn lanes_of_warp(warp: usize, threads: u32) -> u32 {
    let count = threads.saturating_sub(32 * warp as u32).min(32);
    u32::MAX.unbounded_shr(32 - count)
}
