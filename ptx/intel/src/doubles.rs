//! Arithmetic on doubles, for a device without them. Each operation is a function, since it takes
//! hundreds of instructions.

use crate::function::Emitter;
use ptx_ir::{Builder, Function, Op, Sign, Type};
use ptx_llvm::{Flow, Ty, Val, arithmetic};
use ptx_numeric::without_doubles;

impl Emitter<'_> {
    /// The operands and the result are the doubles' bits.
    pub fn in_integers(&mut self, op: Op, args: &[Val]) -> Val {
        let name = format!("zluda.{op:?}").replace(|c: char| !c.is_ascii_alphabetic(), ".");
        self.call_helper(name, Ty::I64, args, |this, parameters| {
            let b = Builder::new(Function::default());
            let add = |_| b.function_mut().add_value(Op::Parameter, Type::F64, &[]);
            let operands: Vec<_> = parameters
                .iter()
                .map(add)
                .map(|value| b.expr(value))
                .collect();
            let result = without_doubles(op, Type::F64, &operands).expect("it is arithmetic");
            let function = b.function();
            let (mut flow, _) = Flow::new(&function, &mut this.w, this.type_of);
            for (operand, parameter) in operands.iter().zip(parameters) {
                flow.set(operand.value, parameter.clone());
            }
            for (value, inst) in function.insts() {
                let args: Vec<_> = inst.args.iter().map(|&arg| flow.get(arg)).collect();
                let emitted = match inst.op {
                    Op::MulHigh(Sign::Unsigned) => this.opencl("u_mul_hi", &args),
                    op => arithmetic(&mut this.w, op, (this.type_of)(inst.ty), &args)
                        .expect("it is integer code"),
                };
                flow.set(value, emitted);
            }
            flow.get(result.value)
        })
    }
}
