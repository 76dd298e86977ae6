//! What becomes of a sum on its way to D.

use super::{Arguments, Product};
use crate::builder::{Atomic, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::matrix::Matrix;
use crate::scalar::ScalarArgument;
use crate::view::{Form, View};
use std::mem::offset_of;

/// D = activation(alpha A B + beta C + bias). Each matrix here has D's size, so a vector is
/// [repeated](Matrix::repeated).
#[derive(Clone, Copy, Default)]
pub struct Epilogue {
    /// Factors for each element's alpha and beta, beside the scalars.
    pub scales: [Option<Matrix>; 2],
    pub bias: Option<Matrix>,
    pub activation: Activation,
    /// What an activation leaves for its gradient, which must have it. For GELU that is its argument. For ReLU it
    /// is a mask of the arguments from 0 up: then the steps count bits, and the address is a multiple of 4.
    pub auxiliary: Option<Matrix>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Activation {
    #[default]
    None,
    Relu,
    /// The approximation by `tanh`.
    Gelu,
    /// Multiplies by ReLU's derivative at the auxiliary input.
    ReluGradient,
    GeluGradient,
}

impl Epilogue {
    fn matrices(&self) -> [Option<Matrix>; 4] {
        [self.scales[0], self.scales[1], self.bias, self.auxiliary]
    }

    pub fn is_empty(&self) -> bool {
        self.activation == Activation::None && self.matrices().iter().all(Option::is_none)
    }

    pub fn transposed(self) -> Self {
        let [alpha, beta, bias, auxiliary] = self.matrices().map(|it| it.map(Matrix::transposed));
        Self {
            scales: [alpha, beta],
            bias,
            auxiliary,
            ..self
        }
    }
}

/// All of a product's end that its kernel's text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct EpilogueForm {
    finishing: Real,
    scalars: [Element; 2],
    c: Form,
    d: Form,
    extras: [Option<Form>; 4],
    activation: Activation,
}

impl EpilogueForm {
    pub fn of(product: &Product) -> Self {
        let extras = product.epilogue.matrices();
        Self {
            finishing: product.finishing(),
            scalars: product.scalars.map(|scalar| scalar.element),
            c: Form::of(&product.c),
            d: Form::of(&product.d),
            extras: extras.map(|matrix| matrix.as_ref().map(Form::strided)),
            activation: product.epilogue.activation,
        }
    }
}

#[repr(C)]
pub(super) struct EpilogueArguments {
    /// C, D and the epilogue's own.
    matrices: [Matrix; 6],
}

impl EpilogueArguments {
    pub fn of(product: &Product) -> Self {
        let extras = product.epilogue.matrices();
        let [alpha, beta, bias, auxiliary] = extras.map(|matrix| matrix.unwrap_or(product.d));
        Self {
            matrices: [product.c, product.d, alpha, beta, bias, auxiliary],
        }
    }
}

/// The end of one product of the batch, in a kernel.
pub(super) struct Output<'c> {
    pub alpha: Number<'c>,
    beta: Number<'c>,
    c: View<'c>,
    pub d: View<'c>,
    extras: [Option<View<'c>>; 4],
    activation: Activation,
}

impl<'c> Output<'c> {
    pub fn new(form: EpilogueForm, batch: Value<'c>) -> Self {
        let kind = Kind::of(form.finishing);
        let view = |index: usize, form| {
            let start = offset_of!(Arguments, epilogue) + index * size_of::<Matrix>();
            View::new(start, form, kind, batch)
        };
        let [alpha, beta] = [0, 1].map(|index| {
            let start = offset_of!(Arguments, scalars) + index * size_of::<ScalarArgument>();
            ScalarArgument::load(batch.code, start, form.scalars[index], kind)
        });
        Self {
            alpha,
            beta,
            c: view(0, form.c),
            d: view(1, form.d),
            extras: std::array::from_fn(|at| form.extras[at].map(|form| view(2 + at, form))),
            activation: form.activation,
        }
    }

    /// Finishes an element that D has.
    pub fn put(&self, row: Value<'c>, column: Value<'c>, sum: Number<'c>) {
        let [of_alpha, of_beta, bias, _] = self.extras;
        let [alpha, beta] = [(self.alpha, of_alpha), (self.beta, of_beta)]
            .map(|(scalar, scales)| scales.map_or(scalar, |it| scalar * it.get(row, column)));
        let sum = sum.map(|part| part.to(alpha.real.kind));
        let mut value = alpha * sum + self.c.scaled(beta, row, column);
        if let Some(bias) = bias {
            value = value + bias.get(row, column);
        }
        value.real = self.activate(row, column, value.real);
        self.d.set(row, column, value);
    }

    fn activate(&self, row: Value<'c>, column: Value<'c>, x: Value<'c>) -> Value<'c> {
        match (self.activation, self.extras[3]) {
            (Activation::Relu, mask) => {
                if let Some(mask) = mask {
                    let (word, bit) = mask.bit(row, column);
                    x.code.either(
                        x.below(0),
                        || _ = word.atomic(Atomic::And, !bit),
                        || _ = word.atomic(Atomic::Or, bit),
                    );
                }
                x.max(0)
            }
            (Activation::Gelu, argument) => {
                argument.inspect(|argument| argument.set(row, column, x.into()));
                x * gelu_gate(x)
            }
            (Activation::ReluGradient, Some(mask)) => {
                let (word, bit) = mask.bit(row, column);
                (!(word.load(Real::I32) & bit).equals(0)).select(x, 0)
            }
            (Activation::GeluGradient, Some(argument)) => {
                let at = argument.get(row, column).real;
                let (gate, slope) = (gelu_gate(at), (at * at).mul_add(3.0 * CUBIC, LINEAR));
                x * (gate * (-gate + 1) * at).mul_add(slope, gate)
            }
            _ => x,
        }
    }
}

/// GELU is x times the logistic function of `LINEAR` x + `CUBIC` x³. The first is twice the root of 2/π.
const LINEAR: f64 = std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::SQRT_2;
const CUBIC: f64 = 0.044715 * LINEAR;

fn gelu_gate(x: Value<'_>) -> Value<'_> {
    let exponent = (x * x).mul_add(CUBIC, LINEAR) * x * -std::f64::consts::LOG2_E;
    x.like(1.0) / (exponent.exp2() + 1)
}
