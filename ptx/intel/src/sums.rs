//! Keeps the zeros of a loop that is skipped from taking registers while it runs.
//!
//! After a loop of matrix products, each sum merges with the zero that it started as. Intel's compiler sets those
//! zeros before the loop, in registers of their own, and so spills. Here they become undefined instead, and a
//! mask clears the sums after the merge.

use crate::legalise::opaque_zero;
use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Block, Builder, Function, Op, Type, Value};

fn is_sum(function: &Function, value: Value) -> bool {
    match (function[value].op, &function[value].args[..]) {
        (Op::Bitcast, &[bits]) => is_sum(function, bits),
        (Op::Result(_), &[product]) => matches!(function[product].op, Op::Tile(_)),
        _ => false,
    }
}

/// What one basic block passes to another.
fn passed(function: &mut Function, from: Block, to: Block) -> &mut Vec<Value> {
    let mut edges = function[from].end.edges.iter_mut();
    &mut edges
        .find(|edge| edge.target == to)
        .expect("it is a predecessor")
        .args
}

pub fn mask_skipped(function: &mut Function) {
    if !function.contains(|op| matches!(op, Op::Tile(_))) {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    for &merge in cfg.order() {
        let enters_once = |from: Block| {
            let edges = function[from].end.edges.iter();
            edges.filter(|edge| edge.target == merge).count() == 1
                && !dominators.dominates(merge, from)
        };
        if let &[one, other] = cfg.predecessors(merge)
            && enters_once(one)
            && enters_once(other)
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
    let rest = std::mem::take(&mut function[merge].insts);
    Builder::edit(function, |b| {
        for (from, bits) in [(skipping, 0), (looping, u32::MAX)] {
            b.switch_to(from);
            let hidden = opaque_zero(b) ^ bits;
            passed(&mut b.function_mut(), from, merge).push(hidden.value);
        }
        b.switch_to(merge);
        for place in places {
            let old = b.function()[merge].params[place];
            let ty = b.function()[old].ty;
            let [new, undefined] =
                [Op::Parameter, Op::Undefined].map(|op| b.function_mut().add_value(op, ty, &[]));
            passed(&mut b.function_mut(), skipping, merge)[place] = undefined;
            let masked = b.expr(new).bits() & b.expr(mask);
            // The old parameter becomes an instruction, so that its uses stay.
            let mut function = b.function_mut();
            function[merge].params[place] = new;
            function[old].op = Op::Bitcast;
            function[old].args = [masked.value][..].into();
            function[merge].insts.push(old);
        }
    });
    function[merge].insts.extend(rest);
}
