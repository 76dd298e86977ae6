//! Arithmetic that LLVM has no instruction for, or would scalarise.

use super::Emitter;
use crate::isa::Isa;
use crate::shape::Shape;
use ptx_ir::{Approximation, Inst, Op, Sign, Type, Value};
use ptx_llvm::{Scalar, Ty, Val};

fn float(ty: Ty, number: f64) -> Val {
    let bits = if ty.scalar == Scalar::Float {
        (number as f32).to_bits().into()
    } else {
        number.to_bits()
    };
    Val::constant(ty, bits)
}

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, value: Value, ty: Ty, args: &[Val]) -> Val {
        let inst = &self.function[value];
        let in_lanes = ty.lanes > 1;
        match inst.op {
            Op::FloatMin => self.w.overloaded("minimumnum", args),
            Op::FloatMax => self.w.overloaded("maximumnum", args),
            Op::Saturate => {
                let positive = self.bound("fcmp ogt", &args[0], 0.0);
                self.bound("fcmp olt", &positive, 1.0)
            }
            Op::DotBytes(first, second) => {
                self.dot_bytes([first, second], &args[0], &args[1], &args[2])
            }
            Op::Flush => self.flush(&args[0]),
            Op::Approximate(Approximation::Sqrt) => self.w.overloaded("sqrt", args),
            Op::Approximate(Approximation::ReciprocalSqrt) => {
                let root = self.w.overloaded("sqrt", args);
                self.w.binary("fdiv", &float(ty, 1.0), &root)
            }
            Op::FloatToInt(sign) if in_lanes && self.isa != Isa::Neon => {
                self.float_to_int(&args[0], sign, inst.ty)
            }
            Op::Div(sign) | Op::Rem(sign)
                if in_lanes
                    && inst.ty.bits() <= 32
                    && self.function.as_constant(inst.args[1]).is_none() =>
            {
                let quotient = self.quotients(&inst.args, args, sign);
                if let Op::Div(_) = inst.op {
                    return quotient;
                }
                let whole = self.w.binary("mul", &quotient, &args[1]);
                self.w.binary("sub", &args[0], &whole)
            }
            // Where only lane 0 of the result is read, LLVM 22 compares that lane alone, and may drop a
            // shuffle that an operand came through. It also makes a minimum of a comparison and a select,
            // which the processor's mode would flush.
            Op::Compare(_)
                if in_lanes && self.isa == Isa::Avx512 || self.kernel.flush_subnormals =>
            {
                self.with_fences(value, ty, args, |it| !matches!(it.op, Op::Const(_)))
            }
            // Only a real instruction flushes, so `x * 1` must stay one.
            Op::Float(..) if self.kernel.flush_subnormals => {
                self.with_fences(value, ty, args, |it| match it.op {
                    Op::Const(bits) => [0.0, 1.0].contains(&f32::from_bits(bits as u32).abs()),
                    op => !matches!(op, Op::Float(..) | Op::Load(_)),
                })
            }
            op => ptx_llvm::arithmetic(&mut self.w, op, ty, args)
                .unwrap_or_else(|| unreachable!("{op:?} was not expanded")),
        }
    }

    /// The instruction, with the chosen operands hidden from LLVM's optimisations.
    fn with_fences(&mut self, value: Value, ty: Ty, args: &[Val], hides: fn(&Inst) -> bool) -> Val {
        let inst = &self.function[value];
        let fenced = |(&arg, val): (_, &Val)| match hides(&self.function[arg]) {
            true => (self.w).overloaded("arithmetic.fence", std::slice::from_ref(val)),
            false => val.clone(),
        };
        let args = Vec::from_iter(inst.args.iter().zip(args).map(fenced));
        ptx_llvm::arithmetic(&mut self.w, inst.op, ty, &args).expect("LLVM has float arithmetic")
    }

    pub(super) fn extend(&mut self, val: &Val, sign: Sign, to: Ty) -> Val {
        self.w.cast(
            if sign == Sign::Signed { "sext" } else { "zext" },
            val,
            val.ty.each(to),
        )
    }

    /// The number if it passes the comparison with the limit, else the limit.
    fn bound(&mut self, comparison: &str, number: &Val, limit: f64) -> Val {
        let limit = float(number.ty, limit);
        let passes = self.w.compare(comparison, number, &limit);
        self.w.select(&passes, number, &limit)
    }

    fn float_to_int(&mut self, number: &Val, sign: Sign, to: Type) -> Val {
        let ty = number.ty.each(to.into());
        let (conversion, lowest, highest) = match sign {
            Sign::Signed => ("fptosi", -(to.sign_bit() as f64), to.mask() >> 1),
            Sign::Unsigned => ("fptoui", 0.0, to.mask()),
        };
        let raised = self.bound("fcmp ogt", number, lowest);
        let converted = self.w.cast(conversion, &raised, ty);
        let too_high = self
            .w
            .compare("fcmp oge", number, &float(number.ty, highest as f64 + 1.0));
        let result = self
            .w
            .select(&too_high, &Val::constant(ty, highest), &converted);
        if sign == Sign::Unsigned {
            return result;
        }
        let is_number = self.w.compare("fcmp ord", number, number);
        self.w.select(&is_number, &result, &Val::constant(ty, 0))
    }

    /// Consecutive lane values cross at most one multiple of a large uniform divisor, so one scalar
    /// division serves all lanes. Kernels divide like this to split a flat index into row and column.
    fn quotients(&mut self, operands: &[Value], args: &[Val], sign: Sign) -> Val {
        let general = |this: &mut Self| vec![this.quotient(&args[0], &args[1], sign)];
        let consecutive = matches!(self.shape(operands[0]), Shape::Spaced { stride: 1, .. });
        if !consecutive
            || !self.shape(operands[1]).is_uniform()
            || self.function[operands[0]].ty != Type::I32
        {
            return general(self).remove(0);
        }
        let (first, divisor) = (self.scalar(operands[0]), self.scalar(operands[1]));
        let lanes = u64::from(self.gang.lanes);
        let (positive, large) = (
            self.test("icmp ult", &first, (1 << 31) - lanes),
            self.test("icmp sge", &divisor, lanes),
        );
        let counted = |this: &mut Self| {
            let (quotient, remainder) = (
                this.w.binary("udiv", &first, &divisor),
                this.w.binary("urem", &first, &divisor),
            );
            let short = this.w.binary("sub", &remainder, &divisor);
            let past = this.spaced(&short, 1);
            let before = this.with("ashr", &past, 31);
            let next = this.with("add", &quotient, 1);
            let next = this.splat(&next);
            vec![this.w.binary("add", &next, &before)]
        };
        let usual = self.both(&positive, &large);
        self.choose(&usual, counted, general).remove(0)
    }

    /// A double holds the quotient of 32-bit integers closely enough to truncate it exactly.
    fn quotient(&mut self, a: &Val, b: &Val, sign: Sign) -> Val {
        let (to_float, to_int) = if sign == Sign::Signed {
            ("sitofp", "fptosi")
        } else {
            ("uitofp", "fptoui")
        };
        let [x, y] = [a, b].map(|operand| self.w.cast(to_float, operand, a.ty.each(Ty::DOUBLE)));
        let quotient = self.w.binary("fdiv", &x, &y);
        self.w.cast(to_int, &quotient, a.ty)
    }

    /// A subnormal number becomes a zero of the same sign.
    fn flush(&mut self, number: &Val) -> Val {
        let bits = self.w.cast("bitcast", number, number.ty.each(Ty::I32));
        let exponent = self.with("and", &bits, 0x7f80_0000);
        let (tiny, sign) = (
            self.test("icmp eq", &exponent, 0),
            self.with("and", &bits, 1 << 31),
        );
        let flushed = self.w.select(&tiny, &sign, &bits);
        self.w.cast("bitcast", &flushed, number.ty)
    }
}
