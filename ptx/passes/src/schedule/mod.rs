//! Emulates independent thread scheduling on hardware that runs lanes in lock step.
//!
//! In CUDA every thread makes progress by itself, and `.sync` instructions and barriers match by mask and
//! count, even from different places in the code. A *stop* is an instruction at which a lane may wait for
//! others: a collective, a barrier, or the `Yield` of a spin loop. A lane is *parked* while divergence
//! masks it off. Lock step is correct unless a stop needs a parked lane. A kernel gets the first of these
//! that fits:
//!
//! 1. It stays in lock step if [`hazards`] proves that no stop does.
//! 2. A [`guard`] tests at run time that the lanes are active, and otherwise jumps to a slow copy.
//! 3. If lanes evidently wait for each other, as on a spin lock, the code runs under the [`dispatcher`].
//!
//! Each possible spin loop gets a `Yield`, so that other warps can run.

mod dispatcher;
mod effects;
mod guard;
mod hazards;
mod masks;
mod spill;
mod waiting;

pub use waiting::has_poll;
use waiting::may_poll;

use crate::meetings::{Flow, Group, Meetings, Shape};
use crate::reducible::flood;
use crate::rewrite::{isolate, reachable};
use crate::{Abilities, join_ends, reducible, simplify, ssa};
use ptx_abi::CompileError;
use ptx_ir::{Block, BlockData, Edge, End, EndKind, Function, Kernel, Op, Type, Value};
use rustc_hash::FxHashSet;

const MOST_VECTOR_BLOCKS: usize = 2500;
/// The mean number of instructions below which basic blocks count as short.
const BRANCHY_BLOCK: usize = 50;

/// Schedules only the main function: the `calls` pass has merged into it any callee that synchronises.
pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let (shape, wave) = (Shape::of(kernel), Group::wave(abilities.wave_lanes));
    let callees_poll = callees_poll(kernel);
    kernel.is_scalar = abilities.has_scalar_threads && suits_scalar_code(kernel);
    if kernel.is_scalar {
        add_yields(&mut kernel.functions[Kernel::MAIN], callees_poll);
        return Ok(());
    }
    schedule(
        &mut kernel.functions[Kernel::MAIN],
        shape,
        wave,
        callees_poll,
        !abilities.independent_warps,
    );
    Ok(())
}

/// Vector code for a huge kernel takes minutes to compile. One that is full of branches, as a path tracer
/// is, would also diverge too much to gain from it.
fn suits_scalar_code(kernel: &Kernel) -> bool {
    let functions = || kernel.functions.values();
    let is_used = |block: &&BlockData| block.end.kind != EndKind::Missing;
    let blocks = functions()
        .flat_map(|it| it.blocks.values())
        .filter(is_used)
        .count();
    blocks > MOST_VECTOR_BLOCKS
        && functions().flat_map(Function::insts).count() < blocks * BRANCHY_BLOCK
        && !functions().any(|it| it.contains(|op| op.needs_warp() || is_stop(op)))
}

fn callees_poll(kernel: &Kernel) -> bool {
    (kernel.functions.values().skip(1)).any(has_poll)
}

/// Whether a thread may have to wait for another in a function that the kernel calls.
pub fn callees_cooperate(kernel: &mut Kernel) -> bool {
    let polls = callees_poll(kernel);
    let mut callees = kernel.functions.values_mut().skip(1);
    callees.any(|function| function.contains(is_stop) || !waiting_loops(function, polls).is_empty())
}

/// Whether a lane may have to stop here until others have run.
fn is_stop(op: Op) -> bool {
    matches!(
        op,
        Op::Yield | Op::Collective(_) | Op::Rendezvous(_) | Op::Barrier
    )
}

fn stop_in(function: &Function, block: Block) -> Option<Value> {
    let mut insts = function[block].insts.iter().copied();
    insts.find(|&value| is_stop(function[value].op))
}

fn waiting_loops(function: &mut Function, callees_poll: bool) -> Vec<waiting::Wait> {
    if !function.contains(|op| may_poll(op) || callees_poll && matches!(op, Op::Call(_))) {
        return Vec::new();
    }
    reducible::run(function);
    let flow = Flow::new(function);
    waiting::find(function, &flow, callees_poll)
}

/// Gives the `Yield`s of the loops that evidently wait, or `None` for a function without stops.
fn add_yields(function: &mut Function, callees_poll: bool) -> Option<FxHashSet<Value>> {
    let waits = waiting_loops(function, callees_poll);
    if waits.is_empty() && !function.contains(is_stop) {
        return None;
    }
    reducible::run(function);
    let (flow, mut evident_waits) = (Flow::new(function), FxHashSet::default());
    for wait in waits {
        let latch = add_latch(function, &flow, wait.header);
        let pause = function.add_value(Op::Yield, Type::Void, &[]);
        function[latch].insts.push(pause);
        evident_waits.extend(wait.is_evident.then_some(pause));
    }
    Some(evident_waits)
}

/// With `yields_split_warps`, parked lanes run on while the others are suspended at a `Yield`, as they do
/// after the `turns` pass.
fn schedule(
    function: &mut Function,
    shape: Shape,
    wave: Group,
    callees_poll: bool,
    yields_split_warps: bool,
) {
    let Some(evident_waits) = add_yields(function, callees_poll) else {
        return;
    };
    let mut normal = function.clone();
    let exit = normalise(&mut normal);
    let mut view = normal.clone();
    let always_ends = drop_doomed_paths(&mut view, exit);
    let flow = Flow::new(&mut view);
    let in_wave = Meetings::new(&view, &flow, shape, wave);
    let mut hazards = hazards::find(&view, &flow, shape, wave, &in_wave);
    // Lanes that ran on would miss the others at the next warp operation. The dispatcher yields for all.
    let needs_whole_warps = yields_split_warps
        && view.contains(|op| {
            op.is_convergent() && !matches!(op, Op::Yield | Op::Barrier | Op::Rendezvous(_))
        })
        && in_wave.is_ever_parted(&view, |op| op == Op::Yield);
    if needs_whole_warps {
        let divergent = view.blocks.keys().filter(|&block| in_wave.parted[block]);
        (hazards.unproved).extend(divergent.filter_map(|block| stop_in(&view, block)));
    }
    if hazards.unproved.is_empty() {
        return;
    }
    *function = normal;
    if always_ends && !needs_whole_warps && hazards.unproved.is_disjoint(&evident_waits) {
        guard::build(function, &view, &flow, &in_wave, hazards, wave);
    } else {
        ssa::destruct(function);
        dispatcher::build(function, &hazards.unproved, &[]);
    }
    simplify(function);
}

/// Gives each loop one latch and the function one exit, so that every divergent branch has a reconvergence
/// point. Each stop gets its own basic block. Returns the exit.
fn normalise(function: &mut Function) -> Block {
    let flow = Flow::new(function);
    for &block in flow.cfg.order() {
        if flow.loops.is_header(block) && flow.latches(block).nth(1).is_some() {
            add_latch(function, &flow, block);
        }
    }
    let exit = join_ends(function, |kind| kind == EndKind::Return);
    function.split_block(Function::ENTRY, 0);
    isolate(function, is_stop);
    exit
}

/// Removes the edges that lead only to a fault, with no stop on the way: they can't affect synchronisation.
/// Returns whether every stop can reach the exit.
fn drop_doomed_paths(function: &mut Function, exit: Block) -> bool {
    let cfg = reachable(function);
    let leads_to = |targets: &[Block]| {
        let before = |block| cfg.predecessors(block).iter().copied();
        flood(cfg.block_count(), targets, before)
    };
    let has_stop = |&block: &Block| stop_in(function, block).is_some();
    let stops = Vec::from_iter(cfg.order().iter().copied().filter(has_stop));
    let (ends, meets) = (leads_to(&[exit]), leads_to(&stops));
    for data in function.blocks.values_mut() {
        let edges = &mut data.end.edges;
        edges.retain(|edge| ends[edge.target] || meets[edge.target]);
    }
    stops.iter().all(|&block| ends[block])
}

/// Routes all of a loop's back edges through one new latch.
fn add_latch(function: &mut Function, flow: &Flow, header: Block) -> Block {
    let latch = function.add_block();
    redirect(function, flow.latches(header), header, latch);
    latch
}

/// Makes the edges from these blocks to `target` go through the empty block `middle`.
fn redirect(
    function: &mut Function,
    sources: impl Iterator<Item = Block>,
    target: Block,
    middle: Block,
) {
    let params = function[target].params.clone().into_iter();
    let args: Vec<Value> = params
        .map(|param| function.add_parameter(middle, function[param].ty))
        .collect();
    function[middle].end = End::jump(Edge { target, args });
    for from in sources {
        let edges = function[from].end.edges.iter_mut();
        edges
            .filter(|edge| edge.target == target)
            .for_each(|edge| edge.target = middle);
    }
}
