//! The latest write to each byte, and the two reads that are most likely to race with the next.

use super::{Flag, Order, Touch};
use crate::lanes;
use parking_lot::Mutex;
use ptx_abi::checks::{Access, Action, MOST_WORDS, Operands};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const PAGE_BYTES: u64 = 1024;
const WORDS: usize = PAGE_BYTES as usize / 4;
const SHARDS: usize = 64;
/// For one launch. Beyond it, memory that has no shadow yet gets none.
const MOST_BYTES: usize = 4 << 30;
/// Pages are kept for the next launch, which spares the system's allocator.
const MOST_SPARE_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, Default)]
struct Write {
    touch: Touch,
    value: u32,
}

/// A cell stands for a word, until an access to the page is narrower. Each list is empty until it is needed.
#[derive(Default)]
pub struct Page {
    /// How often the cells have been halved.
    splits: u32,
    writes: Vec<Write>,
    /// The latest, and the latest of those that are farthest from it.
    reads: Vec<[Touch; 2]>,
    /// A write that an atomic or volatile one followed: later ones may race with it, though not with that.
    displaced: Vec<Touch>,
}

/// A warp's access.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// That of lane 0.
    pub touch: Touch,
    pub access: Access,
    pub operands: &'a Operands,
    pub is_shared: bool,
}

impl Row<'_> {
    #[inline(always)]
    pub fn visit(&self, lane: usize) -> Visit {
        let address = self.operands.first[lane];
        Visit {
            touch: self.touch.of_lane(lane),
            address: if self.is_shared {
                address as u32 as u64
            } else {
                address
            },
            bytes: self.access.bytes.into(),
            is_shared: self.is_shared,
        }
    }

    #[inline(always)]
    fn word(&self, index: usize, lane: usize) -> u32 {
        self.operands.words[index % MOST_WORDS][lane]
    }
}

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Visit {
    pub touch: Touch,
    pub address: u64,
    pub bytes: u32,
    pub is_shared: bool,
}

impl Visit {
    /// Whether an earlier access that no barrier orders is harmless all the same.
    #[inline]
    fn excuses(self, earlier: Touch, is_write: bool, order: &Order<'_>) -> bool {
        // The last thread to count down a counter may reset it.
        let has_seen_it = || {
            let flag = Flag::at(self.address, self.is_shared);
            (is_write || earlier.block != self.touch.block) && order.has_observed(flag, self.touch)
        };
        earlier.tolerates(self.touch)
            || order.precedes_by_signal(earlier, self.touch)
            || !earlier.is_plain() && self.touch.is_plain() && has_seen_it()
    }
}

impl Page {
    pub fn clear(&mut self) {
        self.splits = 0;
        self.writes.clear();
        self.reads.clear();
        self.displaced.clear();
    }

    fn bytes(&self) -> usize {
        let touches = 2 * self.reads.capacity() + self.displaced.capacity();
        self.writes.capacity() * size_of::<Write>() + touches * size_of::<Touch>()
    }

    /// Takes those lanes of an access that lie in this page, and gives each race with its earlier access.
    #[inline(always)]
    pub fn visit(
        &mut self,
        row: Row<'_>,
        mut mask: u32,
        order: &Order<'_>,
        mut race: impl FnMut(Visit, Touch),
    ) {
        let is_write = row.access.action != Action::Read;
        self.prepare(row.access.bytes.into(), is_write);
        if self.splits == 0 && self.displaced.is_empty() && row.touch.is_plain() {
            mask = match is_write {
                true => self.write_words(row, mask, order),
                false => self.read_words(row, mask, order),
            };
        }
        for lane in lanes(mask) {
            if let Some(rival) = self.visit_lane(&row, lane, order) {
                race(row.visit(lane), rival);
            }
        }
    }

    #[inline(never)]
    fn visit_lane(&mut self, row: &Row<'_>, lane: usize, order: &Order<'_>) -> Option<Touch> {
        match row.access.action {
            Action::Read => self.read(row.visit(lane), order),
            _ => self.write(row.visit(lane), |index| row.word(index, lane), order),
        }
    }

    /// The usual case of [`Self::read`]: whole words, last written before a barrier. Gives the other lanes.
    #[inline(always)]
    fn read_words(&mut self, row: Row<'_>, mask: u32, order: &Order<'_>) -> u32 {
        let (writes, count) = (
            self.writes.first_chunk::<WORDS>(),
            usize::from(row.access.bytes / 4),
        );
        let (Some(reads), is_past) = (self.reads.first_chunk_mut::<WORDS>(), order.past()) else {
            return mask;
        };
        let mut left = 0;
        for lane in lanes(mask) {
            let (own, first) = (
                row.touch.of_lane(lane),
                row.operands.first[lane] as usize / 4,
            );
            for cell in (first..first + count).map(|it| it % WORDS) {
                left |= u32::from(writes.is_some_and(|it| !is_past(it[cell].touch))) << lane;
                let [latest, farthest] = &mut reads[cell];
                if !is_past(*latest)
                    && (is_past(*farthest) || latest.distance(own) >= farthest.distance(own))
                {
                    *farthest = *latest;
                }
                *latest = own;
            }
        }
        left
    }

    /// Likewise for [`Self::write`], where only the thread itself has used the words since a barrier.
    #[inline(always)]
    fn write_words(&mut self, row: Row<'_>, mask: u32, order: &Order<'_>) -> u32 {
        let (reads, count) = (
            self.reads.first_chunk::<WORDS>(),
            usize::from(row.access.bytes / 4),
        );
        let (Some(writes), is_past) = (self.writes.first_chunk_mut::<WORDS>(), order.past()) else {
            return mask;
        };
        let mut rest = mask;
        for lane in lanes(mask) {
            let (touch, first) = (
                row.touch.of_lane(lane),
                row.operands.first[lane] as usize / 4,
            );
            let is_harmless =
                |it: Touch| is_past(it) || it.distance(touch) == 0 && !it.is_pending();
            let cells = || (first..first + count).map(|it| it % WORDS);
            let is_free = |cell: usize| {
                is_harmless(writes[cell].touch)
                    && reads.is_none_or(|it| it[cell].into_iter().all(is_harmless))
            };
            if cells().all(is_free) {
                for (index, cell) in cells().enumerate() {
                    let value = row.word(index, lane);
                    writes[cell] = Write { touch, value };
                }
                rest &= !(1 << lane);
            }
        }
        rest
    }

    #[inline]
    fn prepare(&mut self, bytes: u32, is_write: bool) {
        while bytes < 4 >> self.splits {
            self.split();
        }
        let cells = WORDS << self.splits;
        match is_write {
            true if self.writes.is_empty() => self.writes.resize(cells, Write::default()),
            false if self.reads.is_empty() => self.reads.resize(cells, Default::default()),
            _ => {}
        }
    }

    #[cold]
    fn split(&mut self) {
        self.splits += 1;
        let bits = 32 >> self.splits;
        let halves = |it: &Write| {
            [it.value & ((1 << bits) - 1), it.value >> bits].map(|value| Write { value, ..*it })
        };
        self.writes = self.writes.iter().flat_map(halves).collect();
        self.reads = self.reads.iter().flat_map(|&it| [it; 2]).collect();
        self.displaced = self.displaced.iter().flat_map(|&it| [it; 2]).collect();
    }

    #[inline(always)]
    fn cells(&self, visit: Visit) -> std::ops::Range<usize> {
        let (start, shift) = ((visit.address % PAGE_BYTES) as usize, 2 - self.splits);
        start >> shift..(start + visit.bytes as usize) >> shift
    }

    /// Gives a write that it races with.
    #[inline(always)]
    fn read(&mut self, visit: Visit, order: &Order<'_>) -> Option<Touch> {
        let (own, mut rival) = (visit.touch, None);
        for cell in self.cells(visit) {
            if let Some(&Write { touch, .. }) = self.writes.get(cell)
                && !order.precedes_directly(touch, own)
            {
                // All lanes often store one value and then use it.
                let is_own_too = touch.details & Touch::IS_REPEAT != 0 && touch.distance(own) < 2;
                if !is_own_too && !visit.excuses(touch, false, order) {
                    rival = Some(touch);
                }
            }
            rival = rival.or_else(|| self.displaced_rival(cell, visit, false, order));
            let [latest, farthest] = &mut self.reads[cell];
            if !order.precedes_directly(*latest, own)
                && (latest.distance(own) >= farthest.distance(own)
                    || order.precedes_directly(*farthest, own))
            {
                *farthest = *latest;
            }
            *latest = own;
        }
        rival
    }

    /// Gives an access that it races with. `word` gives the words of its value, if its touch has one.
    #[inline(always)]
    fn write(
        &mut self,
        visit: Visit,
        word: impl Fn(usize) -> u32,
        order: &Order<'_>,
    ) -> Option<Touch> {
        let (mut rival, bits) = (None, 32 >> self.splits);
        for (index, cell) in self.cells(visit).enumerate() {
            let value = word(index * bits / 32) >> (index * bits % 32) & u32::MAX >> (32 - bits);
            let (touch, write) = (visit.touch, &mut self.writes[cell]);
            let old = std::mem::replace(write, Write { touch, value });
            if !order.precedes_directly(old.touch, touch) {
                // In either order, writes of the same value leave the same.
                if old.touch.details & touch.details & Touch::HAS_VALUE != 0 && old.value == value {
                    write.touch.details |= Touch::IS_REPEAT;
                    continue;
                }
                if !visit.excuses(old.touch, true, order) {
                    rival = Some(old.touch);
                }
            }
            for &read in self.reads.get(cell).into_iter().flatten() {
                if !order.precedes_directly(read, touch) && !visit.excuses(read, true, order) {
                    rival = rival.or(Some(read));
                }
            }
            rival = rival.or_else(|| self.displaced_rival(cell, visit, true, order));
            if !touch.is_plain() {
                self.displace(cell, old.touch, visit, order);
            }
        }
        rival
    }

    #[inline(always)]
    fn displaced_rival(
        &self,
        cell: usize,
        visit: Visit,
        is_write: bool,
        order: &Order<'_>,
    ) -> Option<Touch> {
        let touch = *self.displaced.get(cell)?;
        let is_ordered = order.precedes_directly(touch, visit.touch);
        (!is_ordered && !visit.excuses(touch, is_write, order)).then_some(touch)
    }

    /// Keeps a plain write for as long as others may race with it, and else the farthest.
    #[inline(always)]
    fn displace(&mut self, cell: usize, old: Touch, visit: Visit, order: &Order<'_>) {
        if self.displaced.is_empty() {
            self.displaced.resize(self.writes.len(), Touch::default());
        }
        let (kept, own) = (&mut self.displaced[cell], visit.touch);
        let is_spent = kept.clock == 0 || visit.is_shared && order.precedes_directly(*kept, own);
        if old.is_plain() || is_spent || !kept.is_plain() && old.distance(own) >= kept.distance(own)
        {
            *kept = old;
        }
    }

    /// The thread has waited for this copy.
    pub fn complete(&mut self, visit: Visit, order: &Order<'_>) {
        for cell in self.cells(visit) {
            let touch = &mut self.writes[cell].touch;
            if touch.is_pending() && touch.thread() == visit.touch.thread() {
                touch.clock = order.now();
            }
        }
    }
}

/// The pages of one launch, by their region and their number.
pub struct GlobalShadow {
    shards: [Mutex<FxHashMap<(u64, u64), Page>>; SHARDS],
    bytes: AtomicUsize,
}

static SPARE: Mutex<(Vec<Page>, usize)> = Mutex::new((Vec::new(), 0));

impl Default for GlobalShadow {
    fn default() -> Self {
        Self {
            shards: std::array::from_fn(|_| Mutex::default()),
            bytes: 0.into(),
        }
    }
}

impl GlobalShadow {
    /// Says whether there was room for the page.
    #[inline(always)]
    pub fn with_page(&self, region: u64, number: u64, visit: impl FnOnce(&mut Page)) -> bool {
        let mut shard = self.shards[(number ^ number >> 6 ^ number >> 12) as usize % SHARDS].lock();
        let (page, before) = match shard.entry((region, number)) {
            std::collections::hash_map::Entry::Occupied(entry) => {
                let before = entry.get().bytes();
                (entry.into_mut(), before)
            }
            _ if self.bytes.load(Relaxed) > MOST_BYTES => return false,
            entry => (entry.or_insert_with(spare_page), 0),
        };
        visit(page);
        if page.bytes() > before {
            self.bytes.fetch_add(page.bytes() - before, Relaxed);
        }
        true
    }
}

fn spare_page() -> Page {
    let (pages, bytes) = &mut *SPARE.lock();
    let page = pages.pop().unwrap_or_default();
    *bytes -= page.bytes();
    page
}

impl Drop for GlobalShadow {
    fn drop(&mut self) {
        let (pages, bytes) = &mut *SPARE.lock();
        for (_, mut page) in self.shards.iter_mut().flat_map(|it| it.get_mut().drain()) {
            if *bytes < MOST_SPARE_BYTES {
                page.clear();
                *bytes += page.bytes();
                pages.push(page);
            }
        }
    }
}
