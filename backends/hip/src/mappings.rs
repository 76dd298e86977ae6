//! HIP 6 refuses a copy or a fill that runs from one mapping of virtual memory into the next, which CUDA
//! allows.

use parking_lot::RwLock;
use std::collections::BTreeSet;

/// Where each mapping of any device ends.
pub static MAPPING_ENDS: RwLock<BTreeSet<u64>> = RwLock::new(BTreeSet::new());

/// How many of these bytes HIP takes in one call.
pub fn contiguous_bytes(address: u64, bytes: u64) -> u64 {
    let ends = MAPPING_ENDS.read();
    let next = ends.range(address.saturating_add(1)..).next();
    next.map_or(bytes, |end| bytes.min(end - address))
}

pub fn spans_mappings(start: u64, end: u64) -> bool {
    contiguous_bytes(start, end - start) < end - start
}
