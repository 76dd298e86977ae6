//! Finds the code that both warps of a wave always run together.

use crate::reducible;
use crate::rewrite::reachable;
use crate::schedule::uniformity;
use ptx_ir::analysis::{Dominators, Loops, parted_blocks};
use ptx_ir::{EndKind, Function, Value};
use rustc_hash::FxHashSet;

/// The instructions of a kernel's main function at which no lane of the wave is missing.
pub fn run_by_all_lanes(
    function: &mut Function,
    block: Option<[u32; 3]>,
    lanes: u32,
) -> FxHashSet<Value> {
    reducible::run(function);
    let cfg = reachable(function);
    let ends = |&&block: &&_| {
        matches!(
            function.blocks[block].end.kind,
            EndKind::Return | EndKind::Exit
        )
    };
    // With one end, lanes that leave early count as apart from the rest until they get there.
    if cfg.order().iter().filter(ends).count() > 1
        || block.is_none_or(|block| block.iter().product::<u32>() % lanes != 0)
    {
        return FxHashSet::default();
    }
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let uniformity = uniformity(function, &loops, block, lanes);
    let is_apart = parted_blocks(function, &loops, uniformity.divergent_branches());
    let together = cfg.order().iter().filter(|&&block| !is_apart[block]);
    together
        .flat_map(|&block| &function[block].insts)
        .copied()
        .collect()
}
