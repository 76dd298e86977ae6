//! `malloc` and `free` in kernels. Each block has red zones, and waits in quarantine once it is freed.

use super::written::Written;
use super::{Kind, REGIONS, Region};
use crate::callers::Callers;
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

const RED_ZONE: u64 = 64;
/// What a block takes of the context's heap is a multiple of this, with half of it as a header.
const GRANULE: u64 = 32;
const QUARANTINE_BYTES: u64 = 64 << 20;

type Storage = Vec<MaybeUninit<u8>>;

struct Heap {
    used: u64,
    live: BTreeMap<u64, Storage>,
    quarantine: VecDeque<(Range<u64>, Storage)>,
    quarantined: u64,
}

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    used: 0,
    live: BTreeMap::new(),
    quarantine: VecDeque::new(),
    quarantined: 0,
});

fn cost(bytes: u64) -> u64 {
    (bytes + GRANULE / 2).next_multiple_of(GRANULE)
}

/// Gives 0 if the blocks would take more than `limit` together.
pub fn allocate(bytes: u64, limit: u64, callers: Callers) -> u64 {
    let (mut heap, mut storage, bytes) = (HEAP.lock(), Storage::new(), bytes.max(1));
    if bytes > limit.min(1 << 48)
        || heap.used + cost(bytes) > limit
        || (storage.try_reserve_exact((bytes + 3 * RED_ZONE) as usize)).is_err()
    {
        return 0;
    }
    let start = (storage.as_mut_ptr() as u64 + RED_ZONE).next_multiple_of(GRANULE);
    heap.used += cost(bytes);
    heap.live.insert(start, storage);
    let mut region = Region::new(start..start + bytes, Kind::Heap);
    region.allocated = callers;
    region.written = (crate::tools().initcheck).then(|| Written::new(&region.range));
    REGIONS.write().put(region);
    start
}

/// A failure gives the region that the address is in, if any.
pub fn free(address: u64, callers: &Callers) -> Result<(), Option<Arc<Region>>> {
    let (mut heap, region) = (HEAP.lock(), super::find(address));
    let (Some(region), Some(storage)) = (&region, heap.live.remove(&address)) else {
        return Err(region);
    };
    let mut regions = REGIONS.write();
    regions.free(&region.range, callers);
    heap.used -= cost(region.bytes());
    heap.quarantined += storage.capacity() as u64;
    heap.quarantine.push_back((region.range.clone(), storage));
    while heap.quarantined > QUARANTINE_BYTES
        && let Some((range, storage)) = heap.quarantine.pop_front()
    {
        regions.take(&range);
        heap.quarantined -= storage.capacity() as u64;
    }
    Ok(())
}
