//! Finds the barriers that have to order global memory. The others order only shared memory, which
//! is much cheaper.

use crate::prepare::accesses;
use ptx_ir::analysis::Cfg;
use ptx_ir::{Block, Function, Op, Order, Space, Table, Value};
use rustc_hash::FxHashSet;

/// The blocks that the search for late loads may visit, for each instruction of the function.
const EFFORT: usize = 16;

pub struct Ordering {
    /// Each `Barrier` and `WarpFence` that orders global memory too.
    pub global: FxHashSet<Value>,
    /// Whether other threads may depend on when plain accesses to global memory happen.
    pub shares_global: bool,
}

/// Whether another thread may rely on this operation having completed, after synchronising with this one.
fn publishes(op: Op) -> bool {
    match op {
        Op::Load(access) => access.space == Space::Global && access.order != Order::Plain,
        _ => accesses(op, Space::Global) || matches!(op, Op::Fence(..)),
    }
}

fn is_meeting(op: Op) -> bool {
    matches!(op, Op::Barrier | Op::WarpFence)
}

impl Ordering {
    pub fn new(function: &Function, meets_in_one_place: bool) -> Self {
        let mut global = FxHashSet::default();
        if function.contains(is_meeting) && function.contains(publishes) {
            global = global_meetings(function);
        }
        // Threads may synchronise through different barrier instructions, so all must be equally strong.
        let is_barrier = |value: &Value| function[*value].op == Op::Barrier;
        if !meets_in_one_place && global.iter().any(is_barrier) {
            global.extend(function.insts().map(|(value, _)| value).filter(is_barrier));
        }
        let orders = |op: Op| match op.access() {
            Some(access) => !matches!(
                access.order,
                Order::Plain | Order::Volatile | Order::Relaxed
            ),
            None => matches!(op, Op::Fence(..)),
        };
        Self {
            shares_global: !global.is_empty() || function.contains(orders),
            global,
        }
    }
}

fn global_meetings(function: &Function) -> FxHashSet<Value> {
    let late = Lateness::new(function).loads();
    let [mut entered, mut seen] = [(); 2].map(|()| Table::from(vec![false; function.blocks.len()]));
    let (mut work, mut global): (Vec<Block>, _) =
        (function.blocks.keys().collect(), FxHashSet::default());
    while let Some(block) = work.pop() {
        let mut is_owed = entered[block];
        for &value in &function[block].insts {
            let op = function[value].op;
            if is_owed && is_meeting(op) {
                global.insert(value);
            }
            is_owed = is_owed && op != Op::Barrier || publishes(op) || late.contains(&value);
        }
        if is_owed && !std::mem::replace(&mut seen[block], true) {
            let fresh = |&next: &Block| !std::mem::replace(&mut entered[next], true);
            work.extend(function.successors(block).filter(fresh));
        }
    }
    global
}

/// Finds the plain loads that a driver could sink past a *meeting* (a barrier or warp fence), and so past
/// another thread's store: those whose result, or a value derived from it, is still live there.
struct Lateness<'a> {
    function: &'a Function,
    cfg: Cfg,
    /// Each value's block, and how many meetings come before it there.
    places: Table<Value, Option<(Block, u32)>>,
    meetings: Table<Block, u32>,
    /// Where each value is used, and the value that the use makes.
    uses: Table<Value, Vec<(Block, u32, Option<Value>)>>,
    effort: usize,
}

impl<'a> Lateness<'a> {
    fn new(function: &'a Function) -> Self {
        let mut places = Table::from(vec![None; function.values.len()]);
        let mut uses = Table::from(vec![Vec::new(); function.values.len()]);
        let mut meetings = Table::from(vec![0; function.blocks.len()]);
        for (block, data) in function.blocks.iter() {
            let mut count = 0;
            for &value in data.params.iter().chain(&data.insts) {
                places[value] = Some((block, count));
                for &arg in &function[value].args {
                    uses[arg].push((block, count, Some(value)));
                }
                count += u32::from(is_meeting(function[value].op));
            }
            meetings[block] = count;
            for &arg in &data.end.args {
                uses[arg].push((block, count, None));
            }
            for edge in &data.end.edges {
                for (&arg, &param) in edge.args.iter().zip(&function[edge.target].params) {
                    uses[arg].push((block, count, Some(param)));
                }
            }
        }
        Self {
            function,
            cfg: Cfg::new(function),
            places,
            meetings,
            uses,
            effort: EFFORT * function.values.len(),
        }
    }

    fn loads(mut self) -> FxHashSet<Value> {
        let function = self.function;
        // Nothing writes the source of `cp.async` before its wait.
        let is_load = |value: &Value| match function[*value].op {
            Op::Load(access) => access.space == Space::Global && !access.is_async,
            _ => false,
        };
        // First find the values that depend on a load, stopping at those that `is_forced` pins in place.
        let mut work: Vec<Value> = function
            .insts()
            .map(|(value, _)| value)
            .filter(is_load)
            .collect();
        let mut sources = Table::from(vec![Vec::new(); function.values.len()]);
        let (mut seen, mut late) = (FxHashSet::default(), Vec::new());
        while let Some(value) = work.pop() {
            if !seen.insert(value) || self.is_forced(value) {
                continue;
            }
            late.extend(self.outlives_meeting(value).then_some(value));
            for user in self.uses[value].iter().filter_map(|&(.., user)| user) {
                if !function[user].op.has_effect() {
                    sources[user].push(value);
                    work.push(user);
                }
            }
        }
        seen.clear();
        while let Some(value) = late.pop() {
            if seen.insert(value) {
                late.extend(&sources[value]);
            }
        }
        seen.into_iter().filter(is_load).collect()
    }

    /// Whether the value is stored to shared memory before the next meeting, so that it can't sink past it.
    fn is_forced(&self, value: Value) -> bool {
        self.uses[value].iter().any(|&(block, count, user)| {
            let op = user.map(|user| self.function[user].op);
            self.places[value] == Some((block, count))
                && op.is_some_and(|op| op.has_effect() && accesses(op, Space::Shared))
        })
    }

    fn outlives_meeting(&mut self, value: Value) -> bool {
        let Some((home, before)) = self.places[value] else {
            return false;
        };
        let mut work: Vec<(Block, u32)> = self.uses[value]
            .iter()
            .map(|&(block, count, _)| (block, count))
            .collect();
        let mut seen = FxHashSet::default();
        while let Some((block, count)) = work.pop() {
            self.effort = self.effort.saturating_sub(1);
            if self.effort == 0 || count > if block == home { before } else { 0 } {
                return true;
            }
            if block != home && seen.insert(block) {
                let earlier = self.cfg.predecessors(block).iter();
                work.extend(earlier.map(|&from| (from, self.meetings[from])));
            }
        }
        false
    }
}
