//! Finds spin loops: those that may run until another thread writes memory, or until a certain time.
//!
//! A loop that polls memory counts as one, unless no exit depends on the polled value or it is a lock-free
//! update. A false positive costs only speed.

use crate::dead_code::sources;
use crate::meetings::{Flow, Roots};
use ptx_ir::{Block, Combine, EndKind, Function, Op, Outcomes, Space, Table, Type, Value};
use rustc_hash::FxHashSet;

pub struct Wait {
    pub header: Block,
    /// Whether lanes may well wait for each other in it: it has no exit, or repeats one poll of a
    /// loop-invariant address.
    pub is_evident: bool,
}

/// Whether repeating this operation in a loop may observe other threads' writes, or the passing of time.
pub fn may_poll(op: Op) -> bool {
    gives_news(op) || matches!(op, Op::Fence(..))
}

/// Whether it has such an operation. An atomic operation whose result nothing reads observes nothing.
pub fn has_poll(function: &Function) -> bool {
    function.contains(may_poll) && {
        let uses = function.use_counts();
        let is_unread = |value, op| matches!(op, Op::Atomic(..)) && uses[value] == 0;
        (function.insts()).any(|(value, inst)| may_poll(inst.op) && !is_unread(value, inst.op))
    }
}

fn gives_news(op: Op) -> bool {
    op.access().is_some_and(|access| access.may_poll) || matches!(op, Op::Clock | Op::Time)
}

struct Finder<'a> {
    function: &'a Function,
    flow: &'a Flow,
    homes: Table<Value, Option<Block>>,
    sources: Table<Value, Vec<Value>>,
    uses: Table<Value, u32>,
    roots: Roots,
    callees_poll: bool,
}

/// How a loop uses memory.
#[derive(Default)]
struct Traffic {
    polls: bool,
    /// With a fence, a plain load may see new values too.
    has_fence: bool,
    /// Whether it calls a function that may poll.
    has_call: bool,
    stores_to: FxHashSet<Space>,
    stored_roots: u64,
}

pub fn find(function: &Function, flow: &Flow, callees_poll: bool) -> Vec<Wait> {
    let finder = Finder {
        function,
        flow,
        homes: function.homes(),
        sources: sources(function),
        uses: function.use_counts(),
        roots: Roots::new(function, flow),
        callees_poll,
    };
    let headers = flow.cfg.order().iter().copied();
    let headers = headers.filter(|&header| flow.loops.is_header(header));
    headers.filter_map(|header| finder.wait(header)).collect()
}

impl Finder<'_> {
    fn is_inside(&self, header: Block, value: Value) -> bool {
        self.homes[value].is_some_and(|home| self.flow.loops.contains(header, home))
    }

    fn ends_each_iteration(&self, header: Block, block: Block) -> bool {
        (self.flow.latches(header)).all(|latch| self.flow.dominators.dominates(block, latch))
    }

    fn is_poll(&self, value: Value) -> bool {
        gives_news(self.function[value].op) && self.uses[value] > 0
    }

    fn traffic(&self, header: Block) -> Traffic {
        let (function, mut traffic) = (self.function, Traffic::default());
        let blocks = self.flow.loops.blocks(header).iter();
        for &value in blocks.flat_map(|&block| &function[block].insts) {
            traffic.polls |= self.is_poll(value);
            match function[value].op {
                Op::Fence(..) => traffic.has_fence = true,
                Op::Call(_) => traffic.has_call = self.callees_poll,
                Op::Store(access) => {
                    traffic.stores_to.insert(access.space);
                    if access.space == Space::Global {
                        traffic.stored_roots |= self.roots.of(function[value].args[0]);
                    }
                }
                _ => {}
            }
        }
        traffic
    }

    /// Whether a plain load may read a polled value back from memory, as in unoptimised code.
    fn may_relay(&self, load: Value, space: Space, traffic: &Traffic) -> bool {
        let is_stored = match space {
            Space::Constant => return false,
            Space::Generic => !traffic.stores_to.is_empty(),
            Space::Global => traffic.stored_roots & self.roots.of(self.function[load].args[0]) != 0,
            _ => traffic.stores_to.contains(&space),
        };
        let is_stored = is_stored || traffic.stores_to.contains(&Space::Generic);
        traffic.has_call
            || traffic.has_fence && (space != Space::Local || is_stored)
            || traffic.polls && is_stored
    }

    fn wait(&self, header: Block) -> Option<Wait> {
        let (function, traffic) = (self.function, self.traffic(header));
        let exits = self.flow.loops.exits(function, header);
        if !(traffic.polls || traffic.has_fence || traffic.has_call)
            || exits.iter().any(|&exit| self.is_lock_free(header, exit))
        {
            return None;
        }
        let (mut waits, mut is_evident) = (exits.is_empty(), exits.is_empty());
        for value in self.steering_values(header, &exits) {
            let inst = &function[value];
            let is_invariant = |index: usize| !self.is_inside(header, inst.args[index]);
            let (polls, repeats) = match inst.op {
                Op::Call(_) => (self.callees_poll, false),
                Op::Clock | Op::Time => (true, false),
                Op::Load(_) if self.is_poll(value) => (true, is_invariant(0)),
                Op::Load(access) => (self.may_relay(value, access.space, &traffic), false),
                Op::CompareSwap(_) => (self.is_poll(value), is_invariant(0) && is_invariant(1)),
                Op::Atomic(combine, _) => {
                    let counts = !matches!(combine, Combine::Exchange | Combine::Or)
                        && function.as_constant(inst.args[1]) != Some(0);
                    (self.is_poll(value), is_invariant(0) && !counts)
                }
                _ => (false, false),
            };
            waits |= polls;
            is_evident |= polls && repeats;
        }
        is_evident &= exits.is_empty() || !self.is_between_collectives(header);
        waits.then_some(Wait { header, is_evident })
    }

    /// Whether each round of the loop around this one has a warp operation, as in a scan that looks back.
    /// Lanes that keep meeting are most likely waiting for other warps.
    fn is_between_collectives(&self, header: Block) -> bool {
        let (function, loops) = (self.function, &self.flow.loops);
        let meets = |&block: &Block| {
            let mut insts = function[block].insts.iter();
            insts.any(|&it| matches!(function[it].op, Op::Collective(_)))
        };
        loops.around(header).is_some_and(|outer| {
            let mut meetings = loops.blocks(outer).iter().copied().filter(meets);
            meetings.any(|block| self.ends_each_iteration(outer, block))
        })
    }

    /// The conditions of a block and of its dominators, up to one that `is_top` accepts.
    fn conditions(&self, mut block: Block, is_top: impl Fn(Block) -> bool, found: &mut Vec<Value>) {
        loop {
            found.extend(&self.function[block].end.args);
            if is_top(block) {
                return;
            }
            block = self.flow.dominators.parent(block);
        }
    }

    /// The values that a loop's exits depend on, by data or control dependence.
    fn steering_values(&self, header: Block, exits: &[(Block, Block)]) -> FxHashSet<Value> {
        let (function, flow) = (self.function, self.flow);
        let (mut work, mut seen) = (Vec::new(), FxHashSet::default());
        for &(from, _) in exits {
            self.conditions(from, |it| self.ends_each_iteration(header, it), &mut work);
        }
        let has_one_latch = flow.latches(header).nth(1).is_none();
        while let Some(value) = work.pop() {
            if !self.is_inside(header, value) || !seen.insert(value) {
                continue;
            }
            work.extend(function[value].args.iter().chain(&self.sources[value]));
            let (Op::Parameter, Some(home)) = (function[value].op, self.homes[value]) else {
                continue;
            };
            let top = match home == header {
                true if has_one_latch => continue,
                true => header,
                false => flow.dominators.parent(home),
            };
            let sources = flow.cfg.predecessors(home).iter();
            for &from in sources.filter(|&&from| flow.loops.contains(header, from)) {
                self.conditions(from, |block| block == top, &mut work);
            }
        }
        seen
    }

    fn without_casts(&self, value: Value) -> Value {
        match self.function[value].op {
            Op::Bitcast => self.without_casts(self.function[value].args[0]),
            _ => value,
        }
    }

    /// Whether this is the exit of a compare-and-swap retry loop: each iteration expects the value last
    /// seen, and leaves on success. It repeats only if another thread made progress, so it never waits.
    fn is_lock_free(&self, header: Block, (from, to): (Block, Block)) -> bool {
        let end = &self.function[from].end;
        end.kind == EndKind::Branch
            && self.ends_each_iteration(header, from)
            && self.on_success(header, end.args[0], 6) == Some(end.edges[0].target == to)
    }

    /// The value of a condition, assuming that such a compare-and-swap succeeded.
    fn on_success(&self, header: Block, condition: Value, depth: u32) -> Option<bool> {
        let (function, inst) = (self.function, &self.function[condition]);
        let of = |index: usize| self.on_success(header, inst.args[index], depth.checked_sub(1)?);
        let tests_success = || {
            let [a, b] = [0, 1].map(|index| self.without_casts(inst.args[index]));
            self.is_update(header, a, b) || self.is_update(header, b, a)
        };
        match inst.op {
            Op::Const(bits) if inst.ty == Type::I1 => Some(bits == 1),
            Op::Equal => tests_success().then_some(true),
            Op::Compare(Outcomes(holds)) => tests_success().then_some(holds & Outcomes::EQUAL != 0),
            Op::Xor => Some(of(0)? != of(1)?),
            Op::And | Op::Or if function[condition].ty == Type::I1 => {
                let decisive = Some(inst.op == Op::Or);
                [of(0), of(1)].contains(&decisive).then_some(decisive)?
            }
            _ => None,
        }
    }

    fn is_update(&self, header: Block, swap: Value, expected: Value) -> bool {
        let (function, inst) = (self.function, &self.function[swap]);
        if !matches!(inst.op, Op::CompareSwap(_)) || self.without_casts(inst.args[1]) != expected {
            return false;
        }
        let is_seen = |value: Value| {
            let value = self.without_casts(value);
            let is_load = matches!(function[value].op, Op::Load(_));
            value == swap
                || is_load
                    && self.is_inside(header, value)
                    && function[value].args[0] == inst.args[0]
        };
        let Some(index) = function[header]
            .params
            .iter()
            .position(|&it| it == expected)
        else {
            return is_seen(expected);
        };
        let edges = (self.flow.latches(header)).flat_map(|latch| &function[latch].end.edges);
        let mut closing = edges.filter(|edge| edge.target == header);
        closing.all(|edge| is_seen(edge.args[index]))
    }
}
