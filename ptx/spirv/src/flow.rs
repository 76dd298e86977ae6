//! Turns reducible control flow into SPIR-V's nested selections and loops.
//!
//! No block is copied, so lanes meet where they met before. An edge that nesting can't express sets
//! a flag, and its target runs under a test of that flag.
//!
//! Vulkan wants every invocation of a workgroup at each barrier. Where the hardware insists, a
//! barrier that only some threads may reach is not nested at all: all invocations pass it, and the
//! code around it runs under flags. A loop with such a barrier goes on until no thread is left in it.

mod meetings;
mod nest;
mod repair;

pub use meetings::Meetings;

use crate::prepare::Plan;
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{Block, Builder, Edge, End, EndKind, Expr, Function};
use rustc_hash::FxHashMap;

/// SPIR-V allows 1023 levels, of which a loop may take several.
const MAX_LOOP_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub enum Construct {
    Selection { merge: Block },
    Loop { merge: Block, latch: Block },
}

pub struct Structure {
    /// The blocks to write. One that nothing reaches is empty.
    pub order: Vec<Block>,
    /// By their headers.
    pub constructs: FxHashMap<Block, Construct>,
    /// Whether all threads that meet at a barrier come through the same instruction.
    pub meets_in_one_place: bool,
}

pub fn structure(function: &mut Function, plan: &Plan<'_>) -> Result<Structure, CompileError> {
    let exit = normalize(function);
    let meetings = Meetings::find(function);
    let meets_in_one_place = meetings.is_none() || plan.device.is_block_in_step();
    let meetings = meetings.filter(|_| plan.device.is_block_in_step());
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let is_too_deep = |&block: &Block| loops.enclosing(block).nth(MAX_LOOP_DEPTH).is_some();
    if cfg.order().iter().any(is_too_deep) {
        let message = format!("its loops are nested more than {MAX_LOOP_DEPTH} deep");
        return Err(CompileError::new(ErrorKind::Limit, message));
    }
    let shape = nest::Shape {
        dominators: &dominators,
        loops: &loops,
        meetings: meetings.as_ref(),
        exit,
    };
    let nested = Builder::edit(function, |b| {
        let nester = nest::Nester::new(b, shape);
        if plan.scratch.counts || meetings.as_ref().is_some_and(Meetings::has_masked_loop) {
            plan.scratch.clear_counters(b);
        }
        nester.run()
    });
    repair::run(function, &nested, &loops);
    ptx_passes::restore_ssa(function);
    Ok(Structure {
        order: nested.order,
        constructs: nested.constructs,
        meets_in_one_place,
    })
}

/// Leaves reducible flow with no `Switch`, in which only the block that this gives ends threads.
pub fn normalize(function: &mut Function) -> Block {
    ptx_passes::make_reducible(function);
    let blocks = function.blocks.keys();
    let exit = function.add_block();
    function[exit].end = End::new(EndKind::Return, &[], &[]);
    let ends = |kind| matches!(kind, EndKind::Return | EndKind::Abort(_));
    let is_bare: Vec<bool> = (function.blocks.values())
        .map(|block| ends(block.end.kind) && block.insts.is_empty())
        .collect();
    Builder::edit(function, |b| {
        for block in blocks {
            b.switch_to(block);
            let mut end = std::mem::take(&mut b.function_mut()[block].end);
            for edge in end
                .edges
                .iter_mut()
                .filter(|edge| is_bare[edge.target.0 as usize])
            {
                *edge = exit.into();
            }
            match end.kind {
                EndKind::Switch => bisect(b.expr(end.args[0]), &end.edges, 0),
                kind if ends(kind) => b.jump(exit),
                _ => b.end(end),
            }
        }
    });
    ptx_passes::restore_ssa(function);
    exit
}

/// Takes the edge with this index, where the first has the number `first`.
fn bisect(index: Expr<'_>, edges: &[Edge], first: u32) {
    let b = index.builder;
    if edges.iter().all(|edge| *edge == edges[0]) {
        return b.end(End::jump(edges[0].clone()));
    }
    let (low, high) = edges.split_at(edges.len() / 2);
    let (middle, below, above) = (first + low.len() as u32, b.add_block(), b.add_block());
    b.branch(index.below(middle), below, above);
    b.switch_to(below);
    bisect(index, low, first);
    b.switch_to(above);
    bisect(index, high, middle);
}
