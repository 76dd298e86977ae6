//! The shared memory that passes take for themselves. A target may keep it apart from the program's.

use ptx_ir::{Kernel, Op, SharedId, Value};

/// Marks the array and each access to it, which must still show its address as a sum.
pub fn mark(kernel: &mut Kernel, array: SharedId) {
    kernel.scratch.push(array);
    for function in kernel.functions.values_mut() {
        let is_inside = |mut address: Value| {
            while function[address].op == Op::Add {
                address = function[address].args[0];
            }
            function[address].op == Op::SharedAddress(array)
        };
        let accesses = function.insts().filter(|it| it.1.op.access().is_some());
        let own = accesses.filter(|it| is_inside(it.1.args[0]));
        for value in Vec::from_iter(own.map(|it| it.0)) {
            (function[value].op.access_mut().into_iter()).for_each(|it| it.is_scratch = true);
        }
    }
}
