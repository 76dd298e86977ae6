//! Keeps the zeros of a loop that is skipped from taking registers while it runs.
//!
//! After a loop of matrix products, each sum merges with the zero that it started as. Intel's compiler sets those
//! zeros before the loop, in registers of their own, and so spills. Here they become undefined instead, and a
//! mask clears the sums after the merge.

use crate::legalise::opaque_zero;
use crate::merges::{passed, replace_parameter, sources};
use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Block, Builder, Function, Op, Type, Value};

fn is_sum(function: &Function, value: Value) -> bool {
    match (function[value].op, &function[value].args[..]) {
        (Op::Bitcast, &[bits]) => is_sum(function, bits),
        (Op::Result(_), &[product]) => matches!(function[product].op, Op::Tile(_)),
        _ => false,
    }
}

pub fn mask_skipped(function: &mut Function) {
    if !function.contains(|op| matches!(op, Op::Tile(_))) {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    for &merge in cfg.order() {
        if let Some([one, other]) = sources(function, &cfg, merge)
            && [one, other]
                .iter()
                .all(|&it| !dominators.dominates(merge, it))
        {
            mask(function, merge, [one, other]);
            mask(function, merge, [other, one]);
        }
    }
}

fn mask(function: &mut Function, merge: Block, [skipping, looping]: [Block; 2]) {
    let [starts, ends] = [skipping, looping].map(|from| passed(function, from, merge).clone());
    let is_masked = |&place: &usize| {
        function.as_constant(starts[place]) == Some(0) && is_sum(function, ends[place])
    };
    let places = Vec::from_iter((0..starts.len()).filter(is_masked));
    if places.is_empty() {
        return;
    }
    let mask = function.add_parameter(merge, Type::I32);
    Builder::edit(function, |b| {
        for (from, bits) in [(skipping, 0), (looping, u32::MAX)] {
            b.switch_to(from);
            let hidden = opaque_zero(b) ^ bits;
            passed(&mut b.function_mut(), from, merge).push(hidden.value);
        }
        for place in places {
            let sum = replace_parameter(b, merge, place, |sum| {
                (sum.bits() & b.expr(mask)).cast(sum.ty())
            });
            let ty = sum.ty();
            let undefined = b.function_mut().add_value(Op::Undefined, ty, &[]);
            passed(&mut b.function_mut(), skipping, merge)[place] = undefined;
        }
    });
}
