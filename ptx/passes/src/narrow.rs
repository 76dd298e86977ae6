//! Computes shared and local addresses in 32 bits, where PTX holds them in 64.

use crate::dead_code::sources;
use crate::rewrite::{reachable, rebuild};
use crate::simplify;
use ptx_ir::analysis::Dominators;
use ptx_ir::{Builder, CopyStep, Expr, Function, Op, Table, Type, Value};
use rustc_hash::FxHashMap;

/// The 64-bit values whose low half is all that an address needs, and can be computed in 32 bits.
fn demanded(function: &Function) -> Table<Value, bool> {
    let sources = sources(function);
    let [mut seen, mut demanded] =
        [(); 2].map(|()| Table::from(vec![false; function.values.len()]));
    let accesses = function.insts().filter(|(_, inst)| {
        inst.op
            .access()
            .is_some_and(|access| access.space.address_type() == Type::I32)
    });
    let copies = (function.insts()).filter(|(_, inst)| inst.op == Op::Copy(CopyStep::End));
    let mut work: Vec<Value> = accesses.map(|(_, inst)| inst.args[0]).collect();
    work.extend(copies.map(|(_, inst)| inst.args[1]));
    while let Some(value) = work.pop() {
        let inst = &function[value];
        let narrows = match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => true,
            Op::Shl => function
                .as_constant(inst.args[1])
                .is_some_and(|count| count < 32),
            Op::Parameter => !sources[value].is_empty(),
            _ => false,
        };
        if (narrows || matches!(inst.op, Op::Truncate | Op::Extend(_) | Op::Shuffle))
            && !std::mem::replace(&mut seen[value], true)
        {
            demanded[value] = narrows && inst.ty == Type::I64;
            work.extend(inst.args.iter().chain(&sources[value]));
        }
    }
    demanded
}

fn low<'a>(b: &'a Builder, twins: &FxHashMap<Value, Value>, value: Value) -> Expr<'a> {
    let wide = b.expr(value);
    twins.get(&value).map_or_else(
        || {
            if wide.ty() == Type::I64 {
                wide.low()
            } else {
                wide
            }
        },
        |&twin| b.expr(twin),
    )
}

pub fn run(function: &mut Function) {
    let demanded = demanded(function);
    if !demanded.values().any(|&demanded| demanded) {
        return;
    }
    let dominators = Dominators::new(&reachable(function));
    let mut twins: FxHashMap<Value, Value> = FxHashMap::default();
    let mut twinned = Table::from(vec![Vec::new(); function.blocks.len()]);
    for &block in dominators.order() {
        for (index, param) in function[block]
            .params
            .clone()
            .into_iter()
            .enumerate()
            .filter(|&(_, param)| demanded[param])
        {
            twins.insert(param, function.add_parameter(block, Type::I32));
            twinned[block].push(index);
        }
    }
    rebuild(function, &dominators, |b, _, value| {
        let inst = b.inst(value);
        if let (Op::Truncate, Some(&twin)) =
            (inst.op, inst.args.first().and_then(|wide| twins.get(wide)))
        {
            return b.expr(twin).to(inst.ty).value;
        }
        if demanded[value] {
            let args: Vec<_> = inst.args.iter().map(|&arg| low(b, &twins, arg)).collect();
            twins.insert(value, b.op(inst.op, Type::I32, &args).value);
            // Append it unfolded: `twins` is keyed by this value.
            b.function_mut()[b.block()].insts.push(value);
            return value;
        }
        b.keep(value)
    });
    Builder::edit(function, |b| {
        for &block in dominators.order() {
            b.switch_to(block);
            let mut edges = b.function()[block].end.edges.clone();
            for edge in &mut edges {
                let halves: Vec<_> = twinned[edge.target]
                    .iter()
                    .map(|&index| low(b, &twins, edge.args[index]).value)
                    .collect();
                edge.args.extend(halves);
            }
            b.function_mut()[block].end.edges = edges;
        }
    });
    simplify(function);
}
