//! One kernel that applies a [`Formula`] to each element of strided tensors, or reduces them with it.
//!
//! An axis is *kept* if a parameter, or a reduction's output, varies along it. The others are *swept*. Each warp takes
//! a tile of two axes: its lanes lie along one, and it loops along the other, which is swept. So a thread prepares
//! its parameters once, and nothing is divided for an element. A reduction leaves a partial result for each tile, and
//! a second launch merges those in a fixed order.

mod kernel;
mod plan;

pub use kernel::{Known, SweepKernel};
pub use plan::Machine;

use crate::builder::Value;
use crate::element::Real;
use crate::tensor::Tensor;
use std::ffi::CStr;

const AXES: usize = crate::tensor::MOST_DIMENSIONS;

/// The most that a formula can take.
pub const INTEGERS: usize = 24;

pub type Values<'c> = Vec<Value<'c>>;

/// What a sweep computes. Floats and bytes arrive in the working type, and wider integers as they are.
pub trait Formula {
    fn name(&self) -> &'static CStr;

    /// Turns the parameters into what the other methods find in their place.
    fn prepare<'c>(&self, known: &Known<'c>) -> Values<'c> {
        known.parameters.clone()
    }

    /// An element's outputs or, in a reduction, its state.
    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c>;

    /// The state of no element. Only a reduction has one.
    fn empty(&self) -> Vec<Start> {
        Vec::new()
    }

    fn merge<'c>(&self, first: &[Value<'c>], second: &[Value<'c>]) -> Values<'c> {
        first.iter().zip(second).map(|(&a, &b)| a + b).collect()
    }

    /// A reduction's outputs.
    fn finish<'c>(&self, _known: &Known<'c>, state: &[Value<'c>]) -> Values<'c> {
        state.to_vec()
    }
}

/// A part of a reduction's empty state.
#[derive(Clone, Copy)]
pub enum Start {
    Number(f64),
    /// A position after all others.
    Position,
}

/// A number for each place in a sweep: `start`, plus each coordinate times its step.
#[derive(Clone, Copy)]
pub struct Operand {
    start: u64,
    steps: [i64; AXES],
    /// If it has a type, that number is an address, and the formula gets what lies there.
    real: Option<Real>,
}

/// An axis of one element is repeated.
impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        let axes = tensor.sizes().iter().zip(tensor.strides());
        let steps = axes.map(|(&size, step)| i64::from(size > 1) * step * tensor.element.bytes());
        Self {
            start: tensor.address,
            real: Some(tensor.element),
            ..Self::positions(steps)
        }
    }
}

impl Operand {
    pub fn positions(steps: impl IntoIterator<Item = i64>) -> Self {
        let mut steps = steps.into_iter();
        Self {
            start: 0,
            steps: std::array::from_fn(|_| steps.next().unwrap_or(0)),
            real: None,
        }
    }

    pub fn coordinate(axis: usize) -> Self {
        Self::positions((0..AXES).map(|it| i64::from(it == axis)))
    }

    /// The addresses of the elements, for a formula that loads or stores by itself.
    pub fn addresses(tensor: Tensor) -> Self {
        Self {
            real: None,
            ..tensor.into()
        }
    }

    /// It stays at the start of these axes.
    pub fn fixed_along(mut self, axes: impl IntoIterator<Item = usize>) -> Self {
        axes.into_iter().for_each(|axis| self.steps[axis] = 0);
        self
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    operand: Operand,
    blend: Option<[f64; 2]>,
}

impl Output {
    /// It gets alpha times the result, plus beta times what it held. With a beta of zero it is not read.
    pub fn blended(tensor: Tensor, alpha_and_beta: [f64; 2]) -> Self {
        Self {
            operand: tensor.into(),
            blend: Some(alpha_and_beta),
        }
    }
}

impl From<Tensor> for Output {
    fn from(tensor: Tensor) -> Self {
        Self {
            operand: tensor.into(),
            blend: None,
        }
    }
}

#[derive(Clone)]
pub struct Sweep<F> {
    formula: F,
    working: Real,
    sizes: Vec<i64>,
    inputs: Vec<Operand>,
    parameters: Vec<Operand>,
    outputs: Vec<Option<Output>>,
    numbers: Vec<f64>,
    integers: Vec<i64>,
}

impl<F: Formula> Sweep<F> {
    /// It computes in double precision on doubles, and else in single precision.
    pub fn new(formula: F, real: Real, sizes: &[i64]) -> Self {
        Self {
            formula,
            working: working_float(real),
            sizes: sizes.to_vec(),
            inputs: Vec::new(),
            parameters: Vec::new(),
            outputs: Vec::new(),
            numbers: Vec::new(),
            integers: Vec::new(),
        }
    }

    /// One with this tensor's type and sizes.
    pub fn over(formula: F, tensor: Tensor) -> Self {
        Self::new(formula, tensor.element, tensor.sizes())
    }

    pub fn inputs(mut self, inputs: impl IntoIterator<Item = impl Into<Operand>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(Into::into));
        self
    }

    pub fn parameters(mut self, parameters: impl IntoIterator<Item = Tensor>) -> Self {
        (self.parameters).extend(parameters.into_iter().map(Operand::from));
        self
    }

    pub fn output(self, output: impl Into<Output>) -> Self {
        self.outputs([Some(output)])
    }

    /// A result whose output is `None` is dropped, as are those after the last.
    pub fn outputs(mut self, outputs: impl IntoIterator<Item = Option<impl Into<Output>>>) -> Self {
        (self.outputs).extend(outputs.into_iter().map(|it| it.map(Into::into)));
        self
    }

    /// For [`Known::number`].
    pub fn numbers(mut self, numbers: impl IntoIterator<Item = f64>) -> Self {
        self.numbers.extend(numbers);
        self
    }

    /// For [`Known::integer`].
    pub fn integers(mut self, integers: impl IntoIterator<Item = i64>) -> Self {
        self.integers.extend(integers);
        self
    }

    fn stored(&self) -> impl Iterator<Item = &Operand> {
        self.outputs.iter().flatten().map(|it| &it.operand)
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        (self.inputs.iter().chain(&self.parameters)).chain(self.stored())
    }
}

/// The type in which a sweep computes on this one.
pub fn working_float(real: Real) -> Real {
    match real {
        Real::F64 => Real::F64,
        _ => Real::F32,
    }
}
