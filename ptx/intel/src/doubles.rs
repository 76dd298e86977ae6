//! Doubles, for a device without them. Each operation is a function, since it takes up to hundreds of
//! instructions.

use crate::function::{Emitter, Inlining};
use ptx_ir::{Builder, Function, Inst, Op, Sign, Type};
use ptx_llvm::{Flow, Val, arithmetic};
use ptx_numeric::without_doubles;

/// The other operations only change a sign.
pub fn is_called(op: Op) -> bool {
    matches!(
        op,
        Op::Float(..)
            | Op::Round(_)
            | Op::Compare(_)
            | Op::ResizeFloat
            | Op::IntToFloat(_)
            | Op::FloatToInt(_)
    )
}

impl Emitter<'_> {
    /// `None` unless the instruction needs a function. Doubles are passed as their bits.
    pub fn in_integers(&mut self, inst: &Inst, args: &[Val]) -> Option<Val> {
        if self.has_doubles || !is_called(inst.op) {
            return None;
        }
        let (op, from, to) = (inst.op, self.function[inst.args[0]].ty, inst.ty);
        if from != Type::F64 && to != Type::F64 {
            return None;
        }
        let name = format!("zluda.{op:?}.{from:?}.{to:?}");
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), ".");
        let body = |this: &mut Self, parameters: &[Val]| this.compute(op, [from, to], parameters);
        Some(self.call_helper(name, Inlining::Never, (self.type_of)(to), args, body))
    }

    fn compute(&mut self, op: Op, [from, to]: [Type; 2], parameters: &[Val]) -> Val {
        let b = Builder::new(Function::default());
        let add = |_| b.function_mut().add_value(Op::Parameter, from, &[]);
        let operands = Vec::from_iter(parameters.iter().map(add).map(|value| b.expr(value)));
        let result = without_doubles(op, to, &operands).expect("it has a double");
        let function = b.function();
        let (mut flow, _) = Flow::new(&function, &mut self.w, self.type_of);
        for (operand, parameter) in operands.iter().zip(parameters) {
            flow.set(operand.value, parameter.clone());
        }
        for (value, inst) in function.insts() {
            let args = Vec::from_iter(inst.args.iter().map(|&arg| flow.get(arg)));
            let ty = (self.type_of)(inst.ty);
            let emitted = match inst.op {
                Op::MulHigh(Sign::Unsigned) => self.opencl("u_mul_hi", &args),
                Op::Truncate => self.truncate(&args[0], ty),
                op => arithmetic(&mut self.w, op, ty, &args).expect("it is integer code"),
            };
            flow.set(value, emitted);
        }
        flow.get(result.value)
    }
}
