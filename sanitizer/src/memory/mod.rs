//! The memory that kernels may reach, and what has been freed.
//!
//! The device first [`reserve`]s all that it allocates, and that is how the driver's own buffers are known.
//! The driver then says which parts are the program's, and from then on only those can be reached.

pub(crate) mod heap;
mod region;
pub(crate) mod written;

pub(crate) use region::Region;
pub use region::{Kind, Permission};

use crate::callers::Callers;
use crate::finding::{self, Finding};
use crate::{journal, settings, tools};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// They don't overlap.
#[derive(Default)]
struct Regions(BTreeMap<u64, Arc<Region>>);

static REGIONS: RwLock<Regions> = RwLock::new(Regions(BTreeMap::new()));

impl Regions {
    fn within(&self, range: &Range<u64>) -> impl Iterator<Item = &Arc<Region>> {
        let (earlier, start) = (self.0.range(..range.end).rev(), range.start);
        (earlier.map(|it| it.1)).take_while(move |it| it.range.end > start)
    }

    fn take(&mut self, range: &Range<u64>) -> Vec<Arc<Region>> {
        let taken = Vec::from_iter(self.within(range).cloned());
        for region in &taken {
            self.0.remove(&region.range.start);
            region.retire();
        }
        taken
    }

    fn put(&mut self, region: Region) {
        self.take(&region.range);
        self.0.insert(region.range.start, Arc::new(region));
    }

    /// The driver's own are forgotten. The program's stay, to explain later accesses.
    fn free(&mut self, range: &Range<u64>, callers: &Callers) {
        for region in self.take(range) {
            if region.kind != Kind::Driver {
                self.put(region.as_freed(callers));
            }
        }
    }
}

pub(crate) fn find(address: u64) -> Option<Arc<Region>> {
    let range = address..address.checked_add(1)?;
    REGIONS.read().within(&range).next().cloned()
}

/// The region that a pointer belongs to: it may point just past the end.
pub(crate) fn owner(pointer: u64) -> Option<Arc<Region>> {
    let region = find(pointer).or_else(|| find(pointer.checked_sub(1)?))?;
    region.stands_alone.then_some(region)
}

/// The program's region that a stray address most likely missed.
pub(crate) fn nearest(address: u64) -> Option<Arc<Region>> {
    const FARTHEST: u64 = 64 << 10;
    let around = address.saturating_sub(FARTHEST)..address.saturating_add(FARTHEST);
    let distance = |it: &&Arc<Region>| match address < it.range.start {
        true => it.range.start - address,
        false => address.saturating_sub(it.range.end),
    };
    let regions = REGIONS.read();
    let near = regions.within(&around).filter(|it| it.kind != Kind::Driver);
    near.min_by_key(distance).cloned()
}

/// New memory of the device's. With `is_unwritten`, nothing may rely on its contents.
///
/// # Safety
///
/// The range must be mapped, and aligned to 4, until it is [`forget`]ten. If it `is_unwritten`, it must be
/// writable and not in use.
pub unsafe fn reserve(range: Range<u64>, is_unwritten: bool) {
    let mut region = Region::new(range, Kind::Driver);
    if is_unwritten && tools().initcheck {
        // SAFETY: the caller's promise.
        region.poison = unsafe { written::Poison::fill(&region.range) };
    }
    REGIONS.write().put(region);
}

/// Gives a range to the program, with the caller's stack as the place where that happened.
pub fn allocated(range: Range<u64>, kind: Kind) {
    if !tools().any() || range.is_empty() {
        return;
    }
    let mut region = Region::new(range, kind);
    if !matches!(region.kind, Kind::Variable(_)) {
        region.allocated = Callers::here();
    }
    let mut regions = REGIONS.write();
    let earlier = regions.take(&region.range);
    let whole = earlier.iter().find(|it| it.range == region.range);
    region.stands_alone |= whole.is_some() && region.kind.is_allocation();
    if tools().initcheck && region.kind.starts_unwritten() {
        region.poison = whole.and_then(|it| it.poison.clone());
        region.written = Some(written::Written::new(&region.range));
    }
    regions.put(region);
}

/// A freed allocation is the program's again. What it held may still be there, so it counts as written.
pub fn revive(range: Range<u64>) {
    let mut regions = REGIONS.write();
    let freed = regions
        .within(&range)
        .find(|it| it.freed.is_some())
        .cloned();
    if let Some(freed) = freed {
        let mut region = Region::new(range, freed.kind.clone());
        region.allocated = freed.allocated.clone();
        regions.put(region);
    }
}

/// Gives what marks a range as freed by the present caller. A stream-ordered free calls that later.
pub fn freeing(range: Range<u64>) -> impl FnOnce() + Send + 'static {
    let callers = tools().any().then(Callers::here);
    move || callers.map_or((), |it| REGIONS.write().free(&range, &it))
}

/// The device has ended an allocation, and keeps its addresses from being used again for now.
pub fn release(range: Range<u64>) {
    REGIONS.write().free(&range, &Callers::Unknown);
}

/// The addresses may now be used for anything.
pub fn forget(range: Range<u64>) {
    REGIONS.write().take(&range);
}

pub fn permit(range: Range<u64>, permission: Permission) {
    if tools().any() {
        (REGIONS.read().within(&range)).for_each(|it| it.permit(permission));
    }
}

/// A copy or a fill has written these bytes.
pub fn note_written(range: Range<u64>) {
    for region in REGIONS.read().within(&range) {
        if let Some(written) = &region.written {
            written.set_range(range.start.max(region.range.start)..range.end.min(region.range.end));
        }
    }
}

/// Host code is about to write memory unseen. Only where there is poison can that be told afterwards.
pub fn expect_host_writes() {
    if tools().initcheck {
        for region in REGIONS.read().0.values().filter(|it| it.poison.is_none()) {
            region.written.iter().for_each(written::Written::give_up);
        }
    }
}

/// What the program has not freed of this range is about to go away with its context or its process.
pub fn report_leaks(range: Range<u64>) {
    if !settings::wants_leaks() {
        return;
    }
    let is_leak = |it: &&Arc<Region>| it.freed.is_none() && it.kind.is_allocation();
    let leaks = Vec::from_iter(REGIONS.read().within(&range).filter(is_leak).cloned());
    for region in leaks.iter().rev() {
        let memory = region.describe(None);
        journal::add(Finding {
            kind: finding::Kind::Leak,
            message: format!("leak of {} bytes", memory.bytes),
            kernel: None,
            sides: Vec::new(),
            memory: Some(memory),
        });
    }
}
