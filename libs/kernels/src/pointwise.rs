//! Functions of one to three numbers, for graphs that name them.

use crate::element::Real;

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
            Sine | Cosine | Tangent | Erf | Gelu => working == Real::F32,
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
            | Swish
            | GeluByTanh => matches!(working, Real::F32 | Real::F64),
            _ => true,
        }
    }
}
