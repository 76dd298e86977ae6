//! Our version of CUDA's device runtime. NVIDIA's rests on calls into its driver's machine code, so
//! these functions take the place of any of the same name.
//!
//! The variable [`QUEUE`] holds the address of the records (`u64`), then the size of one, their
//! capacity and how many were asked for (`u32` each). A record holds, in [`RECORD_HEAD`] bytes:
//!
//! | Offset | For a launch | For [`COPY`] and [`FILL`] |
//! |---|---|---|
//! | 0 | The kernel's address | That number |
//! | 8 | The stream, or [`NOT_SUBMITTED`] | The same |
//! | 16 | The grid, the block and the dynamic shared bytes, as `u32` | The target, the source or value, and the bytes, as `u64` |
//!
//! The kernel's parameters follow.

use crate::Unit;
use std::sync::{Arc, LazyLock};

pub const QUEUE: &str = "__zluda_work_queue";
pub const QUEUE_USED_OFFSET: u64 = 16;
pub const RECORD_HEAD: usize = 64;
pub const COPY: u64 = 1;
pub const FILL: u64 = 2;
pub const NOT_SUBMITTED: u64 = u64::MAX;
/// `cudaStreamTailLaunch`.
pub const TAIL_STREAM: u64 = 3;

pub(crate) static UNIT: LazyLock<Arc<Unit>> = LazyLock::new(|| {
    Arc::new(Unit::index(include_str!("device_runtime.ptx")).expect("our own PTX is valid"))
});

/// Whether it is a name of NVIDIA's runtime. A module that mentions one must still load.
pub(crate) fn is_reserved(name: &str) -> bool {
    ["cuda", "__cuda", "cnp"]
        .iter()
        .any(|it| name.starts_with(it))
}

/// The function of [`UNIT`] that stands for this one. Each has a twin for per-thread streams.
pub(crate) fn replacement(name: &str) -> Option<&'static str> {
    let name = is_reserved(name).then(|| name.trim_end_matches("_ptsz"))?;
    let mut ours = UNIT.functions.iter().map(|function| &*function.name);
    ours.find(|&ours| ours == name)
}
