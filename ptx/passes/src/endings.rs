//! Lowers the ways in which a thread ends early: `exit` in a called function, and faults.

use crate::rewrite;
use ptx_abi::services::{self, Fault};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{
    Access, Block, BlockData, Builder, End, EndKind, Expr, Function, Kernel, Op, Order, Scope,
    Space, Table, Type,
};

fn any_end(function: &Function, wanted: impl Fn(EndKind) -> bool) -> bool {
    function.blocks.values().any(|block| wanted(block.end.kind))
}

/// Leaves no `Exit`. If a called function has one, every such function gets a last result that
/// tells its caller to return too.
pub fn remove_exits(kernel: &mut Kernel) -> Result<(), CompileError> {
    let flagged = kernel
        .functions
        .values()
        .skip(1)
        .any(|function| any_end(function, |kind| kind == EndKind::Exit));
    let flags: Vec<usize> = kernel
        .functions
        .values()
        .map(|function| function.results.len())
        .collect();
    for id in kernel.functions.keys() {
        let function = &mut kernel.functions[id];
        rewrite(
            function,
            |op| flagged && matches!(op, Op::Call(_)),
            |call, args| {
                let (b, Op::Call(callee)) = (call.builder, call.op()) else {
                    return None;
                };
                let call = b.effect(call.op(), args);
                b.when(call.result(flags[callee.0 as usize], Type::I1), || {
                    b.leave(End::new(EndKind::Exit, &[], &[]))
                });
                Some(call)
            },
        );
        let results = function.results.clone();
        let has_flag = flagged && id != Kernel::MAIN;
        function.results.extend(has_flag.then_some(Type::I1));
        for block in function.blocks.keys() {
            let exits = function[block].end.kind == EndKind::Exit;
            if exits {
                let unused: Vec<_> = results
                    .iter()
                    .map(|&ty| function.add_value(Op::Undefined, ty, &[]))
                    .collect();
                function[block].end = End::new(EndKind::Return, &unused, &[]);
            }
            if has_flag && function[block].end.kind == EndKind::Return {
                let flag = function.constant(Type::I1, exits.into());
                function[block].end.args.push(flag);
            }
        }
    }
    Ok(())
}

/// Redirects every terminator that `ends` accepts to one new exit block, and returns that block. Analyses
/// then see an early return as ordinary divergence, which reconverges at the exit.
pub fn join_ends(function: &mut Function, ends: impl Fn(EndKind) -> bool) -> Block {
    let is_bare = |data: &BlockData| ends(data.end.kind) && data.insts.is_empty();
    let is_bare: Table<Block, bool> = function.blocks.values().map(is_bare).collect();
    let exit = function.add_block();
    for data in function.blocks.values_mut() {
        let edges = data.end.edges.iter_mut();
        (edges.filter(|edge| is_bare[edge.target])).for_each(|edge| *edge = exit.into());
        if ends(data.end.kind) {
            data.end = End::jump(exit);
        }
    }
    function[exit].end = End::new(EndKind::Return, &[], &[]);
    exit
}

fn status(b: &Builder) -> (Access, Expr<'_>) {
    let field = b.op(Op::Hidden(Hidden::Services), Type::I64, &[]) + services::STATUS as u64;
    (
        Access::ordered(Space::Global, Type::I32, Order::Relaxed, Scope::System),
        b.load(Space::Constant, Type::I64, field),
    )
}

/// Whether a loop may spin on global memory or on the clock, so on something outside its thread block.
fn may_poll(kernel: &Kernel) -> bool {
    let contains = |wanted: fn(Op) -> bool| kernel.functions.values().any(|it| it.contains(wanted));
    let looks_outside = |op: Op| match op.access() {
        Some(access) => access.may_poll && matches!(access.space, Space::Global | Space::Generic),
        None => matches!(
            op,
            Op::Fence(_, Scope::Device | Scope::System) | Op::Clock | Op::Time
        ),
    };
    contains(|op| op == Op::Yield) && contains(looks_outside)
}

/// Stores each fault's code in the context's status word before its `Abort`. Spin loops check that word and
/// abort too, here and in every kernel that polls, since the thread they wait for may be the one that
/// failed.
pub fn report_faults(kernel: &mut Kernel) -> Result<(), CompileError> {
    /// Spin iterations between checks: about a millisecond, and a power of two. The status word is in host
    /// memory, and thousands of spinning warps must not saturate the bus.
    const ROUNDS_PER_LOOK: u32 = 1024;
    let aborts = |function| any_end(function, |kind| matches!(kind, EndKind::Abort(_)));
    kernel.info.may_poll = may_poll(kernel);
    kernel.info.may_fail = kernel.functions.values().any(aborts);
    if !kernel.info.may_fail && !kernel.info.may_poll {
        return Ok(());
    }
    for function in kernel.functions.values_mut() {
        Builder::edit(function, |b| {
            let blocks = b.function().blocks.keys();
            for block in blocks {
                let EndKind::Abort(fault) = b.function()[block].end.kind else {
                    continue;
                };
                b.switch_to(block);
                let (access, address) = status(b);
                b.effect(
                    Op::Store(Access {
                        order: Order::Release,
                        ..access
                    }),
                    &[address, b.i32(fault as u32)],
                );
            }
        });
        if !function.contains(|op| op == Op::Yield) {
            continue;
        }
        let rounds = Builder::edit(function, |b| {
            b.switch_to(Function::ENTRY);
            b.variable(b.i32(0))
        });
        rewrite(
            function,
            |op| op == Op::Yield,
            |old, _| {
                let b = old.builder;
                b.set(rounds, (b.get(rounds) + 1) & (ROUNDS_PER_LOOK - 1));
                let look = || {
                    let (access, address) = status(b);
                    address.convert(Op::Load(access), Type::I32).equals(0)
                };
                let healthy = b.choose(b.get(rounds).equals(0), look, || b.bool(true));
                let healthy = healthy.unary(Op::WaveAll);
                b.when(!healthy, || {
                    b.leave(End::new(EndKind::Abort(Fault::Trap), &[], &[]))
                });
                Some(b.effect(Op::Yield, &[]))
            },
        );
    }
    Ok(())
}
