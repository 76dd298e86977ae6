//! Implements PTX's named and counting barriers with one block-wide barrier and counters in shared memory.

use crate::rewrite::at_start;
use crate::{rewrite, simplify};
use ptx_abi::CompileError;
use ptx_ir::{
    Access, Builder, Collective, Combine, Expr, Function, Inst, Kernel, Layout, Op, Order,
    Rendezvous, Scope, SharedId, Sign, Space, Type,
};

const BARRIERS: u32 = 16;

// A named barrier's 64-bit word, from the low bits up: the warps that have arrived, how many of their
// threads had a true predicate, that count for the previous phase, and the phase number.
const SUM_AT: u32 = 8;
const RESULT_AT: u32 = 20;
const COUNT_BITS: u32 = 12;

fn rendezvous(op: Op) -> Option<Rendezvous> {
    if let Op::Rendezvous(rendezvous) = op {
        Some(rendezvous)
    } else {
        None
    }
}

fn ordered(ty: Type, order: Order) -> Access {
    Access::ordered(Space::Shared, ty, order, Scope::Block)
}

fn address(b: &Builder, array: SharedId) -> Expr<'_> {
    b.op(Op::SharedAddress(array), Type::I32, &[])
}

/// Adds a shared array of 64-bit words that is zeroed before the kernel's own code runs.
pub fn add_zeroed(kernel: &mut Kernel, words: u32) -> SharedId {
    let array = kernel.shared.push(Layout {
        size: 8 * words,
        align: 8,
    });
    at_start(&mut kernel.functions[Kernel::MAIN], |b| {
        b.when(b.linear_thread().equals(0), || {
            (0..words)
                .for_each(|word| b.store(Space::Shared, address(b, array) + 8 * word, b.i64(0)))
        });
        b.effect(Op::Barrier, &[]);
    });
    array
}

fn is_first_lane(b: &Builder) -> Expr<'_> {
    b.lane().equals(b.active_lanes().unary(Op::TrailingZeros))
}

/// Replaces the barriers that only some warps take part in by spin loops, so it must run before `schedule`.
pub fn named_barriers(kernel: &mut Kernel) -> Result<(), CompileError> {
    let all_threads = kernel
        .block
        .map(|block| u64::from(block.iter().product::<u32>().next_multiple_of(32)));
    let sites = || {
        kernel.functions.values().flat_map(|function| {
            function
                .insts()
                .filter_map(move |(_, inst)| Some((function, inst, rendezvous(inst.op)?)))
        })
    };
    let id = |function: &Function, inst: &Inst| function.as_constant(inst.args[0]);
    let split: Vec<Option<u64>> = sites()
        .filter(|(.., kind)| !kind.wait)
        .map(|(function, inst, _)| id(function, inst))
        .collect();
    let is_named = |function: &Function, inst: &Inst| {
        let threads = function.as_constant(inst.args[1]);
        let is_whole = threads == Some(0) || threads.is_some() && threads == all_threads;
        // Assume that a computed id is never 0, the barrier of `__syncthreads`.
        !is_whole
            || split.iter().any(|&other| {
                other == id(function, inst) || other.is_none() && id(function, inst) != Some(0)
            })
    };
    if !sites().any(|(function, inst, _)| is_named(function, inst)) {
        return Ok(());
    }
    let words = add_zeroed(kernel, BARRIERS);
    for function in kernel.functions.values_mut() {
        rewrite(
            function,
            |op| rendezvous(op).is_some(),
            |old, args| {
                let named = is_named(&old.builder.function(), &old.builder.inst(old.value));
                rendezvous(old.op()).filter(|_| named).map(|kind| {
                    meet(
                        kind,
                        address(old.builder, words) + ((args[0] % BARRIERS) << 3),
                        args[1],
                        args[2],
                    )
                })
            },
        );
        simplify(function);
    }
    crate::scratch::mark(kernel, words);
    Ok(())
}

fn meet<'a>(kind: Rendezvous, word: Expr<'a>, threads: Expr<'a>, holds: Expr<'a>) -> Expr<'a> {
    let b = word.builder;
    let warps = (threads.unless(threads.equals(0), b.block_threads()) + 31) >> 5;
    // A warp's lanes may come through different copies of this code, and must count as one arrival.
    let together = |collective, args: &[Expr<'a>]| {
        let args = [&[b.i32(u32::MAX)], args].concat();
        b.op(Op::Collective(collective), Type::I32, &args)
    };
    b.effect(Op::Collective(Collective::Sync), &[b.i32(u32::MAX)]);
    let holding = match kind.count {
        true => together(Collective::Ballot, &[holds]).unary(Op::CountOnes),
        false => b.i32(0),
    };
    let arrival = holding << SUM_AT | 1;
    let (leader, seen) = (
        together(Collective::Ballot, &[b.bool(true)]).unary(Op::TrailingZeros),
        b.variable(b.i64(0)),
    );
    b.when(b.lane().equals(leader), || {
        b.repeat(|| {
            let expected = b.get(seen);
            let arrived = expected + arrival.to(Type::I64);
            let next_phase = (arrived.low().field(SUM_AT, COUNT_BITS, Sign::Unsigned) << RESULT_AT)
                .concat(expected.high() + 1);
            let new = arrived
                .low()
                .field(0, SUM_AT, Sign::Unsigned)
                .below(warps)
                .select(arrived, next_phase);
            b.set(
                seen,
                b.op(
                    Op::CompareSwap(ordered(Type::I64, Order::AcquireRelease)),
                    Type::I64,
                    &[word, expected, new],
                ),
            );
            b.get(seen).differs(expected)
        });
    });
    let phase = together(Collective::Shuffle, &[b.get(seen).high(), leader]);
    if kind.wait {
        b.repeat(|| {
            b.set(
                seen,
                word.convert(
                    Op::Load(Access {
                        may_poll: true,
                        ..ordered(Type::I64, Order::Acquire)
                    }),
                    Type::I64,
                ),
            );
            b.get(seen).high().equals(phase).ballot().differs(0)
        });
    }
    b.get(seen).low() >> RESULT_AT
}

/// Replaces the barriers that are left, which are for the whole block.
pub fn whole_block_barriers(kernel: &mut Kernel) {
    let counts = kernel
        .functions
        .values()
        .any(|function| function.contains(|op| rendezvous(op).is_some_and(|kind| kind.count)));
    let counter = counts.then(|| add_zeroed(kernel, 1));
    for function in kernel.functions.values_mut() {
        rewrite(
            function,
            |op| rendezvous(op).is_some(),
            |old, args| {
                let b = old.builder;
                let Some(counter) =
                    counter.filter(|_| rendezvous(old.op()).is_some_and(|kind| kind.count))
                else {
                    return Some(b.effect(Op::Barrier, &[]));
                };
                let (counter, own) = (address(b, counter), args[2].ballot().unary(Op::CountOnes));
                let add = |amount| {
                    b.when(is_first_lane(b), || {
                        counter.binary(
                            Op::Atomic(Combine::Add, ordered(Type::I32, Order::Relaxed)),
                            amount,
                        )
                    })
                };
                add(own);
                b.effect(Op::Barrier, &[]);
                let total = b.load(Space::Shared, Type::I32, counter);
                b.effect(Op::Barrier, &[]);
                // Additions commute, so the next barrier may start counting before every warp has
                // subtracted its part.
                add(-own);
                Some(total)
            },
        );
    }
}
