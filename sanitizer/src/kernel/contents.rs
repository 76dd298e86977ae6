//! `initcheck` and `racecheck`, for the lanes of an access that are in bounds.

use super::Launch;
use super::block::{Block, Call};
use super::reporter::{Party, Reporter, action, verb};
use crate::finding::{Kind, Memory};
use crate::journal::{self, Entry};
use crate::memory::written::{UNIT, Written, bits};
use crate::memory::{self, Region};
use crate::races::{Flag, Order, PAGE_BYTES, Page, Row, Touch, Visit};
use crate::{lanes, lanes_where};
use ptx_abi::checks::{Access, Action, Event, LANES, Operands, Strength, Tools};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::Range;

/// What is known of a block's shared memory.
pub struct Shared {
    /// A bit for each byte.
    written: Vec<u32>,
    /// The size of all arrays, and how much of that has no bit yet.
    array_bytes: i64,
    unwritten_bytes: i64,
    pages: Vec<Page>,
    reserved: Range<u32>,
    /// Each thread's `cp.async`, if any has used it.
    copies: Vec<Copies>,
}

#[derive(Clone, Default)]
struct Copies {
    commits: u32,
    /// Each with the number of its group.
    pending: VecDeque<(u32, Visit)>,
}

impl Shared {
    pub fn new(launch: &Launch) -> Self {
        let bytes = u64::from(launch.geometry.shared_bytes);
        let reserved = launch.kernel.plan.shared.iter().find(|it| it.is_reserved);
        // The dynamic arrays are one.
        let arrays = launch
            .kernel
            .plan
            .shared
            .iter()
            .filter(|it| !it.is_reserved);
        let sizes = FxHashMap::from_iter(arrays.map(|it| (it.offset, launch.array_bytes(it))));
        Self {
            array_bytes: sizes.into_values().map(i64::from).sum(),
            unwritten_bytes: 0,
            written: vec![0; bytes.div_ceil(UNIT) as usize],
            pages: (0..bytes.div_ceil(PAGE_BYTES))
                .map(|_| Page::default())
                .collect(),
            reserved: reserved.map_or(0..0, |it| it.offset..it.offset + it.bytes),
            copies: Vec::new(),
        }
    }

    pub fn start(&mut self, tools: Tools) {
        if tools.initcheck || tools.racecheck {
            self.written.fill(0);
            self.unwritten_bytes = self.array_bytes;
            self.pages.iter_mut().for_each(Page::clear);
            self.copies.clear();
        }
    }

    fn copies_of(&mut self, warp: usize) -> &mut [Copies] {
        if self.copies.len() < 32 * (warp + 1) {
            self.copies.resize(32 * (warp + 1), Copies::default());
        }
        &mut self.copies[32 * warp..]
    }

    pub(super) fn commit(&mut self, call: Call) {
        let copies = self.copies_of(call.warp);
        lanes(call.mask).for_each(|lane| copies[lane].commits += 1);
    }

    pub(super) fn wait(&mut self, call: Call, groups: u32, order: &Order<'_>) {
        self.copies_of(call.warp);
        for lane in lanes(call.mask) {
            let Copies { commits, pending } = &mut self.copies[32 * call.warp + lane];
            let is_due = |(group, _): &mut (u32, Visit)| groups == 0 || *commits - *group > groups;
            while let Some((_, visit)) = pending.pop_front_if(is_due) {
                self.pages[(visit.address / PAGE_BYTES) as usize].complete(visit, order);
            }
        }
    }
}

/// Of lanes in a row that read one address, the first and the last tell all that the others would.
#[inline(always)]
fn telling_lanes(call: Call, access: Access, addresses: &[u64; LANES]) -> u32 {
    if access.action != Action::Read {
        return call.mask;
    }
    let as_next = lanes_where(|lane| addresses[lane] == addresses[(lane + 1) % LANES]);
    let paired = as_next & call.mask & call.mask >> 1;
    call.mask & !(paired & paired << 1)
}

fn reads(access: Access) -> bool {
    matches!(access.action, Action::Read | Action::Update) && !access.is_widened
}

impl Reporter<'_> {
    #[cold]
    fn race(&mut self, visit: Visit, rival: Touch, memory: impl FnOnce() -> Memory) {
        let [own, other] = [visit.touch, rival].map(|it| Party {
            site: it.site(),
            block: it.block,
            thread: it.thread(),
        });
        let [first, second] = [other, own].map(|party| match self.site(party.site).event {
            Event::Access(access) => verb(access),
            _ => "access",
        });
        let (kind, space) = match visit.is_shared {
            true => (Kind::SharedRace, "shared"),
            false => (Kind::GlobalRace, "global"),
        };
        self.report(kind, own, Some(other), || {
            let whose = match () {
                _ if rival.is_pending() => "with a cp.async that nothing waited for",
                _ if own.block != other.block => "between blocks",
                _ if own.thread / 32 != other.thread / 32 => "between warps",
                _ => "within a warp",
            };
            let message = format!("race in {space} memory {whose}: {second} after {first}");
            (message, Some(memory()))
        });
    }

    #[cold]
    fn unwritten(&mut self, party: Party, kind: Kind, memory: impl FnOnce() -> Memory) {
        let event = self.site(party.site).event;
        self.report(kind, party, None, || {
            let space = if kind == Kind::UninitializedShared {
                "shared"
            } else {
                "global"
            };
            let message = format!("{} of uninitialized {space} memory", action(event));
            (message, Some(memory()))
        });
    }
}

impl Block<'_> {
    #[inline(always)]
    pub(super) fn use_shared(&mut self, call: Call, access: Access, operands: &Operands) {
        let (addresses, reserved) = (&operands.first, self.shared.reserved.clone());
        let mut followed = call;
        if !reserved.is_empty() {
            followed = call.only(lanes_where(|lane| {
                !reserved.contains(&(addresses[lane] as u32))
            }));
        }
        if self.tools.initcheck && self.shared.unwritten_bytes > 0 {
            self.check_shared_written(followed, access, addresses);
        }
        if self.tools.racecheck && !access.is_widened {
            self.check_shared_races(followed, access, operands);
        }
        self.signal(call, access, addresses, true);
    }

    #[inline(always)]
    fn check_shared_written(&mut self, call: Call, access: Access, addresses: &[u64; LANES]) {
        let (launch, shared) = (self.launch, &mut self.shared);
        for lane in lanes(call.mask) {
            let address = addresses[lane] as u32;
            let unit = &mut shared.written[(u64::from(address) / UNIT) as usize];
            let missing = bits(address.into(), access.bytes.into()) & !*unit;
            if missing != 0 && reads(access) {
                let memory = || launch.describe_array(launch.array_at(address), address);
                (self.reporter).unwritten(call.party(lane), Kind::UninitializedShared, memory);
            }
            if access.action != Action::Read {
                *unit |= missing;
                shared.unwritten_bytes -= i64::from(missing.count_ones());
            }
        }
    }

    #[inline(always)]
    fn check_shared_races(&mut self, call: Call, access: Access, operands: &Operands) {
        let (launch, addresses) = (self.launch, &operands.first);
        let touch = self.order.touch(call.warp, call.site, access);
        let mut rest = telling_lanes(call, access, addresses);
        while let Some(first) = lanes(rest).next() {
            let number = |lane: usize| addresses[lane] as u32 / PAGE_BYTES as u32;
            let mask = rest & lanes_where(|lane| number(lane) == number(first));
            let (page, row) = (
                &mut self.shared.pages[number(first) as usize],
                Row {
                    touch,
                    access,
                    operands,
                    is_shared: true,
                },
            );
            page.visit(row, mask, &self.order, |visit, rival| {
                let address = visit.address as u32;
                (self.reporter).race(visit, rival, || {
                    launch.describe_array(launch.array_at(address), address)
                });
            });
            for lane in lanes(mask * u32::from(access.is_async)) {
                let copies = &mut self.shared.copies_of(call.warp)[lane];
                copies.pending.push_back((copies.commits, row.visit(lane)));
            }
            rest &= !mask;
        }
    }

    #[inline(always)]
    pub(super) fn use_global(
        &mut self,
        call: Call,
        access: Access,
        region: &Region,
        operands: &Operands,
    ) {
        if let Some(written) = region.partly_written() {
            self.check_written(call, access, region, written, &operands.first);
        }
        let is_write = access.action != Action::Read && region.kind != memory::Kind::Driver;
        if !access.is_widened
            && (self.tools.racecheck && is_write || self.launch.may_race_in(region))
        {
            self.check_global_races(call, access, region, operands);
        }
        self.signal(call, access, &operands.first, false);
    }

    fn check_written(
        &mut self,
        call: Call,
        access: Access,
        region: &Region,
        written: &Written,
        addresses: &[u64; LANES],
    ) {
        let bytes = |address: u64| u64::from(access.bytes).min(region.range.end - address);
        let own = |lane: usize| {
            (
                addresses[lane],
                bits(addresses[lane], bytes(addresses[lane])),
            )
        };
        for lane in lanes(call.mask * u32::from(reads(access))) {
            let (address, wanted) = own(lane);
            let known = written
                .unit(address)
                .load(std::sync::atomic::Ordering::Relaxed);
            if wanted & !known == 0 {
                continue;
            }
            let unseen = (region.poison.as_ref()).map_or(0, |it| it.overwritten(address, known));
            written.set([(address, unseen)].into_iter());
            if wanted & !known & !unseen != 0 {
                let memory = || region.describe(Some(address));
                (self.reporter).unwritten(call.party(lane), Kind::UninitializedGlobal, memory);
            }
        }
        if access.action != Action::Read {
            // Neighbours mostly share a unit, and each update of one is a locked instruction.
            let mut parts = lanes(call.mask).map(own).peekable();
            written.set(std::iter::from_fn(|| {
                let (address, mut bits) = parts.next()?;
                while let Some((_, more)) = parts.next_if(|it| it.0 / UNIT == address / UNIT) {
                    bits |= more;
                }
                Some((address, bits))
            }));
        }
    }

    #[inline(always)]
    fn check_global_races(
        &mut self,
        call: Call,
        access: Access,
        region: &Region,
        operands: &Operands,
    ) {
        let (addresses, touch) = (
            &operands.first,
            self.order.touch(call.warp, call.site, access),
        );
        let row = Row {
            touch,
            access,
            operands,
            is_shared: false,
        };
        let mut rest = telling_lanes(call, access, addresses);
        while let Some(first) = lanes(rest).next() {
            let number = addresses[first] / PAGE_BYTES;
            let mask = rest & lanes_where(|lane| addresses[lane] / PAGE_BYTES == number);
            rest &= !mask;
            let has_room = self.launch.shadow.with_page(region.id, number, |page| {
                page.visit(row, mask, &self.order, |visit, rival| {
                    (self.reporter).race(visit, rival, || region.describe(Some(visit.address)))
                })
            });
            if !has_room {
                let kernel = &self.launch.kernel;
                kernel.has_complained.call_once(|| {
                    let name = &kernel.info.symbol;
                    journal::write(&Entry::Note(format!(
                        "{name} uses too much global memory for racecheck to follow all of it"
                    )));
                });
            }
        }
    }

    /// Any atomic or volatile access may be a signal.
    #[inline]
    fn signal(&mut self, call: Call, access: Access, addresses: &[u64; LANES], is_shared: bool) {
        if access.strength == Strength::Plain || !self.tools.racecheck {
            return;
        }
        if access.releases {
            self.order.fence(access.strength);
        }
        let releases = access.action != Action::Read && self.order.has_anything_to_release();
        for lane in lanes(call.mask * u32::from(releases || access.observes)) {
            let flag = Flag::at(addresses[lane], is_shared);
            if access.observes {
                self.order.observe(call.warp, lane, flag);
            }
            if releases {
                self.order.release(call.warp, lane, flag);
            }
        }
    }
}
