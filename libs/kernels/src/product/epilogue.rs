//! What becomes of a sum on its way to D.

use super::frame::Frame;
use super::staging::{Destination, Run};
use crate::builder::{Atomic, Number, Value};
use crate::element::Real;
use crate::matrix::Matrix;
use crate::view::{Layout, View};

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

impl Activation {
    /// Its value on the host, if it is no gradient.
    #[inline(always)]
    pub fn of_number(self, x: f64) -> f64 {
        match self {
            Self::Relu => x.max(0.0),
            Self::Gelu => x / (1.0 + (-x * (CUBIC * x * x + LINEAR)).exp()),
            _ => x,
        }
    }

    /// The same in a kernel.
    pub(crate) fn of(self, x: Value<'_>) -> Value<'_> {
        match self {
            Self::Relu => x.max(0),
            Self::Gelu => x * gelu_gate(x),
            _ => x,
        }
    }
}

impl Epilogue {
    pub(super) fn matrices(&self) -> [Option<Matrix>; 4] {
        [self.scales[0], self.scales[1], self.bias, self.auxiliary]
    }

    pub fn is_empty(&self) -> bool {
        self.activation == Activation::None && self.matrices().iter().all(Option::is_none)
    }

    pub(super) fn map(self, change: impl Fn(Matrix) -> Matrix) -> Self {
        let [alpha, beta, bias, auxiliary] = self.matrices().map(|it| it.map(&change));
        Self {
            scales: [alpha, beta],
            bias,
            auxiliary,
            ..self
        }
    }
}

/// The end of one product of the batch, in a kernel.
pub(super) struct Output<'c> {
    frame: Frame<'c>,
    scalars: [Number<'c>; 2],
    c: View<'c>,
    d: View<'c>,
    extras: [Option<View<'c>>; 4],
}

impl<'c> Output<'c> {
    pub fn new(frame: Frame<'c>) -> Self {
        let form = frame.form;
        let view = |index, of_matrix| frame.view(index, of_matrix, form.finishing);
        Self {
            frame,
            scalars: [0, 1].map(|index| frame.scalar(index)),
            c: view(2, form.ends[0]),
            d: view(3, form.ends[1]),
            extras: std::array::from_fn(|at| form.extras[at].map(|it| view(4 + at, it))),
        }
    }

    /// Finishes sums within D's size or, if they are only one split's, leaves them for later.
    pub fn put(&self, row: Value<'c>, column: Value<'c>, sums: &[Number<'c>]) {
        let Frame { code, .. } = self.frame;
        let leave = || {
            let place = self.frame.partial(code.block(1), row, column);
            Number::store_run(sums, place, self.frame.element());
        };
        code.either(self.frame.splits().above(1), leave, || {
            self.finish(row, column, sums)
        });
    }

    pub fn finish(&self, row: Value<'c>, column: Value<'c>, sums: &[Number<'c>]) {
        if self.d.layout == Layout::Any {
            let is_there = self.d.in_band(row, column);
            return row.code.when(is_there, || self.write(row, column, sums));
        }
        self.write(row, column, sums);
    }

    fn write(&self, row: Value<'c>, column: Value<'c>, sums: &[Number<'c>]) {
        let ([of_alpha, of_beta, bias, _], [alpha, beta]) = (self.extras, self.scalars);
        let rows = Vec::from_iter((0..sums.len() as i64).map(|at| row + at));
        let values = Vec::from_iter(sums.iter().zip(&rows).map(|(sum, &row)| {
            let alpha = of_alpha.map_or(alpha, |scales| alpha * scales.get(row, column));
            let mut value = alpha * sum.map(|part| part.to(alpha.real.kind));
            if let Some(scales) = of_beta {
                value = value + self.c.scaled(beta * scales.get(row, column), row, column);
            }
            value.variable()
        }));
        if of_beta.is_none() {
            row.code.when(!beta.is_zero(), || {
                let addends = self.c.get_run(row, column, rows.len() as i64);
                (values.iter().zip(addends)).for_each(|(value, it)| value.set(*value + beta * it));
            });
        }
        if let Some(bias) = bias {
            (values.iter().zip(&rows))
                .for_each(|(value, &row)| value.set(*value + bias.get(row, column)));
        }
        self.activate(
            &rows,
            column,
            &Vec::from_iter(values.iter().map(|it| it.real)),
        );
        self.d.set_run(row, column, &values);
    }

    fn activate(&self, rows: &[Value<'c>], column: Value<'c>, values: &[Value<'c>]) {
        let (with_rows, with_bits) = (values.iter().zip(rows), (0_i64..).zip(values));
        match (self.frame.form.activation, self.extras[3]) {
            (Activation::Relu, mask) => {
                if let Some(mask) = mask {
                    // Other threads have the word's other bits.
                    let (word, first) = mask.bit(rows[0], column);
                    let bits = with_bits.map(|(at, x)| (!x.below(0)).select(first << at, 0));
                    let set = bits.fold(first.like(0.0), |all, bit| all | bit);
                    word.atomic(Atomic::And, !(first * ((1 << values.len()) - 1_i64)) | set);
                    word.atomic(Atomic::Or, set);
                }
                values.iter().for_each(|x| x.set(Activation::Relu.of(*x)));
            }
            (Activation::Gelu, argument) => with_rows.for_each(|(&x, &row)| {
                argument.inspect(|argument| argument.set(row, column, x.into()));
                x.set(Activation::Gelu.of(x));
            }),
            (Activation::ReluGradient, Some(mask)) => {
                let (word, first) = mask.bit(rows[0], column);
                let word = word.load(Real::I32);
                with_bits
                    .for_each(|(at, &x)| x.set((!(word & (first << at)).equals(0)).select(x, 0)));
            }
            (Activation::GeluGradient, Some(argument)) => with_rows.for_each(|(&x, &row)| {
                x.set(x * gelu_slope(argument.get(row, column).real));
            }),
            _ => {}
        }
    }
}

impl<'c> Destination<'c> for Output<'c> {
    const AT_ONCE: i64 = 1;

    fn size(&self) -> [Value<'c>; 2] {
        self.frame.size()
    }

    fn takes_runs(&self, run: i64) -> Option<Value<'c>> {
        let is_aligned =
            |view: View<'c>| view.has_aligned_lines((run * view.element.bytes()).min(16));
        let mut takes = is_aligned(self.d);
        if self.c.layout == Layout::Columns {
            takes = takes & (is_aligned(self.c) | self.scalars[1].is_zero());
        }
        if let (Activation::Relu | Activation::ReluGradient, Some(mask)) =
            (self.frame.form.activation, self.extras[3])
        {
            let ([down, across], zero) = (mask.steps(), self.frame.code.index(0));
            takes = takes
                & down.equals(1)
                & ((across | mask.position(zero, zero)) & (run - 1)).equals(0);
        }
        (self.d.layout == Layout::Columns).then(|| takes | self.frame.splits().above(1))
    }

    fn put_runs(&self, runs: &[Run<'c>]) {
        for run in runs {
            run.if_wanted(|| self.put(run.at[0], run.at[1], &run.sums));
        }
    }
}

/// GELU is x times the logistic function of `LINEAR` x + `CUBIC` x³. The first is twice the root of 2/π.
const LINEAR: f64 = std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::SQRT_2;
const CUBIC: f64 = 0.044715 * LINEAR;

pub(crate) fn gelu_slope(x: Value<'_>) -> Value<'_> {
    let (gate, slope) = (gelu_gate(x), (x * x).mul_add(3.0 * CUBIC, LINEAR));
    (gate * (-gate + 1) * x).mul_add(slope, gate)
}

fn gelu_gate(x: Value<'_>) -> Value<'_> {
    let exponent = (x * x).mul_add(CUBIC, LINEAR) * x * -std::f64::consts::LOG2_E;
    x.like(1.0) / (exponent.exp2() + 1)
}
