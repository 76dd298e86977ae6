//! Arithmetic that Vulkan lacks at some widths, or leaves undefined for some operands.

use super::exact::flush;
use crate::Device;
use ptx_abi::vulkan::{Estimates, Fma};
use ptx_ir::{Arithmetic, Expr, Function, Op, Sign, Type};
use ptx_numeric::{fma_through_doubles, without_doubles};
use ptx_passes::rewrite;

const SMALLEST_NORMAL_HALF: f64 = 1.0 / 16384.0;
const SMALLEST_HALF: f64 = SMALLEST_NORMAL_HALF / 1024.0;

/// Replaces each fused multiply-add that the device would round twice.
pub fn fuse(function: &mut Function, device: Device<'_>, flushes: bool) {
    if !device.0.fma.contains(&Fma::Missing) {
        return;
    }
    let wanted = |op| matches!(op, Op::Float(Arithmetic::Fma, _));
    rewrite(function, wanted, |old, args| match (old.ty(), args) {
        (ty, _) if device.fma(ty) != Fma::Missing => None,
        (Type::F32, &[a, b, c]) if flushes => {
            Some(flush(fma_through_doubles(flush(a), flush(b), flush(c))))
        }
        (Type::F32, &[a, b, c]) => Some(fma_through_doubles(a, b, c)),
        (ty, _) => without_doubles(old.op(), ty, args),
    });
}

pub fn floats(function: &mut Function, device: Device<'_>) {
    rewrite(function, Op::is_pure, |old, args| match old.op() {
        Op::HalfToFloat if !device.keeps_subnormals(16) => Some(widen_half(args[0])),
        Op::FloatToHalf if !device.keeps_subnormals(16) => Some(narrow_to_half(args[0], device)),
        Op::FloatToInt(sign) => Some(saturated(args[0], sign, old.ty())),
        // Without AVX-512, lavapipe rounds doubles as if they were floats.
        Op::Round(_) if device.0.is_lavapipe => without_doubles(old.op(), old.ty(), args),
        Op::IntToFloat(sign)
            if (args[0].ty(), old.ty()) == (Type::I64, Type::F64)
                && device.0.float64
                && device.0.estimates != Estimates::Nvidia =>
        {
            Some(double_by_halves(args[0], sign))
        }
        Op::CopySign => {
            let sign = old.ty().sign_bit();
            Some((args[0].bits() & !sign | args[1].bits() & sign).cast(old.ty()))
        }
        _ => None,
    });
}

/// Leaves `F64` values only as bits that are moved around.
pub fn soften_doubles(function: &mut Function) {
    rewrite(
        function,
        |op| matches!(op, Op::FloatMin | Op::FloatMax),
        |old, args| (old.ty() == Type::F64).then(|| extreme(old.op(), args[0], args[1])),
    );
    rewrite(function, Op::is_pure, |old, args| {
        without_doubles(old.op(), old.ty(), args)
    });
}

/// The minimum or maximum of two floats, by the order of their bits.
pub fn extreme<'a>(op: Op, x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let key = |z: Expr<'a>| z.bits() ^ z.bits().shift_right(z.ty().bits() - 1, Sign::Signed) >> 1;
    let is_first = key(x).less(key(y), Sign::Signed) ^ u64::from(op == Op::FloatMax);
    (y.is_nan() | !x.is_nan() & is_first).select(x, y)
}

pub fn integers(function: &mut Function) {
    rewrite(function, Op::is_pure, |old, args| integer(old.op(), args));
}

/// Selects between masks rather than between masked values. A GPU does two logical operations in one
/// instruction, and the mask is often uniform. Returns whether it changed anything.
pub fn select_masks(function: &mut Function) -> bool {
    let (uses, mut has_changed) = (function.use_counts(), false);
    let is_own = |it: Expr<'_>, op: Op| it.op() == op && uses.get(it.value) == Some(&1);
    let inverts = |it: Expr<'_>, plain: Expr<'_>| {
        is_own(it, Op::Xor)
            && it.arg(0).value == plain.value
            && it.arg(1).as_constant() == Some(u32::MAX.into())
    };
    let is_guarded = |it: Expr<'_>| is_own(it, Op::Select) && it.arg(2).as_constant() == Some(0);
    rewrite(
        function,
        |op| matches!(op, Op::And | Op::Select),
        |old, args| {
            let new = match *args {
                _ if old.ty() != Type::I32 => return None,
                [condition, a, b] if inverts(a, b) => b ^ condition.select(b.like(-1), 0),
                [condition, a, b] if inverts(b, a) => a ^ condition.select(a.like(0), -1),
                [guarded, mask] | [mask, guarded] if is_guarded(guarded) => {
                    guarded.arg(1) & guarded.arg(0).select(mask, 0)
                }
                _ => return None,
            };
            has_changed = true;
            Some(new)
        },
    );
    has_changed
}

fn widen_half(half: Expr<'_>) -> Expr<'_> {
    let bits = half.to(Type::I32);
    let small = (bits & 0x3ff).convert(Op::IntToFloat(Sign::Unsigned), Type::F32) * SMALLEST_HALF;
    let signed = (small.bits() | (bits & 0x8000) << 16).cast(Type::F32);
    let normal = half.convert(Op::HalfToFloat, Type::F32);
    bits.has_bits(0x7c00).select(normal, signed)
}

fn narrow_to_half<'a>(x: Expr<'a>, device: Device<'_>) -> Expr<'a> {
    // One ulp of 0.5 is the smallest subnormal `f16`, so adding 0.5 rounds to its precision.
    let small = (x.abs() + 0.5).bits() & 0x7ff | x.bits() >> 16 & 0x8000;
    let is_small = x.abs().below(SMALLEST_NORMAL_HALF);
    let normal = match device.0.float16 {
        true => x.convert(Op::FloatToHalf, Type::I16),
        false => normal_half(x.bits()),
    };
    is_small.select(small.to(Type::I16), normal)
}

/// GLSL's packing of halves may round in any way.
fn normal_half(bits: Expr<'_>) -> Expr<'_> {
    const BIASES: u32 = (127 - 15) << 23;
    let magnitude = bits & i32::MAX;
    let rounded = (magnitude - BIASES + 0xfff + (magnitude >> 13 & 1)) >> 13;
    let signed = rounded.min(0x7c00, Sign::Unsigned) | bits >> 16 & 0x8000;
    signed
        .unless(magnitude.above(0x7f80_0000), 0x7fff)
        .to(Type::I16)
}

/// Mesa would merge a plain conversion with a later one to `F32`, and so round only once.
fn double_by_halves(x: Expr<'_>, sign: Sign) -> Expr<'_> {
    let high = x.high().convert(Op::IntToFloat(sign), Type::F64);
    high * 2f64.powi(32) + x.low().convert(Op::IntToFloat(Sign::Unsigned), Type::F64)
}

fn saturated(x: Expr<'_>, sign: Sign, ty: Type) -> Expr<'_> {
    let converted = x.convert(Op::FloatToInt(sign), ty);
    let end = 2f64.powi(ty.bits() as i32);
    match sign {
        Sign::Unsigned => x
            .above(0.0)
            .select(x.below(end).select(converted, ty.mask()), 0),
        Sign::Signed => {
            let limit = x
                .above(0.0)
                .select(converted.like(ty.mask() >> 1), ty.sign_bit());
            let outside = limit.unless(x.is_nan(), 0);
            x.abs().below(end / 2.0).select(converted, outside)
        }
    }
}

fn integer<'a>(op: Op, args: &[Expr<'a>]) -> Option<Expr<'a>> {
    let x = *args.first()?;
    let (ty, bits) = (x.ty(), x.ty().bits());
    Some(match (op, args) {
        // Vulkan's remainder is undefined for negative operands.
        (Op::Rem(Sign::Signed), &[_, y]) => x - x.binary(Op::Div(Sign::Signed), y) * y,
        (Op::FunnelLeft, &[_, low, count]) => match count.as_constant() {
            Some(count) if count % u64::from(bits) == 0 => x,
            Some(_) => x << count | low >> -count,
            None => x << count | low >> 1 >> !count,
        },
        (Op::FunnelRight, &[_, low, count]) => match count.as_constant() {
            Some(count) if count % u64::from(bits) == 0 => low,
            Some(_) => low >> count | x << -count,
            None => low >> count | x << 1 << !count,
        },
        (Op::High, _) if bits < 64 => (x.to(Type::I32) >> (bits / 2)).to(Type::int(bits / 2)),
        _ if ty == Type::I64 => return in_halves(op, args),
        _ if ty == Type::I32 => return None,
        (Op::MulHigh(sign), &[_, y]) => {
            ((x.resize(Type::I32, sign) * y.resize(Type::I32, sign)) >> bits).to(ty)
        }
        (Op::CountOnes, _) => x.to(Type::I32).unary(op).to(ty),
        (Op::LeadingZeros, _) => (x.to(Type::I32).unary(op) - (32 - bits)).to(ty),
        (Op::TrailingZeros, _) => (x.to(Type::I32) | 1_u32 << bits).unary(op).to(ty),
        (Op::ReverseBits, _) => (x.to(Type::I32).unary(op) >> (32 - bits)).to(ty),
        _ => return None,
    })
}

fn in_halves<'a>(op: Op, args: &[Expr<'a>]) -> Option<Expr<'a>> {
    let x = args[0];
    let zeros = |first: Expr<'a>, second: Expr<'a>| {
        first
            .equals(0)
            .select(second.unary(op) + 32, first.unary(op))
    };
    Some(match op {
        Op::CountOnes => (x.low().unary(op) + x.high().unary(op)).to(Type::I64),
        Op::LeadingZeros => zeros(x.high(), x.low()).to(Type::I64),
        Op::TrailingZeros => zeros(x.low(), x.high()).to(Type::I64),
        Op::ReverseBits => x.high().unary(op).concat(x.low().unary(op)),
        Op::MulHigh(sign) => {
            let y = args[1];
            let product = |a: Expr<'a>, b: Expr<'a>| a.to(Type::I64) * b.to(Type::I64);
            let first = product(x.high(), y.low()) + (product(x.low(), y.low()) >> 32);
            let second = product(x.low(), y.high()) + first.low().to(Type::I64);
            let high = product(x.high(), y.high()) + (first >> 32) + (second >> 32);
            match sign {
                Sign::Unsigned => high,
                Sign::Signed => high - x.is_negative().select(y, 0) - y.is_negative().select(x, 0),
            }
        }
        _ => return None,
    })
}
