//! Gives each running warp an `%smid` and a `%warpid`.
//!
//! Programs index scratch memory by the pair, so it must be unique among all running warps, across kernels.
//! If a kernel reads both, each thread block claims consecutive warp slots in a bitmap with one word for
//! each multiprocessor, and its last thread releases them. Other kernels need no claim.

use crate::rewrite::{at_start, rewrite};
use crate::{join_ends, simplify};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{
    Access, Builder, Combine, EndKind, Expr, Kernel, Layout, Op, Order, Rendezvous, Scope,
    SharedId, Space, Type,
};

// The block's claim, in shared memory.
const MULTIPROCESSOR: u32 = 0;
const FIRST_SLOT: u32 = 4;
const THREADS_LEFT: u32 = 8;
const CLAIM: Layout = Layout { size: 12, align: 4 };

pub fn run(kernel: &mut Kernel) -> Result<(), CompileError> {
    let reads = |wanted| (kernel.functions.values()).any(|it| it.contains(|op| op == wanted));
    let needs_claim = reads(Op::Multiprocessor) && reads(Op::WarpSlot);
    let claim = needs_claim.then(|| kernel.shared.push(CLAIM));
    for function in kernel.functions.values_mut() {
        let wanted = |op| matches!(op, Op::Multiprocessor | Op::WarpSlot);
        rewrite(function, wanted, |old, _| {
            let (b, warp) = (old.builder, old.builder.linear_thread() >> 5);
            Some(match (old.op(), claim) {
                (Op::WarpSlot, None) => warp,
                (Op::WarpSlot, Some(claim)) => read(b, claim, FIRST_SLOT) + warp,
                (_, None) => home(b),
                (_, Some(claim)) => read(b, claim, MULTIPROCESSOR),
            })
        });
    }
    let Some(claim) = claim else { return Ok(()) };
    let main = &mut kernel.functions[Kernel::MAIN];
    let exit = join_ends(main, |kind| kind == EndKind::Return);
    Builder::edit(main, |b| {
        let end = std::mem::take(&mut b.function_mut()[exit].end);
        b.switch_to(exit);
        give_back(b, claim);
        b.end(end);
    });
    at_start(main, |b| {
        b.when(b.linear_thread().equals(0), || take(b, claim));
        let (wait, count) = (true, false);
        let operands = [b.i32(0), b.i32(0), b.bool(false)];
        b.op(
            Op::Rendezvous(Rendezvous { wait, count }),
            Type::I32,
            &operands,
        );
    });
    simplify(main);
    crate::scratch::mark(kernel, claim);
    Ok(())
}

fn field(b: &Builder, claim: SharedId, offset: u32) -> Expr<'_> {
    b.op(Op::SharedAddress(claim), Type::I32, &[]) + offset
}

fn read(b: &Builder, claim: SharedId, offset: u32) -> Expr<'_> {
    b.load(Space::Shared, Type::I32, field(b, claim, offset))
}

/// The block's preferred multiprocessor, assigned round-robin.
fn home(b: &Builder) -> Expr<'_> {
    b.linear_block() % b.hidden(Hidden::Multiprocessors).low()
}

fn warps(b: &Builder) -> Expr<'_> {
    (b.block_threads() + 31) >> 5
}

/// The address of a multiprocessor's word, and the block's bits in it.
fn slots<'a>(multiprocessor: Expr<'a>, first: Expr<'a>) -> [Expr<'a>; 2] {
    let b = first.builder;
    let run = (b.i64(1) << warps(b).to(Type::I64)) - 1;
    let word = b.hidden(Hidden::WarpSlots) + (multiprocessor << 3).to(Type::I64);
    [word, run << first.to(Type::I64)]
}

fn update(combine: Combine, order: Order) -> Op {
    let access = Access::ordered(Space::Global, Type::I64, order, Scope::Device);
    let may_poll = true;
    Op::Atomic(combine, Access { may_poll, ..access })
}

/// Claims slots for the block: it tries each range of each multiprocessor until one is free.
fn take(b: &Builder, claim: SharedId) {
    let (multiprocessor, first) = (b.variable(home(b)), b.variable(b.i32(0)));
    b.repeat(|| {
        let (at, slot) = (b.get(multiprocessor), b.get(first));
        let [word, bits] = slots(at, slot);
        let before = word.binary(update(Combine::Or, Order::Acquire), bits);
        b.when(before.has_bits(bits), || {
            word.binary(update(Combine::And, Order::Relaxed), before | !bits);
            let next = slot + warps(b);
            let is_past = (next + warps(b)).above(b.hidden(Hidden::WarpsPerMultiprocessor).low());
            b.set(first, next.unless(is_past, 0));
            let count = b.hidden(Hidden::Multiprocessors).low();
            b.set(multiprocessor, (at + is_past.to(Type::I32)) % count);
        });
        before.has_bits(bits)
    });
    let values = [b.get(multiprocessor), b.get(first), b.block_threads()];
    for (offset, value) in [MULTIPROCESSOR, FIRST_SLOT, THREADS_LEFT]
        .into_iter()
        .zip(values)
    {
        b.store(Space::Shared, field(b, claim, offset), value);
    }
}

fn give_back(b: &Builder, claim: SharedId) {
    let access = Access::ordered(
        Space::Shared,
        Type::I32,
        Order::AcquireRelease,
        Scope::Block,
    );
    let before = field(b, claim, THREADS_LEFT).binary(Op::Atomic(Combine::Add, access), -1);
    b.when(before.equals(1), || {
        let [word, bits] = slots(read(b, claim, MULTIPROCESSOR), read(b, claim, FIRST_SLOT));
        word.binary(update(Combine::And, Order::Release), !bits);
    });
}
