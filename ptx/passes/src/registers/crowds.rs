//! Finds the places where a function needs more vector registers than the device has.

use crate::meetings::{Flow, Group, Meetings, Shape};
use ptx_ir::{Function, Op, Table, Value};
use std::ops::Range;

pub struct Crowds {
    /// Which values need a vector register.
    pub varying: Table<Value, bool>,
    lives: Table<Value, Range<usize>>,
    before: Vec<u32>,
}

impl Crowds {
    /// `None` if there is room everywhere.
    pub fn find(
        function: &Function,
        flow: &Flow,
        shape: Shape,
        lanes: u32,
        budget: u32,
    ) -> Option<Self> {
        let lives = lives(function, flow);
        let crowded_by = |counts: &dyn Fn(Value) -> bool| {
            Some(crowded(function, &lives, budget, counts)).filter(|it| it.last() > Some(&0))
        };
        crowded_by(&|_| true)?;
        let varying = in_vector_registers(function, flow, shape, lanes);
        let before = crowded_by(&|value| varying[value])?;
        Some(Self {
            varying,
            lives,
            before,
        })
    }

    /// Whether the value is live in a crowded place.
    pub fn holds(&self, value: Value) -> bool {
        self.before[self.lives[value].end] > self.before[self.lives[value].start]
    }
}

/// What comes from a thread's index is there even if it is uniform.
fn in_vector_registers(
    function: &Function,
    flow: &Flow,
    shape: Shape,
    lanes: u32,
) -> Table<Value, bool> {
    let uniformity = Meetings::new(function, flow, shape, Group::wave(lanes)).uniformity;
    let mut found: Table<Value, bool> = function
        .values
        .keys()
        .map(|it| !uniformity.is_uniform(it))
        .collect();
    for &value in flow.cfg.order().iter().flat_map(|&it| &function[it].insts) {
        let inst = &function[value];
        found[value] |=
            matches!(inst.op, Op::ThreadId(_)) || inst.args.iter().any(|&arg| found[arg]);
    }
    found
}

/// Where each value may be live, with all instructions in one row.
fn lives(function: &Function, flow: &Flow) -> Table<Value, Range<usize>> {
    let (mut ends, mut place) = (Table::from(vec![0; function.blocks.len()]), 0);
    for &block in flow.loops.order() {
        place += function[block].insts.len() + 1;
        ends[block] = place;
    }
    let homes = function.homes();
    let mut lives = Table::from(vec![0..0; function.values.len()]);
    for &block in flow.loops.order() {
        let data = &function[block];
        let start = ends[block] - data.insts.len() - 1;
        let made = (data.params.iter().map(|&it| (start, it)))
            .chain((start..).zip(data.insts.iter().copied()));
        made.for_each(|(at, value)| lives[value] = at..at);
        let reads = (start..).zip(&data.insts);
        let reads = reads.flat_map(|(at, &it)| function[it].args.iter().map(move |&arg| (at, arg)));
        for (at, value) in reads.chain(data.end.uses().map(|it| (ends[block] - 1, it))) {
            let Some(home) = homes[value] else { continue };
            let around = flow
                .loops
                .enclosing(block)
                .take_while(|&it| !flow.loops.contains(it, home));
            let last = around
                .last()
                .and_then(|header| flow.loops.blocks(header).last());
            lives[value].end = lives[value].end.max(last.map_or(at, |&it| ends[it]));
        }
    }
    lives
}

/// For each place, how many earlier ones need more registers than the budget.
fn crowded(
    function: &Function,
    lives: &Table<Value, Range<usize>>,
    budget: u32,
    counts: &dyn Fn(Value) -> bool,
) -> Vec<u32> {
    let mut changes = vec![0; lives.values().map(|it| it.end + 1).max().unwrap_or(0)];
    for (value, life) in lives.iter().filter(|it| counts(it.0)) {
        let registers = ((function[value].ty.bits() + 24) / 32) as i32;
        changes[life.start] += registers;
        changes[life.end] -= registers;
    }
    let (mut live, mut found) = (0, 0);
    let step = |change: i32| {
        live += change;
        let before = found;
        found += u32::from(live > budget as i32);
        before
    };
    changes.into_iter().map(step).collect()
}
