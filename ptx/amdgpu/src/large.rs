//! Keeps LLVM's time near linear on large kernels.

use ptx_ir::{Builder, Function, Kernel, Op};

/// LLVM schedules a kernel that is short of registers twice more, in quadratic time. Beyond this many
/// instructions it spills anyway.
const MOST_TO_RESCHEDULE: usize = 20_000;
/// Strength reduction and hoisting are quadratic in the uses of one value, which are many in such a function.
const MANY_BLOCKS: usize = 1000;
/// Scheduling and sinking are quadratic in a block's length. One of twice this length is cut into such pieces.
const PIECE: usize = 3000;

/// LLVM keeps its options from one kernel to the next, so each is always given.
pub fn options(kernels: &[Kernel]) -> Vec<String> {
    let any = |holds: fn(&Function) -> bool| {
        (kernels.iter().flat_map(|it| it.functions.values())).any(holds)
    };
    let is_huge = any(|it| it.insts().count() > MOST_TO_RESCHEDULE);
    let is_branchy =
        any(|it| it.blocks.values().filter(|it| !it.insts.is_empty()).count() > MANY_BLOCKS);
    vec![
        "-enable-misched=true".into(),
        format!("-amdgpu-disable-unclustered-high-rp-reschedule={is_huge}"),
        format!("-amdgpu-disable-clustered-low-occupancy-reschedule={is_huge}"),
        format!("-amdgpu-scalar-ir-passes={}", !is_branchy),
        format!("-disable-machine-licm={is_branchy}"),
    ]
}

/// Between the pieces comes a branch that is never taken, and that LLVM can't remove.
pub fn cut_long_blocks(function: &mut Function) {
    for block in function.blocks.keys() {
        let length = function[block].insts.len();
        if length < 2 * PIECE {
            continue;
        }
        for at in (1..length / PIECE).rev().map(|piece| piece * PIECE) {
            let rest = function.split_block(block, at);
            Builder::edit(function, |b| {
                b.switch_to(block);
                let never = !b.i32(0).unary(Op::Opaque).equals(b.i32(0));
                b.when(never, || b.effect(Op::HoldLoads, &[]));
                b.jump(rest);
            });
        }
    }
}
