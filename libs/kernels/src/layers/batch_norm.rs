//! Batch normalisation. A *scale* is the reciprocal of a standard deviation.

use super::named;
use crate::builder::Value;
use crate::sweep::{Formula, Known, Start, Values};
use std::ffi::CStr;

/// Reduces x to its mean, its scale, its mean again and its unbiased variance. The number is epsilon.
///
/// The state is a count, a mean and a sum of squared deviations, merged by the rule of Chan, Golub and LeVeque.
/// So a large mean does not cancel the variance's digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moments;

impl Formula for Moments {
    fn name(&self) -> &'static CStr {
        c"batch_norm_moments"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        vec![known.constant(1.0), inputs[0], known.constant(0.0)]
    }

    fn empty(&self) -> Vec<Start> {
        vec![Start::Number(0.0); 3]
    }

    fn merge<'c>(&self, first: &[Value<'c>], second: &[Value<'c>]) -> Values<'c> {
        let (count, distance) = (first[0] + second[0], second[1] - first[1]);
        let shift = distance * (second[0] / count.max(1));
        let squares = (shift * first[0]).mul_add(distance, first[2] + second[2]);
        vec![count, first[1] + shift, squares]
    }

    fn finish<'c>(&self, known: &Known<'c>, state: &[Value<'c>]) -> Values<'c> {
        let [count, mean, squares] = named(state);
        let scale = (squares / count + known.number(0)).sqrt().reciprocal();
        vec![mean, scale, mean, squares / (count - 1).max(1)]
    }
}

/// x, and what else is to be added, to y. The parameters are the mean, the scale, the weight and the bias.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Normalise {
    /// The variance takes the scale's place, and the number is epsilon.
    pub has_variance: bool,
    pub has_relu: bool,
}

impl Formula for Normalise {
    fn name(&self) -> &'static CStr {
        c"batch_norm"
    }

    fn prepare<'c>(&self, known: &Known<'c>) -> Values<'c> {
        let [mean, spread, weight, bias] = named(&known.parameters);
        let factor = match self.has_variance {
            true => weight / (spread + known.number(0)).sqrt(),
            false => weight * spread,
        };
        vec![mean, factor, bias]
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [mean, factor, bias] = named(&known.parameters);
        let y = (inputs[0] - mean).mul_add(factor, bias);
        let y = inputs[1..].iter().fold(y, |y, &addend| y + addend);
        vec![match self.has_relu {
            true => y.below(0).select(y.like(0.0), y),
            false => y,
        }]
    }
}

/// How the gradients learn where a ReLU let y through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    NoRelu,
    /// y is a third input.
    ByOutput,
    /// The bias is a last parameter.
    ByBias,
}

impl Gate {
    /// The gradient before the ReLU, and the normalised x. The inputs begin with x and dy, and the parameters with the
    /// mean, the scale and the weight.
    fn terms<'c>(self, known: &Known<'c>, inputs: &[Value<'c>]) -> [Value<'c>; 2] {
        let ([x, dy], [mean, scale, weight]) = (named(inputs), named(&known.parameters));
        let y = match self {
            Self::NoRelu => return [dy, (x - mean) * scale],
            Self::ByOutput => inputs[2],
            Self::ByBias => {
                let bias = known.parameters[known.parameters.len() - 1];
                (x - mean).mul_add(weight * scale, bias)
            }
        };
        [y.above(0).select(dy, 0), (x - mean) * scale]
    }
}

/// Reduces to the gradients of the weight and the bias, and gives both twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ParameterGradients(pub Gate);

impl Formula for ParameterGradients {
    fn name(&self) -> &'static CStr {
        c"batch_norm_parameter_gradients"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [gradient, normalised] = self.0.terms(known, inputs);
        vec![gradient * normalised, gradient]
    }

    fn empty(&self) -> Vec<Start> {
        vec![Start::Number(0.0); 2]
    }

    fn finish<'c>(&self, _: &Known<'c>, state: &[Value<'c>]) -> Values<'c> {
        state.repeat(2)
    }
}

/// Gives dx and the addend's gradient. The fourth and fifth parameters are the gradients of the weight and the bias,
/// and the number is one over the count of their terms.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataGradient(pub Gate);

impl Formula for DataGradient {
    fn name(&self) -> &'static CStr {
        c"batch_norm_gradient"
    }

    fn prepare<'c>(&self, known: &Known<'c>) -> Values<'c> {
        let mut parameters = known.parameters.clone();
        for sum in &mut parameters[3..5] {
            *sum = *sum * known.number(0);
        }
        parameters
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [_, scale, weight, slope, offset] = named(&known.parameters);
        let [gradient, normalised] = self.0.terms(known, inputs);
        let centred = gradient - normalised.mul_add(slope, offset);
        vec![centred * (scale * weight), gradient]
    }
}
