//! Atomic operations and fences, inline or through a helper function for each kind.
//!
//! A compiler with no vector form of one scalarises it for all 32 lanes, and then takes minutes on a spin loop
//! that nvcc has unrolled. So the stand-in driver keeps the helpers out of line. On a GPU they must be inlined:
//! IGC 2.40 makes copies of a function that is given a pointer to shared memory, loses them, and crashes.

use crate::function::{Emitter, Inlining};
use ptx_ir::{Function, Op, Order};
use ptx_llvm::{Ty, Val};

/// A kernel with no more than this has them in line.
const MOST_IN_LINE: usize = 8;

pub fn has_many(function: &Function) -> bool {
    let is_ordered = |op: Op| {
        matches!(op, Op::Fence(..)) || op.access().is_some_and(|it| it.order != Order::Plain)
    };
    function
        .insts()
        .filter(|(_, inst)| is_ordered(inst.op))
        .count()
        > MOST_IN_LINE
}

impl Emitter<'_> {
    /// `settings` are constants. They stand after the pointer, which is the first of any `operands`.
    pub fn ordered(&mut self, name: &str, ty: Ty, settings: &[Val], operands: &[Val]) -> Val {
        let call = |this: &mut Self, operands: &[Val]| {
            let (pointer, rest) = operands.split_at(operands.len().min(1));
            this.builtin(
                &format!("__spirv_{name}"),
                ty,
                &[pointer, settings, rest].concat(),
            )
        };
        if !self.has_many_ordered {
            return call(self, operands);
        }
        let types = operands.iter().map(|operand| operand.ty.suffix());
        let parts = settings
            .iter()
            .map(|setting| setting.name.to_string())
            .chain(types);
        let helper = parts.fold(format!("zluda.{name}.{}", ty.suffix()), |all, part| {
            all + "." + &part
        });
        self.call_helper(helper, Inlining::Always, ty, operands, call)
    }
}
