//! Softmax and its logarithm, each as a reduction and a map.

use super::named;
use crate::builder::Value;
use crate::sweep::{Formula, Known, Start, Values};
use std::ffi::CStr;

/// Reduces x to its greatest element, and the sum of the exponentials of the differences from that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Exponentials;

impl Formula for Exponentials {
    fn name(&self) -> &'static CStr {
        c"softmax_sums"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        vec![inputs[0], known.constant(1.0)]
    }

    fn empty(&self) -> Vec<Start> {
        vec![Start::Number(f64::NEG_INFINITY), Start::Number(0.0)]
    }

    fn merge<'c>(&self, first: &[Value<'c>], second: &[Value<'c>]) -> Values<'c> {
        let ([a, of_a], [b, of_b]) = (named(first), named(second));
        // The difference of equal infinities is no number.
        let ratio = a.equals(b).select(a.like(0.0), -(a - b).abs()).exp();
        let sum = (b.above(a)).select(of_a.mul_add(ratio, of_b), of_b.mul_add(ratio, of_a));
        vec![a.max(b), sum]
    }
}

/// x to y. The parameters are the results of [`Exponentials`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Softmax {
    pub is_logarithm: bool,
}

impl Formula for Softmax {
    fn name(&self) -> &'static CStr {
        c"softmax"
    }

    fn prepare<'c>(&self, known: &Known<'c>) -> Values<'c> {
        let [greatest, sum] = named(&known.parameters);
        match self.is_logarithm {
            true => vec![greatest, sum.ln()],
            false => vec![greatest, sum.reciprocal()],
        }
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [greatest, of_sum] = named(&known.parameters);
        match self.is_logarithm {
            true => vec![inputs[0] - greatest - of_sum],
            false => vec![(inputs[0] - greatest).exp() * of_sum],
        }
    }
}

/// dy and y to dx. It runs twice: first to reduce them to a sum, which then is its parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SoftmaxGradient {
    pub is_logarithm: bool,
    pub has_sum: bool,
}

impl Formula for SoftmaxGradient {
    fn name(&self) -> &'static CStr {
        c"softmax_gradient"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [dy, y] = named(inputs);
        vec![match (self.has_sum, self.is_logarithm) {
            (false, true) => dy,
            (false, false) => dy * y,
            (true, true) => dy - y.exp() * known.parameters[0],
            (true, false) => y * (dy - known.parameters[0]),
        }]
    }

    fn empty(&self) -> Vec<Start> {
        Vec::from_iter((!self.has_sum).then_some(Start::Number(0.0)))
    }
}
