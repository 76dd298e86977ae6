//! Turns each `cp.async` into loads and stores, and leaves no [`Op::Copy`].
//!
//! Where the target overlaps copies, [`loads`] issues the load early and [`stores`] puts the store off until
//! a wait needs it, which hides the load's latency. Meanwhile the data is held in registers.

mod loads;
mod stores;

use crate::meetings::Shape;
use crate::{Abilities, rewrite, simplify};
use ptx_abi::CompileError;
use ptx_ir::{Access, CopyStep, Expr, Kernel, Op, Space, Type};

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let shape = Shape::of(kernel);
    for (id, function) in kernel.functions.iter_mut() {
        if !function.contains(is_step) {
            continue;
        }
        if abilities.overlaps_copies && id == Kernel::MAIN {
            loads::move_up(function, shape);
        }
        loads::expand(function);
        if abilities.overlaps_copies {
            stores::put_off(function, id);
        }
        rewrite(function, is_step, |old, args| {
            if old.op() == Op::Copy(CopyStep::End) {
                store(args[1], &args[2..], abilities.checks.racecheck);
            }
            Some(old.builder.undefined(Type::Void))
        });
        simplify(function);
    }
    Ok(())
}

fn is_step(op: Op) -> bool {
    matches!(op, Op::Copy(_))
}

/// The access to one of `count` aligned words, and its offset.
fn word(space: Space, index: usize, count: usize) -> (Access, u32) {
    let access = Access {
        align: 4 << (index | count).trailing_zeros(),
        ..Access::plain(space, Type::I32)
    };
    (access, 4 * index as u32)
}

/// Only the checker has a use for the mark `is_async` on a store.
fn store<'a>(address: Expr<'a>, words: &[Expr<'a>], is_async: bool) {
    for (index, &value) in words.iter().enumerate() {
        let (access, offset) = word(Space::Shared, index, words.len());
        let access = Access { is_async, ..access };
        (address.builder).effect(Op::Store(access), &[address + offset, value]);
    }
}
