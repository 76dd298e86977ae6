//! Calls that LLVM turns into SPIR-V's instructions, and the arithmetic that needs them.

use crate::function::Emitter;
use ptx_ir::{Approximation, Op, Sign, Type, Value};
use ptx_llvm::{Scalar, Ty, Val};

/// How C++ spells a parameter's type in a function's name. LLVM finds built-ins by such names.
fn mangled(ty: Ty) -> &'static str {
    match ty.scalar {
        Scalar::Int(1) => "b",
        Scalar::Int(8) => "c",
        Scalar::Int(16) => "s",
        Scalar::Int(64) => "l",
        Scalar::Float => "f",
        Scalar::Double => "d",
        _ => "i",
    }
}

impl Emitter<'_> {
    /// A pointer among the operands points to the result's type, or else to the last operand's.
    pub fn builtin(&mut self, name: &str, ty: Ty, args: &[Val]) -> Val {
        let pointee = args
            .last()
            .map(|last| last.ty)
            .filter(|_| ty == Ty::VOID)
            .unwrap_or(ty);
        let parameter = |arg: &Val| match arg.ty.scalar {
            Scalar::Pointer(space) => format!("PU3AS{space}{}", mangled(pointee)),
            _ => mangled(arg.ty).to_owned(),
        };
        let parameters: String = args.iter().map(parameter).collect();
        let parameters = if args.is_empty() { "v" } else { &parameters };
        let symbol = format!("_Z{}{name}{parameters}", name.len());
        self.w.call("spir_func ", &symbol, ty, args)
    }

    /// One of OpenCL's functions, which gives the type of its first operand.
    pub fn opencl(&mut self, name: &str, args: &[Val]) -> Val {
        self.builtin(&format!("__spirv_ocl_{name}"), args[0].ty, args)
    }

    /// LLVM 22 makes an ill-typed mask of a plain truncation that is extended part of the way back.
    pub fn truncate(&mut self, wide: &Val, ty: Ty) -> Val {
        let narrow = self.w.cast("trunc", wide, ty);
        self.w.value(ty, format_args!("freeze {narrow}"))
    }

    /// The operations that differ from LLVM's usual spelling.
    pub fn special_arithmetic(&mut self, value: Value, args: &[Val]) -> Option<Val> {
        let inst = &self.function[value];
        let ty = (self.type_of)(inst.ty);
        let is_pair = args.first().is_some_and(|first| first.ty.lanes > 1);
        Some(match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl if self.ranges.is_bounded(value) => {
                // This lets the driver's compiler widen an index, and see that threads access neighbours.
                let name = match inst.op {
                    Op::Add => "add nsw",
                    Op::Sub => "sub nsw",
                    Op::Mul => "mul nsw",
                    _ => "shl nsw",
                };
                self.w.binary(name, &args[0], &args[1])
            }
            // Intel's runtime for CPUs can get an address wrong that has a signed shift of a thread's index.
            Op::Shr(Sign::Signed)
                if inst.ty == Type::I32 && self.ranges.of(self.function, inst.args[0]).0 >= 0 =>
            {
                ptx_llvm::arithmetic(&mut self.w, Op::Shr(Sign::Unsigned), ty, args)?
            }
            Op::MulHigh(Sign::Signed) => self.opencl("s_mul_hi", args),
            Op::MulHigh(Sign::Unsigned) => self.opencl("u_mul_hi", args),
            Op::FunnelLeft => self.opencl("rotate", &args[1..]),
            Op::FunnelRight => {
                let count = self.w.binary("sub", &Val::constant(ty, 0), &args[2]);
                self.opencl("rotate", &[args[0].clone(), count])
            }
            Op::FloatToInt(Sign::Signed) => self.w.cast("fptosi", &args[0], ty),
            Op::FloatToInt(Sign::Unsigned) => self.w.cast("fptoui", &args[0], ty),
            Op::Approximate(function) => self.opencl(
                match function {
                    Approximation::Reciprocal => "native_recip",
                    Approximation::ReciprocalSqrt => "rsqrt",
                    Approximation::Exp2 => "exp2",
                    Approximation::Log2 => "log2",
                    _ => return None,
                },
                args,
            ),
            Op::Concat if inst.ty == Type::I128 => {
                let low = self.w.insert(&Val::undefined(ty), &args[0], &Val::i32(0));
                self.w.insert(&low, &args[1], &Val::i32(1))
            }
            Op::High | Op::Truncate if is_pair => {
                let half = self
                    .w
                    .extract(&args[0], &Val::i32((inst.op == Op::High).into()));
                self.w.cast("trunc", &half, ty)
            }
            Op::Truncate if self.function[inst.args[0]].ty.bits() > 2 * inst.ty.bits() => {
                self.truncate(&args[0], ty)
            }
            _ => return None,
        })
    }
}
