//! Finds whether barriers have to order more than shared memory.

use ptx_ir::{Function, Op, Order, Space, Table};

/// Whether what follows must see what this wrote to global memory, or saw there.
fn publishes(op: Op) -> bool {
    match op.access() {
        Some(access) => {
            matches!(access.space, Space::Global | Space::Generic)
                && (!matches!(op, Op::Load(_)) || access.order != Order::Plain)
        }
        None => matches!(op, Op::Fence(..) | Op::Call(_)),
    }
}

/// Whether a barrier can follow such an operation.
pub fn barriers_publish(function: &Function) -> bool {
    let mut seen = Table::filled(function.blocks.len(), false);
    let after_first = |(block, data): (_, &ptx_ir::BlockData)| {
        Some((
            block,
            data.insts
                .iter()
                .position(|&value| publishes(function[value].op))?,
        ))
    };
    let mut work: Vec<_> = function.blocks.iter().filter_map(after_first).collect();
    while let Some((block, start)) = work.pop() {
        if function[block].insts[start..]
            .iter()
            .any(|&value| matches!(function[value].op, Op::Barrier | Op::Call(_)))
        {
            return true;
        }
        work.extend(
            function
                .successors(block)
                .filter(|&next| !std::mem::replace(&mut seen[next], true))
                .map(|next| (next, 0)),
        );
    }
    false
}
