//! Activation functions and their gradients.

use super::named;
use crate::builder::Value;
use crate::sweep::{Formula, Known, Values};
use std::ffi::CStr;

/// Each of the last three has a coefficient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Sigmoid,
    Tanh,
    Relu,
    ClippedRelu,
    Elu,
    Swish,
}

/// x to y. The number is the coefficient.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Activate {
    pub function: Function,
    /// Else the ReLUs turn a NaN into zero.
    pub keeps_nan: bool,
}

impl Formula for Activate {
    fn name(&self) -> &'static CStr {
        c"activation"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let (x, coefficient, zero) = (
            inputs[0].to(known.kind),
            known.number(0),
            known.constant(0.0),
        );
        vec![match self.function {
            Function::Sigmoid => x.sigmoid(),
            Function::Tanh => x.tanh(),
            Function::Relu if self.keeps_nan => x.below(0).select(zero, x),
            Function::Relu => x.max(0),
            Function::ClippedRelu if self.keeps_nan => x.clamped(zero, coefficient),
            Function::ClippedRelu => x.max(0).min(coefficient),
            Function::Elu => x.above(0).select(x, x.exp_m1() * coefficient),
            Function::Swish => x * (x * coefficient).sigmoid(),
        }]
    }
}

/// dy, x and y to dx. The number is the coefficient.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ActivationGradient(pub Function);

impl Formula for ActivationGradient {
    fn name(&self) -> &'static CStr {
        c"activation_gradient"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let ([dy, x, y], coefficient) = (named(inputs), known.number(0));
        vec![match self.0 {
            Function::Sigmoid => dy * y * (-y + 1),
            Function::Tanh => dy * (-y).mul_add(y, 1),
            Function::Relu => x.above(0).select(dy, 0),
            Function::ClippedRelu => (x.above(0) & x.below(coefficient)).select(dy, 0),
            Function::Elu => x.above(0).select(dy, dy * (y + coefficient)),
            Function::Swish => {
                let gate = (x * coefficient).sigmoid();
                dy * gate * (x * coefficient).mul_add(-gate + 1, 1)
            }
        }]
    }
}
