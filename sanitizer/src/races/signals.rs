//! Ordering through memory: a fence and then an atomic or volatile write, which another thread reads.
//! Earlier reads need no fence: a thread has their values by then, and programs such as CUB rely on that.
//!
//! Vector clocks would take room for every pair of blocks. So releases are numbered, and a thread knows
//! only the latest number that has reached it, and a hash of the flags through which any did. That covers
//! every release that happens before it, and a few more.

use super::Touch;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SHARDS: usize = 61;
/// After looking through this many releases, an access counts as ordered.
const MOST_SEARCHED: usize = 2048;

/// Something that threads signal through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Global(u64),
    Shared(u32),
    Barrier(u32),
}

impl Flag {
    /// Flags are whole words.
    pub fn at(address: u64, is_shared: bool) -> Self {
        match is_shared {
            true => Self::Shared(address as u32 / 4),
            false => Self::Global(address / 4),
        }
    }

    fn hash(self) -> usize {
        (match self {
            Self::Global(word) => word,
            Self::Shared(word) => u64::from(word) + 16,
            Self::Barrier(id) => id.into(),
        } % SHARDS as u64) as usize
    }

    pub(super) fn bit(self) -> u64 {
        1 << self.hash()
    }
}

/// What has reached a thread or a flag.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Knowledge {
    /// The number of the latest release.
    pub latest: u64,
    /// The bits of the flags that releases came through.
    pub flags: u64,
    /// The bits of the flags that were read, released or not.
    pub observed: u64,
}

impl Knowledge {
    pub fn join(&mut self, other: Self) {
        self.latest = self.latest.max(other.latest);
        self.flags |= other.flags;
        self.observed |= other.observed;
    }
}

/// Says which accesses of its block come before it. Writes must also come before a fence.
#[derive(Clone, Copy)]
pub struct Release {
    pub number: u64,
    pub flag_bit: u64,
    pub clock: u32,
    pub fence: u32,
    /// Any thread's accesses before this time, its warp's before that, and all of these lanes'.
    pub block_floor: u32,
    pub warp_floor: u32,
    pub warp: usize,
    pub lanes: u32,
}

impl Release {
    fn covers(&self, touch: Touch) -> bool {
        let is_of_warp = touch.clock < self.warp_floor || self.lanes >> touch.lane() & 1 == 1;
        touch.clock < self.block_floor || touch.warp() == self.warp && is_of_warp
    }
}

/// One block's, by rising number and times.
#[derive(Default)]
pub struct Releases(Vec<Release>);

impl Releases {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, release: Release) {
        let facts = |it: &Release| (it.flag_bit, it.clock, it.block_floor, it.warp);
        match self.0.last_mut() {
            Some(last) if facts(last) == facts(&release) => last.lanes |= release.lanes,
            _ => self.0.push(release),
        }
    }

    pub fn order(&self, touch: Touch, known: Knowledge) -> bool {
        let is_too_early = |it: &Release| match touch.details & Touch::IS_READ {
            0 => it.fence <= touch.clock,
            _ => it.clock < touch.clock,
        };
        let later = &self.0[self.0.partition_point(is_too_early)..];
        let mut reached = later
            .iter()
            .take_while(|it| it.number <= known.latest)
            .enumerate();
        reached.any(|(count, it)| {
            count == MOST_SEARCHED || it.flag_bit & known.flags != 0 && it.covers(touch)
        })
    }
}

/// What the blocks of a launch share.
pub struct Signals {
    count: AtomicU64,
    flags: [Mutex<FxHashMap<Flag, Knowledge>>; SHARDS],
    releases: [Mutex<FxHashMap<u32, Releases>>; SHARDS],
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            count: 0.into(),
            flags: std::array::from_fn(|_| Mutex::default()),
            releases: std::array::from_fn(|_| Mutex::default()),
        }
    }
}

impl Signals {
    pub(super) fn next_number(&self) -> u64 {
        self.count.fetch_add(1, Relaxed) + 1
    }

    pub fn latest(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub(super) fn add(&self, block: u32, release: Release) {
        let mut shard = self.releases[block as usize % SHARDS].lock();
        shard.entry(block).or_default().add(release);
    }

    pub(super) fn order(&self, touch: Touch, known: Knowledge) -> bool {
        let shard = self.releases[touch.block as usize % SHARDS].lock();
        (shard.get(&touch.block)).is_some_and(|it| it.order(touch, known))
    }

    pub(super) fn raise(&self, flag: Flag, known: Knowledge) {
        (self.flags[flag.hash()].lock().entry(flag).or_default()).join(known);
    }

    pub(super) fn read(&self, flag: Flag) -> Option<Knowledge> {
        self.flags[flag.hash()].lock().get(&flag).copied()
    }
}
