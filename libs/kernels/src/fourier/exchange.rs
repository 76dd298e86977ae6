//! How a block's threads hand their numbers to each other between stages, through shared memory.

use super::roots::{Bounded, complex, parts};
use super::shape::Shape;
use super::walk::Seat;
use crate::builder::{Address, Builder, Kind, Number, Value};
use std::cell::Cell;

/// All banks together are this wide.
const BANKS_BYTES: i64 = 128;

/// Where a line's numbers lie: with a gap after each group, and at some distance from the next line's.
#[derive(Clone, Copy)]
pub struct Layout {
    group: i64,
    gap: i64,
    pitch: i64,
}

impl Layout {
    fn place(self, index: i64) -> i64 {
        index + index / self.group * self.gap
    }
}

/// Evenly spaced numbers of a line. They lie in one group, or their stride is a multiple of a group.
#[derive(Clone, Copy)]
pub struct Access<'c> {
    pub seat: Seat<'c>,
    pub first: Bounded<'c>,
    pub stride: i64,
    pub count: i64,
}

/// What a thread hands over, if the condition holds.
pub struct Offer<'c> {
    pub access: Access<'c>,
    pub numbers: Vec<Number<'c>>,
    pub condition: Option<Value<'c>>,
}

pub fn when_given(condition: Option<Value<'_>>, body: impl FnOnce()) {
    match condition {
        Some(condition) => condition.code.when(condition, body),
        None => body(),
    }
}

pub struct Exchange<'c> {
    code: &'c Builder,
    shape: &'c Shape,
    kind: Kind,
    /// It is declared at its first use.
    memory: Cell<Option<Address<'c>>>,
}

impl<'c> Exchange<'c> {
    pub fn new(code: &'c Builder, shape: &'c Shape, kind: Kind) -> Self {
        let memory = Cell::new(None);
        Self {
            code,
            shape,
            kind,
            memory,
        }
    }

    fn word_bytes(&self) -> i64 {
        self.kind.real().bytes() << u32::from(!self.shape.is_split)
    }

    /// The layout with the fewest conflicts of banks, for threads that write the index that `written` gives for
    /// their rank, and then read that of their rank.
    pub fn layout(
        &self,
        group: i64,
        are_across: [bool; 2],
        written: impl Fn(i64) -> i64,
    ) -> Layout {
        let (shape, banks) = (self.shape, BANKS_BYTES / self.word_bytes());
        let threads = Vec::from_iter(0..(shape.threads * shape.lines).min(64));
        let conflicts = |layout: Layout, side: usize| {
            let worst = |together: &[i64]| {
                let mut users = [0; 32];
                for &thread in together {
                    let (line, rank) = shape.seat(thread, are_across[side]);
                    let place = layout.place(if side == 0 { written(rank) } else { rank });
                    users[((line * layout.pitch + place) % banks) as usize] += 1;
                }
                users.into_iter().max().unwrap_or(0)
            };
            threads.chunks(banks as usize).map(worst).sum::<i64>()
        };
        let layouts = (0..banks).flat_map(|gap| {
            let least = shape.length() + (shape.length() / group - 1) * gap;
            (least..least + banks).map(move |pitch| Layout { group, gap, pitch })
        });
        let fitting = layouts.filter(|it| it.pitch * shape.lines <= shape.room());
        let best = fitting.min_by_key(|&it| conflicts(it, 0) + conflicts(it, 1));
        best.expect("there is room for a layout with no gaps")
    }

    /// Gives the numbers that each request names.
    pub fn run(
        &self,
        layout: Layout,
        offers: &[Offer<'c>],
        requests: &[Access<'c>],
    ) -> Vec<Vec<Number<'c>>> {
        let (code, bytes) = (self.code, self.word_bytes());
        let addresses = |memory: Address<'c>, access: Access<'c>| {
            let place = access
                .first
                .divided(layout.group)
                .0
                .value
                .mul_add(layout.gap, access.first.value);
            let start = memory + access.seat.line.mul_add(layout.pitch, place) * bytes;
            (0..access.count).map(move |at| start + layout.place(at * access.stride) * bytes)
        };
        let round = |wanted: std::ops::Range<usize>| {
            let used = self.memory.get().inspect(|_| code.barrier());
            let memory = used.unwrap_or_else(|| code.shared(self.shape.room() * bytes));
            self.memory.set(Some(memory));
            for offer in offers {
                when_given(offer.condition, || {
                    for (address, &number) in addresses(memory, offer.access).zip(&offer.numbers) {
                        address.store_vector(&parts(number)[wanted.clone()]);
                    }
                });
            }
            code.barrier();
            let places = requests
                .iter()
                .flat_map(|&access| addresses(memory, access));
            Vec::from_iter(places.map(|address| address.load_vector(self.kind, wanted.len())))
        };
        let numbers = if self.shape.is_split {
            let both = round(0..1).into_iter().zip(round(1..2));
            Vec::from_iter(both.map(|(real, imaginary)| complex(real[0], imaginary[0])))
        } else {
            Vec::from_iter(round(0..2).iter().map(|it| complex(it[0], it[1])))
        };
        let mut numbers = numbers.into_iter();
        (requests
            .iter()
            .map(|it| numbers.by_ref().take(it.count as usize).collect()))
        .collect()
    }
}
