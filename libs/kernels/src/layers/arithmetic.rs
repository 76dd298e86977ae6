//! Copies, arithmetic on two tensors, and plain reductions.

use super::named;
use crate::builder::Value;
use crate::sweep::{Formula, Known, Start, Values};
use std::ffi::CStr;

/// Gives its inputs, or with none its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Assign;

impl Formula for Assign {
    fn name(&self) -> &'static CStr {
        c"assign"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        match inputs {
            [] => vec![known.number(0)],
            _ => inputs.to_vec(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Multiply,
    Min,
    Max,
    SquareRoot,
    /// One minus the operand.
    Not,
    Logarithm,
}

impl Operator {
    pub fn is_unary(self) -> bool {
        matches!(self, Self::SquareRoot | Self::Not | Self::Logarithm)
    }
}

/// Multiplies each of one or two inputs by its number, and applies the operator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operate {
    pub operator: Operator,
    /// Else the least and the greatest ignore a NaN.
    pub keeps_nan: bool,
}

impl Formula for Operate {
    fn name(&self) -> &'static CStr {
        c"operate"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [a, b] = [0, inputs.len() - 1].map(|at| known.number(at) * inputs[at]);
        let extreme = |plain| match self.keeps_nan {
            true => (a.is_nan() | b.is_nan()).select(a + b, plain),
            false => plain,
        };
        vec![match self.operator {
            Operator::Add => a + b,
            Operator::Multiply => a * b,
            Operator::Min => extreme(a.min(b)),
            Operator::Max => extreme(a.max(b)),
            Operator::SquareRoot => a.sqrt(),
            Operator::Not => -a + 1,
            Operator::Logarithm => a.ln(),
        }]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Summary {
    Sum,
    SumOfMagnitudes,
    /// The root of the sum of squares.
    Length,
    Product,
    ProductOfNonzeros,
    Min,
    Max,
    MaxMagnitude,
}

impl Summary {
    /// Whether the result is one of the elements.
    pub fn is_choice(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::MaxMagnitude)
    }
}

/// Reduces its input. A choice may have positions as a second input, and then also gives the first of the chosen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Summarise {
    pub summary: Summary,
    pub keeps_nan: bool,
    pub has_positions: bool,
}

impl Summarise {
    pub const SUM: Self = Self {
        summary: Summary::Sum,
        keeps_nan: true,
        has_positions: false,
    };
}

impl Formula for Summarise {
    fn name(&self) -> &'static CStr {
        c"reduce_tensor"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let x = inputs[0].to(known.kind);
        let term = match self.summary {
            Summary::SumOfMagnitudes | Summary::MaxMagnitude => x.abs(),
            Summary::Length => x * x,
            Summary::ProductOfNonzeros => x.equals(0).select(x.like(1.0), x),
            _ => x,
        };
        [&[term], &inputs[1..]].concat()
    }

    fn empty(&self) -> Vec<Start> {
        let number = Start::Number(match self.summary {
            Summary::Product | Summary::ProductOfNonzeros => 1.0,
            Summary::Min => f64::INFINITY,
            Summary::Max | Summary::MaxMagnitude => f64::NEG_INFINITY,
            _ => 0.0,
        });
        let position = self.has_positions.then_some(Start::Position);
        std::iter::once(number).chain(position).collect()
    }

    fn merge<'c>(&self, first: &[Value<'c>], second: &[Value<'c>]) -> Values<'c> {
        let [a, b] = [first[0], second[0]];
        let (mut wins, mut ties) = match self.summary {
            Summary::Product | Summary::ProductOfNonzeros => return vec![a * b],
            Summary::Min => (b.below(a), b.equals(a)),
            Summary::Max | Summary::MaxMagnitude => (b.above(a), b.equals(a)),
            _ => return vec![a + b],
        };
        if self.keeps_nan {
            wins = wins | (b.is_nan() & !a.is_nan());
            ties = ties | (b.is_nan() & a.is_nan());
        }
        if self.has_positions {
            wins = wins | (ties & second[1].below(first[1]));
        }
        (first.iter().zip(second).map(|(&a, &b)| wins.select(b, a))).collect()
    }

    fn finish<'c>(&self, _: &Known<'c>, state: &[Value<'c>]) -> Values<'c> {
        match self.summary {
            Summary::Length => named::<1>(state).map(Value::sqrt).into(),
            _ => state.to_vec(),
        }
    }
}
