//! Arithmetic in f16 and bf16, single and packed.

use super::float::{Extremum, operation};
use crate::operand::{pack, unpack};
use crate::statement::Statement;
use ptx_ir::{Arithmetic, Expr, Op, Rounding, Type};
use ptx_numeric::{Format, Narrowing, fma_to_odd};
use ptx_syntax::Result;
use ptx_syntax::ast::{Class, DataType};

pub const HALVES: &str = "f16 f16x2 bf16 bf16x2";

/// A conversion may lose the sign of a NaN.
fn widen(format: Format, half: Expr<'_>, keep_sign: bool) -> Expr<'_> {
    let wide = format.widen(half);
    match keep_sign {
        true => wide.with_sign_of((half.to(Type::I32) << 16).cast(Type::F32)),
        false => wide,
    }
}

pub fn format_of(ty: DataType) -> Format {
    match (ty.class, ty.bits) {
        (Class::BrainFloat, _) => Format::BF16,
        (Class::TensorFloat, _) => Format::TF32,
        (Class::E4m3, _) => Format::E4M3,
        (Class::E5m2, _) => Format::E5M2,
        (_, 16) => Format::F16,
        (_, 32) => Format::F32,
        _ => Format::F64,
    }
}

pub fn to_nearest(format: Format, x: Expr<'_>) -> Expr<'_> {
    format.narrow(x, Narrowing::Round(Rounding::Nearest), false)
}

/// Applies a function to each 16-bit float of a value.
pub fn each<'a>(packed: Expr<'a>, apply: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    pack(
        &unpack(packed, packed.ty().bits() as usize / 16)
            .into_iter()
            .map(apply)
            .collect::<Vec<_>>(),
    )
}

pub fn flush_if(ftz: bool, format: Format, packed: Expr<'_>) -> Expr<'_> {
    if ftz {
        each(packed, |half| format.flush(half))
    } else {
        packed
    }
}

/// Negative numbers become +0, and NaN becomes the canonical one.
pub fn relu(format: Format, bits: Expr<'_>) -> Expr<'_> {
    let is_nan = (bits & format.nan()).above(format.largest() + u64::from(format != Format::E4M3));
    bits.unless(bits.has_bits(format.sign_bit()), 0)
        .unless(is_nan, format.nan())
}

pub fn arithmetic(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty(HALVES)?;
    let (format, lanes) = (format_of(ty), ty.count as usize);
    let ftz = format == Format::F16 && s.flag("ftz");
    let source = |index| s.source(index, ty).map(|x| flush_if(ftz, format, x));
    let extremum = matches!(s.opcode(), "min" | "max").then(|| Extremum::take(s));
    let reads_signs = extremum.is_some_and(|extremum| extremum.xor_sign);
    let in_single = |count: usize, apply: &dyn for<'a> Fn(&[Expr<'a>]) -> Expr<'a>| {
        let sources = (1..=count)
            .map(|index| Ok(unpack(source(index)?, lanes)))
            .collect::<Result<Vec<_>>>()?;
        let lane = |lane: usize| {
            let args: Vec<_> = sources
                .iter()
                .map(|parts| widen(format, parts[lane], reads_signs))
                .collect();
            to_nearest(format, apply(&args))
        };
        Result::Ok(pack(&(0..lanes).map(lane).collect::<Vec<_>>()))
    };
    match s.opcode() {
        "abs" => return s.result(source(1)? & 0x7fff_7fff),
        "neg" => return s.result(source(1)? ^ 0x8000_8000_u32),
        _ if let Some(extremum) = extremum => {
            return s.result(in_single(2, &|args| extremum.apply(args[0], args[1]))?);
        }
        "div" | "mad" => return Err(s.unknown("a 16-bit float type")),
        _ => {}
    }
    let (arithmetic, count) = operation(s.opcode());
    let fusable = !s.flag("rn") && arithmetic != Arithmetic::Fma;
    let mut result = match (format, arithmetic) {
        (Format::F16, _) => {
            let args = (1..=count).map(source).collect::<Result<Vec<_>>>()?;
            s.b.op(
                if fusable {
                    Op::Fusable(arithmetic, ftz)
                } else {
                    Op::Half(arithmetic)
                },
                args[0].ty(),
                &args,
            )
        }
        (_, Arithmetic::Fma) => in_single(3, &|args| fma_to_odd(args[0], args[1], args[2]))?,
        (_, Arithmetic::Mul) => {
            in_single(2, &|args| fma_to_odd(args[0], args[1], args[0].like(-0.0)))?
        }
        _ => in_single(2, &|args| {
            args[0]
                .builder
                .op(Op::Float(arithmetic, Rounding::Nearest), Type::F32, args)
        })?,
    };
    result = flush_if(ftz, format, result);
    if format == Format::F16 && s.flag("sat") {
        result = each(result, |half| {
            to_nearest(format, format.widen(half).unary(Op::Saturate))
        });
    } else if arithmetic == Arithmetic::Fma && s.flag("relu") {
        result = each(result, |half| relu(format, half));
    }
    s.result(result)
}
