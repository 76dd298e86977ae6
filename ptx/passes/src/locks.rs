//! Does atomic operations of 64 bits under a lock, where the target has only those of 32.
//!
//! The address picks one of several locks. Loads take none, since an aligned one doesn't tear.

use crate::expand::{add_zeroed, combined};
use crate::{Abilities, WideAtomics, rewrite, simplify, split_generic_accesses};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{Access, Combine, Expr, Function, Inst, Kernel, Op, Order, Scope, Space, Type, Value};

const SHARED_LOCKS: u32 = 32;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let lacks = |space| match abilities.wide_atomics {
        WideAtomics::Everywhere => false,
        WideAtomics::InGlobalMemory => matches!(space, Space::Shared | Space::Generic),
        WideAtomics::Nowhere => matches!(space, Space::Shared | Space::Generic | Space::Global),
    };
    let changes = |kernel: &Kernel, space| {
        let mut all = (kernel.functions.values()).flat_map(|function| {
            let insts = function
                .insts()
                .filter(|it| !matches!(it.1.op, Op::Store(_)));
            insts.filter_map(|(_, inst)| wide_write(function, inst))
        });
        lacks(space) && all.any(|access| access.space == space)
    };
    if changes(kernel, Space::Generic) {
        split_generic_accesses(kernel);
    }
    if lacks(Space::Shared) && kernel.functions.len() == 1 {
        split_wide_counters(&mut kernel.functions[Kernel::MAIN]);
    }
    let shared = changes(kernel, Space::Shared).then(|| add_zeroed(kernel, SHARED_LOCKS / 2));
    // A store may meet another kernel's operation in global memory, so it always takes the lock there.
    let is_locked = |space| match space {
        Space::Shared => shared.is_some(),
        space => space == Space::Global && lacks(space),
    };
    for function in kernel.functions.values_mut() {
        let wanted = |op: Op| {
            op.access()
                .is_some_and(|it| is_locked(it.space) && is_atomic(it))
        };
        let has_changed = rewrite(function, wanted, |old, args| {
            let b = old.builder;
            let access = wide_write(&b.function(), &b.inst(old.value))?;
            let number = args[0].to(Type::I32) >> 3;
            let lock = match shared.filter(|_| access.space == Space::Shared) {
                Some(locks) => {
                    b.op(Op::SharedAddress(locks), Type::I32, &[]) + ((number % SHARED_LOCKS) << 2)
                }
                None => b.hidden(Hidden::Locks) + ((number % Hidden::LOCKS) << 2).to(Type::I64),
            };
            Some(under(lock, old.op(), access, args))
        });
        if has_changed {
            simplify(function);
        }
    }
    if let Some(locks) = shared {
        crate::scratch::mark(kernel, locks);
    }
    Ok(())
}

fn is_atomic(access: Access) -> bool {
    !matches!(access.order, Order::Plain | Order::Volatile)
}

fn wide_write(function: &Function, inst: &Inst) -> Option<Access> {
    let access = inst.op.access().filter(|&it| is_atomic(it))?;
    (function[*inst.args.get(1)?].ty.bytes() == 8).then_some(access)
}

/// Gives the old value. The lane that has the lock gives it up within the loop, since the others of its warp
/// would never let it run on after the loop.
fn under<'a>(lock: Expr<'a>, op: Op, access: Access, args: &[Expr<'a>]) -> Expr<'a> {
    let (b, address, ty) = (lock.builder, args[0], args[1].ty());
    let scope = match access.space {
        Space::Shared => Scope::Block,
        _ => Scope::Device,
    };
    let swap = |order, word: u32| {
        let access = Access::ordered(access.space, Type::I32, order, scope);
        b.op(
            Op::Atomic(Combine::Exchange, access),
            Type::I32,
            &[lock, b.i32(word)],
        )
    };
    let data = Access {
        order: Order::Relaxed,
        may_poll: false,
        scope,
        ..access
    };
    let fence = |orders: [Order; 3], order| {
        if orders.contains(&access.order) {
            b.effect(Op::Fence(order, access.scope), &[]);
        }
    };
    fence(
        [Order::Release, Order::AcquireRelease, Order::Sequential],
        Order::Release,
    );
    let (before, is_done) = (b.add_variable(ty), b.add_variable(Type::I32));
    let read = || {
        let old = address.convert(Op::Load(data), ty);
        b.set(before, old);
        let new = match op {
            Op::Atomic(combine, _) => combined(combine, old, args[1]),
            Op::CompareSwap(_) => old.equals(args[1]).select(args[2], old),
            _ => args[1],
        };
        (old, new)
    };
    b.repeat(|| {
        // An operation that changes nothing, as most minima and maxima do, is only a load.
        let (old, new) = read();
        let changes = old.bits().differs(new.bits());
        b.set(is_done, (!changes).to(Type::I32));
        b.when(changes, || {
            b.when(swap(Order::AcquireRelease, 1).equals(0), || {
                b.effect(Op::Store(data), &[address, read().1]);
                // No compiler knows that this is 1, so none moves the work out of the loop.
                b.set(is_done, swap(Order::AcquireRelease, 0));
            })
        });
        b.get(is_done).equals(0)
    });
    fence(
        [Order::Acquire, Order::AcquireRelease, Order::Sequential],
        Order::Acquire,
    );
    match op {
        Op::Store(_) => b.undefined(Type::Void),
        _ => b.get(before),
    }
}

/// NVIDIA's GPUs do a 64-bit atomic sum in shared memory as a loop around a compare-and-swap, and many others lack it. If no
/// thread can see a sum in progress, as in a histogram, its halves can be added one after the other.
pub fn split_wide_counters(function: &mut Function) {
    let is_wide = |inst: &Inst| {
        let ty = inst.args.get(1).map_or(inst.ty, |&it| function[it].ty);
        let is_ordered = |it: Access| it.space == Space::Shared && it.order != Order::Plain;
        inst.op.access().is_some_and(is_ordered) && ty.bytes() > 4
    };
    let wide = Vec::from_iter(function.insts().filter(|(_, inst)| is_wide(inst)));
    if wide.is_empty() {
        return;
    }
    let uses = function.use_counts();
    let only_counts = |&(value, inst): &(Value, &Inst)| {
        let is_sum = matches!(inst.op, Op::Atomic(Combine::Add, it) if it.order == Order::Relaxed);
        is_sum && inst.ty == Type::I64 && uses[value] == 0
    };
    if !wide.iter().all(only_counts) {
        return;
    }
    let is_shared_sum =
        |op| matches!(op, Op::Atomic(Combine::Add, it) if it.space == Space::Shared);
    rewrite(function, is_shared_sum, |old, args| {
        let (b, mut op, &[address, term]) = (old.builder, old.op(), args) else {
            return None;
        };
        op.access_mut().filter(|_| old.ty() == Type::I64)?.align = 4;
        let before = b.op(op, Type::I32, &[address, term.low()]);
        let high = term.high() + (before + term.low()).below(before).to(Type::I32);
        b.when(high.differs(0), || {
            b.op(op, Type::I32, &[address + 4, high])
        });
        Some(b.undefined(Type::I64))
    });
}
