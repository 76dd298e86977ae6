//! Powers, and in single precision the trigonometric and error functions.

use super::functions::factorial;
use super::{Kind, Value};
use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2};

impl Value<'_> {
    pub fn floor(self) -> Self {
        let kind = self.kind;
        (self.code).value(kind, format_args!("cvt.rmi.{kind}.{kind}"), self)
    }

    /// `ln(1 + self)` for a number that is not negative, without the loss of digits near zero.
    pub fn ln_1p(self) -> Self {
        let ratio = self / (self + 2);
        let terms = if self.kind == Kind::F64 { 12 } else { 5 };
        let series = (ratio * ratio).polynomial((0..terms).map(|at| 2.0 / f64::from(2 * at + 1)));
        self.below(0.5).select(ratio * series, (self + 1).ln())
    }

    pub fn powf(self, power: Self) -> Self {
        let (magnitude, half) = (self.abs(), power * 0.5);
        let is_one = power.equals(0) | magnitude.equals(1);
        let positive = is_one.select(self.like(1.0), (magnitude.ln() * power).exp());
        let signed = half.floor().equals(half).select(positive, -positive);
        let negative = power.floor().equals(power).select(signed, f64::NAN);
        self.below(0).select(negative, positive)
    }

    /// Good to about 1e-7 absolutely, for magnitudes up to a million.
    pub fn sin_cos(self) -> [Self; 2] {
        let quarters = self.mul_add(FRAC_2_PI, 0.5).floor();
        let high = f64::from(FRAC_PI_2 as f32);
        let rest = quarters.mul_add(high - FRAC_PI_2, quarters.mul_add(-high, self));
        let series = |odd| {
            let term = |at| f64::from(1 - at % 2 * 2) / factorial(2 * at + odd);
            (rest * rest).polynomial((0..6).map(term))
        };
        let (sine, cosine) = (rest * series(1), series(0));
        [0, 1].map(|ahead| {
            let turn = quarters.to(Kind::S32) + ahead;
            let value = (turn & 1).equals(0).select(sine, cosine);
            (turn & 2).equals(0).select(value, -value)
        })
    }

    /// For a number that is not negative. The polynomial is a least-squares fit up to 10, with a relative error of 2e-7.
    pub fn erfc(self) -> Self {
        const FIT: [f64; 9] = [
            0.282076981,
            0.282564838,
            0.24153341,
            0.209711308,
            -0.0452392811,
            0.308104678,
            -0.516148719,
            0.299871954,
            -0.0624753536,
        ];
        let squeezed = self.mul_add(0.5, 1).reciprocal();
        squeezed * squeezed.polynomial(FIT.into_iter()) * (-self * self).exp()
    }

    pub fn erf(self) -> Self {
        let term = |at| {
            FRAC_2_SQRT_PI * f64::from(1 - at % 2 * 2) / (factorial(at) * f64::from(2 * at + 1))
        };
        let small = self * (self * self).polynomial((0..7).map(term));
        let large = self.abs().erfc() - 1;
        (self.abs().below(0.5)).select(small, self.below(0).select(large, -large))
    }
}
