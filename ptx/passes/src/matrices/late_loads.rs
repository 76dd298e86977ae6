//! Moves each load of a fragment down to its first use in its basic block.
//!
//! Triton loads a whole tile before the first product, and leaves the order to NVIDIA's assembler. Other
//! compilers would hold all of it in registers, which on RDNA3 are twice as many.

use super::is_matrix_work;
use super::pairs::may_change_memory;
use crate::Abilities;
use ptx_abi::CompileError;
use ptx_ir::{Function, Kernel, Op, Space, Value};
use rustc_hash::FxHashSet;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let functions = kernel.functions.values_mut();
    for function in
        functions.filter(|it| !abilities.matrix_units.is_empty() && it.contains(is_matrix_work))
    {
        for block in function.blocks.keys() {
            let insts = std::mem::take(&mut function[block].insts);
            function[block].insts = reordered(function, insts);
        }
    }
    Ok(())
}

fn reordered(function: &Function, insts: Vec<Value>) -> Vec<Value> {
    fn place(
        function: &Function,
        value: Value,
        held: &mut FxHashSet<Value>,
        order: &mut Vec<Value>,
    ) {
        for &arg in &function[value].args {
            if held.remove(&arg) {
                place(function, arg, held, order);
            }
        }
        order.push(value);
    }
    let (mut order, mut waiting, mut held) = (Vec::new(), Vec::new(), FxHashSet::default());
    for value in insts.into_iter().map(Some).chain([None]) {
        if value.is_none_or(|it| may_change_memory(function[it].op)) {
            order.extend(waiting.drain(..).filter(|it| held.remove(it)));
        }
        let Some(value) = value else { break };
        let inst = &function[value];
        let waits = match inst.op {
            Op::Load(access) => access.is_matrix && access.space == Space::Shared,
            Op::Concat => inst.args.iter().all(|arg| held.contains(arg)),
            _ => false,
        };
        if waits {
            held.insert(value);
            waiting.push(value);
        } else {
            place(function, value, &mut held, &mut order);
        }
    }
    order
}
