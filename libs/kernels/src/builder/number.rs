//! Real and complex arithmetic in a kernel.

use super::{Address, Builder, Kind, Value};
use crate::element::Element;
use std::ops::{Add, Div, Mul, Sub};

#[derive(Clone, Copy)]
pub struct Number<'c> {
    pub real: Value<'c>,
    pub imaginary: Option<Value<'c>>,
}

impl<'c> From<Value<'c>> for Number<'c> {
    fn from(real: Value<'c>) -> Self {
        Self {
            real,
            imaginary: None,
        }
    }
}

impl<'c> Number<'c> {
    /// From a function that gives part 0 and, if asked, part 1.
    pub fn of_parts(complex: bool, part: impl Fn(i64) -> Value<'c>) -> Self {
        Self {
            real: part(0),
            imaginary: complex.then(|| part(1)),
        }
    }

    pub fn zero(code: &'c Builder, like: Element) -> Self {
        Self::of_parts(like.complex, |_| code.constant(Kind::of(like.real), 0.0))
    }

    pub fn load(address: Address<'c>, element: Element, kind: Kind) -> Self {
        let Element { real, complex } = element;
        Self::of_parts(complex, |part| {
            (address + part * real.bytes()).load(real).to(kind)
        })
    }

    pub fn store(self, address: Address<'c>, element: Element) {
        for (index, part) in (0..).zip(self.parts()) {
            (address + index * element.real.bytes()).store(element.real, part);
        }
    }

    /// From their parts, in the order of memory.
    pub fn from_parts(parts: &[Value<'c>], complex: bool) -> Vec<Self> {
        let numbers = parts.chunks(1 + usize::from(complex));
        numbers
            .map(|parts| Self::of_parts(complex, |at| parts[at as usize]))
            .collect()
    }

    /// As [`Address::load_run`].
    pub fn load_run(address: Address<'c>, element: Element, count: i64) -> Vec<Self> {
        let parts = address.load_run(element.real, count << u32::from(element.complex));
        Self::from_parts(&parts, element.complex)
    }

    pub fn store_run(numbers: &[Self], address: Address<'c>, element: Element) {
        let parts = numbers.iter().flat_map(|number| number.parts());
        address.store_run(element.real, &Vec::from_iter(parts));
    }

    pub fn parts(self) -> impl Iterator<Item = Value<'c>> {
        std::iter::once(self.real).chain(self.imaginary)
    }

    pub fn map(self, change: impl Fn(Value<'c>) -> Value<'c>) -> Self {
        Self {
            real: change(self.real),
            imaginary: self.imaginary.map(change),
        }
    }

    fn map_imaginary(self, change: impl FnOnce(Value<'c>) -> Value<'c>) -> Self {
        Self {
            imaginary: self.imaginary.map(change),
            ..self
        }
    }

    pub fn variable(self) -> Self {
        self.map(Value::variable)
    }

    pub fn set(self, new: Self) {
        self.parts()
            .zip(new.parts())
            .for_each(|(part, new)| part.set(new));
    }

    pub fn conjugate(self) -> Self {
        self.map_imaginary(|part| -part)
    }

    pub fn conjugate_if(self, condition: Value<'c>) -> Self {
        self.map_imaginary(|part| condition.select(-part, part))
    }

    pub fn real_if(self, condition: Value<'c>) -> Self {
        self.map_imaginary(|part| condition.select(part.like(0.0), part))
    }

    pub fn is_zero(self) -> Value<'c> {
        self.imaginary
            .into_iter()
            .fold(self.real.equals(0), |zero, part| zero & part.equals(0))
    }

    /// The sum of the parts' magnitudes, which BLAS compares and adds in place of the modulus.
    pub fn size(self) -> Value<'c> {
        self.imaginary
            .into_iter()
            .fold(self.real.abs(), |sum, part| sum + part.abs())
    }

    /// The sum of the parts' squares.
    pub fn norm(self) -> Value<'c> {
        self.imaginary
            .into_iter()
            .fold(self.real * self.real, |sum, part| part.mul_add(part, sum))
    }

    /// Of three numbers that are all real or all complex.
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let real = self.real.mul_add(factor.real, term.real);
        match (self.imaginary, factor.imaginary, term.imaginary) {
            (Some(a), Some(b), Some(c)) => Self {
                real: (-a).mul_add(b, real),
                imaginary: Some(a.mul_add(factor.real, self.real.mul_add(b, c))),
            },
            _ => real.into(),
        }
    }
}

impl Add for Number<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let imaginary = self
            .imaginary
            .into_iter()
            .chain(other.imaginary)
            .reduce(Add::add);
        Self {
            real: self.real + other.real,
            imaginary,
        }
    }
}

impl Sub for Number<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.map(|part| -part))
    }
}

impl Mul for Number<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match (self.imaginary, other.imaginary) {
            (None, _) => other.map(|part| self.real * part),
            (_, None) => self.map(|part| part * other.real),
            (Some(a), Some(b)) => Self {
                real: self.real * other.real - a * b,
                imaginary: Some(self.real * b + a * other.real),
            },
        }
    }
}

impl Div for Number<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let Some(imaginary) = other.imaginary else {
            return self.map(|part| part / other.real);
        };
        // Scaling keeps the norm from overflowing.
        let scale = other.real.abs().max(imaginary.abs());
        let scaled = other.map(|part| part / scale);
        let norm = scaled.norm();
        let product = self.map(|part| part / scale).mul(scaled.conjugate());
        product.map(|part| part / norm)
    }
}
