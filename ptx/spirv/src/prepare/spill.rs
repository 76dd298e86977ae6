//! Moves the compiler's own workgroup memory to a buffer, to leave all of the device's to the program.

use crate::input::Input;
use ptx_ir::{Builder, Function, Scope, Space, Type};

/// It leaves the control flow as it is.
pub fn run(function: &mut Function) {
    Builder::edit(function, |b| {
        let blocks = b.function().blocks.keys();
        for block in blocks {
            b.switch_to(block);
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            for value in insts {
                let mut inst = b.inst(value);
                if let Some(access) = inst.op.access_mut()
                    && access.space == Space::Shared
                    && access.is_scratch
                {
                    (access.space, access.scope) = (Space::Global, Scope::Block);
                    let (base, offset) = b.function().split_offset(inst.args[0]);
                    // The base alone may lie below 0.
                    let base = b.expr(base).resize(Type::I64, ptx_ir::Sign::Signed);
                    inst.args[0] = (Input::Spilled.read(b) + base + offset).value;
                    b.function_mut()[value] = inst;
                }
                b.function_mut()[block].insts.push(value);
            }
        }
    });
}
