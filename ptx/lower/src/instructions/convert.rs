//! `cvt`.

use super::float::{Ftz, saturate};
use super::half::{format_of, relu, to_nearest};
use crate::operand::{Fit, ir_type, pack, unpack};
use crate::statement::{Statement, sign_of};
use ptx_ir::{Expr, Op, Rounding, Sign, Type};
use ptx_numeric::{Format, Narrowing, integer_to_float, integer_to_odd};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

const SOURCES: &str = "u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64 bf16 f16x2 bf16x2 e4m3x2 e5m2x2";
const DESTINATIONS: &str =
    "u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64 bf16 f16x2 bf16x2 e4m3x2 e5m2x2 tf32";
const INTEGRAL: [(&str, Rounding); 4] = [
    ("rni", Rounding::Nearest),
    ("rzi", Rounding::Zero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

pub fn convert(s: &Statement<'_, '_>) -> Result<()> {
    if s.flag("pack") {
        return pack_saturated(s);
    }
    let (to, from) = (s.ty(DESTINATIONS)?, s.ty(SOURCES)?);
    let read = |index| s.read(s.operand(index)?, from, Fit::OrWider);
    let is_pair = to.count == 2;
    s.require(
        from.count <= to.count && !(is_pair && from.is_integer()),
        "these types don't go together",
    )?;
    let result = match (to.is_integer(), from.is_integer()) {
        (true, true) => between_integers(read(1)?, to, from, s.flag("sat")),
        (true, false) => float_to_integer(s, read(1)?, to, from)?,
        (false, _) => {
            let sources = if is_pair && from.count == 1 {
                vec![read(2)?, read(1)?]
            } else {
                unpack(read(1)?, from.count as usize)
            };
            let conversion = ToFloat::take(s, to.element(), from.element())?;
            pack(
                &sources
                    .into_iter()
                    .map(|x| conversion.apply(x))
                    .collect::<Vec<_>>(),
            )
            .cast(ir_type(to))
        }
    };
    s.write(s.operand(0)?, result, to, Fit::OrWider)
}

/// The lowest and highest integers of this many bits.
pub fn range(bits: u32, sign: Sign) -> (i128, i128) {
    if sign == Sign::Signed {
        (-1 << (bits - 1), (1 << (bits - 1)) - 1)
    } else {
        (0, (1 << bits) - 1)
    }
}

/// Limits an integer to a range, which may be wider than its own.
pub fn limit(mut x: Expr<'_>, sign: Sign, (low, high): (i128, i128)) -> Expr<'_> {
    let own = range(x.ty().bits(), sign);
    if low > own.0 {
        x = x.max(low as u64, sign);
    }
    if high < own.1 {
        x.min(high as u64, sign)
    } else {
        x
    }
}

fn between_integers(x: Expr<'_>, to: DataType, from: DataType, saturating: bool) -> Expr<'_> {
    let x = if saturating {
        limit(x, sign_of(from), range(to.bits, sign_of(to)))
    } else {
        x
    };
    x.resize(ir_type(to), sign_of(from))
}

/// Any float as an `F32` or `F64`.
fn widen(x: Expr<'_>, from: DataType, ftz: Ftz) -> Expr<'_> {
    if from.bits < 32 {
        format_of(from).widen(x)
    } else {
        ftz.apply(x)
    }
}

fn float_to_integer<'a>(
    s: &Statement<'a, '_>,
    x: Expr<'a>,
    to: DataType,
    from: DataType,
) -> Result<Expr<'a>> {
    let rounding = s
        .choice(&INTEGRAL)
        .ok_or_else(|| s.missing("an integer rounding mode"))?;
    s.flag("sat");
    // Flushing matters only where a tiny number rounds away from zero.
    let x = widen(
        x,
        from,
        Ftz(s.flag("ftz") && matches!(rounding, Rounding::Down | Rounding::Up)),
    );
    let whole = if rounding == Rounding::Zero {
        x
    } else {
        x.round(rounding)
    };
    let sign = sign_of(to);
    let wide = whole.convert(Op::FloatToInt(sign), Type::int(to.bits.max(32)));
    let result = limit(wide, sign, range(to.bits, sign)).to(ir_type(to));
    Ok(if to.bits == 64 || from.bits == 64 {
        result.unless(x.is_nan(), result.ty().sign_bit())
    } else {
        result
    })
}

struct ToFloat {
    to: DataType,
    from: DataType,
    narrowing: Narrowing,
    integral: Option<Rounding>,
    ftz: Ftz,
    saturating: bool,
    relu: bool,
    finite: bool,
}

impl ToFloat {
    fn take(s: &Statement<'_, '_>, to: DataType, from: DataType) -> Result<Self> {
        let narrowing = s
            .rounding()
            .map(Narrowing::Round)
            .or_else(|| s.flag("rna").then_some(Narrowing::TiesAway));
        let exact =
            !from.is_integer() && format_of(from).fraction_bits <= format_of(to).fraction_bits;
        if narrowing.is_none() && !exact && to.bits != from.bits {
            return Err(s.missing("a rounding mode"));
        }
        let conversion = Self {
            to,
            from,
            narrowing: narrowing.unwrap_or(Narrowing::Round(Rounding::Nearest)),
            integral: if to == from {
                s.choice(&INTEGRAL)
            } else {
                None
            },
            // The hardware does not flush on the way to an f16.
            ftz: Ftz(s.flag("ftz") && to != DataType::F16),
            saturating: s.flag("sat"),
            relu: s.flag("relu"),
            finite: s.flag("satfinite"),
        };
        s.require(to.bits > 8 || conversion.finite, "it needs `.satfinite`")?;
        Ok(conversion)
    }

    fn apply<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        let format = format_of(self.to);
        let mut x = if self.from.is_integer() {
            self.of_integer(x)
        } else {
            widen(x, self.from, self.ftz)
        };
        if let Some(rounding) = self.integral {
            x = x.round(rounding);
        }
        // The limits are exact in every format, so clamping may come first.
        if self.saturating {
            x = saturate(x);
        }
        if format.fraction_bits >= Format::of(x.ty()).fraction_bits {
            return x.to_float(ir_type(self.to));
        }
        let narrowed = if self.to == self.from {
            to_nearest(format, x)
        } else {
            format.narrow(x, self.narrowing, self.finite)
        };
        let narrowed = if self.relu {
            relu(format, narrowed)
        } else {
            narrowed
        };
        match format {
            Format::F32 => self.ftz.apply(narrowed.cast(Type::F32)),
            Format::TF32 => narrowed << (Format::F32.fraction_bits - format.fraction_bits),
            _ => narrowed,
        }
    }

    /// The result, or an `F32` that rounds to it.
    fn of_integer<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        let sign = sign_of(self.from);
        let wide = x.resize(Type::int(self.from.bits.max(32)), sign);
        let rounding = match self.narrowing {
            Narrowing::Round(rounding) if self.from.bits > 16 => rounding,
            _ => Rounding::Nearest,
        };
        match self.to {
            DataType::F32 | DataType::F64 => {
                integer_to_float(wide, sign, ir_type(self.to), rounding)
            }
            // What an `F32` can't hold exactly is far beyond the range of an f16.
            _ if self.to == DataType::F16 || self.from.bits <= 16 => {
                wide.convert(Op::IntToFloat(sign), Type::F32)
            }
            _ => integer_to_odd(wide, sign),
        }
    }
}

fn pack_saturated(s: &Statement<'_, '_>) -> Result<()> {
    s.needs_one_of(&["sat"])?;
    let name = s.needs_one_of(&["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])?;
    let (sign, bits) = (
        if name.starts_with('s') {
            Sign::Signed
        } else {
            Sign::Unsigned
        },
        name[1..].parse().unwrap_or(16),
    );
    let [a, b] = s
        .sources(s.ty("s32")?)?
        .map(|x| limit(x, Sign::Signed, range(bits, sign)).field(0, bits, Sign::Unsigned));
    let rest = if bits == 16 {
        s.b.i32(0)
    } else {
        s.source(3, s.ty("b32")?)? << (2 * bits)
    };
    s.result(rest | a << bits | b)
}
