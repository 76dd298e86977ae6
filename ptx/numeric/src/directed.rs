//! Directed rounding in software: it rounds to nearest, computes the exact sign of the error, and steps one
//! ULP if that rounded the wrong way.

use crate::Format;
use ptx_ir::{Arithmetic, Expr, Op, Outcomes, Rounding, Sign, Type};

/// A correctly rounded operation on `F32` or `F64`.
pub fn directed<'a>(arithmetic: Arithmetic, rounding: Rounding, args: &[Expr<'a>]) -> Expr<'a> {
    let (builder, ty) = (args[0].builder, args[0].ty());
    let nearest = Op::Float(arithmetic, Rounding::Nearest);
    let is_sum = matches!(
        arithmetic,
        Arithmetic::Add | Arithmetic::Sub | Arithmetic::Fma
    );
    if rounding == Rounding::Down && is_sum {
        // An exact zero sum is -0 only when rounding down.
        let mut negated = args.iter().map(|&arg| -arg).collect::<Vec<_>>();
        if arithmetic == Arithmetic::Fma {
            negated[1] = args[1];
        }
        return -directed(arithmetic, Rounding::Up, &negated);
    }
    let result = builder.op(nearest, ty, args);
    if rounding == Rounding::Nearest {
        return result;
    }
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    // Only its sign counts: that of the exact result less the rounded one.
    let error = match arithmetic {
        Arithmetic::Add => sum_error(a, b, result),
        Arithmetic::Sub => sum_error(a, -b, result),
        Arithmetic::Mul => product_excess(a, b, result),
        Arithmetic::Sqrt => -product_excess(result, result, a),
        Arithmetic::Div => -product_excess(result, b.abs(), b.is_negative().select(-a, a)),
        Arithmetic::Fma => fma_error(a, b, args[2], result),
    };
    let mut ordinary = args
        .iter()
        .fold(builder.bool(true), |all, arg| all & arg.is_finite());
    if arithmetic == Arithmetic::Div {
        ordinary = ordinary & b.differs(0.0);
    }
    let (negative, infinite) = (result.is_negative(), result.abs().equals(f64::INFINITY));
    let too_low = ordinary & infinite.select(negative, error.above(0.0));
    let too_high = ordinary & infinite.select(!negative, error.below(0.0));
    let bits = result.bits();
    let up = negative.select(bits.like(-1), 1);
    let step = match rounding {
        Rounding::Up => too_low.select(up, 0),
        Rounding::Down => too_high.select(-up, 0),
        _ => negative.select(too_low, too_high).select(bits.like(-1), 0),
    };
    (bits + step).cast(ty)
}

/// `a * b + c` rounded to odd, for `F32` operands with short significands. That avoids double rounding when
/// the result is narrowed.
pub fn fma_to_odd<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>) -> Expr<'a> {
    let sum = a.fma(b, c);
    let error = (a * b)
        .abs()
        .below(c.abs())
        .select(a.fma(b, c - sum), a.fma(b, -sum) + c);
    let inexact = error.compare(Outcomes::LESS | Outcomes::GREATER, 0.0) & sum.is_finite();
    let too_large = (error.bits() ^ sum.bits()) >> 31;
    inexact
        .select((sum.bits() - too_large) | 1, sum.bits())
        .cast(Type::F32)
}

/// An `F32` fused multiply-add without that instruction. The product of doubles is exact, and their sum is rounded to
/// odd, so that the second rounding does no harm.
pub fn fma_through_doubles<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>) -> Expr<'a> {
    let [a, b, c] = [a, b, c].map(|it| it.to_float(Type::F64));
    let (product, sum) = (a * b, a * b + c);
    let error = sum_error(product, c, sum).bits().high();
    // An error is never so small that its high half is zero.
    let inexact = error.has_bits(i32::MAX) & (sum.bits().high() & 0x7ff0_0000).differs(0x7ff0_0000);
    let too_large = ((error ^ sum.bits().high()) >> 31).to(Type::I64);
    let odd = inexact.select((sum.bits() - too_large) | 1, sum.bits());
    odd.cast(Type::F64).to_float(Type::F32)
}

/// The exact error of a finite sum.
fn sum_error<'a>(a: Expr<'a>, b: Expr<'a>, sum: Expr<'a>) -> Expr<'a> {
    let swap = a.abs().below(b.abs());
    swap.select(a, b) - (sum - swap.select(b, a))
}

/// An `F64` as a fraction in [1, 2), or zero, and an `I32` power of two.
fn split(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let tiny = x.abs().below(f64::MIN_POSITIVE);
    let bits = x.unless(tiny, x * 2f64.powi(64)).bits();
    let exponent =
        bits.high().field(20, 11, Sign::Unsigned) - tiny.select(x.builder.i32(1023 + 64), 1023);
    let fraction = (bits & !Format::F64.infinity() | 1f64.to_bits()).cast(Type::F64);
    (fraction.unless(x.equals(0.0), x), exponent)
}

/// Further apart than this many powers of two, only the signs of two terms matter.
const FAR: i32 = 300;

/// `x / 2^power`, with its exponent clamped so that nothing overflows or underflows.
fn rescale<'a>(x: Expr<'a>, power: Expr<'a>) -> Expr<'a> {
    let (fraction, exponent) = split(x);
    let factor = x
        .builder
        .i32(0)
        .concat(((exponent - power).clamp(-FAR, FAR) + 1023) << 20);
    fraction * factor.cast(Type::F64)
}

/// Two factors as `F64`, scaled so that nothing computed from them overflows or underflows, and a
/// function that brings a term to the scale of their product.
fn scaled<'a>(a: Expr<'a>, b: Expr<'a>) -> (Expr<'a>, Expr<'a>, impl Fn(Expr<'a>) -> Expr<'a>) {
    let (a, b, power) = if a.ty() == Type::F32 {
        (a.to_float(Type::F64), b.to_float(Type::F64), None)
    } else {
        let ((a, first), (b, second)) = (split(a), split(b));
        (a, b, Some(first + second))
    };
    (a, b, move |term: Expr<'a>| {
        power.map_or_else(|| term.to_float(Type::F64), |power| rescale(term, power))
    })
}

/// A number with the sign of `a * b - c`.
fn product_excess<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>) -> Expr<'a> {
    let (a, b, scale) = scaled(a, b);
    a.fma(b, -scale(c))
}

fn two_sum<'a>(a: Expr<'a>, b: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// A number with the sign of `a * b + c - result`.
fn fma_error<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>, result: Expr<'a>) -> Expr<'a> {
    let single = a.ty() == Type::F32;
    let (a, b, scale) = scaled(a, b);
    let product = a * b;
    if single {
        let (sum, error) = two_sum(product, scale(c));
        return (sum - scale(result)) + error;
    }
    // A non-overlapping expansion, smallest term first: the last non-zero term has the sum's sign.
    let mut terms = vec![a.fma(b, -product), product];
    for mut carry in [scale(c), -scale(result)] {
        for term in &mut terms {
            (carry, *term) = two_sum(carry, *term);
        }
        terms.push(carry);
    }
    terms.into_iter().fold(a.like(0.0), |lower, term| {
        term.unless(term.equals(0.0), lower)
    })
}
