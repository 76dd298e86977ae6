//! Exponentials and logarithms, good to a few units in the last place of either float. PTX has instructions only
//! for single precision.

use super::{Kind, Value};
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

const MANTISSA_BITS: i64 = 52;
const EXPONENT_BIAS: i64 = 1023;

pub(super) fn factorial(order: i32) -> f64 {
    (1..=order).map(f64::from).product()
}

impl<'c> Value<'c> {
    pub fn is_nan(self) -> Self {
        !self.equals(self)
    }

    pub fn reciprocal(self) -> Self {
        self.like(1.0) / self
    }

    /// Unlike `min` and `max`, it keeps a NaN.
    pub fn clamped(self, least: Self, most: Self) -> Self {
        let raised = self.below(least).select(least, self);
        raised.above(most).select(most, raised)
    }

    /// The coefficients begin with the constant one.
    pub(super) fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = f64>) -> Self {
        (coefficients.rev()).fold(self.like(0.0), |sum, next| sum.mul_add(self, next))
    }

    /// Taylor's series of `exp_m1`, for magnitudes up to half of ln 2.
    fn small_exp_m1(self) -> Self {
        let terms = if self.kind == Kind::F64 { 13 } else { 7 };
        self * self.polynomial((1..=terms).map(|order| 1.0 / factorial(order)))
    }

    pub fn exp(self) -> Self {
        if self.kind == Kind::F32 {
            return (self * LOG2_E).exp2();
        }
        const REST_OF_LN_2: f64 = 2.3190468138462996e-17;
        let bounded = self.clamped(self.like(-800.0), self.like(800.0));
        let power = (bounded * LOG2_E).to(Kind::S32);
        let whole = power.to(Kind::F64);
        let rest = whole.mul_add(-REST_OF_LN_2, whole.mul_add(-LN_2, bounded));
        // Two factors reach the subnormal numbers and infinity.
        let two_to = |power: Self| {
            ((power + EXPONENT_BIAS).to(Kind::S64) << MANTISSA_BITS).bits_as(Kind::F64)
        };
        let half = power >> 1;
        (rest.small_exp_m1() + 1) * two_to(half) * two_to(power - half)
    }

    /// `exp() - 1`, without the loss of digits near zero.
    pub fn exp_m1(self) -> Self {
        (self.abs().below(LN_2 / 2.0)).select(self.small_exp_m1(), self.exp() - 1)
    }

    /// In single precision the error near 1 is small absolutely, not relatively.
    pub fn ln(self) -> Self {
        if self.kind == Kind::F32 {
            return self.code.value(Kind::F32, "lg2.approx.f32", self) * LN_2;
        }
        const LIFT: i64 = 54;
        let is_subnormal = self.below(f64::MIN_POSITIVE);
        let bits = (is_subnormal.select(self * (1_i64 << LIFT), self)).bits_as(Kind::S64);
        let power = (bits >> MANTISSA_BITS) - EXPONENT_BIAS;
        let mantissa = (bits - (power << MANTISSA_BITS)).bits_as(Kind::F64);
        let (power, is_large) = (power.to(Kind::S32), mantissa.above(SQRT_2));
        let power = is_large.select(power + 1, power);
        let power = is_subnormal.select(power - LIFT, power);
        let mantissa = is_large.select(mantissa * 0.5, mantissa);
        let ratio = (mantissa - 1) / (mantissa + 1);
        let series = (ratio * ratio).polynomial((0..11).map(|at| 2.0 / f64::from(2 * at + 1)));
        let usual = power.to(Kind::F64).mul_add(LN_2, ratio * series);
        let at_an_end = self.equals(0).select(self.like(f64::NEG_INFINITY), self);
        let unusual = self.below(0).select(self.like(f64::NAN), at_an_end);
        (self.above(0) & self.below(f64::INFINITY)).select(usual, unusual)
    }

    pub fn tanh(self) -> Self {
        let below_one = (self.abs() * -2).exp_m1();
        let negative = below_one / (below_one + 2);
        self.below(0).select(negative, negative.abs())
    }

    pub fn sigmoid(self) -> Self {
        ((-self).exp() + 1).reciprocal()
    }
}
