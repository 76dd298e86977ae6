//! Happens-before, as one block sees it. Its clock ticks at each barrier, warp operation and fence.

use super::Touch;
use super::signals::{Flag, Knowledge, Release, Releases, Signals};
use crate::{lanes, lanes_of_warp, lanes_where};
use ptx_abi::checks::{Access, Action, Strength};
use rustc_hash::FxHashMap;

/// The clock stops here, and then everything counts as ordered.
const LAST_TICK: u32 = Touch::PENDING - 1;

#[derive(Clone, Default)]
struct Warp {
    /// When all lanes last met.
    floor: u32,
    /// If some have met since: for each lane, the time before which each other's accesses precede its own.
    pairs: Vec<[u32; 32]>,
    known: [Knowledge; 32],
    /// Whether that may differ between the lanes.
    has_news: bool,
    /// The bits of the flags through which each lane has released what it would release now, and the
    /// times that tell when that changes.
    released: [u64; 32],
    released_at: [u32; 2],
}

pub struct Order<'a> {
    signals: &'a Signals,
    threads: u32,
    /// Whether a thread of the kernel may wait for a signal.
    may_wait: bool,
    block: u32,
    clock: u32,
    /// When the last barrier was.
    floor: u32,
    /// When any thread last made a fence, and one for the whole device.
    fence: u32,
    device_fence: u32,
    warps: Vec<Warp>,
    /// What all threads know, and what they will after the next barrier.
    known: Knowledge,
    gathered: Knowledge,
    releases: Releases,
    /// Those that no other block sees.
    flags: FxHashMap<Flag, Knowledge>,
}

impl<'a> Order<'a> {
    pub fn new(signals: &'a Signals, threads: u32, may_wait: bool) -> Self {
        Self {
            signals,
            threads,
            may_wait,
            block: 0,
            clock: 1,
            floor: 1,
            fence: 0,
            device_fence: 0,
            warps: vec![Warp::default(); threads.div_ceil(32) as usize],
            known: Knowledge::default(),
            gathered: Knowledge::default(),
            releases: Releases::default(),
            flags: FxHashMap::default(),
        }
    }

    pub fn start(&mut self, block: u32) {
        if self.clock > 1 || self.gathered != Knowledge::default() {
            self.warps.fill(Warp::default());
        }
        (self.block, self.clock, self.floor) = (block, 1, 1);
        (self.fence, self.device_fence, self.known, self.gathered) = Default::default();
        self.releases.clear();
        self.flags.clear();
    }

    /// The access that lane 0 of a warp makes now.
    #[inline(always)]
    pub fn touch(&self, warp: usize, site: u32, access: Access) -> Touch {
        let flags = match access.action {
            Action::Read => Touch::IS_READ,
            Action::Write => Touch::HAS_VALUE,
            _ => 0,
        };
        let strength = (access.strength as u32) << Touch::STRENGTH_SHIFT;
        Touch {
            block: self.block,
            clock: if access.is_async {
                Touch::PENDING
            } else {
                self.clock
            },
            details: (32 * warp as u32) | strength | flags | site << Touch::SITE_SHIFT,
        }
    }

    pub(super) fn now(&self) -> u32 {
        self.clock
    }

    fn tick(&mut self) -> u32 {
        self.clock = (self.clock + 1).min(LAST_TICK);
        self.clock
    }

    /// Tests whether an access, if it is one, is this block's from before its last barrier.
    #[inline(always)]
    pub(super) fn past(&self) -> impl Fn(Touch) -> bool + use<> {
        let (block, floor) = (self.block, self.floor);
        move |it| (it.clock < floor) & ((it.block == block) | (it.clock == 0))
    }

    /// Whether barriers and warp operations alone put an access, if it is one, before another of this block.
    #[inline(always)]
    pub(super) fn precedes_directly(&self, earlier: Touch, own: Touch) -> bool {
        if earlier.block != self.block || earlier.clock < self.floor {
            return earlier.block == self.block || earlier.clock == 0;
        }
        if earlier.warp() != own.warp() || earlier.is_pending() {
            return false;
        }
        let warp = &self.warps[own.warp()];
        earlier.lane() == own.lane()
            || earlier.clock < warp.floor
            || (warp.pairs.get(own.lane())).is_some_and(|it| earlier.clock < it[earlier.lane()])
    }

    /// Whether a signal does.
    pub(super) fn precedes_by_signal(&self, earlier: Touch, own: Touch) -> bool {
        let known = self.known_to(own.warp(), own.lane());
        match earlier.block == self.block {
            _ if self.clock == LAST_TICK => true,
            _ if known.latest == 0 => false,
            true => self.releases.order(earlier, known),
            false => self.signals.order(earlier, known),
        }
    }

    fn known_to(&self, warp: usize, lane: usize) -> Knowledge {
        let mut known = self.warps[warp].known[lane];
        known.join(self.known);
        known
    }

    /// Whether an atomic or volatile read of the flag comes before an access.
    pub(super) fn has_observed(&self, flag: Flag, own: Touch) -> bool {
        self.known_to(own.warp(), own.lane()).observed & flag.bit() != 0
    }

    pub fn barrier(&mut self) {
        self.floor = self.tick();
        self.known = self.gathered;
    }

    pub fn meet(&mut self, warp: usize, mask: u32) {
        let (now, all) = (self.tick(), lanes_of_warp(warp, self.threads));
        let (warp, mask) = (&mut self.warps[warp], mask & all);
        if warp.has_news {
            let mut known = Knowledge::default();
            lanes(mask).for_each(|lane| known.join(warp.known[lane]));
            lanes(mask).for_each(|lane| warp.known[lane] = known);
        }
        if mask == all {
            (warp.floor, warp.has_news) = (now, false);
            return warp.pairs.clear();
        }
        warp.pairs.resize(32, [0; 32]);
        let mut row = std::array::from_fn(|lane| now * (mask >> lane & 1));
        for lane in lanes(mask) {
            row = std::array::from_fn(|other| u32::max(row[other], warp.pairs[lane][other]));
        }
        lanes(mask).for_each(|lane| warp.pairs[lane] = row);
    }

    /// It counts for the whole block, since one thread often signals for others that made the fence.
    pub fn fence(&mut self, strength: Strength) {
        self.fence = self.tick();
        if strength == Strength::Device {
            self.device_fence = self.fence;
        }
    }

    /// Whether a write to a flag has anything to pass on.
    pub fn has_anything_to_release(&self) -> bool {
        self.has_releases() || self.gathered.latest > 0
    }

    /// Without a fence or a wait, atomics are only arithmetic.
    fn has_releases(&self) -> bool {
        self.fence > 0 || self.may_wait
    }

    /// A thread is about to write a flag.
    pub fn release(&mut self, warp: usize, lane: usize, flag: Flag) {
        let (mut known, has_releases) = (self.known_to(warp, lane), self.has_releases());
        let (own, times) = (&mut self.warps[warp], [self.clock, self.flags.len() as u32]);
        if std::mem::replace(&mut own.released_at, times) != times {
            own.released = [0; 32];
        }
        let is_global = matches!(flag, Flag::Global(_));
        // The top bit, which no flag has, tells that other blocks have been given a release.
        let wanted = flag.bit() | u64::from(is_global) << 63;
        if has_releases && own.released[lane] & wanted != wanted {
            own.released[lane] |= wanted;
            let has_met =
                |other: usize| (own.pairs.get(lane)).is_some_and(|it| it[other] > self.floor);
            let release = Release {
                number: self.signals.next_number(),
                flag_bit: flag.bit(),
                clock: self.clock,
                fence: self.fence,
                block_floor: self.floor,
                warp_floor: own.floor,
                warp,
                lanes: 1 << lane | lanes_where(has_met),
            };
            self.releases.add(release);
            if is_global {
                // The thread may be passing on signals from within its block.
                let passes_on = !self.flags.is_empty();
                let release = Release {
                    fence: self.device_fence,
                    block_floor: if passes_on {
                        self.clock + 1
                    } else {
                        self.floor
                    },
                    ..release
                };
                self.signals.add(self.block, release);
            }
        }
        if has_releases {
            known.latest = self.signals.latest();
            known.flags |= flag.bit();
        }
        match is_global {
            true => self.signals.raise(flag, known),
            false => self.flags.entry(flag).or_default().join(known),
        }
    }

    /// A thread is about to read a flag.
    pub fn observe(&mut self, warp: usize, lane: usize, flag: Flag) {
        let news = Knowledge {
            observed: flag.bit(),
            ..Knowledge::default()
        };
        self.learn(warp, 1 << lane, news);
    }

    /// These lanes have read a flag. Only a release needs a fence: programs leave out the reader's.
    pub fn acquire(&mut self, warp: usize, mask: u32, flag: Flag) {
        let news = match flag {
            Flag::Global(_) => self.signals.read(flag),
            _ => self.flags.get(&flag).copied(),
        };
        self.learn(warp, mask, news.unwrap_or_default());
    }

    fn learn(&mut self, warp: usize, mask: u32, news: Knowledge) {
        let warp = &mut self.warps[warp];
        lanes(mask).for_each(|lane| warp.known[lane].join(news));
        warp.has_news = true;
        self.gathered.join(news);
    }
}
