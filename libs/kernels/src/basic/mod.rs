//! Kernels on up to three matrices and five scalars, which share their arguments: all of BLAS but the product.

mod elementwise;
mod frame;
mod givens;
mod reduction;
mod solve;

pub use elementwise::Elementwise;
pub use reduction::{PARTIAL_BYTES, Reduction};
pub use solve::SOLVED_AT_ONCE;

use crate::builder::Builder;
use crate::element::{Element, Real};
use crate::matrix::Matrix;
use crate::scalar::{Scalar, ScalarArgument};
use crate::view::{Form, Layout};
use crate::{Kernel, Launch, grid_for, parts};
use frame::Frame;
use std::ffi::CStr;

const MOST_SCALARS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Elementwise(Elementwise),
    Reduction(Reduction),
    Solve,
    /// `rotg`, whose arguments are at the addresses of the scalars.
    Givens,
    /// `rotmg`, likewise.
    ModifiedGivens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Basic {
    body: Body,
    operands: [Form; 3],
    scalars: [Element; MOST_SCALARS],
}

#[repr(C)]
pub struct Arguments {
    operands: [Matrix; 3],
    scalars: [ScalarArgument; MOST_SCALARS],
    blocks: [i64; 3],
    /// Where the blocks of a reduction leave their results, and how many wait there.
    pub partials: u64,
    pub partial_count: i64,
}

impl Basic {
    /// What it computes in.
    fn working(&self) -> Real {
        let is_reduction = matches!(self.body, Body::Reduction(_));
        self.operands[if is_reduction { 0 } else { 2 }]
            .element
            .real
            .working()
    }
}

impl Kernel for Basic {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        match self.body {
            Body::Elementwise(_) => c"elementwise",
            Body::Reduction(_) => c"reduction",
            Body::Solve => c"substitution",
            Body::Givens | Body::ModifiedGivens => c"givens",
        }
    }

    fn block(&self) -> [u32; 2] {
        match self.body {
            Body::Elementwise(_) | Body::Reduction(_) => [256, 1],
            Body::Solve => [32, 1],
            Body::Givens | Body::ModifiedGivens => [1, 1],
        }
    }

    fn write(&self, code: &Builder) {
        let frame = Frame { code, kernel: self };
        match self.body {
            Body::Elementwise(operation) => elementwise::write(frame, operation),
            Body::Reduction(reduction) => reduction::write(frame, reduction),
            Body::Solve => solve::write(frame),
            Body::Givens => givens::plain(frame),
            Body::ModifiedGivens => givens::modified(frame),
        }
    }
}

impl Body {
    /// Classifies a matrix only as finely as speeds this kernel up.
    fn form(self, matrix: &Matrix, index: usize) -> Form {
        let form = Form::strided(matrix);
        let layout = match (self, matrix.steps) {
            (Self::Solve, _) if index == 0 => Layout::Any,
            _ if self == Self::Solve || form.layout == Layout::Any => form.layout,
            (_, [1, _]) => Layout::Columns,
            (Self::Elementwise(_), [0, _]) => Layout::Repeated,
            _ => form.layout,
        };
        Form { layout, ..form }
    }

    pub fn launch(self, operands: [Matrix; 3], given: &[Scalar], batches: i64) -> Launch<Basic> {
        let unused = Scalar::constant(0.0, operands[2].element);
        let scalars: [Scalar; MOST_SCALARS] =
            std::array::from_fn(|at| *given.get(at).unwrap_or(&unused));
        let kernel = Basic {
            body: self,
            operands: std::array::from_fn(|at| self.form(&operands[at], at)),
            scalars: scalars.map(|scalar| scalar.element),
        };
        let ([rows, columns], threads) = (operands[2].size, i64::from(kernel.block()[0]));
        let blocks = match self {
            Self::Elementwise(_) => [parts(rows, threads), columns, batches],
            Self::Solve => [parts(columns, threads), 1, batches],
            Self::Reduction(_) | Self::Givens | Self::ModifiedGivens => [1, 1, batches],
        };
        let scalars = scalars.map(|scalar| ScalarArgument::new(scalar, kernel.working()));
        let arguments = Arguments {
            operands,
            scalars,
            blocks,
            partials: 0,
            partial_count: 0,
        };
        Launch {
            kernel,
            grid: grid_for(blocks),
            arguments,
        }
    }
}
