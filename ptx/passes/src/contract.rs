//! Fuses a product into the sums that use it, where PTX allows that, as NVIDIA's assembler does.
//! Deciding it here gives every device the same answers. It leaves no `Fusable`.

use crate::rewrite::reachable;
use crate::{dead_code, rewrite};
use ptx_ir::{Arithmetic, Function, Op, Rounding, Table, Value};
use rustc_hash::FxHashMap;

/// The product behind a value, and whether it is negated on the way.
fn product(function: &Function, mut value: Value) -> Option<(Value, bool)> {
    let mut negated = false;
    loop {
        match function[value].op {
            Op::Fusable(Arithmetic::Mul) => return Some((value, negated)),
            Op::Negate => negated = !negated,
            Op::Flush => {}
            _ => return None,
        }
        value = function[value].args[0];
    }
}

fn is_sum(op: Op) -> bool {
    matches!(op, Op::Fusable(Arithmetic::Add | Arithmetic::Sub))
}

pub fn run(function: &mut Function) {
    reachable(function);
    // A product that has to be computed anyway is not computed again in each sum.
    let mut needed = Table::filled(function.values.len(), false);
    let others = function
        .insts()
        .filter(|(_, inst)| !is_sum(inst.op) && !matches!(inst.op, Op::Negate | Op::Flush));
    let passed = function.blocks.values().flat_map(|block| block.end.uses());
    for value in others
        .flat_map(|(_, inst)| inst.args.iter().copied())
        .chain(passed)
    {
        product(function, value)
            .into_iter()
            .for_each(|(product, _)| needed[product] = true);
    }
    let choose = |args: &[Value]| {
        (0..2).find_map(|side| {
            product(function, args[side])
                .filter(|&(product, _)| !needed[product])
                .map(|found| (side, found))
        })
    };
    let sums = function.insts().filter(|(_, inst)| is_sum(inst.op));
    let fused: FxHashMap<Value, _> = sums
        .filter_map(|(value, inst)| Some((value, choose(&inst.args)?)))
        .collect();
    let changed = rewrite(
        function,
        |op| matches!(op, Op::Fusable(_)),
        |old, args| {
            let Op::Fusable(arithmetic) = old.op() else {
                return None;
            };
            let Some(&(side, (product, negated))) = fused.get(&old.value) else {
                return Some(args[0].binary(Op::Float(arithmetic, Rounding::Nearest), args[1]));
            };
            let (product, subtracts) = (old.builder.expr(product), arithmetic == Arithmetic::Sub);
            let factor = if negated != (subtracts && side == 1) {
                -product.arg(0)
            } else {
                product.arg(0)
            };
            Some(factor.fma(
                product.arg(1),
                if subtracts && side == 0 {
                    -args[1]
                } else {
                    args[1 - side]
                },
            ))
        },
    );
    if changed {
        dead_code::sweep(function);
    }
}
