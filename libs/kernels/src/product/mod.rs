//! The product of matrices, D = epilogue(alpha A B + beta C), and the kernels that compute it.

mod epilogue;
mod tiled;

pub use epilogue::{Activation, Epilogue};

use crate::builder::{Builder, Kind, Number};
use crate::element::{Element, Real};
use crate::matrix::Matrix;
use crate::scalar::{Scalar, ScalarArgument};
use crate::view::{Form, View};
use crate::{Kernel, Launch, grid_for, parts};
use epilogue::{EpilogueArguments, EpilogueForm};
use std::ffi::CStr;
use std::mem::offset_of;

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
            epilogue: self.epilogue.transposed(),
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
        match self.d.element.real {
            Real::I8 | Real::I32 => self.a.element.real.working(),
            real => real.working(),
        }
    }

    pub fn launch(&self) -> Launch<ProductKernel> {
        let [rows, columns] = self.d.size;
        let factors = [self.a, self.b];
        let kernel = ProductKernel {
            is_vector: columns == 1,
            factors: factors.each_ref().map(Form::of),
            summing: self.summing(),
            epilogue: EpilogueForm::of(self),
        };
        let blocks = if kernel.is_vector {
            let of_block = tiled::rows_of_block(kernel.factors[0].layout);
            [parts(rows, of_block), 1, self.batches]
        } else {
            let [down, across] = [rows, columns].map(|size| parts(size, tiled::TILE));
            [down, across, self.batches]
        };
        Launch {
            kernel,
            grid: grid_for(blocks),
            arguments: Arguments {
                factors,
                blocks,
                scalars: (self.scalars).map(|scalar| ScalarArgument::new(scalar, self.finishing())),
                epilogue: EpilogueArguments::of(self),
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductKernel {
    is_vector: bool,
    factors: [Form; 2],
    summing: Real,
    epilogue: EpilogueForm,
}

#[repr(C)]
pub struct Arguments {
    factors: [Matrix; 2],
    blocks: [i64; 3],
    scalars: [ScalarArgument; 2],
    epilogue: EpilogueArguments,
}

impl ProductKernel {
    /// The type of the sums.
    fn element(&self) -> Element {
        Element {
            real: self.summing,
            ..self.factors[0].element
        }
    }

    fn zero<'c>(&self, code: &'c Builder) -> Number<'c> {
        Number::zero(code, self.element())
    }

    /// Runs `body` for each of this block's tiles, with A, B, the way to D, and the tile's two indices.
    fn each_block<'c>(
        &self,
        code: &'c Builder,
        body: impl FnOnce([View<'c>; 2], &epilogue::Output<'c>, [crate::builder::Value<'c>; 2]),
    ) {
        let counts = offset_of!(Arguments, blocks);
        code.each_block(counts, 2, |batch| {
            let factors = [0, 1].map(|side| {
                let start = offset_of!(Arguments, factors) + side * size_of::<Matrix>();
                View::new(start, self.factors[side], Kind::of(self.summing), batch)
            });
            let output = epilogue::Output::new(self.epilogue, batch);
            code.each_block(counts, 1, |y| {
                code.each_block(counts, 0, |x| body(factors, &output, [x, y]));
            });
        });
    }
}

impl Kernel for ProductKernel {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        c"product"
    }

    fn block(&self) -> [u32; 2] {
        [tiled::BLOCK, tiled::VECTOR_BLOCK][usize::from(self.is_vector)]
    }

    fn write(&self, code: &Builder) {
        if self.is_vector {
            tiled::with_vector(code, self);
        } else {
            tiled::tiled(code, self);
        }
    }
}
