//! Drops the `Converge` before matrix instructions, where no store can be waiting for it.
//!
//! On a GPU that runs a warp in lock step, all that it does is to keep a compiler from moving a load of
//! another lane's data up past the store. But it keeps loads from overlapping with products too.

use ptx_ir::{Block, Collective, Function, Op, Table};

const CONVERGE: Op = Op::Collective(Collective::Converge);

/// Whether a store may be unordered after this operation.
fn is_open_after(op: Op, is_open: bool) -> bool {
    match op {
        CONVERGE | Op::Barrier | Op::WarpFence => false,
        Op::Rendezvous(it) => is_open && !it.wait,
        Op::Store(_) | Op::Atomic(..) | Op::CompareSwap(_) | Op::Call(_) => true,
        _ => is_open,
    }
}

/// For a kernel's main function.
pub fn drop_needless(function: &mut Function) {
    let mut starts_open = Table::from(vec![false; function.blocks.len()]);
    let mut work: Vec<Block> = function.blocks.keys().collect();
    while let Some(block) = work.pop() {
        let ops = function[block].insts.iter().map(|&it| function[it].op);
        if ops.fold(starts_open[block], |is_open, op| is_open_after(op, is_open)) {
            let opens = |&next: &Block| !std::mem::replace(&mut starts_open[next], true);
            work.extend(function.successors(block).filter(opens));
        }
    }
    for (block, mut is_open) in starts_open.iter().map(|(block, &it)| (block, it)) {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            let (op, was_open) = (function[value].op, is_open);
            is_open = is_open_after(op, is_open);
            op != CONVERGE || was_open
        });
        function[block].insts = insts;
    }
}
