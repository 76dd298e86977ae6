//! Roots of unity. An angle is reduced in integers, which is exact, and then goes through a short series.

use crate::builder::{Kind, Number, Value};
use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, TAU};

pub fn complex<'c>(real: Value<'c>, imaginary: Value<'c>) -> Number<'c> {
    Number {
        real,
        imaginary: Some(imaginary),
    }
}

pub fn parts(number: Number<'_>) -> [Value<'_>; 2] {
    let imaginary = number.imaginary.unwrap_or_else(|| number.real.like(0.0));
    [number.real, imaginary]
}

/// An integer from 0 to a known largest value.
#[derive(Clone, Copy)]
pub struct Bounded<'c> {
    pub value: Value<'c>,
    pub most: i64,
}

impl<'c> Bounded<'c> {
    /// Its value, in a kind with room for this number.
    fn holding(self, most: i64) -> Value<'c> {
        self.value.to(if most >> 31 == 0 {
            Kind::S32
        } else {
            Kind::S64
        })
    }

    pub fn plus(self, term: i64) -> Self {
        let most = self.most + term;
        let value = self.holding(most) + term;
        Self { value, most }
    }

    pub fn scaled(self, factor: i64) -> Self {
        let most = self.most * factor;
        let value = self.holding(most.max(factor)) * factor;
        Self { value, most }
    }

    pub fn sum(self, other: Self) -> Self {
        let most = self.most + other.most;
        let value = self.holding(most) + other.value;
        Self { value, most }
    }

    pub fn product(self, other: Self) -> Self {
        let most = self.most * other.most;
        let value = self.holding(most) * other.value;
        Self { value, most }
    }

    pub fn at_most(self, most: i64) -> Self {
        if self.most <= most {
            return self;
        }
        let value = self.value.min(most);
        Self { value, most }
    }

    /// `whole` less this, which is no larger.
    pub fn taken_from(self, whole: i64) -> Self {
        let value = -self.holding(whole) + whole;
        Self { value, most: whole }
    }

    /// The quotient and the remainder.
    pub fn divided(self, divisor: i64) -> (Self, Self) {
        let (quotient, remainder) = if self.most < divisor {
            (self.value.like(0.0), self.value)
        } else if divisor.count_ones() == 1 {
            // Intel's runtime for CPUs gets an address wrong that has a signed shift of a multiple of a thread's index.
            (
                self.value.shifted_down(divisor.ilog2()),
                self.value & (divisor - 1),
            )
        } else {
            let quotient = self.value / divisor;
            (quotient, quotient.mul_add(-divisor, self.value))
        };
        let bounded = |value, most| Self { value, most };
        (
            bounded(quotient, self.most / divisor),
            bounded(remainder, self.most.min(divisor - 1)),
        )
    }

    /// e^(-2 pi i self / order).
    pub fn root(self, order: i64, kind: Kind) -> Number<'c> {
        let unit = TAU / order as f64;
        if self.most <= order / 8 {
            let angle = self.value.to(kind) * -unit;
            let [cosine, sine] = cosine_and_sine(angle, self.most as f64 * unit);
            return complex(cosine, sine);
        }
        let (quarters, rest) = self.scaled(4).plus(order / 2).divided(order);
        let angle = (rest.value - order / 2).to(kind) * (-FRAC_PI_2 / order as f64);
        let [cosine, sine] = cosine_and_sine(angle, FRAC_PI_4);
        let lacks = |bit: i64| (quarters.value.to(Kind::S32) & bit).equals(0);
        let (is_even, is_early) = (lacks(1), lacks(2));
        let turned = complex(is_even.select(cosine, sine), is_even.select(sine, -cosine));
        turned.map(|part| is_early.select(part, -part))
    }
}

/// By Taylor's series, with as many terms as the largest angle needs.
fn cosine_and_sine(angle: Value<'_>, largest: f64) -> [Value<'_>; 2] {
    let precision = if angle.kind == Kind::F32 {
        f32::EPSILON.into()
    } else {
        f64::EPSILON
    };
    let square = angle * angle;
    let tail = |first: i32| {
        let coefficient =
            |power: i32| (-1_f64).powi(power / 2) / (1..=power).map(f64::from).product::<f64>();
        let matters = |&power: &i32| {
            power == first || coefficient(power).abs() * largest.powi(power) > precision / 16.0
        };
        let powers = Vec::from_iter((first..).step_by(2).take_while(matters));
        let terms = powers
            .iter()
            .rev()
            .map(|&power| angle.like(coefficient(power)));
        let sum = terms.reduce(|sum, term| sum.mul_add(square, term));
        sum.expect("the first term is always taken")
    };
    [
        tail(2).mul_add(square, 1.0),
        (tail(3) * square).mul_add(angle, angle),
    ]
}

/// Multiplies each number by `first` and by a root to the power of its place. `power` is asked only for powers of
/// two, and the others are products of a few of those.
pub fn twiddle<'c>(
    numbers: &mut [Number<'c>],
    first: Option<Number<'c>>,
    power: impl Fn(i64) -> Number<'c>,
) {
    let mut factors = vec![first];
    while factors.len() < numbers.len() {
        let known = factors.len();
        let step = power(known as i64);
        for at in 0..known.min(numbers.len() - known) {
            factors.push(Some(factors[at].map_or(step, |factor| factor * step)));
        }
    }
    for (number, factor) in numbers.iter_mut().zip(factors) {
        *number = factor.map_or(*number, |factor| *number * factor);
    }
}

/// The cosine and the sine of a fraction of a turn, from an angle of at most an eighth.
pub fn constant_root(turns: i64, order: i64) -> [f64; 2] {
    let quarters = (4 * turns + order / 2) / order;
    let angle = FRAC_PI_2 * (4 * turns - quarters * order) as f64 / order as f64;
    let (sine, cosine) = angle.sin_cos();
    (0..quarters % 4).fold([cosine, sine], |[cosine, sine], _| [-sine, cosine])
}

/// The number times e^(-2 pi i turns / order).
pub fn turned(number: Number<'_>, turns: i64, order: i64) -> Number<'_> {
    let [real, imaginary] = parts(number);
    match (4 * turns % order, 4 * turns / order % 4) {
        (0, 0) => number,
        (0, 1) => complex(imaginary, -real),
        (0, 2) => number.map(|part| -part),
        (0, _) => complex(-imaginary, real),
        _ => {
            let [cosine, sine] = constant_root(turns, order);
            complex(
                real.mul_add(cosine, imaginary * sine),
                imaginary.mul_add(cosine, real * -sine),
            )
        }
    }
}
