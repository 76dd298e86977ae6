//! Turns reducible control flow into SPIR-V's nested selections and loops.
//!
//! No basic block is duplicated, so lanes reconverge where they did before. An edge that nesting can't
//! express sets a flag, and its target runs under a test of that flag.
//!
//! Vulkan requires every invocation of a workgroup to reach each barrier. Where the hardware enforces that,
//! a barrier in divergent code is not nested at all: all invocations execute it, and the code around it is
//! predicated on flags. A loop with such a barrier (a *masked loop*) repeats until every thread has left
//! it.

mod barriers;
mod nest;
mod repair;

pub use barriers::PartialBarriers;

use crate::prepare::Plan;
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{Block, Builder, EndKind, Function};
use ptx_passes::meetings::Flow;
use rustc_hash::FxHashMap;

/// SPIR-V allows 1023 levels, of which a loop may take several.
const MAX_LOOP_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub enum Construct {
    Selection { merge: Block },
    Loop { merge: Block, latch: Block },
}

pub struct Structure {
    /// The basic blocks in output order. An unreachable one is empty.
    pub order: Vec<Block>,
    /// The constructs, keyed by their header blocks.
    pub constructs: FxHashMap<Block, Construct>,
    /// Whether all threads that synchronise at a barrier execute the same barrier instruction.
    pub meets_in_one_place: bool,
}

pub fn structure(function: &mut Function, plan: &Plan<'_>) -> Result<Structure, CompileError> {
    let exit = normalize(function);
    let flow = Flow::new(function);
    let meetings = PartialBarriers::find(function, &flow, plan.shape);
    let meets_in_one_place = meetings.is_none() || plan.device.is_block_in_step();
    let meetings = meetings.filter(|_| plan.device.is_block_in_step());
    let Flow {
        cfg,
        dominators,
        loops,
    } = flow;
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
        may_continue: !plan.device.0.continues_slowly,
    };
    let nested = Builder::edit(function, |b| {
        let nester = nest::Nester::new(b, shape);
        if plan.scratch.counts
            || meetings
                .as_ref()
                .is_some_and(PartialBarriers::has_masked_loop)
        {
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

/// Makes control flow reducible, with no `Switch` and a single exit block, which it returns.
pub fn normalize(function: &mut Function) -> Block {
    ptx_passes::make_reducible(function);
    let ends = |kind| matches!(kind, EndKind::Return | EndKind::Abort(_));
    let exit = ptx_passes::join_ends(function, ends);
    ptx_passes::split_switches(function);
    ptx_passes::restore_ssa(function);
    exit
}
