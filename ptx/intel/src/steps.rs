//! Rewrites a pointer that a loop advances as its first value plus an offset.
//!
//! nvcc gives each thread such pointers. They hide that adjacent threads access adjacent elements, while
//! one offset can serve them all.

use crate::merges::{passed, replace_parameter, sources};
use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Block, Builder, Function, Op, Type, Value};

/// How deep a step's operands are searched.
const DEPTH: u32 = 8;

/// Whether a value is made only of constants and the kernel's parameters.
fn is_common(function: &Function, value: Value, depth: u32) -> bool {
    let inst = &function[value];
    match inst.op {
        Op::Const(_) | Op::Arguments | Op::BlockSize(_) | Op::GridSize(_) => true,
        Op::Load(_) | Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Extend(_) => {
            depth > 0
                && inst
                    .args
                    .iter()
                    .all(|&arg| is_common(function, arg, depth - 1))
        }
        _ => false,
    }
}

pub fn separate(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    for &header in cfg.order() {
        let Some(mut both) = sources(function, &cfg, header) else {
            continue;
        };
        let is_inside = |&from: &Block| dominators.dominates(header, from);
        both.sort_by_key(is_inside);
        if is_inside(&both[1]) {
            Builder::edit(function, |b| separate_in(b, header, both));
        }
    }
}

fn separate_in(b: &Builder, header: Block, [entry, latch]: [Block; 2]) {
    let pointers = b.function()[header].params.clone();
    let [firsts, nexts] =
        [entry, latch].map(|from| passed(&mut b.function_mut(), from, header).clone());
    for (place, &pointer) in pointers.iter().enumerate() {
        let next = b.inst(nexts[place]);
        let step = match (next.op, next.ty, &next.args[..]) {
            (Op::Add, Type::I64, &[from, step]) if from == pointer => step,
            _ => continue,
        };
        let first = firsts[place];
        if !is_common(&b.function(), step, DEPTH) || is_common(&b.function(), first, DEPTH) {
            continue;
        }
        let offset = replace_parameter(b, header, place, |offset| b.expr(first) + offset);
        b.switch_to(latch);
        for (from, value) in [(entry, b.i64(0)), (latch, offset + b.expr(step))] {
            passed(&mut b.function_mut(), from, header)[place] = value.value;
        }
    }
}
