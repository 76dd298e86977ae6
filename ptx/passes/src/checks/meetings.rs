//! The sites at which threads synchronise: barriers, warp operations, fences and the waits of `cp.async`.

use super::accesses::strength;
use super::{Sites, append, edit_in_place};
use crate::reducible::{flood, reach};
use crate::rewrite::{isolate, reachable};
use crate::simplify;
use ptx_abi::checks::{Event, Tools, WarpOperation};
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{
    Block, Builder, Collective, CopyStep, Function, Kernel, Op, Order, Position, Space, Table,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn run(kernel: &mut Kernel, sites: &mut Sites, tools: Tools) {
    let counts_at_zero = kernel.functions.values().any(|function| {
        let mut barriers = (function.insts()).filter(|it| matches!(it.1.op, Op::Rendezvous(_)));
        let constant = |value| function.as_constant(value);
        barriers.any(|(_, it)| constant(it.args[0]) == Some(0) && constant(it.args[1]) != Some(0))
    });
    if tools.synccheck {
        mark_tails(&mut kernel.functions[Kernel::MAIN], sites);
    }
    for function in kernel.functions.values_mut() {
        let cfg = reachable(function);
        edit_in_place(function, cfg.order(), |b, value| {
            surround(b, value, sites, tools, counts_at_zero)
        });
        simplify(function);
    }
}

/// With `counts_at_zero`, a barrier of the whole block may pair up with one that has a count.
fn surround(b: &Builder, value: Value, sites: &mut Sites, tools: Tools, counts_at_zero: bool) {
    let (old, ptx_line) = (b.expr(value), b.function().current_position.ptx_line);
    let args = Vec::from_iter(b.inst(value).args.iter().map(|&arg| b.expr(arg)));
    let is_aligned = !sites.notes.unaligned_barriers.contains(&ptx_line);
    let mut tell = |event, operands| _ = sites.tell(b, event, operands);
    let is_zero = |index: usize| args[index].as_constant() == Some(0);
    match old.op() {
        Op::Rendezvous(_) if is_zero(0) && is_zero(1) && !counts_at_zero => {
            tell(Event::Arrive { is_aligned }, &[]);
            append(b, value);
            tell(Event::Depart, &[]);
        }
        Op::Rendezvous(barrier) => {
            tell(Event::ArriveNamed, &args[..2]);
            append(b, value);
            if barrier.wait && tools.racecheck {
                tell(Event::DepartNamed, &args[..1]);
            }
        }
        Op::Collective(collective) => {
            let operands = [args[0], args[args.len() - 1]];
            let count = 1 + usize::from(collective == Collective::Shuffle);
            if tools.synccheck {
                sites.tell(b, Event::Join(operation(collective)), &operands[..count]);
            }
            append(b, value);
            sites.tell(b, Event::Part, &operands[..1]);
        }
        op => {
            append(b, value);
            match op {
                _ if !tools.racecheck => {}
                Op::WarpFence => _ = sites.tell(b, Event::Part, &[b.i32(u32::MAX)]),
                Op::Fence(order, scope) if order != Order::Acquire => {
                    tell(Event::Fence(strength(order, scope)), &[])
                }
                Op::Copy(CopyStep::Commit) => tell(Event::Commit, &[]),
                Op::Copy(CopyStep::Wait(groups)) => tell(Event::Wait(groups), &[]),
                _ => {}
            }
        }
    }
}

fn operation(collective: Collective) -> WarpOperation {
    match collective {
        Collective::Sync => WarpOperation::Sync,
        Collective::Converge => WarpOperation::Matrix,
        Collective::Ballot => WarpOperation::Vote,
        Collective::Shuffle => WarpOperation::Shuffle,
        Collective::Match => WarpOperation::Match,
        Collective::Reduce(_) => WarpOperation::Reduce,
    }
}

fn is_meeting(op: Op) -> bool {
    matches!(op, Op::Rendezvous(_) | Op::Collective(_))
}

fn is_visible(op: Op) -> bool {
    op.has_effect() && op.access().is_none_or(|it| it.space != Space::Local)
}

/// A thread that has ended holds up no barrier, so one may return early. One that skips a barrier and then
/// joins the others for more work has not ended. The sites are where that can first happen.
fn mark_tails(function: &mut Function, sites: &mut Sites) {
    if !function.contains(is_meeting) {
        return;
    }
    isolate(function, is_meeting);
    let cfg = reachable(function);
    let having = |wanted: fn(Op) -> bool| {
        let has =
            |&block: &Block| (function[block].insts.iter()).any(|&it| wanted(function[it].op));
        Vec::from_iter(cfg.order().iter().copied().filter(has))
    };
    let (meetings, count) = (having(is_meeting), cfg.block_count());
    let backwards = |block| cfg.predecessors(block).iter().copied();
    let before = flood(count, &meetings, backwards);
    let after = flood(count, &meetings, |block| function.successors(block));
    let works = flood(count, &having(is_visible), backwards);
    let is_tail = |&block: &Block| {
        let is_entered = backwards(block).any(|from| before[from] || !after[from]);
        after[block] && !before[block] && works[block] && is_entered
    };
    let tails = Vec::from_iter(cfg.order().iter().copied().filter(is_tail));
    let returns = early_returns(function, &cfg, &tails, &works);
    for block in tails.into_iter().filter(|it| !returns.contains(it)) {
        let insts = std::mem::take(&mut function[block].insts);
        let positions = insts.iter().map(|&it| function.positions[it]);
        function.current_position = positions.max_by_key(|it| it.line > 0).unwrap_or_default();
        Builder::edit(function, |b| {
            b.switch_to(block);
            sites.tell(b, Event::Tail, &[]);
        });
        function[block].insts.extend(insts);
    }
    function.current_position = Position::default();
}

/// The tails that leave a loop which has another way out, and share no work with that. Either may be an early
/// return, which threads can take in different rounds.
fn early_returns(
    function: &Function,
    cfg: &Cfg,
    tails: &[Block],
    works: &Table<Block, bool>,
) -> FxHashSet<Block> {
    let loops = Loops::new(cfg, &Dominators::new(cfg));
    let mut exits = FxHashMap::<Block, Vec<Block>>::default();
    for &tail in tails {
        let left = cfg.predecessors(tail).iter();
        let outermost = left.filter_map(|&from| loops.enclosing(from).last());
        for header in FxHashSet::from_iter(outermost.filter(|&it| !loops.contains(it, tail))) {
            exits.entry(header).or_default().push(tail);
        }
    }
    let mut found = FxHashSet::default();
    for ways in exits.values().filter(|ways| ways.len() > 1) {
        let work_of =
            |&way: &Block| reach(way, |it| function.successors(it).filter(|&to| works[to]));
        let mut users = FxHashMap::<Block, usize>::default();
        for block in ways.iter().flat_map(work_of) {
            *users.entry(block).or_default() += 1;
        }
        let stays_apart = |way: &&Block| work_of(way).iter().all(|it| users[it] < ways.len());
        found.extend(ways.iter().filter(stays_apart));
    }
    found
}
