//! Correctly rounded division and square root, from estimates and fused multiply-adds.
//!
//! Operands of ordinary size are refined as they are. Others are first taken apart with integer
//! operations, so subnormal numbers come out right even on a device that would flush them.

use crate::Device;
use ptx_abi::vulkan::Estimates;
use ptx_ir::{Approximation, Arithmetic, Expr, Function, Op, Sign, Type, Value, eval};
use ptx_numeric::Format;
use ptx_passes::rewrite;

pub fn run(function: &mut Function, device: Device<'_>, flushes: bool) {
    let is_nvidia = device.0.estimates == Estimates::Nvidia;
    let is_emulated = |ty: Type| device.emulates_subnormals(ty) && !(flushes && ty == Type::F32);
    // NVIDIA's units flush, as PTX promises.
    let keeps_singles =
        !flushes && (device.keeps_subnormals(32) || is_emulated(Type::F32) && !is_nvidia);
    rewrite(
        function,
        |op| op == Op::Flush,
        |_, args| {
            Some(if is_flushed_by_mode(args[0]) {
                args[0]
            } else {
                flush(args[0])
            })
        },
    );
    let wanted = |op| match op {
        Op::Float(arithmetic, _) => matches!(arithmetic, Arithmetic::Div | Arithmetic::Sqrt),
        _ => keeps_singles && matches!(op, Op::Approximate(_)),
    };
    rewrite(function, wanted, |old, args| {
        let exact = Exact {
            ty: old.ty(),
            format: Format::of(old.ty()),
            is_nvidia,
            flushes: flushes && old.ty() == Type::F32,
        };
        match (old.op(), args) {
            (Op::Approximate(function), &[x]) => Some(flushed_estimate(function, x)),
            // NVIDIA's own are correctly rounded, and so is the integer form.
            _ if old.ty() == Type::F64 && (is_nvidia || !device.0.float64) => None,
            (_, &[a, b])
                if let Some(factor) = exact.exact_reciprocal(b)
                    && !is_emulated(old.ty()) =>
            {
                Some(a * factor)
            }
            (_, &[a, b]) => Some(exact.divide(a, b)),
            _ => Some(exact.square_root(args[0])),
        }
    });
}

pub fn flush(x: Expr<'_>) -> Expr<'_> {
    Format::F32.flush(x.bits()).cast(Type::F32)
}

/// Whether the float mode is sure to flush this result. A driver folds away a product with 1 or a sum with
/// 0, also where a select may give those, and NVIDIA's conversion from `F64` keeps subnormal numbers.
fn is_flushed_by_mode(x: Expr<'_>) -> bool {
    let inst = x.builder.inst(x.value);
    let is_neutral = |&arg: &Value| {
        let constant = x.builder.expr(arg).as_constant();
        constant.is_some_and(|bits| [0.0, 1.0].contains(&eval::float(Type::F32, bits).abs()))
    };
    match inst.op {
        Op::Float(Arithmetic::Div | Arithmetic::Sqrt, _) => true,
        Op::Float(..) => !inst.args.iter().any(|arg| {
            let operand = x.builder.inst(*arg);
            is_neutral(arg) || operand.op == Op::Select && operand.args[1..].iter().any(is_neutral)
        }),
        _ => false,
    }
}

/// With the flushing that PTX promises, for a device that would keep subnormal numbers.
fn flushed_estimate(function: Approximation, x: Expr<'_>) -> Expr<'_> {
    match function {
        Approximation::Reciprocal => flush(flush(x).approximate(function)),
        Approximation::Exp2 => flush(x.approximate(function)),
        Approximation::Cos => x.approximate(function),
        _ => flush(x).approximate(function),
    }
}

/// Between this power of two and its reciprocal, an `F32` estimate is a normal number.
const ESTIMATED: i32 = 120;

#[derive(Clone, Copy)]
struct Exact {
    ty: Type,
    format: Format,
    /// With NVIDIA's estimates, the steps that CUDA itself takes are enough.
    is_nvidia: bool,
    flushes: bool,
}

impl Exact {
    fn estimate(self, function: Approximation, x: Expr<'_>) -> Expr<'_> {
        x.to_float(Type::F32)
            .approximate(function)
            .to_float(self.ty)
    }

    /// Above this, the remainder of a quotient or a root is not subnormal.
    fn smallest_operand(self) -> f64 {
        let exponent = 2 * self.format.fraction_bits as i32 + 3 - self.format.bias() as i32;
        2f64.powi(exponent)
    }

    fn is_estimated(self, x: Expr<'_>) -> Expr<'_> {
        x.above(2f64.powi(-ESTIMATED)) & x.below(2f64.powi(ESTIMATED))
    }

    fn reciprocal(self, b: Expr<'_>) -> Expr<'_> {
        let steps = if self.ty == Type::F32 { 1 } else { 3 };
        let first = self.estimate(Approximation::Reciprocal, b);
        let refined = (0..steps).fold(first, |r, _| r.fma((-b).fma(r, 1.0), r));
        if self.is_nvidia {
            return refined;
        }
        // Newton's iteration stalls one ulp too low if every fraction bit is set.
        let fraction = self.format.smallest_normal() - 1;
        let is_full = (b.bits() & fraction).equals(fraction);
        (refined.bits() | is_full.to(refined.bits().ty())).cast(self.ty)
    }

    fn quotient<'a>(self, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
        let (r, is_one) = (self.reciprocal(b), a.value == a.like(1.0).value);
        let steps = 2 - u32::from(self.is_nvidia) - u32::from(is_one);
        let first = if is_one { r } else { a * r };
        (0..steps).fold(first, |q, _| (-b).fma(q, a).fma(r, q))
    }

    fn divide<'a>(self, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
        let (q, small) = (self.quotient(a, b), self.smallest_operand());
        let mut is_ordinary = self.is_estimated(b.abs());
        if a.value != a.like(1.0).value {
            // An overflow on the way leaves a NaN, which fails this too.
            is_ordinary = is_ordinary & a.abs().above(small) & q.abs().above(small);
        }
        a.builder
            .choose(is_ordinary, || q, || self.divide_any(a, b))
    }

    /// The reciprocal of `b`, if that is a constant power of two.
    fn exact_reciprocal(self, b: Expr<'_>) -> Option<f64> {
        let bits = b.as_constant()?;
        let factor = eval::float(self.ty, bits).recip();
        (bits % self.format.smallest_normal() == 0 && (factor as f32).is_normal()).then_some(factor)
    }

    fn flushed(self, x: Expr<'_>) -> Expr<'_> {
        if self.flushes { flush(x) } else { x }
    }

    fn magnitude(self, x: Expr<'_>) -> Expr<'_> {
        self.flushed(x).bits() & self.format.nan()
    }

    /// The bits of a float in [1, 2), and the biased exponent, which is below 1 for a subnormal one.
    fn unpack(self, magnitude: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
        let format = self.format;
        let shift = (magnitude.unary(Op::LeadingZeros) - format.exponent_bits).max(0, Sign::Signed);
        let normal = magnitude << shift;
        let one = format.bias() << format.fraction_bits;
        (
            normal & (format.smallest_normal() - 1) | one,
            (normal >> format.fraction_bits) - shift,
        )
    }

    /// Tests the exponent from [`Self::unpack`]. Lavapipe would turn a test of the bits into a float
    /// comparison, which treats a subnormal number as zero.
    fn is_zero(self, exponent: Expr<'_>) -> Expr<'_> {
        (exponent + self.format.fraction_bits).is_negative()
    }

    fn divide_any<'a>(self, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
        let (format, digits) = (self.format, self.format.fraction_bits);
        let (above, below) = (self.magnitude(a), self.magnitude(b));
        let ((x, first), (y, second)) = (self.unpack(above), self.unpack(below));
        let (x, y) = (x.cast(self.ty), y.cast(self.ty));
        let q = self.quotient(x, y);
        let exponent = (q.bits() >> digits) + first - second;

        // Two more bits tell on which side the exact quotient lies, for a second rounding.
        let (rest, int) = ((-y).fma(q, x), above.ty());
        let whole = q.bits() & (format.smallest_normal() - 1) | format.smallest_normal();
        let fine = (whole << 2) + rest.above(0.0).to(int) - rest.below(0.0).to(int);
        let shift = (exponent.like(3) - exponent).clamp(2, digits + 4);
        let rounded = (fine + ((fine.like(1) << (shift - 1)) - 1) + (fine >> shift & 1)) >> shift;
        let base = (exponent - 1).clamp(0, 2 * format.bias()) << digits;
        let finite = (base + rounded).min(format.infinity(), Sign::Unsigned);

        let is_zero = self.is_zero(first) | below.equals(format.infinity());
        let is_infinite = self.is_zero(second) | above.equals(format.infinity());
        let is_nan =
            is_zero & is_infinite | above.max(below, Sign::Unsigned).above(format.infinity());
        let magnitude = finite
            .unless(is_zero, 0)
            .unless(is_infinite, format.infinity());
        let signed = magnitude | (a.bits() ^ b.bits()) & format.sign_bit();
        self.flushed(signed.unless(is_nan, format.nan()).cast(self.ty))
    }

    fn root(self, x: Expr<'_>) -> Expr<'_> {
        let estimate = self.estimate(Approximation::ReciprocalSqrt, x);
        let (mut root, mut half) = (x * estimate, estimate * 0.5);
        for _ in 0..if self.ty == Type::F32 { 0 } else { 2 } {
            let error = (-half).fma(root, 0.5);
            (root, half) = (root.fma(error, root), half.fma(error, half));
        }
        root = (-root).fma(root, x).fma(half, root);
        if self.is_nvidia {
            return root;
        }
        // Tuckerman's test picks among the neighbours.
        let [down, up] = [-1, 1].map(|step| (root.bits() + step).cast(self.ty));
        let exceeds = |neighbour| (-root).fma(neighbour, x).above(0.0);
        exceeds(up).select(up, exceeds(down).select(root, down))
    }

    fn square_root(self, x: Expr<'_>) -> Expr<'_> {
        let smallest = self.smallest_operand().max(2f64.powi(-ESTIMATED));
        let is_ordinary = x.above(smallest) & x.below(2f64.powi(ESTIMATED));
        let root = self.root(x);
        x.builder
            .choose(is_ordinary, || root, || self.root_of_any(x))
    }

    fn root_of_any(self, x: Expr<'_>) -> Expr<'_> {
        let (format, digits, bits) = (
            self.format,
            self.format.fraction_bits,
            self.flushed(x).bits(),
        );
        let (fraction, exponent) = self.unpack(bits & format.nan());
        let power = exponent - format.bias();
        let root = self.root((fraction + ((power & 1) << digits)).cast(self.ty));
        let scaled = root.bits() + (power.shift_right(1, Sign::Signed) << digits);
        let is_own_root = self.is_zero(exponent) | bits.equals(format.infinity());
        let result = scaled.unless(bits.above(format.infinity()), format.nan());
        result.unless(is_own_root, bits).cast(self.ty)
    }
}
