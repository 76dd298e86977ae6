use ptx_ir::{Expr, Op, Rounding, Sign, Type};

/// A binary float format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrowing {
    Round(Rounding),
    /// To the nearest, with ties away from zero.
    TiesAway,
}

impl Format {
    /// It has no infinity, and one NaN of each sign.
    pub const E4M3: Self = Self::new(4, 3);
    pub const E5M2: Self = Self::new(5, 2);
    pub const F16: Self = Self::new(5, 10);
    pub const BF16: Self = Self::new(8, 7);
    pub const TF32: Self = Self::new(8, 10);
    pub const F32: Self = Self::new(8, 23);
    pub const F64: Self = Self::new(11, 52);

    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self {
            exponent_bits,
            fraction_bits,
        }
    }

    pub fn of(ty: Type) -> Self {
        if ty == Type::F32 {
            Self::F32
        } else {
            Self::F64
        }
    }

    pub fn bias(self) -> u64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn nan(self) -> u64 {
        self.sign_bit() - 1
    }

    pub fn infinity(self) -> u64 {
        self.sign_bit() - self.smallest_normal()
    }

    pub fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub fn largest(self) -> u64 {
        if self == Self::E4M3 {
            self.nan() - 1
        } else {
            self.infinity() - 1
        }
    }

    /// Turns the bits of a subnormal number into a zero of the same sign.
    pub fn flush(self, bits: Expr<'_>) -> Expr<'_> {
        bits.has_bits(self.infinity())
            .select(bits, bits & self.sign_bit())
    }

    /// The `F32` that the low bits of an integer stand for, in a format of 16 bits or fewer.
    pub fn widen(self, bits: Expr<'_>) -> Expr<'_> {
        let from_half = |half| Expr::convert(half, Op::HalfToFloat, Type::F32);
        match self {
            Self::BF16 => (bits.to(Type::I32) << 16).cast(Type::F32),
            Self::E5M2 => from_half(bits.to(Type::I16) << 8),
            Self::E4M3 => {
                let bits = bits.to(Type::I16);
                let scaled = from_half((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0;
                scaled.unless((bits & 0x7f).equals(0x7f), f64::NAN)
            }
            _ => from_half(bits.to(Type::I16)),
        }
    }

    /// Rounds a wider float to this format, as the narrowest integer that holds it. With `finite`,
    /// what would be infinite becomes the largest number.
    pub fn narrow(self, x: Expr<'_>, narrowing: Narrowing, finite: bool) -> Expr<'_> {
        let source = Self::of(x.ty());
        if narrowing == Narrowing::Round(Rounding::Nearest) && !finite {
            match (source, self) {
                (Self::F32, Self::F16) => return x.convert(Op::FloatToHalf, Type::I16),
                (Self::F64, Self::F32) => return x.to_float(Type::F32).bits(),
                _ => {}
            }
        }
        let magnitude = x.bits() & source.nan();
        let negative = x.is_negative();
        let dropped = magnitude.like(source.fraction_bits - self.fraction_bits);
        let (base, digits, shift) = if source.exponent_bits == self.exponent_bits {
            (magnitude.like(0), magnitude, dropped)
        } else {
            let exponent = (magnitude >> source.fraction_bits).max(1, Sign::Unsigned);
            let digits = magnitude - ((exponent - 1) << source.fraction_bits);
            let above_subnormal = exponent - (source.bias() - self.bias() + 1);
            let base = above_subnormal.max(0, Sign::Signed) << self.fraction_bits;
            (
                base,
                digits,
                dropped + (-above_subnormal).clamp(0, self.fraction_bits + 2),
            )
        };
        let unit = magnitude.like(1) << shift;
        let (increment, may_overflow) = match narrowing {
            Narrowing::Round(Rounding::Nearest) => (
                (unit >> 1) - 1 + (digits >> shift & 1),
                x.builder.bool(true),
            ),
            Narrowing::TiesAway => (unit >> 1, x.builder.bool(true)),
            Narrowing::Round(rounding) => {
                let away = rounds_away(rounding, negative);
                (
                    away.select(unit - 1, 0),
                    away | magnitude.equals(source.infinity()),
                )
            }
        };
        let mut rounded = base + ((digits + increment) >> shift);
        if finite || source.exponent_bits != self.exponent_bits {
            let limit = (may_overflow & u64::from(!finite)).to(magnitude.ty()) + self.largest();
            rounded = rounded.min(limit, Sign::Unsigned);
        }
        let width = self.exponent_bits + self.fraction_bits + 1;
        let sign = x.bits() >> (x.ty().bits() - width) & self.sign_bit();
        (rounded | sign)
            .unless(magnitude.above(source.infinity()), self.nan())
            .to(Type::int(width))
    }
}

/// Whether a directed rounding makes an inexact number of this sign larger in magnitude.
pub fn rounds_away(rounding: Rounding, negative: Expr<'_>) -> Expr<'_> {
    match rounding {
        Rounding::Down => negative,
        Rounding::Up => !negative,
        _ => negative.builder.bool(false),
    }
}
