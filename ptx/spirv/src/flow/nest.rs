//! Rebuilds a function as nested selections and loops, walking down its dominator tree. "Old" blocks are
//! the input's and "new" ones the output's. A `turn` in a name is a loop iteration.

use super::{Construct, PartialBarriers};
use crate::prepare::exchange;
use ptx_ir::analysis::{Dominators, Loops};
use ptx_ir::{
    Block, BlockData, Builder, Edge, End, EndKind, Expr, Function, Op, Table, Type, Value, Variable,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Deeper than this, blocks follow each other under flags. Drivers recurse over the nesting.
const MAX_DEPTH: u32 = 64;

/// Facts about the old blocks.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub dominators: &'a Dominators,
    pub loops: &'a Loops,
    /// Set if all invocations have to be brought to each barrier.
    pub meetings: Option<&'a PartialBarriers>,
    pub exit: Block,
    /// Whether threads may branch straight to a loop's latch, like `continue`.
    pub may_continue: bool,
}

#[derive(Default)]
pub struct Nested {
    pub order: Vec<Block>,
    pub constructs: FxHashMap<Block, Construct>,
    /// The old header of the innermost loop around each new block that is in one.
    pub within: FxHashMap<Block, Block>,
    /// By the old header: the new block that starts each iteration, and whether the loop is masked.
    pub turns: FxHashMap<Block, (Block, bool)>,
}

/// The blocks that the active threads run next, as positions in the order of [`Loops`].
#[derive(Default)]
struct Pending {
    targets: BTreeSet<u32>,
    /// Whether some threads may be inactive for this iteration of a masked loop.
    has_idle: bool,
}

/// The blocks that a piece of new code is responsible for.
#[derive(Clone, Copy)]
struct Scope {
    /// The block that dominates them all.
    root: Block,
    depth: u32,
}

struct OpenLoop {
    header: Block,
    /// The latch and the merge block, if threads may branch straight to them, like `continue` and `break`.
    shortcuts: Option<(Block, Block)>,
    /// The targets of the threads that branched straight to the merge block.
    left_for: Vec<u32>,
}

pub struct Nester<'a> {
    b: &'a Builder,
    shape: Shape<'a>,
    old: Table<Block, BlockData>,
    /// The number of forward edges into each block.
    entries: Table<Block, u32>,
    /// For each block, the per-thread flag that says it is to be run.
    flags: Table<Block, Variable>,
    parameters: FxHashMap<Value, Variable>,
    /// The blocks of each loop (`None` is the top level). An inner loop is represented by its header.
    members: FxHashMap<Option<Block>, Vec<Block>>,
    open: Vec<OpenLoop>,
    nested: Nested,
}

impl<'a> Nester<'a> {
    pub fn new(b: &'a Builder, shape: Shape<'a>) -> Self {
        let old: Table<Block, BlockData> = b
            .function_mut()
            .blocks
            .values_mut()
            .map(std::mem::take)
            .collect();
        let mut entries = Table::from(vec![0; old.len()]);
        let (mut parameters, mut members) =
            (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        let loops = shape.loops;
        for &block in loops.order() {
            members.entry(loops.around(block)).or_default().push(block);
            for edge in &old[block].end.edges {
                entries[edge.target] +=
                    u32::from(loops.position(edge.target) > loops.position(block));
            }
            for &param in &old[block].params {
                parameters.insert(param, b.add_variable(b.expr(param).ty()));
            }
        }
        let mut nester = Self {
            b,
            shape,
            flags: old.keys().map(|_| b.add_variable(Type::I1)).collect(),
            old,
            entries,
            parameters,
            members,
            open: Vec::new(),
            nested: Nested::default(),
        };
        nester.enter(Function::ENTRY);
        nester
    }

    pub fn run(mut self) -> Nested {
        self.reset(None);
        self.sequence(Function::ENTRY, 0);
        self.b.end(End::new(EndKind::Return, &[], &[]));
        self.nested
    }

    fn enter(&mut self, block: Block) {
        self.b.switch_to(block);
        self.nested.order.push(block);
        if let Some(open) = self.open.last() {
            self.nested.within.insert(block, open.header);
        }
    }

    /// Clears the blocks' flags and parameters at the start of a loop iteration, or of the function.
    fn reset(&mut self, header: Option<Block>) {
        let b = self.b;
        for block in self.members.remove(&header).unwrap_or_default() {
            b.set(self.flags[block], b.bool(false));
            for &param in &self.old[block].params {
                b.set(self.parameters[&param], b.undefined(b.expr(param).ty()));
            }
        }
    }

    /// Builds an if-else. `arm` is called for each side, and is told which.
    fn select(&mut self, condition: Expr<'a>, mut arm: impl FnMut(&mut Self, bool)) {
        let b = self.b;
        let [then, otherwise, merge] = [(); 3].map(|()| b.add_block());
        self.nested
            .constructs
            .insert(b.block(), Construct::Selection { merge });
        b.branch(condition, then, otherwise);
        for (block, holds) in [(then, true), (otherwise, false)] {
            self.enter(block);
            arm(self, holds);
            b.jump(merge);
        }
        self.enter(merge);
    }

    fn guarded(&mut self, guard: Option<Expr<'a>>, mut build: impl FnMut(&mut Self)) {
        match guard {
            Some(guard) => self.select(guard, |nester, holds| {
                if holds {
                    build(nester);
                }
            }),
            None => build(self),
        }
    }

    /// Builds a block that all active threads have reached, and what it dominates in this loop.
    fn sequence(&mut self, root: Block, depth: u32) -> BTreeSet<u32> {
        let (scope, mut pending) = (Scope { root, depth }, Pending::default());
        self.node(root, None, scope, &mut pending);
        self.drain(scope, &mut pending);
        pending.targets
    }

    /// Whether an edge to this block ends the innermost loop's iteration, as a back edge or an exit.
    fn ends_turn(&self, block: Block) -> bool {
        let ends = |open: &OpenLoop| {
            block == open.header || !self.shape.loops.contains(open.header, block)
        };
        self.open.last().is_some_and(ends)
    }

    fn owns(&self, scope: Scope, block: Block) -> bool {
        block != self.shape.exit
            && self.shape.dominators.dominates(scope.root, block)
            && !self.ends_turn(block)
    }

    /// Whether what the block dominates may run under a condition.
    fn may_nest(&self, block: Block, scope: Scope) -> bool {
        let is_needed =
            |meetings: &PartialBarriers| meetings.leads_to_barrier[block] && meetings.parted[block];
        scope.depth < MAX_DEPTH && !self.shape.meetings.is_some_and(is_needed)
    }

    /// Builds the pending blocks of a scope, in order, until only those of others are left.
    fn drain(&mut self, scope: Scope, pending: &mut Pending) {
        let order = self.shape.loops.order();
        let block_at = |position: u32| order[position as usize];
        while let Some(&next) = pending
            .targets
            .iter()
            .find(|&&at| self.owns(scope, block_at(at)))
        {
            pending.targets.remove(&next);
            let block = block_at(next);
            let is_alone = pending.targets.is_empty() && !pending.has_idle;
            let guard = (!is_alone).then(|| self.b.get(self.flags[block]));
            if guard.is_some() && self.may_nest(block, scope) {
                self.guarded(guard, |nester| {
                    pending
                        .targets
                        .extend(nester.sequence(block, scope.depth + 1));
                });
            } else {
                self.node(block, guard, scope, pending);
            }
        }
    }

    /// Builds a block, or the whole loop that it heads.
    fn node(&mut self, block: Block, guard: Option<Expr<'a>>, scope: Scope, pending: &mut Pending) {
        if !self.shape.loops.is_header(block) {
            return self.block(block, guard, scope, pending);
        }
        let is_masked = self
            .shape
            .meetings
            .is_some_and(|meetings| meetings.is_masked_loop(block));
        self.guarded(guard.filter(|_| !is_masked), |nester| {
            pending
                .targets
                .extend(nester.repeat(block, is_masked, scope.depth + 1));
        });
    }

    fn block(
        &mut self,
        block: Block,
        guard: Option<Expr<'a>>,
        scope: Scope,
        pending: &mut Pending,
    ) {
        let (b, data) = (self.b, std::mem::take(&mut self.old[block].insts));
        let params = self.old[block].params.clone();
        for &param in &params {
            b.function_mut()[param].op = Op::Get(self.parameters[&param]);
        }
        let insts = [params, data].concat();
        let append = |values: &[Value]| b.function_mut()[b.block()].insts.extend(values);
        let is_parted = self
            .shape
            .meetings
            .is_some_and(|meetings| meetings.parted[block]);
        let is_for_all = |&value: &Value| is_parted && b.expr(value).op() == Op::Barrier;
        let mut rest = &insts[..];
        while let Some(at) = rest.iter().position(is_for_all) {
            self.guarded(guard.filter(|_| at > 0), |_| append(&rest[..at]));
            append(&rest[at..=at]);
            rest = &rest[at + 1..];
        }
        let end = std::mem::take(&mut self.old[block].end);
        self.guarded(guard, |nester| {
            append(rest);
            nester.end(&end, scope, pending);
        });
    }

    fn end(&mut self, end: &End, scope: Scope, pending: &mut Pending) {
        let [then, otherwise] = match &end.edges[..] {
            [only] => return self.follow(only, pending),
            [then, otherwise] => [then, otherwise],
            _ => unreachable!("only the exit has no edge, and no switch is left"),
        };
        let condition = self.b.expr(end.args[0]);
        let edge = |holds| if holds { then } else { otherwise };
        // What follows a jump out of the construct needs no nesting.
        let is_header = |edge: &Edge| {
            self.open
                .last()
                .is_some_and(|open| open.header == edge.target)
        };
        let preferred = if is_header(then) {
            [false, true]
        } else {
            [true, false]
        };
        if let Some(leaves) = preferred
            .into_iter()
            .find(|&holds| self.has_shortcut(edge(holds).target))
        {
            self.select(condition, |nester, holds| {
                if holds == leaves {
                    nester.follow(edge(leaves), pending);
                }
            });
            return self.follow(edge(!leaves), pending);
        }
        self.select(condition, |nester, holds| {
            let target = edge(holds).target;
            if nester.entries[target] == 1
                && nester.owns(scope, target)
                && nester.may_nest(target, scope)
            {
                nester.pass(edge(holds));
                pending
                    .targets
                    .extend(nester.sequence(target, scope.depth + 1));
            } else {
                nester.follow(edge(holds), pending);
            }
        });
    }

    fn returns_at(&self, target: Block) -> bool {
        target == self.shape.exit && self.shape.meetings.is_none()
    }

    fn has_shortcut(&self, target: Block) -> bool {
        let is_open = self.open.last().is_some_and(|open| {
            open.shortcuts.is_some() && (self.shape.may_continue || open.header != target)
        });
        self.returns_at(target) || is_open && self.ends_turn(target)
    }

    fn pass(&self, edge: &Edge) {
        let b = self.b;
        b.set(self.flags[edge.target], b.bool(true));
        for (param, &arg) in self.old[edge.target].params.iter().zip(&edge.args) {
            b.set(self.parameters[param], b.expr(arg));
        }
    }

    fn follow(&mut self, edge: &Edge, pending: &mut Pending) {
        self.pass(edge);
        let (b, position) = (self.b, self.shape.loops.position(edge.target));
        if self.returns_at(edge.target) {
            return b.leave(End::new(EndKind::Return, &[], &[]));
        }
        let has_shortcut = self.has_shortcut(edge.target);
        match self.open.last_mut().filter(|_| has_shortcut) {
            Some(OpenLoop {
                header,
                shortcuts: Some((latch, _)),
                ..
            }) if *header == edge.target => {
                b.leave(End::jump(*latch));
            }
            Some(OpenLoop {
                shortcuts: Some((_, merge)),
                left_for,
                ..
            }) => {
                left_for.push(position);
                b.leave(End::jump(*merge));
            }
            _ => drop(pending.targets.insert(position)),
        }
    }

    /// Builds a loop, and returns the targets of its exits.
    fn repeat(&mut self, header: Block, is_masked: bool, depth: u32) -> BTreeSet<u32> {
        let b = self.b;
        let [top, turn, latch, merge] = [(); 4].map(|()| b.add_block());
        let has_barrier = self
            .shape
            .meetings
            .is_some_and(|meetings| meetings.repeats_barrier[header]);
        self.open.push(OpenLoop {
            header,
            shortcuts: (!has_barrier).then_some((latch, merge)),
            left_for: Vec::new(),
        });
        self.nested
            .constructs
            .insert(top, Construct::Loop { merge, latch });
        self.nested.turns.insert(header, (turn, is_masked));
        for block in [top, turn] {
            b.jump(block);
            self.enter(block);
        }
        let again = self.flags[header];
        let guard = is_masked.then(|| b.get(again));
        b.set(again, b.bool(false));
        self.reset(Some(header));
        let scope = Scope {
            root: header,
            depth,
        };
        let mut pending = Pending {
            has_idle: is_masked,
            ..Pending::default()
        };
        self.block(header, guard, scope, &mut pending);
        self.drain(scope, &mut pending);

        let mut targets = pending.targets;
        let repeats = targets.remove(&self.shape.loops.position(header));
        if is_masked || repeats && !targets.is_empty() {
            let goes_on = if is_masked {
                exchange::any(b.get(again))
            } else {
                b.get(again)
            };
            self.guarded(Some(!goes_on), |_| b.leave(End::jump(merge)));
        } else if !targets.is_empty() {
            b.leave(End::jump(merge));
        }
        b.jump(latch);
        self.enter(latch);
        b.jump(top);
        targets.extend(self.open.pop().into_iter().flat_map(|open| open.left_for));
        self.enter(merge);
        targets
    }
}
