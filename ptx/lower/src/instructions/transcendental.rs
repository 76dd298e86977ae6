//! Roots, reciprocals and the approximate functions. The IR's approximations flush subnormal
//! numbers, so without `.ftz` operands are scaled out of that range.

use super::float::Ftz;
use super::half::{each, flush_if, format_of, to_nearest};
use crate::statement::Statement;
use ptx_ir::{Approximation, Arithmetic, Expr, Op, Type};
use ptx_numeric::Format;
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;
use std::f64::consts::LOG2_E;

const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
const TWO_TO_24: f64 = 16_777_216.0;

pub fn unary(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty(match s.opcode() {
        "rcp" | "sqrt" | "rsqrt" => "f32 f64",
        "ex2" | "tanh" => "f32 f16 f16x2 bf16 bf16x2",
        _ => "f32",
    })?;
    let (x, ftz) = (s.source(1, ty)?, Ftz(s.flag("ftz")));
    if matches!(s.opcode(), "rcp" | "sqrt")
        && let Some(rounding) = s.rounding()
    {
        let x = ftz.apply(x);
        let result = match s.opcode() {
            "rcp" => x.like(1.0).binary(Op::Float(Arithmetic::Div, rounding), x),
            _ => x.unary(Op::Float(Arithmetic::Sqrt, rounding)),
        };
        return s.result(ftz.apply(result));
    }
    s.needs_one_of(&["approx"])?;
    let format = format_of(ty);
    s.result(match ty {
        DataType::F32 => single(s.opcode(), x, ftz),
        DataType::F64 if s.opcode() == "rsqrt" && !ftz.0 => x.like(1.0) / x.sqrt(),
        DataType::F64 if s.opcode() != "sqrt" && ftz.0 => upper_half(s.opcode(), x),
        DataType::F64 => return Err(s.missing("a rounding mode")),
        _ => flush_if(
            ftz.0,
            format,
            each(x, |half| {
                to_nearest(format, single(s.opcode(), format.widen(half), Ftz(true)))
            }),
        ),
    })
}

/// The hardware reads and writes only the upper 32 bits of these.
fn upper_half<'a>(opcode: &str, x: Expr<'a>) -> Expr<'a> {
    let truncated =
        |x: Expr<'a>| (Format::F64.flush(x.bits()) & 0xffff_ffff_0000_0000_u64).cast(Type::F64);
    let function = if opcode == "rcp" {
        Approximation::Reciprocal
    } else {
        Approximation::ReciprocalSqrt
    };
    truncated(truncated(x).approximate(function))
}

fn single<'a>(opcode: &str, x: Expr<'a>, ftz: Ftz) -> Expr<'a> {
    let function = match opcode {
        "rcp" => Approximation::Reciprocal,
        "sqrt" => Approximation::Sqrt,
        "rsqrt" => Approximation::ReciprocalSqrt,
        "ex2" => Approximation::Exp2,
        "lg2" => Approximation::Log2,
        "sin" => return x.approximate(Approximation::Sin),
        "cos" => return x.approximate(Approximation::Cos),
        _ => return hyperbolic_tangent(x),
    };
    if ftz.0 {
        return x.approximate(function);
    }
    // Negative operands give NaN whether they are scaled or not.
    let tiny = x.below(if function == Approximation::Exp2 {
        -126.0
    } else {
        SMALLEST_NORMAL
    });
    let if_tiny = |then: f64, otherwise: f64| tiny.select(x.like(then), otherwise);
    let of_scaled = || (x * if_tiny(TWO_TO_24, 1.0)).approximate(function);
    match function {
        Approximation::Exp2 => {
            (x + if_tiny(64.0, 0.0)).approximate(function) * if_tiny(2f64.powi(-64), 1.0)
        }
        Approximation::Log2 => of_scaled() - if_tiny(24.0, 0.0),
        Approximation::Sqrt => of_scaled() * if_tiny(1.0 / 4096.0, 1.0),
        Approximation::ReciprocalSqrt => of_scaled() * if_tiny(4096.0, 1.0),
        _ => {
            let scale = divisor_scale(x, true, ftz);
            (x * scale).approximate(function) * scale
        }
    }
}

/// A factor that keeps a divisor and, with `full_range`, its reciprocal normal.
fn divisor_scale(b: Expr<'_>, full_range: bool, ftz: Ftz) -> Expr<'_> {
    let scale = b.like(1.0).unless(
        b.abs().below(SMALLEST_NORMAL) & u64::from(!ftz.0),
        TWO_TO_24,
    );
    scale.unless(b.abs().above(2f64.powi(126)) & u64::from(full_range), 0.25)
}

/// `div.approx` and `div.full`, of operands that `.ftz` has been applied to.
pub fn divide<'a>(a: Expr<'a>, b: Expr<'a>, full_range: bool, ftz: Ftz) -> Expr<'a> {
    let scale = divisor_scale(b, full_range, ftz);
    let scaled = |x: Expr<'a>| {
        if scale.as_constant() == a.like(1.0).as_constant() {
            x
        } else {
            ftz.apply(x * scale)
        }
    };
    ftz.apply(scaled(a) * scaled(b).approximate(Approximation::Reciprocal))
}

/// No step depends on a subnormal number, so that the kernel can still run in a flushing mode.
fn hyperbolic_tangent(given: Expr<'_>) -> Expr<'_> {
    let flush = |x| Ftz(true).apply(x);
    let x = flush(given);
    let growth = (x.abs() * (2.0 * LOG2_E)).approximate(Approximation::Exp2);
    let far = (growth + 1.0)
        .approximate(Approximation::Reciprocal)
        .fma(-2.0, 1.0);
    // Near zero that formula loses precision by cancellation, so use a Taylor series.
    let near = flush(x * flush(x * x).fma(-1.0 / 3.0, 1.0));
    let near = x.abs().below(1.0 / 8192.0).select(given, near);
    x.abs().below(0.0625).select(near, far.with_sign_of(x))
}
