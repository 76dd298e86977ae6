//! Makes the device's clock count from 1970, as `%globaltimer` does, keeps a short one from wrapping, and
//! stands in for a missing one.

use crate::rewrite::{at_start, rewrite};
use crate::{Abilities, Clock, ssa};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{
    Access, Builder, Combine, Expr, Function, Kernel, Op, Order, Scope, Sign, Space, Type,
};

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    for function in kernel.functions.values_mut() {
        match abilities.clock {
            Clock::Short => unwrap(function),
            Clock::Nanoseconds => add_epoch(function),
            Clock::Missing { has_cycles } => count(function, has_cycles),
            Clock::Ticks => {
                add_epoch(function);
                scale_ticks(function);
            }
        }
        ssa::construct(function);
    }
    Ok(())
}

/// Converts ticks to nanoseconds. `Op::Clock` counts cycles of a nominal 2 GHz from the same ticks.
fn scale_ticks(function: &mut Function) {
    rewrite(
        function,
        |op| matches!(op, Op::Clock | Op::Time),
        |old, _| {
            let b = old.builder;
            let units = b.op(Op::Time, Type::I64, &[]) * b.hidden(Hidden::TickLength);
            Some(units >> (Hidden::TICK_UNITS.ilog2() - u32::from(old.op() == Op::Clock)))
        },
    );
}

fn relaxed() -> Access {
    Access::ordered(Space::Global, Type::I64, Order::Relaxed, Scope::Device)
}

/// The address of the device's `Hidden::ClockState` word, and its current value.
fn state(b: &Builder) -> (Expr<'_>, Expr<'_>) {
    let word = b.hidden(Hidden::ClockState);
    (word, word.unary(Op::Load(relaxed())))
}

/// Adds the offset between the device's clock and the host's. The first thread to need it publishes it, so
/// that all later threads and launches agree.
fn add_epoch(function: &mut Function) {
    if !function.contains(|op| op == Op::Time) {
        return;
    }
    let offset = function.variables.push(Type::I64);
    rewrite(
        function,
        |op| op == Op::Time,
        |old, _| Some(old.builder.op(Op::Time, Type::I64, &[]) + old.builder.get(offset)),
    );
    at_start(function, |b| {
        let (word, known) = state(b);
        let settle = || {
            let own = (b.hidden(Hidden::LaunchTime) - b.op(Op::Time, Type::I64, &[])) | 1;
            let earlier = word.ternary(Op::CompareSwap(relaxed()), 0, own);
            earlier.unless(earlier.equals(0), own)
        };
        b.set(offset, b.choose(known.equals(0), settle, || known));
    });
}

/// Extends a clock that has only the low 32 bits of the host's. The high bits come from the latest time
/// known to have passed: the launch time, or the latest reading by any thread.
fn unwrap(function: &mut Function) {
    rewrite(
        function,
        |op| matches!(op, Op::Clock | Op::Time),
        |old, _| {
            let b = old.builder;
            let (word, last) = state(b);
            let past = last.max(b.hidden(Hidden::LaunchTime), Sign::Unsigned);
            let now = past + (b.op(Op::Time, Type::I64, &[]) - past).low().to(Type::I64);
            word.binary(Op::Atomic(Combine::Max(Sign::Unsigned), relaxed()), now);
            Some(now)
        },
    );
}

/// Makes time of the readings themselves: each is a step past the launch and past the latest reading by any thread.
/// The step is shorter than a GPU takes for those accesses, so a wait for a time lasts at least that long.
fn count(function: &mut Function, has_cycles: bool) {
    const STEP_NANOSECONDS: u32 = 128;
    rewrite(
        function,
        |op| op == Op::Time || op == Op::Clock && !has_cycles,
        |old, _| {
            let (word, last) = state(old.builder);
            let launched = old.builder.hidden(Hidden::LaunchTime);
            let now = last.max(launched, Sign::Unsigned) + STEP_NANOSECONDS;
            word.binary(Op::Atomic(Combine::Max(Sign::Unsigned), relaxed()), now);
            Some(now)
        },
    );
}
