//! Operations on values.

use super::Writer;
use crate::module::Id;
use ptx_abi::vulkan::Fma;
use ptx_ir::{Approximation, Arithmetic, Inst, Op, Outcomes, Rounding, Sign, Type};
use spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op as Spv, PackedVectorFormat};

/// The ordered and unordered opcode of each comparison, indexed by its outcomes other than unordered.
const COMPARISONS: [(Spv, Spv); 6] = [
    (Spv::FOrdEqual, Spv::FUnordEqual),
    (Spv::FOrdGreaterThan, Spv::FUnordGreaterThan),
    (Spv::FOrdGreaterThanEqual, Spv::FUnordGreaterThanEqual),
    (Spv::FOrdLessThan, Spv::FUnordLessThan),
    (Spv::FOrdLessThanEqual, Spv::FUnordLessThanEqual),
    (Spv::FOrdNotEqual, Spv::FUnordNotEqual),
];

fn by_sign<T>(sign: Sign, unsigned: T, signed: T) -> T {
    if sign == Sign::Signed {
        signed
    } else {
        unsigned
    }
}

/// The instruction that takes the same operands, of which the first has the type `from`.
fn core(op: Op, from: Type) -> Option<Spv> {
    Some(match (op, from) {
        (Op::Select, _) => Spv::Select,
        (Op::And, Type::I1) => Spv::LogicalAnd,
        (Op::Or, Type::I1) => Spv::LogicalOr,
        (Op::Xor, Type::I1) => Spv::LogicalNotEqual,
        (Op::Equal, Type::I1) => Spv::LogicalEqual,
        (Op::Add, _) => Spv::IAdd,
        (Op::Sub, _) => Spv::ISub,
        (Op::Mul, _) => Spv::IMul,
        (Op::Div(sign), _) => by_sign(sign, Spv::UDiv, Spv::SDiv),
        (Op::Rem(Sign::Unsigned), _) => Spv::UMod,
        (Op::And, _) => Spv::BitwiseAnd,
        (Op::Or, _) => Spv::BitwiseOr,
        (Op::Xor, _) => Spv::BitwiseXor,
        (Op::CountOnes, _) => Spv::BitCount,
        (Op::ReverseBits, _) => Spv::BitReverse,
        (Op::Equal, _) => Spv::IEqual,
        (Op::Less(sign), _) => by_sign(sign, Spv::ULessThan, Spv::SLessThan),
        (Op::Extend(sign), _) => by_sign(sign, Spv::UConvert, Spv::SConvert),
        (Op::Truncate, _) => Spv::UConvert,
        (Op::IntToFloat(sign), _) => by_sign(sign, Spv::ConvertUToF, Spv::ConvertSToF),
        (Op::FloatToInt(sign), _) => by_sign(sign, Spv::ConvertFToU, Spv::ConvertFToS),
        (Op::Negate, _) => Spv::FNegate,
        _ => return None,
    })
}

/// Likewise, among the extended instructions.
fn extended(op: Op) -> Option<Glsl> {
    Some(match op {
        Op::Min(sign) => by_sign(sign, Glsl::UMin, Glsl::SMin),
        Op::Max(sign) => by_sign(sign, Glsl::UMax, Glsl::SMax),
        Op::Abs => Glsl::SAbs,
        Op::FloatAbs => Glsl::FAbs,
        Op::FloatMin => Glsl::NMin,
        Op::FloatMax => Glsl::NMax,
        Op::Round(Rounding::Nearest) => Glsl::RoundEven,
        Op::Round(Rounding::Zero) => Glsl::Trunc,
        Op::Round(Rounding::Down) => Glsl::Floor,
        Op::Round(Rounding::Up) => Glsl::Ceil,
        Op::Approximate(Approximation::Sqrt) => Glsl::Sqrt,
        Op::Approximate(Approximation::ReciprocalSqrt) => Glsl::InverseSqrt,
        Op::Approximate(Approximation::Exp2) => Glsl::Exp2,
        Op::Approximate(Approximation::Log2) => Glsl::Log2,
        Op::Approximate(Approximation::Sin) => Glsl::Sin,
        Op::Approximate(Approximation::Cos) => Glsl::Cos,
        _ => return None,
    })
}

impl Writer<'_> {
    pub fn arithmetic(&mut self, inst: &Inst, args: &[Id]) -> Option<Id> {
        let from = self.function[*inst.args.first()?].ty;
        // Mesa would work on the halves if it knew an operand, and then join them.
        let is_bitwise = matches!(inst.op, Op::And | Op::Or | Op::Xor);
        if self.plan.device.0.crashes_on_joins && from == Type::I64 && is_bitwise {
            let zero = self.varying_zero();
            let args = [args[0], args[1]].map(|it| self.op(Spv::IAdd, from, &[it, zero]));
            return Some(self.op(core(inst.op, from)?, from, &args));
        }
        let special = self.integer(inst, from, args);
        special.or_else(|| self.floating(inst, args)).or_else(|| {
            let result = match core(inst.op, from) {
                Some(op) => self.op(op, inst.ty, args),
                None => self.glsl(extended(inst.op)?, inst.ty, args),
            };
            // Without `NoContraction`, Mesa would fold away a conversion to float and back, for example.
            let rounds = from.is_float() || matches!(inst.op, Op::IntToFloat(_));
            if rounds && !matches!(inst.op, Op::Approximate(_) | Op::Negate | Op::FloatAbs) {
                self.m.decorate(result, Decoration::NoContraction, &[]);
            }
            Some(result)
        })
    }

    pub fn glsl(&mut self, op: Glsl, ty: Type, args: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.m.glsl(op, ty, args)
    }

    /// An `I64` or `I128` of its halves.
    pub fn concat(&mut self, low: Id, high: Id, ty: Type) -> Id {
        if self.plan.device.0.crashes_on_joins && ty == Type::I64 {
            let [low, high] = [low, high].map(|half| self.op(Spv::UConvert, ty, &[half]));
            let width = self.m.word(32);
            let high = self.op(Spv::ShiftLeftLogical, ty, &[high, width]);
            return self.op(Spv::IAdd, ty, &[low, high]);
        }
        let (half, whole) = (self.ty(Type::int(ty.bits() / 2)), self.ty(ty));
        let pair = self.m.vector(half, 2);
        let halves = self.m.op(Spv::CompositeConstruct, pair, &[low, high]);
        self.cast(halves, pair, whole)
    }

    /// The low or high half of an `I64` or `I128`.
    fn half(&mut self, whole: Id, ty: Type, index: u32) -> Id {
        let half = self.ty(Type::int(ty.bits() / 2));
        let pair = self.m.vector(half, 2);
        let halves = self.m.op(Spv::Bitcast, pair, &[whole]);
        self.m.op(Spv::CompositeExtract, half, &[halves, index])
    }

    fn integer(&mut self, inst: &Inst, from: Type, args: &[Id]) -> Option<Id> {
        let (ty, x) = (inst.ty, args[0]);
        Some(match inst.op {
            Op::Shl | Op::Shr(_) => {
                let mask = u64::from(ty.bits() - 1);
                let count = match self.function.as_constant(inst.args[1]) {
                    Some(count) => self.constant(Type::I32, count & mask),
                    None => {
                        let mask = self.constant(ty, mask);
                        self.op(Spv::BitwiseAnd, ty, &[args[1], mask])
                    }
                };
                let op = match inst.op {
                    Op::Shr(sign) => {
                        by_sign(sign, Spv::ShiftRightLogical, Spv::ShiftRightArithmetic)
                    }
                    _ => Spv::ShiftLeftLogical,
                };
                self.op(op, ty, &[x, count])
            }
            Op::MulHigh(sign) => {
                let word = self.ty(ty);
                let pair = self.m.ty(Spv::TypeStruct, &[word, word]);
                let product = self.m.op(
                    by_sign(sign, Spv::UMulExtended, Spv::SMulExtended),
                    pair,
                    args,
                );
                self.op(Spv::CompositeExtract, ty, &[product, 1])
            }
            // Both searches give -1 for 0.
            Op::LeadingZeros => {
                let (top, found) = (self.m.word(31), self.glsl(Glsl::FindUMsb, ty, args));
                self.op(Spv::ISub, ty, &[top, found])
            }
            Op::TrailingZeros => {
                let (width, found) = (self.m.word(32), self.glsl(Glsl::FindILsb, ty, args));
                self.glsl(Glsl::UMin, ty, &[found, width])
            }
            Op::Extend(sign) if from == Type::I1 => {
                let [then, otherwise] =
                    [by_sign(sign, 1, ty.mask()), 0].map(|bits| self.constant(ty, bits));
                self.op(Spv::Select, ty, &[x, then, otherwise])
            }
            Op::Truncate if ty == Type::I1 => {
                let one = self.constant(from, 1);
                let bit = self.op(Spv::BitwiseAnd, from, &[x, one]);
                self.op(Spv::IEqual, ty, &[bit, one])
            }
            Op::Truncate if from == Type::I128 => match self.half(x, from, 0) {
                low if ty == Type::I64 => low,
                low => self.op(Spv::UConvert, ty, &[low]),
            },
            Op::Bitcast => {
                let (from, to) = (self.ty(from), self.ty(ty));
                self.cast(x, from, to)
            }
            Op::High => self.half(x, from, 1),
            // NVIDIA's driver gets two bytes wrong that shifts have swapped.
            Op::Concat if from.bits() < 32 => {
                let [low, high] =
                    [x, args[1]].map(|part| self.op(Spv::UConvert, Type::I32, &[part]));
                let width = self.m.word(from.bits());
                let word = self.op(Spv::BitFieldInsert, Type::I32, &[low, high, width, width]);
                if ty == Type::I32 {
                    word
                } else {
                    self.op(Spv::UConvert, ty, &[word])
                }
            }
            Op::Concat => self.concat(x, args[1], ty),
            Op::DotBytes(first, second) => {
                self.m.require(Capability::DotProduct);
                self.m.require(Capability::DotProductInput4x8BitPacked);
                let op = if first == second {
                    by_sign(first, Spv::UDot, Spv::SDot)
                } else {
                    Spv::SUDot
                };
                let [a, b] = by_sign(first, [args[1], x], [x, args[1]]);
                let dot = self.op(
                    op,
                    ty,
                    &[a, b, PackedVectorFormat::PackedVectorFormat4x8Bit as u32],
                );
                self.op(Spv::IAdd, ty, &[dot, args[2]])
            }
            _ => return None,
        })
    }

    /// An operation that the driver must do as it is written.
    fn precise(&mut self, op: Spv, ty: Id, args: &[Id]) -> Id {
        let result = self.m.op(op, ty, args);
        self.m.decorate(result, Decoration::NoContraction, &[]);
        result
    }

    fn rounded(&mut self, arithmetic: Arithmetic, ty: Id, args: &[Id], fma: Fma) -> Id {
        let op = match arithmetic {
            Arithmetic::Add => Spv::FAdd,
            Arithmetic::Sub => Spv::FSub,
            Arithmetic::Mul => Spv::FMul,
            Arithmetic::Div => Spv::FDiv,
            Arithmetic::Fma if fma == Fma::Exact => {
                self.m.require(Capability::FMAKHR);
                Spv::FmaKHR
            }
            Arithmetic::Fma | Arithmetic::Sqrt => {
                let op = if arithmetic == Arithmetic::Fma {
                    Glsl::Fma
                } else {
                    Glsl::Sqrt
                };
                let result = self.m.glsl(op, ty, args);
                self.m.decorate(result, Decoration::NoContraction, &[]);
                return result;
            }
        };
        self.precise(op, ty, args)
    }

    fn floating(&mut self, inst: &Inst, args: &[Id]) -> Option<Id> {
        let (ty, x) = (inst.ty, args[0]);
        Some(match inst.op {
            Op::Float(arithmetic, _) => {
                let (fma, ty) = (self.plan.device.fma(ty), self.ty(ty));
                self.rounded(arithmetic, ty, args, fma)
            }
            Op::Half(arithmetic) => {
                let half = self.float(16);
                let halves = self.m.vector(half, ty.bits() / 16);
                let args: Vec<Id> = args
                    .iter()
                    .map(|&arg| self.m.op(Spv::Bitcast, halves, &[arg]))
                    .collect();
                let result = self.rounded(arithmetic, halves, &args, Fma::Fused);
                self.op(Spv::Bitcast, ty, &[result])
            }
            Op::ResizeFloat => {
                let ty = self.ty(ty);
                self.precise(Spv::FConvert, ty, args)
            }
            Op::HalfToFloat if !self.plan.device.0.float16 => {
                let (word, single) = (self.op(Spv::UConvert, Type::I32, args), self.float(32));
                let pair = self.m.vector(single, 2);
                let both = self.m.glsl(Glsl::UnpackHalf2x16, pair, &[word]);
                self.op(Spv::CompositeExtract, ty, &[both, 0])
            }
            Op::HalfToFloat => {
                let (half, single) = (self.float(16), self.float(32));
                let narrow = self.m.op(Spv::Bitcast, half, args);
                self.precise(Spv::FConvert, single, &[narrow])
            }
            Op::FloatToHalf => {
                let half = self.float(16);
                let narrow = self.precise(Spv::FConvert, half, args);
                self.op(Spv::Bitcast, ty, &[narrow])
            }
            Op::Approximate(Approximation::Reciprocal) => {
                let one = self.constant(ty, 1f32.to_bits().into());
                self.op(Spv::FDiv, ty, &[one, x])
            }
            Op::Saturate => {
                let [zero, one] =
                    [0f32, 1.0].map(|limit| self.constant(ty, limit.to_bits().into()));
                self.glsl(Glsl::NClamp, ty, &[x, zero, one])
            }
            Op::Compare(Outcomes(outcomes)) => self.compare(outcomes, args),
            _ => return None,
        })
    }

    fn compare(&mut self, outcomes: u8, args: &[Id]) -> Id {
        let (ordered, if_unordered) = (
            outcomes & !Outcomes::UNORDERED,
            outcomes >= Outcomes::UNORDERED,
        );
        if let Some(&(strict, lax)) = COMPARISONS.get(usize::from(ordered).wrapping_sub(1)) {
            let ty = self.ty(Type::I1);
            return self.precise(if if_unordered { lax } else { strict }, ty, args);
        }
        if if_unordered == (ordered != 0) {
            return self.constant(Type::I1, if_unordered.into());
        }
        let nans = [args[0], args[1]].map(|arg| self.op(Spv::IsNan, Type::I1, &[arg]));
        let either = self.op(Spv::LogicalOr, Type::I1, &nans);
        if if_unordered {
            either
        } else {
            self.op(Spv::LogicalNot, Type::I1, &[either])
        }
    }
}
