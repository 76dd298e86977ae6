//! Functions of one to three numbers, for graphs that name them.

use crate::builder::{Kind, Value};
use crate::element::Real;
use crate::product::{Activation, gelu_slope};
use crate::sweep::{Formula, Known, Values};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::ffi::CStr;

/// An activation, which is any from `Relu` to `GeluByTanh`, may take a second input. It then gives that times its
/// derivative. A truth is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Add,
    /// The first plus the square of the second.
    AddSquare,
    Subtract,
    Multiply,
    Divide,
    Min {
        keeps_nan: bool,
    },
    Max {
        keeps_nan: bool,
    },
    Power,
    Identity,
    Magnitude,
    Negate,
    Ceiling,
    Floor,
    Exp,
    Ln,
    Root,
    ReciprocalRoot,
    Reciprocal,
    Sine,
    Cosine,
    Tangent,
    Erf,
    /// Its coefficients are the lower and the upper bound, and the slope below the lower.
    Relu {
        keeps_nan: bool,
    },
    Tanh,
    Sigmoid,
    /// This and the next two have one coefficient.
    Elu,
    Softplus,
    Swish,
    Gelu,
    GeluByTanh,
    Equal,
    Unequal,
    Above,
    AtLeast,
    Below,
    AtMost,
    And,
    Or,
    Not,
    /// The first where the third holds, and else the second.
    Select,
}

use Function::*;

impl Function {
    pub fn inputs(self) -> usize {
        match self {
            Select => 3,
            Add | AddSquare | Subtract | Multiply | Divide | Min { .. } | Max { .. } | Power => 2,
            Equal | Unequal | Above | AtLeast | Below | AtMost | And | Or => 2,
            _ => 1,
        }
    }

    /// Whether it can be computed in this working type.
    pub fn takes(self, working: Real) -> bool {
        match self {
            Sine | Cosine | Tangent | Erf | Gelu | GeluByTanh => working == Real::F32,
            Divide
            | Power
            | Ceiling
            | Floor
            | Exp
            | Ln
            | Root
            | ReciprocalRoot
            | Reciprocal
            | Relu { .. }
            | Tanh
            | Sigmoid
            | Elu
            | Softplus
            | Swish => matches!(working, Real::F32 | Real::F64),
            _ => true,
        }
    }
}

/// A formula of one function. Its integers are the bits of numbers in the working type: a factor for each of the
/// three operands, and then the coefficients.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pointwise {
    pub function: Function,
    /// A float, or an integer of 32 or 64 bits.
    pub working: Real,
    /// Whether each operand is its factor times an input. Else it is the factor alone.
    pub reads: [bool; 3],
    pub is_gradient: bool,
}

impl Pointwise {
    fn number<'c>(&self, known: &Known<'c>, at: usize) -> Value<'c> {
        let bits = if self.working.bytes() == 8 {
            known.integer(at)
        } else {
            known.word(at)
        };
        bits.bits_as(Kind::of(self.working))
    }
}

impl Formula for Pointwise {
    fn name(&self) -> &'static CStr {
        c"pointwise"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let mut inputs = inputs.iter();
        let [x, b, c] = std::array::from_fn(|at| {
            let factor = self.number(known, at);
            let input = self.reads[at].then(|| inputs.next()).flatten();
            input.map_or(factor, |&input| factor * input)
        });
        let coefficients = std::array::from_fn(|at| self.number(known, 3 + at));
        vec![match self.is_gradient {
            true => self.function.gradient(x, b, coefficients),
            false => self.function.value([x, b, c], coefficients),
        }]
    }
}

/// The normal distribution's share below x.
fn normal_gate(x: Value<'_>) -> Value<'_> {
    let tail = (x.abs() * FRAC_1_SQRT_2).erfc() * 0.5;
    x.below(0).select(tail, -tail + 1)
}

impl Function {
    fn value<'c>(
        self,
        [x, b, c]: [Value<'c>; 3],
        [first, upper, slope]: [Value<'c>; 3],
    ) -> Value<'c> {
        let truth = |holds: Value<'c>| holds.select(x.like(1.0), 0);
        let with_nan = |keeps_nan: bool, plain| match keeps_nan && x.kind.is_float() {
            true => (x.is_nan() | b.is_nan()).select(x + b, plain),
            false => plain,
        };
        match self {
            Add => x + b,
            AddSquare => b.mul_add(b, x),
            Subtract => x - b,
            Multiply => x * b,
            Divide => x / b,
            Min { keeps_nan } => with_nan(keeps_nan, x.min(b)),
            Max { keeps_nan } => with_nan(keeps_nan, x.max(b)),
            Power => x.powf(b),
            Identity => x,
            Magnitude => x.abs(),
            Negate => -x,
            Ceiling => -(-x).floor(),
            Floor => x.floor(),
            Exp => x.exp(),
            Ln => x.ln(),
            Root => x.sqrt(),
            ReciprocalRoot => x.sqrt().reciprocal(),
            Reciprocal => x.reciprocal(),
            Sine => x.sin_cos()[0],
            Cosine => x.sin_cos()[1],
            Tangent => x.sin_cos()[0] / x.sin_cos()[1],
            Erf => x.erf(),
            Relu { keeps_nan } => {
                let x = if keeps_nan {
                    x
                } else {
                    x.is_nan().select(first, x)
                };
                let lowered = slope
                    .equals(0)
                    .select(first, (x - first).mul_add(slope, first));
                x.below(first)
                    .select(lowered, x.above(upper).select(upper, x))
            }
            Tanh => x.tanh(),
            Sigmoid => x.sigmoid(),
            Elu => x.above(0).select(x, x.exp_m1() * first),
            Softplus => ((x * first).max(0) + (-(x * first).abs()).exp().ln_1p()) / first,
            Swish => x * (x * first).sigmoid(),
            Gelu => x * normal_gate(x),
            GeluByTanh => Activation::Gelu.of(x),
            Equal => truth(x.equals(b)),
            Unequal => truth(!x.equals(b)),
            Above => truth(x.above(b)),
            AtLeast => truth(x.above(b) | x.equals(b)),
            Below => truth(x.below(b)),
            AtMost => truth(x.below(b) | x.equals(b)),
            And => truth(!(x.equals(0) | b.equals(0))),
            Or => truth(!(x.equals(0) & b.equals(0))),
            Not => truth(x.equals(0)),
            Select => c.equals(0).select(b, x),
        }
    }

    fn gradient<'c>(
        self,
        x: Value<'c>,
        dy: Value<'c>,
        [first, upper, slope]: [Value<'c>; 3],
    ) -> Value<'c> {
        dy * match self {
            Relu { .. } => x
                .above(first)
                .select(x.below(upper).select(x.like(1.0), 0), slope),
            Tanh => -(x.tanh() * x.tanh()) + 1,
            Sigmoid => x.sigmoid() * (-x).sigmoid(),
            Elu => x.above(0).select(x.like(1.0), x.exp() * first),
            Softplus => (x * first).sigmoid(),
            Swish => (x * first).sigmoid() * (x * first).mul_add((-x * first).sigmoid(), 1),
            Gelu => ((x * x * -0.5).exp() * x)
                .mul_add(FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0, normal_gate(x)),
            GeluByTanh => gelu_slope(x),
            _ => unreachable!("only an activation has a gradient"),
        }
    }
}
