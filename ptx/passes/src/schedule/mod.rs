//! Independent thread scheduling on hardware that runs lanes in lock step.
//!
//! Lock step goes wrong in two ways: a lane loops until another lane of its wave writes, or lanes
//! meet through different copies of one `.sync` instruction. Only the code around such a place is
//! turned into a [`dispatcher`], so a kernel that has neither pays nothing. A loop that waits also
//! gets a `Yield`, for the sake of other warps.

mod counting;
mod dispatcher;
mod lanes;
mod waiting;

pub use lanes::uniformity;

use crate::rewrite::reachable;
use crate::{Abilities, reducible, simplify};
use counting::Counting;
use ptx_abi::CompileError;
use ptx_ir::analysis::{Dominators, Loops, Partings, only_ends_lanes, parted_blocks};
use ptx_ir::{Block, Collective, Function, Kernel, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Of any hardware. More lanes than this stand for a whole block.
const WIDEST_WAVE: u32 = 64;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    for function in kernel.functions.values_mut() {
        schedule(function, kernel.block, abilities.wave_lanes);
    }
    Ok(())
}

/// Instructions of one class pair up with each other, wherever they stand.
fn class(op: Op, wave_lanes: u32) -> Option<Op> {
    match op {
        Op::Collective(Collective::Converge) => None,
        Op::Collective(_) => Some(op),
        // Two warps of one wave may come to different barriers even if each is aligned.
        Op::Rendezvous(kind) if !kind.aligned || wave_lanes > 32 => Some(Op::Barrier),
        _ => None,
    }
}

fn schedule(function: &mut Function, block: Option<[u32; 3]>, wave_lanes: u32) {
    let sites = function
        .insts()
        .filter(|(_, inst)| class(inst.op, wave_lanes).is_some())
        .count();
    let is_whole_block = wave_lanes > WIDEST_WAVE;
    if sites + usize::from(is_whole_block) < 2 && !function.contains(waiting::may_wait) {
        return;
    }
    reducible::run(function);
    let cfg = reachable(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let waiting = waiting::find(function, &cfg, &dominators, &loops);
    let of_warp = lanes::uniformity(function, &loops, block, 32);
    let of_wave = (wave_lanes > 32).then(|| lanes::uniformity(function, &loops, block, wave_lanes));
    let of_wave = of_wave.as_ref().unwrap_or(&of_warp);

    let branches = || {
        let divergent = of_wave.divergent_branches();
        divergent.filter(|&branch| !only_ends_lanes(function, &loops, branch))
    };
    let parted = parted_blocks(function, &loops, branches());
    let mut troubled: FxHashSet<Value> = FxHashSet::default();
    let in_block = |block: Block| {
        function[block]
            .insts
            .iter()
            .filter_map(|&value| Some((value, class(function[value].op, wave_lanes)?)))
    };
    let sites = loops.select(in_block);
    let mut counting = is_whole_block.then(|| Counting::new(function, &cfg, &loops));
    let mut partings = Partings::new(function, &loops);
    // Lanes only meet through different sites if one of them is run by some lanes alone.
    let has_parted_site = parted
        .keys()
        .any(|block| parted[block] && in_block(block).next().is_some());
    for branch in branches().filter(|_| has_parted_site || is_whole_block) {
        let mut found = partings.of(function, &loops, branch);
        if let Some(counting) = &mut counting {
            counting.add(branch, &found);
        }
        found
            .apart
            .retain(|(span, _)| !sites.within(span.clone()).is_empty());
        if found
            .apart
            .iter()
            .all(|(_, path)| *path == found.apart[0].1)
        {
            continue;
        }
        let mut paths: FxHashMap<Op, Vec<(Value, u32)>> = FxHashMap::default();
        for (span, path) in found.apart {
            for &(site, class) in sites
                .within(span)
                .iter()
                .filter(|(_, class)| *class == Op::Barrier || of_warp.is_divergent(branch))
            {
                paths.entry(class).or_default().push((site, path));
            }
        }
        let split = paths
            .values()
            .filter(|sites| sites.iter().any(|(_, path)| *path != sites[0].1));
        troubled.extend(split.flatten().map(|(site, _)| site));
    }
    troubled.extend(counting.into_iter().flat_map(Counting::troubled));

    for header in waiting {
        let has_barrier = |&block: &Block| {
            function[block]
                .insts
                .iter()
                .any(|&value| matches!(function[value].op, Op::Rendezvous(_)))
        };
        let starves_lanes = parted[header] && !loops.blocks(header).iter().any(has_barrier);
        let latch = add_latch(
            function,
            header,
            cfg.predecessors(header)
                .iter()
                .copied()
                .filter(|&from| loops.contains(header, from)),
        );
        let pause = function.add_value(Op::Yield, Type::Void, &[]);
        function[latch].insts.push(pause);
        troubled.extend(starves_lanes.then_some(pause));
    }
    if !troubled.is_empty() {
        dispatcher::build(function, &troubled);
        simplify(function);
    }
}

/// Makes all the edges that close a loop go through one new block.
fn add_latch(
    function: &mut Function,
    header: Block,
    closers: impl Iterator<Item = Block>,
) -> Block {
    let latch = function.add_block();
    let args = function[header]
        .params
        .clone()
        .into_iter()
        .map(|param| function.add_parameter(latch, function[param].ty))
        .collect();
    function[latch].end = ptx_ir::End::jump(ptx_ir::Edge {
        target: header,
        args,
    });
    for from in closers {
        function[from]
            .end
            .edges
            .iter_mut()
            .filter(|edge| edge.target == header)
            .for_each(|edge| edge.target = latch);
    }
    latch
}
