//! Takes a block's calls, and hands each to the tools.

use super::Launch;
use super::bounds::RecentRegions;
use super::contents::Shared;
use super::meetings::Meetings;
use super::reporter::{Party, Reporter};
use crate::finding::Kind;
use crate::memory::heap;
use crate::races::{Flag, Order};
use crate::{lanes, lanes_where, tools};
use ptx_abi::checks::{Event, LANES, Operands, Space, Strength, Tools};
use ptx_abi::cpu::{LOCAL_WINDOW, SHARED_WINDOW};
use ptx_abi::services::Fault;

/// A block that has made this many bad accesses is waiting for one of them to succeed.
const MOST_BAD_ACCESSES: u64 = 1 << 27;

/// The active lanes of a warp at a site.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub site: u32,
    pub block: u32,
    pub warp: usize,
    pub mask: u32,
}

impl Call {
    pub fn party(self, lane: usize) -> Party {
        Party {
            site: self.site,
            block: self.block,
            thread: (32 * self.warp + lane) as u32,
        }
    }

    pub fn only(self, mask: u32) -> Self {
        let mask = self.mask & mask;
        Self { mask, ..self }
    }

    /// Splits it into the calls of the lanes that have the same key.
    #[inline]
    pub fn groups<K: PartialEq>(self, key: impl Fn(usize) -> K) -> impl Iterator<Item = (K, Self)> {
        let mut rest = self.mask;
        std::iter::from_fn(move || {
            let first = key(lanes(rest).next()?);
            let group = self.only(rest & lanes_where(|lane| key(lane) == first));
            rest &= !group.mask;
            Some((first, group))
        })
    }
}

/// Where bad accesses to global memory go.
#[repr(align(32))]
pub(super) struct Spare(pub [u8; 32]);

/// The state of the block that one host thread is running.
pub struct Block<'a> {
    pub(super) launch: &'a Launch,
    pub(super) tools: Tools,
    #[cfg(target_arch = "x86_64")]
    has_vectors: bool,
    index: u32,
    pub(super) reporter: Reporter<'a>,
    pub(super) regions: RecentRegions,
    pub(super) spare: Box<Spare>,
    pub(super) bad_accesses: u64,
    /// One of them would fault on any GPU, and the program may count on that.
    pub(super) has_strayed: bool,
    pub(super) shared: Shared,
    pub(super) order: Order<'a>,
    meetings: Meetings,
    /// The lanes of each warp that have come to the present barrier.
    arrived: [u32; 32],
}

impl<'a> Block<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        let threads = launch.geometry.threads();
        Self {
            launch,
            tools: tools(),
            #[cfg(target_arch = "x86_64")]
            has_vectors: is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2"),
            index: 0,
            reporter: Reporter::new(launch),
            regions: RecentRegions::default(),
            spare: Box::new(Spare([0; _])),
            bad_accesses: 0,
            has_strayed: false,
            shared: Shared::new(launch),
            order: Order::new(&launch.signals, threads, launch.kernel.info.may_wait),
            meetings: Meetings::new(threads),
            arrived: [0; _],
        }
    }

    /// Forgets the last block. `index` is the linear one of the next.
    pub fn start(&mut self, index: u64) {
        (self.index, self.bad_accesses, self.arrived) = (index as u32, 0, [0; _]);
        self.shared.start(self.tools);
        self.order.start(self.index);
        self.meetings.start();
    }

    /// The fault that had better end the launch, which would otherwise hang.
    pub fn fault(&self) -> Option<Fault> {
        (self.has_strayed || self.bad_accesses > MOST_BAD_ACCESSES)
            .then_some(Fault::IllegalAddress)
            .or(self.meetings.is_stuck.then_some(Fault::IllegalInstruction))
    }

    pub fn visit(&mut self, site: u32, warp: u32, mask: u32, operands: &mut Operands) {
        #[cfg(target_arch = "x86_64")]
        if self.has_vectors {
            // SAFETY: the processor has these features.
            return unsafe { self.visit_with_vectors(site, warp, mask, operands) };
        }
        self.dispatch(site, warp, mask, operands)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi2,popcnt")]
    fn visit_with_vectors(&mut self, site: u32, warp: u32, mask: u32, operands: &mut Operands) {
        self.dispatch(site, warp, mask, operands)
    }

    #[inline(always)]
    fn dispatch(&mut self, site: u32, warp: u32, mask: u32, operands: &mut Operands) {
        let (block, warp) = (self.index, warp as usize);
        let call = Call {
            site,
            block,
            warp,
            mask,
        };
        let (first, second) = (&operands.first, &operands.second);
        match self.reporter.site(site).event {
            Event::Access(access) => self.access(call, access, operands),
            Event::Acquire(_) if self.launch.signals.latest() == 0 => {}
            Event::Acquire(space) => {
                for (address, call) in call.groups(|lane| first[lane]) {
                    let flag = Flag::at(address, space_of(space, address) == Space::Shared);
                    self.order.acquire(warp, call.mask, flag);
                }
            }
            Event::Fence(strength) => self.order.fence(strength),
            Event::Arrive { is_aligned } => {
                self.arrived[warp] |= mask;
                if self.tools.synccheck {
                    self.meetings.arrive(call, is_aligned, &mut self.reporter);
                }
            }
            // The first thread to go on shows that all have come who will.
            Event::Depart if self.arrived[warp] & mask != 0 => {
                self.arrived = [0; _];
                self.order.barrier();
                self.meetings.open_barrier();
            }
            Event::Depart => {}
            Event::ArriveNamed => self.arrive_named(call, first, second),
            Event::DepartNamed => {
                self.order.meet(warp, u32::MAX);
                for (id, call) in call.groups(|lane| first[lane] as u32) {
                    self.order.acquire(warp, call.mask, Flag::Barrier(id));
                }
            }
            Event::Join(operation) => {
                for (members, call) in call.groups(|lane| first[lane] as u32) {
                    (self.meetings).join(call, members, operation, second, &mut self.reporter);
                }
            }
            Event::Part => {
                for (members, call) in call.groups(|lane| first[lane] as u32) {
                    if self.tools.racecheck {
                        self.order.meet(warp, members);
                    }
                    self.meetings.part(call, members, &mut self.reporter);
                }
            }
            Event::Tail => self.meetings.tail(call, &mut self.reporter),
            Event::Commit => self.shared.commit(call),
            Event::Wait(groups) => self.shared.wait(call, groups, &self.order),
            Event::Allocate => {
                let callers = self.reporter.callers(site);
                for lane in lanes(mask) {
                    let [low, high] = [0, 1].map(|word| u64::from(operands.words[word][lane]));
                    let bytes = operands.second[lane];
                    operands.first[lane] = heap::allocate(bytes, low | high << 32, callers.clone());
                }
            }
            Event::Free => self.free(call, first),
        }
    }

    fn arrive_named(&mut self, call: Call, ids: &[u64; LANES], counts: &[u64; LANES]) {
        if self.tools.synccheck {
            self.meetings.arrive_named(call, counts, &mut self.reporter);
        }
        if self.tools.racecheck {
            self.order.fence(Strength::Block);
            for lane in lanes(call.mask) {
                (self.order).release(call.warp, lane, Flag::Barrier(ids[lane] as u32));
            }
        }
    }

    fn free(&mut self, call: Call, blocks: &[u64; LANES]) {
        let callers = self.reporter.callers(call.site);
        for lane in lanes(call.mask).filter(|&lane| blocks[lane] != 0) {
            if let Err(region) = heap::free(blocks[lane], &callers)
                && self.tools.memcheck
            {
                self.reporter
                    .report(Kind::InvalidFree, call.party(lane), None, || {
                        let message = match region.as_ref().is_some_and(|it| it.freed.is_some()) {
                            true => "double free".into(),
                            false => format!(
                                "invalid free of {:#x}, which malloc did not give",
                                blocks[lane]
                            ),
                        };
                        (message, region.map(|it| it.describe(Some(blocks[lane]))))
                    });
            }
        }
    }
}

/// Never `Generic`.
#[inline]
pub(super) fn space_of(stated: Space, address: u64) -> Space {
    match (stated, address >> 32 << 32) {
        (Space::Generic, SHARED_WINDOW) => Space::Shared,
        (Space::Generic, LOCAL_WINDOW) => Space::Local,
        (Space::Generic, _) => Space::Global,
        _ => stated,
    }
}
