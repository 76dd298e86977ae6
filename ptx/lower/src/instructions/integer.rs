//! Integer arithmetic.

use crate::operand::{ir_type, pack, unpack};
use crate::statement::{Statement, sign_of};
use ptx_ir::{Expr, Op, Sign, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

pub const INTEGERS: &str = "u16 u32 u64 s16 s32 s64";

/// Limits an `I64` to the range of 32 signed bits.
fn saturate(wide: Expr<'_>) -> Expr<'_> {
    wide.clamp(i32::MIN, i32::MAX).low()
}

fn widen(x: Expr<'_>) -> Expr<'_> {
    x.resize(Type::I64, Sign::Signed)
}

pub fn arithmetic(s: &Statement<'_, '_>) -> Result<()> {
    if s.syntax.modifiers.contains(&"cc") {
        return with_carry(s);
    }
    if matches!(s.opcode(), "mul" | "mad") {
        return multiply(s);
    }
    let ty = s.ty("u16 u32 u64 s16 s32 s64 u16x2 s16x2")?;
    let sign = sign_of(ty);
    let op = match s.opcode() {
        "abs" => return s.result(s.source(1, ty.element())?.abs()),
        "neg" => return s.result(-s.source(1, ty.element())?),
        "add" => Op::Add,
        "sub" => Op::Sub,
        "div" => Op::Div(sign),
        "rem" => Op::Rem(sign),
        "min" => Op::Min(sign),
        "max" => Op::Max(sign),
        _ => return Err(s.unknown("an integer type")),
    };
    let [a, b] = s.sources(ty)?;
    if ty == DataType::S32 && matches!(op, Op::Add | Op::Sub) && s.flag("sat") {
        return s.result(saturate(widen(a).binary(op, widen(b))));
    }
    let relu = matches!(op, Op::Min(Sign::Signed) | Op::Max(Sign::Signed)) && s.flag("relu");
    let pairs = unpack(a, ty.count as usize)
        .into_iter()
        .zip(unpack(b, ty.count as usize));
    let results: Vec<_> = pairs
        .map(|(a, b)| a.binary(op, b))
        .map(|x| if relu { x.max(0, sign) } else { x })
        .collect();
    s.result(pack(&results))
}

fn product<'a>(s: &Statement<'a, '_>, ty: DataType, part: &str) -> Result<Expr<'a>> {
    let ([a, b], sign) = (s.sources(ty)?, sign_of(ty));
    let wide = Type::int(2 * ty.bits);
    Ok(match part {
        "lo" => a * b,
        "hi" => a.binary(Op::MulHigh(sign), b),
        _ if wide == Type::I128 => return Err(s.invalid("`.wide` takes 16 or 32 bits")),
        _ => a.resize(wide, sign) * b.resize(wide, sign),
    })
}

/// Adds the last operand of `mad` and `mad24`.
fn accumulate<'a>(
    s: &Statement<'a, '_>,
    ty: DataType,
    part: &str,
    product: Expr<'a>,
) -> Result<()> {
    if s.opcode().starts_with("mul") {
        return s.result(product);
    }
    let c = s.source(3, DataType::of(ty.class, product.ty().bits()))?;
    let saturating = ty == DataType::S32 && part == "hi" && s.flag("sat");
    s.result(if saturating {
        saturate(widen(product) + widen(c))
    } else {
        product + c
    })
}

fn multiply(s: &Statement<'_, '_>) -> Result<()> {
    let (ty, part) = (s.ty(INTEGERS)?, s.needs_one_of(&["lo", "hi", "wide"])?);
    accumulate(s, ty, part, product(s, ty, part)?)
}

pub fn multiply_24(s: &Statement<'_, '_>) -> Result<()> {
    let (ty, part) = (s.ty("u32 s32")?, s.needs_one_of(&["lo", "hi"])?);
    let sign = sign_of(ty);
    let [a, b] = s.sources(ty)?.map(|x| x.field(0, 24, sign));
    let product = if part == "lo" {
        a * b
    } else {
        ((a.resize(Type::I64, sign) * b.resize(Type::I64, sign)) >> 16).low()
    };
    accumulate(s, ty, part, product)
}

/// The hardware subtracts by adding the complement, so the flag is set when there is no borrow.
pub fn with_carry(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty("u32 u64 s32 s64")?;
    let (family, chained) = s
        .opcode()
        .strip_suffix('c')
        .map_or((s.opcode(), false), |family| (family, true));
    let [a, b] = match family {
        "mad" => [
            product(s, ty, s.needs_one_of(&["lo", "hi"])?)?,
            s.source(3, ty)?,
        ],
        "add" | "sub" => s.sources(ty)?,
        _ => return Err(s.unknown("`.cc`")),
    };
    let carry = s.function.carry;
    let (result, carry_out) = if family == "sub" {
        let borrow = if chained {
            !s.b.get(carry)
        } else {
            s.b.bool(false)
        }
        .to(ir_type(ty));
        let difference = a - b;
        (
            difference - borrow,
            !(a.below(b) | difference.below(borrow)),
        )
    } else if chained {
        let partial = a + b;
        let sum = partial + s.b.get(carry).to(ir_type(ty));
        (sum, partial.below(a) | sum.below(partial))
    } else {
        let sum = a + b;
        (sum, sum.below(a))
    };
    if s.flag("cc") {
        s.b.set(carry, carry_out);
    }
    s.result(result)
}

pub fn sum_of_difference(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty(INTEGERS)?;
    let ([a, b, c], sign) = (s.sources(ty)?, sign_of(ty));
    s.result(a.max(b, sign) - a.min(b, sign) + c)
}

pub fn dot(s: &Statement<'_, '_>) -> Result<()> {
    let (first, second) = (sign_of(s.ty("u32 s32")?), sign_of(s.ty("u32 s32")?));
    let [a, b, c] = s.sources(DataType::B32)?;
    if s.opcode() == "dp4a" {
        return s.result(a.ternary(Op::DotBytes(first, second), b, c));
    }
    let start = if s.needs_one_of(&["lo", "hi"])? == "hi" {
        16
    } else {
        0
    };
    s.result((0..2).fold(c, |sum, n| {
        sum + a.field(16 * n, 16, first) * b.field(start + 8 * n, 8, second)
    }))
}
