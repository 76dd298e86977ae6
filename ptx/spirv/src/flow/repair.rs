//! Sends a value through a variable wherever nesting has left a use that it doesn't dominate.

use super::nest::Nested;
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{Block, Function, Op, Type, Value, Variable};
use std::collections::BTreeMap;

/// `loops` are those of the old blocks.
pub fn run(function: &mut Function, nested: &Nested, loops: &Loops) {
    let cfg = Cfg::new(function);
    let (dominators, homes) = (Dominators::new(&cfg), function.homes());
    let mut strays: BTreeMap<Value, (Variable, Block, Vec<Block>)> = BTreeMap::new();
    for &block in cfg.order() {
        let mut reads = Vec::new();
        let mut read = |function: &mut Function, value: &mut Value| {
            if let Some(home) = homes[*value].filter(|&home| !dominators.dominates(home, block)) {
                let ty = function[*value].ty;
                let stray = strays.entry(*value);
                let (variable, _, users) =
                    stray.or_insert_with(|| (function.variables.push(ty), home, Vec::new()));
                users.push(block);
                *value = function.add_value(Op::Get(*variable), ty, &[]);
                reads.push(*value);
            }
        };
        let mut data = std::mem::take(&mut function[block]);
        for &value in &data.insts {
            let mut args = std::mem::take(&mut function[value].args);
            args.iter_mut().for_each(|arg| read(function, arg));
            function[value].args = args;
        }
        data.end.uses_mut().for_each(|arg| read(function, arg));
        data.insts.splice(0..0, reads);
        function[block] = data;
    }
    let mut write = |variable, value: Option<Value>, block: Block| {
        let ty = function.variables[variable];
        let value = value.unwrap_or_else(|| function.add_value(Op::Undefined, ty, &[]));
        let set = function.add_value(Op::Set(variable), Type::Void, &[value]);
        function[block].insts.push(set);
    };
    for (value, (variable, home, users)) in strays {
        // No turn needs the value of the one before, but a thread that idles in a masked loop does.
        let around = nested.within.get(&home).into_iter();
        for header in around.flat_map(|&header| loops.enclosing(header)) {
            let (turn, is_masked) = nested.turns[&header];
            let is_inside = |user| {
                nested
                    .within
                    .get(user)
                    .is_some_and(|&own| loops.contains(header, own))
            };
            if !is_masked || users.iter().all(is_inside) {
                write(variable, None, turn);
            }
        }
        write(variable, Some(value), home);
    }
}
