//! `synccheck`: barriers and warp operations that the wrong threads reach.
//!
//! A thread that has ended holds up nothing. So one that misses a meeting is at fault only if it comes to
//! another, or goes on with the same code as those who met.

use super::block::Call;
use super::reporter::{Party, Reporter, action};
use crate::finding::Kind;
use crate::{lanes, lanes_of_warp, lanes_where};
use ptx_abi::checks::{LANES, WarpOperation};

#[derive(Clone, Default)]
struct Warp {
    /// How many barriers each lane has come to, and the site of the last.
    barriers: [(u32, u32); LANES],
    /// The lanes that wait at warp operations.
    waiting: Vec<Arrival>,
    /// The warp operations that went on without some of their mask.
    misses: Vec<Miss>,
    /// The lanes that have passed each site after the last meeting.
    tails: Vec<Call>,
}

#[derive(Clone, Copy)]
struct Arrival {
    call: Call,
    members: u32,
    operation: WarpOperation,
    /// The lanes that a shuffle reads.
    sources: u32,
}

#[derive(Clone, Copy)]
struct Miss {
    call: Call,
    absent: u32,
}

pub struct Meetings {
    threads: u32,
    warps: Vec<Warp>,
    /// The first thread at the present barrier, of those that came to an aligned one.
    first: Option<Party>,
    /// The first thread at each site after the last meeting, with its barriers.
    tails: Vec<(Party, (u32, u32))>,
    is_used: bool,
    /// Once threads are out of step, every later barrier would be a finding.
    has_diverged: bool,
    /// A barrier waits for more threads than there are.
    pub is_stuck: bool,
}

fn lowest(mask: u32) -> usize {
    mask.trailing_zeros() as usize % LANES
}

impl Meetings {
    pub fn new(threads: u32) -> Self {
        Self {
            threads,
            warps: vec![Warp::default(); threads.div_ceil(32) as usize],
            first: None,
            tails: Vec::new(),
            is_used: false,
            has_diverged: false,
            is_stuck: false,
        }
    }

    pub fn start(&mut self) {
        if std::mem::take(&mut self.is_used) {
            for warp in &mut self.warps {
                warp.barriers = Default::default();
                warp.waiting.clear();
                warp.misses.clear();
                warp.tails.clear();
            }
        }
        (self.first, self.has_diverged) = (None, false);
        self.tails.clear();
    }

    pub fn arrive(&mut self, call: Call, is_aligned: bool, reporter: &mut Reporter<'_>) {
        self.blame_absent(call, reporter);
        let barriers = &mut self.warps[call.warp].barriers;
        for lane in lanes(call.mask) {
            barriers[lane] = (barriers[lane].0.wrapping_add(1), call.site);
        }
        if !is_aligned {
            return;
        }
        let own = call.party(lowest(call.mask));
        let mut pair = [own, *self.first.get_or_insert(own)];
        let source = |party: &Party| reporter.site(party.site).source;
        if source(&pair[0]) != source(&pair[1]) && !std::mem::replace(&mut self.has_diverged, true)
        {
            // The earlier one is most often the one in a branch.
            pair.sort_by_key(source);
            reporter.report(Kind::DivergentBarrier, pair[0], Some(pair[1]), || {
                (
                    "divergent barrier: threads of one block wait at different barriers".into(),
                    None,
                )
            });
        }
    }

    pub fn open_barrier(&mut self) {
        self.first = None;
    }

    pub fn arrive_named(&mut self, call: Call, counts: &[u64; LANES], reporter: &mut Reporter<'_>) {
        self.blame_absent(call, reporter);
        let (lane, most) = (lowest(call.mask), self.threads.next_multiple_of(32));
        let count = counts[lane];
        self.is_stuck |= count > most.into();
        if !count.is_multiple_of(32) || count > most.into() {
            reporter.report(Kind::InvalidBarrier, call.party(lane), None, || {
                let message = format!("invalid barrier: it waits for {count} threads, which is not a multiple of 32 up to {most}");
                (message, None)
            });
        }
    }

    /// These lanes have come to a meeting, so they had not ended when one went on without them.
    fn blame_absent(&mut self, call: Call, reporter: &mut Reporter<'_>) {
        self.is_used = true;
        let misses = &mut self.warps[call.warp].misses;
        for miss in misses.extract_if(.., |it| it.absent & call.mask != 0) {
            miss.report(call, reporter);
        }
    }

    pub fn join(
        &mut self,
        call: Call,
        members: u32,
        operation: WarpOperation,
        sources: &[u64; LANES],
        reporter: &mut Reporter<'_>,
    ) {
        self.blame_absent(call, reporter);
        let event = reporter.site(call.site).event;
        for lane in lanes(call.mask & !members) {
            reporter.report(Kind::InvalidMask, call.party(lane), None, || {
                let message = format!(
                    "invalid mask: lane {lane} is not in the mask {members:#010x} of its {}",
                    action(event)
                );
                (message, None)
            });
        }
        let is_shuffle = operation == WarpOperation::Shuffle && call.mask != u32::MAX;
        let read = lanes(call.mask * u32::from(is_shuffle)).map(|lane| 1 << (sources[lane] % 32));
        self.warps[call.warp].waiting.push(Arrival {
            call,
            members,
            operation,
            sources: read.fold(0, |all, it| all | it),
        });
    }

    pub fn part(&mut self, call: Call, members: u32, reporter: &mut Reporter<'_>) {
        let warp = &mut self.warps[call.warp];
        // Otherwise another lane of the mask has gone on already, and has settled it for all.
        let Some(&own) = warp.waiting.iter().find(|it| it.call.mask & call.mask != 0) else {
            return;
        };
        let members = members & lanes_of_warp(call.warp, self.threads);
        let (mut present, mut sources, mut stranger) = (0, 0, None);
        warp.waiting.retain(|it| {
            let is_together = (it.members, it.operation) == (own.members, own.operation);
            let is_sync =
                |it: WarpOperation| matches!(it, WarpOperation::Sync | WarpOperation::Matrix);
            if is_together
                || it.members == own.members && is_sync(it.operation) && is_sync(own.operation)
            {
                (present, sources) = (present | it.call.mask, sources | it.sources);
                return false;
            }
            stranger = stranger.or((it.call.mask & members != 0).then_some(it.call));
            true
        });
        let miss = Miss {
            call: own.call,
            absent: members & !present,
        };
        if miss.absent == 0 {
            return;
        }
        if let Some(other) = stranger {
            return miss.report(other, reporter);
        }
        if let Some(lane) = lanes(miss.absent & sources).next() {
            return reporter.report(Kind::DivergentWarp, own.call.party(lowest(own.call.mask)), None, || {
                let message = format!("divergent warp shuffle: it reads lane {lane}, which is in its mask but does not reach it");
                (message, None)
            });
        }
        if !warp.misses.iter().any(|it| it.absent == miss.absent) {
            warp.misses.push(miss);
        }
    }

    pub fn tail(&mut self, call: Call, reporter: &mut Reporter<'_>) {
        self.is_used = true;
        let warp = &mut self.warps[call.warp];
        let place = warp
            .tails
            .iter()
            .position(|it| it.site == call.site)
            .unwrap_or_else(|| {
                warp.tails.push(call);
                warp.tails.len() - 1
            });
        warp.tails[place].mask |= call.mask;
        let all = warp.tails[place];
        let have_both_come =
            |it: &mut Miss| it.absent & all.mask != 0 && it.call.mask & all.mask != 0;
        for miss in warp.misses.extract_if(.., have_both_come) {
            miss.report(all, reporter);
        }

        let own = |lane| (call.party(lane), warp.barriers[lane]);
        let first = self.tails.iter().find(|it| it.0.site == call.site).copied();
        let first = first.unwrap_or_else(|| {
            self.tails.push(own(lowest(call.mask)));
            own(lowest(call.mask))
        });
        let others = call.mask & lanes_where(|lane| warp.barriers[lane].0 != first.1.0);
        let mut pair = [first, own(lowest(others))];
        pair.sort_by_key(|it| it.1.0);
        let [(skipper, _), (waiter, (_, site))] = pair;
        if others != 0 && !std::mem::replace(&mut self.has_diverged, true) {
            reporter.report(
                Kind::DivergentBarrier,
                Party { site, ..waiter },
                Some(skipper),
                || {
                    (
                        "divergent barrier: some threads of the block skip it and go on".into(),
                        None,
                    )
                },
            );
        }
    }
}

impl Miss {
    /// `later` has some of the absent lanes.
    fn report(self, later: Call, reporter: &mut Reporter<'_>) {
        let (own, event) = (
            self.call.party(lowest(self.call.mask)),
            reporter.site(self.call.site).event,
        );
        let other = later.party(lowest(later.mask & self.absent));
        reporter.report(Kind::DivergentWarp, own, Some(other), || {
            let (name, absent) = (action(event), self.absent);
            (
                format!("divergent {name}: lanes {absent:#010x} of its mask do not reach it"),
                None,
            )
        });
    }
}
