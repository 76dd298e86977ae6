//! The operations that LLVM spells the same way on every target, for scalars and vectors alike.

use crate::{FunctionWriter, Scalar, Ty, Val};
use ptx_ir::{Arithmetic, Op, Outcomes, Rounding, Sign};

const PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult",
    "ule", "une", "true",
];

fn by_sign(sign: Sign, signed: &'static str, unsigned: &'static str) -> &'static str {
    if sign == Sign::Signed {
        signed
    } else {
        unsigned
    }
}

fn width(ty: Ty) -> u32 {
    if let Scalar::Int(bits) = ty.scalar {
        bits
    } else {
        0
    }
}

/// Emits an operation whose result has type `ty`, or gives `None` if it is the target's business.
pub fn arithmetic(w: &mut FunctionWriter, op: Op, ty: Ty, args: &[Val]) -> Option<Val> {
    let a = args.first()?;
    let b = args.get(1).unwrap_or(a);
    let bits = u64::from(width(ty));
    Some(match op {
        Op::Add => w.binary("add", a, b),
        Op::Sub => w.binary("sub", a, b),
        Op::Mul => w.binary("mul", a, b),
        Op::MulHigh(sign) => {
            let wide = ty.each(Ty::int(2 * width(ty)));
            let [a, b] = [a, b].map(|factor| w.cast(by_sign(sign, "sext", "zext"), factor, wide));
            let product = w.binary("mul", &a, &b);
            upper_half(w, &product, ty)
        }
        Op::Div(sign) => w.binary(by_sign(sign, "sdiv", "udiv"), a, b),
        Op::Rem(sign) => w.binary(by_sign(sign, "srem", "urem"), a, b),
        Op::And => w.binary("and", a, b),
        Op::Or => w.binary("or", a, b),
        Op::Xor => w.binary("xor", a, b),
        Op::Shl | Op::Shr(_) => {
            let count = w.binary("and", b, &Val::constant(ty, bits - 1));
            w.binary(
                if let Op::Shr(sign) = op {
                    by_sign(sign, "ashr", "lshr")
                } else {
                    "shl"
                },
                a,
                &count,
            )
        }
        Op::FunnelLeft => w.overloaded("fshl", args),
        Op::FunnelRight => w.overloaded("fshr", args),
        Op::Min(sign) => w.overloaded(by_sign(sign, "smin", "umin"), args),
        Op::Max(sign) => w.overloaded(by_sign(sign, "smax", "umax"), args),
        Op::Abs => w.overloaded("abs", &[a.clone(), Val::bool(false)]),
        Op::CountOnes => w.overloaded("ctpop", args),
        Op::LeadingZeros => w.overloaded("ctlz", &[a.clone(), Val::bool(false)]),
        Op::TrailingZeros => w.overloaded("cttz", &[a.clone(), Val::bool(false)]),
        Op::ReverseBits => w.overloaded("bitreverse", args),
        Op::Equal => w.compare("icmp eq", a, b),
        Op::Less(sign) => w.compare(by_sign(sign, "icmp slt", "icmp ult"), a, b),
        Op::Select => w.select(a, b, &args[2]),
        Op::Extend(sign) => w.cast(by_sign(sign, "sext", "zext"), a, ty),
        Op::Truncate => w.cast("trunc", a, ty),
        Op::Bitcast => w.cast("bitcast", a, ty),
        Op::Concat => {
            let [low, high] = [a, b].map(|half| w.cast("zext", half, ty));
            let high = w.binary("shl", &high, &Val::constant(ty, bits / 2));
            w.binary("or", &low, &high)
        }
        Op::High => upper_half(w, a, ty),
        Op::IntToFloat(sign) => w.cast(by_sign(sign, "sitofp", "uitofp"), a, ty),
        Op::FloatToInt(sign) => {
            let name = format!(
                "{}.sat.{}.{}",
                by_sign(sign, "fptosi", "fptoui"),
                ty.suffix(),
                a.ty.suffix()
            );
            w.intrinsic(&name, ty, args)
        }
        Op::ResizeFloat => w.cast(
            if ty.scalar == Scalar::Double {
                "fpext"
            } else {
                "fptrunc"
            },
            a,
            ty,
        ),
        Op::HalfToFloat => {
            let half = w.cast("bitcast", a, ty.each(Ty::HALF));
            w.cast("fpext", &half, ty)
        }
        Op::FloatToHalf => {
            let half = w.cast("fptrunc", a, ty.each(Ty::HALF));
            w.cast("bitcast", &half, ty)
        }
        Op::Float(arithmetic, Rounding::Nearest) => float(w, arithmetic, args),
        Op::Half(arithmetic) => {
            let halves = Ty::HALF.with_lanes(ty.lanes * width(ty) / 16);
            let args: Vec<_> = args
                .iter()
                .map(|arg| w.cast("bitcast", arg, halves))
                .collect();
            let result = float(w, arithmetic, &args);
            w.cast("bitcast", &result, ty)
        }
        Op::Negate => w.value(ty, format_args!("fneg {a}")),
        Op::FloatAbs => w.overloaded("fabs", args),
        Op::CopySign => w.overloaded("copysign", args),
        Op::Round(Rounding::Nearest) => w.overloaded("roundeven", args),
        Op::Round(Rounding::Zero) => w.overloaded("trunc", args),
        Op::Round(Rounding::Down) => w.overloaded("floor", args),
        Op::Round(Rounding::Up) => w.overloaded("ceil", args),
        Op::Compare(Outcomes(outcomes)) => {
            w.compare(&format!("fcmp {}", PREDICATES[usize::from(outcomes)]), a, b)
        }
        _ => return None,
    })
}

fn upper_half(w: &mut FunctionWriter, wide: &Val, ty: Ty) -> Val {
    let shifted = w.binary("lshr", wide, &Val::constant(wide.ty, width(ty).into()));
    w.cast("trunc", &shifted, ty)
}

fn float(w: &mut FunctionWriter, arithmetic: Arithmetic, args: &[Val]) -> Val {
    match arithmetic {
        Arithmetic::Add => w.binary("fadd", &args[0], &args[1]),
        Arithmetic::Sub => w.binary("fsub", &args[0], &args[1]),
        Arithmetic::Mul => w.binary("fmul", &args[0], &args[1]),
        Arithmetic::Div => w.binary("fdiv", &args[0], &args[1]),
        Arithmetic::Fma => w.overloaded("fma", args),
        Arithmetic::Sqrt => w.overloaded("sqrt", args),
    }
}
