//! The product of matrices, D = epilogue(alpha A B + beta C), and the kernels that compute it.

mod combine;
mod epilogue;
mod frame;
mod lanes;
mod launch;
pub(crate) mod pipeline;
mod plan;
pub(crate) mod slab;
pub(crate) mod staging;
mod tile;
pub(crate) mod tiled;
mod units;
mod vector;

pub(crate) use combine::sum_of_splits;
pub(crate) use epilogue::gelu_slope;
pub use epilogue::{Activation, Epilogue};
pub use launch::ProductKernel;
pub use plan::{Abilities, Method, Plan};
pub use tile::{Engine, Schedule, Tile};

use crate::element::{Element, Real};
use crate::matrix::Matrix;
use crate::scalar::Scalar;

/// One product for each matrix of a batch. Any operand may be transposed, which also makes it row-major.
#[derive(Clone, Copy)]
pub struct Product {
    pub a: Matrix,
    pub b: Matrix,
    /// It has D's size, and may be D itself. If beta is zero it is not read, and may be null.
    pub c: Matrix,
    pub d: Matrix,
    /// Alpha and beta. With factors of bytes, their type says whether sums are scaled as integers or as floats.
    pub scalars: [Scalar; 2],
    pub batches: i64,
    /// Whether factors of single precision may be rounded to ten bits.
    pub allows_tf32: bool,
    pub epilogue: Epilogue,
    /// A column that gets the sum of each row of an operand, such as the gradient of a bias.
    pub sums: Option<(Summed, Matrix)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summed {
    RowsOfA,
    ColumnsOfB,
    RowsOfD,
}

impl Product {
    /// C = alpha A B + beta C.
    pub fn new(scalars: [Scalar; 2], [a, b, c]: [Matrix; 3], batches: i64) -> Self {
        Self {
            a,
            b,
            c,
            d: c,
            scalars,
            batches,
            allows_tf32: false,
            epilogue: Epilogue::default(),
            sums: None,
        }
    }

    /// The same work, with rows and columns exchanged. It leaves out the `sums`.
    pub fn transposed(self) -> Self {
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.transposed(),
            d: self.d.transposed(),
            epilogue: self.epilogue.map(Matrix::transposed),
            sums: None,
            ..self
        }
    }

    /// Whether this is all that BLAS can say: C is D, and there is no epilogue.
    pub fn is_plain(&self) -> bool {
        self.c == self.d && self.epilogue.is_empty()
    }

    /// The type in which the sums are scaled, and the epilogue computes.
    pub fn finishing(&self) -> Real {
        match self.d.element.real {
            Real::I8 | Real::I32 => self.scalars[0].element.real.working(),
            real => real.working(),
        }
    }

    /// The type in which products are summed.
    pub fn summing(&self) -> Real {
        // Below this depth, no sum of products of bytes overflows.
        const EXACT_DEPTH: i64 = 1 << 17;
        match (self.a.element.real, self.d.element.real) {
            (real, Real::I8 | Real::I32) => real.working(),
            (Real::I8, _) if self.a.size[1] < EXACT_DEPTH && !self.a.element.complex => Real::I32,
            (_, real) => real.working(),
        }
    }

    fn sum_element(&self) -> Element {
        Element {
            real: self.summing(),
            ..self.a.element
        }
    }

    fn of_batches(&self, first: i64, batches: i64) -> Self {
        let [a, b, c, d] = [self.a, self.b, self.c, self.d].map(|it| it.skip_batches(first));
        let epilogue = self.epilogue.map(|it| it.skip_batches(first));
        Self {
            a,
            b,
            c,
            d,
            batches,
            epilogue,
            ..*self
        }
    }
}
