//! Replaces what the target lacks by its portable form. It leaves no `Collective` or `Rendezvous`.

mod arithmetic;
mod atomics;
mod barrier;
mod matrix;
mod warp;

pub use atomics::{atomic_loop, combined};
pub use barrier::{add_zeroed, named_barriers};
pub use matrix::{floats, multiply, narrow_sums, saturated};
pub use warp::matches;

use crate::rewrite::rewrite_products;
use crate::{Abilities, rewrite, simplify};
use ptx_abi::CompileError;
use ptx_ir::{Combine, Kernel, Op, Rounding, Type};

fn is_optional(op: Op) -> bool {
    match op {
        Op::Float(_, rounding) => rounding != Rounding::Nearest,
        _ => matches!(
            op,
            Op::Approximate(_)
                | Op::Half(_)
                | Op::Saturate
                | Op::PermuteBytes
                | Op::DotBytes(..)
                | Op::Matrix(_)
                | Op::Sleep
                | Op::Atomic(Combine::AddPair(_), _)
        ),
    }
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    barrier::whole_block_barriers(kernel);
    let lacks = |old: ptx_ir::Expr<'_>| !(abilities.is_native)(&old.builder.inst(old.value));
    for function in kernel.functions.values_mut() {
        rewrite_products(function, |old, product, args| {
            lacks(old).then(|| multiply(product, args))
        });
        // A zero divisor traps on a CPU, and elsewhere lets an optimiser assume that there is none.
        let traps = |op| matches!(op, Op::Div(_) | Op::Rem(_));
        rewrite(
            function,
            |op| is_optional(op) || traps(op) || matches!(op, Op::Collective(_)),
            |old, args| match old.op() {
                Op::Collective(collective) => Some(warp::expand(collective, args)),
                op if traps(op) => arithmetic::divide_safely(op, args[0], args[1]),
                Op::Sleep => lacks(old).then(|| old.builder.undefined(Type::Void)),
                Op::Atomic(combine, access) => {
                    lacks(old).then(|| atomic_loop(combine, access, args[0], args[1]))
                }
                op if lacks(old) || arithmetic::is_small_step(op, args) => {
                    arithmetic::expand(op, args)
                }
                _ => None,
            },
        );
        simplify(function);
    }
    Ok(())
}
