//! Registers and their arithmetic. A result has the kind of its left operand, to which the right is converted.

use super::{Builder, list};
use crate::element::Real;
use std::fmt::{self, Display};
use std::ops;

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Truth,
    /// The bits of a 16-bit float.
    Half,
    /// Also serves for a word of packed numbers.
    S32,
    S64,
    F32,
    F64,
}

impl Kind {
    /// What a stored number is loaded as.
    pub fn of(real: Real) -> Self {
        match real.working() {
            Real::I32 => Self::S32,
            Real::I64 => Self::S64,
            Real::F64 => Self::F64,
            _ => Self::F32,
        }
    }

    pub fn real(self) -> Real {
        match self {
            Self::S32 => Real::I32,
            Self::F32 => Real::F32,
            Self::F64 => Real::F64,
            _ => Real::I64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(super) fn name(self) -> &'static str {
        ["pred", "b16", "s32", "s64", "f32", "f64"][self as usize]
    }

    pub(super) fn bits_name(self) -> &'static str {
        ["pred", "b16", "b32", "b64", "b32", "b64"][self as usize]
    }

    pub(super) fn literal(self, number: f64) -> String {
        match self {
            Self::F32 => format!("0f{:08x}", (number as f32).to_bits()),
            Self::F64 => format!("0d{:016x}", number.to_bits()),
            _ => (number as i64).to_string(),
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A register. Only [`set`](Self::set) changes one.
#[derive(Clone, Copy)]
pub struct Value<'c> {
    pub code: &'c Builder,
    pub kind: Kind,
    number: u32,
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.number)
    }
}

/// A register or a constant.
pub trait Operand<'c>: Copy {
    /// How an instruction on this kind names it.
    fn text(self, kind: Kind) -> String;
}

impl<'c> Operand<'c> for Value<'c> {
    fn text(self, kind: Kind) -> String {
        self.to(kind).to_string()
    }
}

impl Operand<'_> for i64 {
    fn text(self, kind: Kind) -> String {
        match kind.is_float() {
            true => kind.literal(self as f64),
            false => self.to_string(),
        }
    }
}

impl Operand<'_> for f64 {
    fn text(self, kind: Kind) -> String {
        kind.literal(self)
    }
}

impl<'c> Value<'c> {
    pub(super) fn new(code: &'c Builder, kind: Kind, number: u32) -> Self {
        Self { code, kind, number }
    }

    fn apply(self, opcode: &str, kind: &str, operands: impl Display) -> Self {
        let opcode = format_args!("{opcode}.{kind}");
        self.code.value(self.kind, opcode, operands)
    }

    fn unary(self, opcode: &str) -> Self {
        self.apply(opcode, self.kind.name(), self)
    }

    fn arithmetic(self, opcodes: [&str; 2], other: impl Operand<'c>) -> Self {
        let (opcode, other) = (
            opcodes[usize::from(self.kind.is_float())],
            other.text(self.kind),
        );
        self.apply(opcode, self.kind.name(), format_args!("{self}, {other}"))
    }

    fn logic(self, opcode: &str, other: impl Operand<'c>) -> Self {
        let (kind, other) = (self.kind.bits_name(), other.text(self.kind));
        self.apply(opcode, kind, format_args!("{self}, {other}"))
    }

    fn shift(self, opcode: &str, other: impl Operand<'c>) -> Self {
        let kind = if opcode == "shl" {
            self.kind.bits_name()
        } else {
            self.kind.name()
        };
        let other = other.text(Kind::S32);
        self.apply(opcode, kind, format_args!("{self}, {other}"))
    }

    fn compare(self, test: &str, other: impl Operand<'c>) -> Self {
        let (kind, other) = (self.kind, other.text(self.kind));
        let opcode = format_args!("setp.{test}.{kind}");
        self.code
            .value(Kind::Truth, opcode, format_args!("{self}, {other}"))
    }

    /// A mutable copy, in a new register.
    pub fn variable(self) -> Self {
        self.unary("mov")
    }

    pub fn set(self, value: impl Operand<'c>) {
        let (kind, value) = (self.kind, value.text(self.kind));
        self.code.line(format_args!("mov.{kind} {self}, {value};"));
    }

    pub fn like(self, number: f64) -> Self {
        self.code.constant(self.kind, number)
    }

    pub fn equals(self, other: impl Operand<'c>) -> Self {
        self.compare("eq", other)
    }

    pub fn below(self, other: impl Operand<'c>) -> Self {
        self.compare("lt", other)
    }

    pub fn above(self, other: impl Operand<'c>) -> Self {
        self.compare("gt", other)
    }

    pub fn select(self, then: Self, otherwise: impl Operand<'c>) -> Self {
        let otherwise = otherwise.text(then.kind);
        let operands = format_args!("{then}, {otherwise}, {self}");
        then.apply("selp", then.kind.name(), operands)
    }

    pub fn min(self, other: impl Operand<'c>) -> Self {
        self.arithmetic(["min"; 2], other)
    }

    pub fn max(self, other: impl Operand<'c>) -> Self {
        self.arithmetic(["max"; 2], other)
    }

    pub fn abs(self) -> Self {
        self.unary("abs")
    }

    pub fn sqrt(self) -> Self {
        self.unary("sqrt.rn")
    }

    /// Two to this power, in single precision whatever the kind.
    pub fn exp2(self) -> Self {
        self.to(Kind::F32).unary("ex2.approx").to(self.kind)
    }

    pub fn mul_add(self, factor: impl Operand<'c>, term: impl Operand<'c>) -> Self {
        let opcode = ["mad.lo", "fma.rn"][usize::from(self.kind.is_float())];
        let (factor, term) = (factor.text(self.kind), term.text(self.kind));
        let operands = format_args!("{self}, {factor}, {term}");
        self.apply(opcode, self.kind.name(), operands)
    }

    /// The upper word of the product of two words, which count as unsigned.
    pub fn mul_high(self, other: Self) -> Self {
        self.apply("mul.hi", "u32", format_args!("{self}, {other}"))
    }

    /// This word times a factor, plus a term of 64 bits.
    pub fn mul_add_wide(self, factor: i64, term: Self) -> Self {
        term.apply("mad.wide", "s32", format_args!("{self}, {factor}, {term}"))
    }

    /// The quotient and remainder of an integer that is not negative, by a power of two.
    pub fn split(self, divisor: i64) -> (Self, Self) {
        assert!(divisor.count_ones() == 1, "{divisor} is no power of two");
        (self >> i64::from(divisor.ilog2()), self & (divisor - 1))
    }

    /// A shift to the right that brings in zeros.
    pub fn shifted_down(self, bits: u32) -> Self {
        self.apply("shr", self.kind.bits_name(), format_args!("{self}, {bits}"))
    }

    /// A word as a 64-bit number that is not negative.
    pub fn unsigned(self) -> Self {
        self.code.value(Kind::S64, "cvt.u64.u32", self)
    }

    /// A function of this integer modulo `count`, which is a power of two. The function of a number must be the sum
    /// of its values for that number's bits.
    pub fn spread(self, count: i64, function: impl Fn(i64) -> i64) -> Self {
        let fields = self.fields(count, function).into_iter();
        fields.fold(self.like(0.0), |sum, field| sum + field)
    }

    /// The same for an exclusive or of powers of two.
    pub fn spread_by_xor(self, count: i64, function: impl Fn(i64) -> i64) -> Self {
        let fields = self.fields(count, function).into_iter();
        fields.fold(self.like(0.0), |sum, field| sum ^ field)
    }

    /// Each stretch of bits along which the function doubles, times the function of its lowest.
    fn fields(self, count: i64, function: impl Fn(i64) -> i64) -> Vec<Self> {
        let bits =
            Vec::from_iter((0..i64::from(count.ilog2())).map(|bit| (bit, function(1 << bit))));
        let stretches = bits
            .chunk_by(|low, high| high.1 == 2 * low.1)
            .filter(|it| it[0].1 != 0);
        stretches
            .map(|it| ((self >> it[0].0) & ((1_i64 << it.len()) - 1)) * it[0].1)
            .collect()
    }

    /// Converts a number. It rounds to the nearest, and a float saturates as it becomes an integer.
    pub fn to(self, kind: Kind) -> Self {
        let rounding = match (self.kind, kind) {
            (from, to) if from == to => return self,
            (Kind::F32, Kind::F64) => "",
            (_, to) if to.is_float() => ".rn",
            (from, _) if from.is_float() => ".rni",
            _ => "",
        };
        let opcode = format_args!("cvt{rounding}.{kind}.{}", self.kind);
        self.code.value(kind, opcode, self)
    }

    /// A float as an integer of 32 bits, rounded towards zero.
    pub fn truncated(self) -> Self {
        let opcode = format_args!("cvt.rzi.s32.{}", self.kind);
        self.code.value(Kind::S32, opcode, self)
    }

    /// The same bits, as another kind of the same size.
    pub fn bits_as(self, kind: Kind) -> Self {
        if kind == self.kind {
            return self;
        }
        let opcode = format_args!("mov.{}", kind.bits_name());
        self.code.value(kind, opcode, self)
    }

    /// Four bytes, which the selector's hexadecimal digits pick from this word's (0 to 3) and the other's.
    pub fn permute(self, other: Self, selector: u16) -> Self {
        self.apply("prmt", "b32", format_args!("{self}, {other}, {selector}"))
    }

    /// A stored number's bits as the number, in the working type.
    pub(super) fn widened(self, real: Real) -> Self {
        match real {
            Real::F16 => self.code.value(Kind::F32, "cvt.f32.f16", self),
            Real::Bf16 => self.code.value(Kind::F32, "cvt.f32.bf16", self),
            _ => self,
        }
    }

    /// The bits that are stored for this number. Bytes saturate.
    pub(super) fn narrowed(self, real: Real) -> Self {
        let value = self.to(Kind::of(real));
        match real {
            Real::F16 => self.code.value(Kind::Half, "cvt.rn.f16.f32", value),
            Real::Bf16 => self.code.value(Kind::Half, "cvt.rn.bf16.f32", value),
            Real::I8 => value.max(-128).min(127),
            _ => value,
        }
    }

    /// The two halves of a word, or the two words of a 64-bit value, the low one first.
    pub fn halves(self) -> [Self; 2] {
        let is_wide = matches!(self.kind, Kind::S64 | Kind::F64);
        let kind = if is_wide { Kind::S32 } else { Kind::Half };
        let halves = [(); 2].map(|()| self.code.register(kind));
        let (whole, parts) = (self.kind.bits_name(), list(&halves));
        self.code.line(format_args!("mov.{whole} {parts}, {self};"));
        halves
    }

    pub fn joined(halves: [Self; 2], kind: Kind) -> Self {
        let opcode = format_args!("mov.{}", kind.bits_name());
        halves[0].code.value(kind, opcode, list(&halves))
    }

    /// The numbers of a 16-bit or 8-bit type that a word holds, in the working type.
    pub fn unpacked(self, real: Real) -> Vec<Self> {
        match real {
            Real::I8 => (0..4).map(|at| (self << (24 - 8 * at)) >> 24).collect(),
            _ => self.halves().map(|half| half.widened(real)).into(),
        }
    }

    /// The word that holds these numbers in a 16-bit or 8-bit type.
    pub fn packed(numbers: &[Self], real: Real) -> Self {
        let stored = |at: usize| numbers[at].narrowed(real);
        if real != Real::I8 {
            return Self::joined([stored(0), stored(1)], Kind::S32);
        }
        let [low, high] = [0, 2].map(|at| stored(at).permute(stored(at + 1), 0x40));
        low.permute(high, 0x5410)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $form:ident $opcode:expr),*) => {$(
        impl<'c, T: Operand<'c>> ops::$trait<T> for Value<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.$form($opcode, other)
            }
        }
    )*};
}

// Arithmetic has an opcode for integers, and one for floats.
operators! {
    Add add arithmetic ["add"; 2], Sub sub arithmetic ["sub"; 2], Mul mul arithmetic ["mul.lo", "mul"],
    Div div arithmetic ["div", "div.rn"], Rem rem arithmetic ["rem"; 2],
    BitAnd bitand logic "and", BitOr bitor logic "or", BitXor bitxor logic "xor",
    Shl shl shift "shl", Shr shr shift "shr"
}

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("neg")
    }
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply("not", self.kind.bits_name(), self)
    }
}
