//! Arithmetic in single and double precision.

use super::transcendental;
use crate::operand::{pack, unpack};
use crate::statement::Statement;
use ptx_ir::{Arithmetic, Expr, Op, Rounding, Type};
use ptx_numeric::Format;
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

/// Applies `.ftz`, if it is given, to an `F32`.
#[derive(Clone, Copy)]
pub struct Ftz(pub bool);

impl Ftz {
    pub fn apply(self, x: Expr<'_>) -> Expr<'_> {
        if self.0 && x.ty() == Type::F32 {
            x.unary(Op::Flush)
        } else {
            x
        }
    }
}

pub fn saturate(x: Expr<'_>) -> Expr<'_> {
    if x.ty() == Type::F32 {
        x.unary(Op::Saturate)
    } else {
        x.clamp(0.0, 1.0)
    }
}

/// The modifiers of `min` and `max`.
#[derive(Clone, Copy)]
pub struct Extremum {
    op: Op,
    keeps_nan: bool,
    absolute: bool,
    pub xor_sign: bool,
}

impl Extremum {
    pub fn take(s: &Statement<'_, '_>) -> Self {
        let op = if s.opcode() == "min" {
            Op::FloatMin
        } else {
            Op::FloatMax
        };
        Self {
            op,
            keeps_nan: s.flag("NaN"),
            absolute: s.flag("abs"),
            xor_sign: s.flag("xorsign"),
        }
    }

    pub fn apply<'a>(self, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
        let mut result = if self.absolute {
            a.abs().binary(self.op, b.abs())
        } else {
            a.binary(self.op, b)
        };
        if self.xor_sign {
            result = result.with_sign_of((a.bits() ^ b.bits()).cast(a.ty()));
        }
        if self.keeps_nan {
            result = result.unless(
                a.is_nan() | b.is_nan(),
                a.bits().like(Format::of(a.ty()).nan()).cast(a.ty()),
            );
        }
        result
    }
}

/// The arithmetic that an opcode asks for, and how many operands it reads.
pub fn operation(opcode: &str) -> (Arithmetic, usize) {
    match opcode {
        "add" => (Arithmetic::Add, 2),
        "sub" => (Arithmetic::Sub, 2),
        "mul" => (Arithmetic::Mul, 2),
        "div" => (Arithmetic::Div, 2),
        _ => (Arithmetic::Fma, 3),
    }
}

pub fn arithmetic(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty("f32 f64 f32x2")?;
    let ftz = Ftz(ty.bits == 32 && s.flag("ftz"));
    let source = |index| s.source(index, ty.element()).map(|x| ftz.apply(x));
    match s.opcode() {
        "abs" => return s.result(source(1)?.abs()),
        "neg" => return s.result(-source(1)?),
        "min" | "max" => {
            let extremum = Extremum::take(s);
            let first = extremum.apply(source(1)?, source(2)?);
            return s.result(if s.operand_count() > 3 {
                extremum.apply(first, source(3)?)
            } else {
                first
            });
        }
        "div"
            if ty == DataType::F32
                && let Some(kind) = s.one_of(&["approx", "full"]) =>
        {
            return s.result(transcendental::divide(
                source(1)?,
                source(2)?,
                kind == "full",
                ftz,
            ));
        }
        _ => {}
    }
    let (arithmetic, count) = operation(s.opcode());
    let op = match (s.rounding(), arithmetic) {
        (Some(rounding), _) => Op::Float(arithmetic, rounding),
        (None, Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul) => {
            Op::Fusable(arithmetic, ftz.0)
        }
        (None, _) if s.opcode() == "mad" => Op::Float(arithmetic, Rounding::Nearest),
        (None, _) => return Err(s.missing("a rounding mode")),
    };
    let saturating = ty == DataType::F32 && s.flag("sat");
    let float = crate::operand::ir_type(ty.element());
    let sources = (1..=count)
        .map(|index| Ok(unpack(s.source(index, ty)?, ty.count as usize)))
        .collect::<Result<Vec<_>>>()?;
    let lane = |lane: usize| {
        let args: Vec<_> = sources
            .iter()
            .map(|parts| ftz.apply(parts[lane].cast(float)))
            .collect();
        let result = ftz.apply(s.b.op(op, float, &args));
        if saturating { saturate(result) } else { result }
    };
    s.result(if ty.count == 1 {
        lane(0)
    } else {
        pack(&[lane(0), lane(1)])
    })
}

pub fn copy_sign(s: &Statement<'_, '_>) -> Result<()> {
    let [sign, magnitude] = s.sources(s.ty("f32 f64")?)?;
    s.result(magnitude.with_sign_of(sign))
}

pub fn classify(s: &Statement<'_, '_>) -> Result<()> {
    let a = s.source(1, s.ty("f32 f64")?)?;
    let format = Format::of(a.ty());
    let magnitude = a.bits() & format.nan();
    let subnormal = (magnitude - 1).below(format.smallest_normal() - 1);
    let (finite, nan) = (
        magnitude.below(format.infinity()),
        magnitude.above(format.infinity()),
    );
    s.result(
        match s.needs_one_of(&[
            "finite",
            "infinite",
            "number",
            "notanumber",
            "normal",
            "subnormal",
        ])? {
            "finite" => finite,
            "infinite" => magnitude.equals(format.infinity()),
            "number" => !nan,
            "notanumber" => nan,
            // PTX counts zero as normal.
            "normal" => finite & !subnormal,
            _ => subnormal,
        },
    )
}
