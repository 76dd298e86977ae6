//! On a device without doubles, puts long runs of their sums and products through a [table](super::table). Drivers
//! inline every call, and each operation is hundreds of instructions.

use super::table;
use ptx_ir::analysis::Cfg;
use ptx_ir::{Arithmetic, Block, Builder, Expr, Function, Op, Rounding, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A kernel with fewer compiles quickly enough, and is faster without the table.
const LEAST_IN_KERNEL: usize = 24;

pub fn run(function: &mut Function) {
    let count = function.insts().filter(|it| table::takes(it.1, Type::F64));
    if count.count() < LEAST_IN_KERNEL {
        return;
    }
    let order = Cfg::new(function).order().to_vec();
    Builder::edit(function, |b| {
        let mut memory = table::Memory::default();
        (order.iter()).for_each(|&block| rebuild(b, block, &mut memory));
    });
    ptx_passes::restore_ssa(function);
}

/// A run is pure, so all that doesn't depend on it can go in front of it.
fn rebuild(b: &Builder, block: Block, memory: &mut table::Memory) {
    let insts = std::mem::take(&mut b.function_mut()[block].insts);
    let end = std::mem::take(&mut b.function_mut()[block].end);
    b.switch_to(block);
    let (mut run, mut results) = (Vec::new(), FxHashSet::default());
    for value in insts {
        let inst = b.inst(value);
        let is_taken = table::takes(&inst, Type::F64);
        let follows = inst.op == Op::Barrier || inst.args.iter().any(|it| results.contains(it));
        if run.len() == table::MAX_OPERATIONS || follows && !is_taken {
            finish(b, &std::mem::take(&mut run), memory);
            results.clear();
        }
        if is_taken {
            run.push(value);
            results.insert(value);
        } else {
            b.function_mut()[b.block()].insts.push(value);
        }
    }
    finish(b, &run, memory);
    b.end(end);
}

fn finish(b: &Builder, run: &[Value], memory: &mut table::Memory) {
    if run.len() >= table::MIN_OPERATIONS {
        fn fma<'a>(args: &[Expr<'a>]) -> Expr<'a> {
            let op = Op::Float(Arithmetic::Fma, Rounding::Nearest);
            args[0].builder.op(op, Type::F64, args)
        }
        let mut new = FxHashMap::default();
        memory.run(b, Type::F64, run, &mut new, fma);
        for &value in run {
            let (variable, mut function) = (b.variable(new[&value]), b.function_mut());
            function[value].op = Op::Get(variable);
            function[value].args.clear();
        }
    }
    b.function_mut()[b.block()].insts.extend(run);
}
