//! What a product's kernels are told, and how they read it.

use super::{Activation, Product};
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::matrix::Matrix;
use crate::scalar::ScalarArgument;
use crate::view::{Form, Layout, View};
use std::mem::offset_of;

/// The columns of split sums are padded to a multiple of this, so that runs in them are aligned.
pub const PARTIAL_ROWS: i64 = 4;

/// All of a product that its kernels' text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductForm {
    pub factors: [Form; 2],
    pub summing: Real,
    pub finishing: Real,
    pub scalars: [Element; 2],
    /// C and D.
    pub ends: [Form; 2],
    /// The epilogue's matrices.
    pub extras: [Option<Form>; 4],
    pub activation: Activation,
}

impl ProductForm {
    pub fn of(product: &Product) -> Self {
        let by_columns = |matrix: &Matrix| match Form::of(matrix) {
            form if form.layout == Layout::Columns => form,
            _ => Form::strided(matrix),
        };
        let extras = product.epilogue.matrices();
        Self {
            factors: [&product.a, &product.b].map(Form::of),
            summing: product.summing(),
            finishing: product.finishing(),
            scalars: product.scalars.map(|scalar| scalar.element),
            ends: [&product.c, &product.d].map(by_columns),
            extras: extras.map(|matrix| matrix.as_ref().map(Form::strided)),
            activation: product.epilogue.activation,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    /// A, B, C, D and the epilogue's. All but the last, which may count bits, are [compact](Matrix::compact).
    matrices: [Matrix; 8],
    scalars: [ScalarArgument; 2],
    /// How much of K each split has.
    pub split_depth: i64,
    /// Where split sums wait: by batch, split, column and row.
    pub partials: u64,
    pub splits: i32,
    /// The logarithm of how many threads share a sum, in a product with a vector.
    pub sharer_bits: i32,
}

impl Arguments {
    pub fn of(product: &Product) -> Self {
        let Product { a, b, c, d, .. } = *product;
        let [alpha, beta, bias, auxiliary] = product.epilogue.matrices().map(|it| it.unwrap_or(d));
        let mut matrices = [a, b, c, d, alpha, beta, bias, d].map(Matrix::compact);
        matrices[7] = auxiliary;
        Self {
            matrices,
            scalars: (product.scalars).map(|it| ScalarArgument::new(it, product.finishing())),
            split_depth: a.size[1],
            partials: 0,
            splits: 1,
            sharer_bits: 0,
        }
    }
}

/// A range along K.
#[derive(Clone, Copy)]
pub struct Span<'c> {
    pub start: Value<'c>,
    pub end: Value<'c>,
}

/// Whether the neighbours in memory of an element of A (side 0) or B (side 1) are its neighbours along K.
pub fn runs_along_k(form: Form, side: usize) -> bool {
    form.layout == [Layout::Rows, Layout::Columns][side]
}

/// A grid's second axis counts splits, and its third the batch.
#[derive(Clone, Copy)]
pub struct Frame<'c> {
    pub code: &'c Builder,
    pub form: &'c ProductForm,
}

impl<'c> Frame<'c> {
    /// The type of the sums.
    pub fn element(self) -> Element {
        let real = self.form.summing;
        Element {
            real,
            ..self.form.factors[0].element
        }
    }

    fn start_of(index: usize) -> usize {
        offset_of!(Arguments, matrices) + index * size_of::<Matrix>()
    }

    pub fn view(self, index: usize, form: Form, working: Real) -> View<'c> {
        let new = if index == 7 {
            View::new
        } else {
            View::of_compact
        };
        new(
            Self::start_of(index),
            form,
            Kind::of(working),
            self.code.block(2),
        )
    }

    fn pair(self, index: usize, field: usize) -> [Value<'c>; 2] {
        [0, 8].map(|axis| {
            self.code
                .argument(Kind::S64, Self::start_of(index) + field + axis)
        })
    }

    /// Of D.
    pub fn size(self) -> [Value<'c>; 2] {
        self.pair(3, offset_of!(Matrix, size))
    }

    /// Whether D has any element in the tile of this corner and size.
    pub fn reaches_band(self, corner: [Value<'c>; 2], size: [i64; 2]) -> Value<'c> {
        if self.form.ends[1].layout != Layout::Any {
            return self.code.index(0).equals(0);
        }
        let ([lowest, highest], shift) = (
            self.pair(3, offset_of!(Matrix, diagonals)),
            corner[0] - corner[1],
        );
        (shift + size[0]).above(lowest) & (shift - size[1]).below(highest)
    }

    pub fn runs_along_k(self, side: usize) -> bool {
        runs_along_k(self.form.factors[side], side)
    }

    pub fn factor(self, side: usize) -> Factor<'c> {
        Factor {
            view: self.view(side, self.form.factors[side], self.form.summing),
            side,
            runs_along_k: self.runs_along_k(side),
            outer: self.size()[side],
        }
    }

    pub fn scalar(self, index: usize) -> Number<'c> {
        let start = offset_of!(Arguments, scalars) + index * size_of::<ScalarArgument>();
        let kind = Kind::of(self.form.finishing);
        ScalarArgument::load(self.code, start, self.form.scalars[index], kind)
    }

    /// The block's part of K. It is empty if alpha is zero, since A and B must then not be read.
    pub fn span(self) -> Span<'c> {
        let of_split = self
            .code
            .argument(Kind::S64, offset_of!(Arguments, split_depth));
        let (start, depth) = (
            self.code.block(1) * of_split,
            self.pair(0, offset_of!(Matrix, size))[1],
        );
        let end = (self.scalar(0).is_zero()).select(start, (start + of_split).min(depth));
        Span { start, end }
    }

    pub fn splits(self) -> Value<'c> {
        self.code.argument(Kind::S32, offset_of!(Arguments, splits))
    }

    pub fn sharer_bits(self) -> Value<'c> {
        self.code
            .argument(Kind::S32, offset_of!(Arguments, sharer_bits))
    }

    /// Where one part of a split sum waits.
    pub fn partial(self, split: Value<'c>, row: Value<'c>, column: Value<'c>) -> Address<'c> {
        let [rows, columns] = self.size().map(|size| size.to(Kind::S32));
        let matrix = self.splits().mul_add(self.code.block(2), split);
        let leading = (rows + (PARTIAL_ROWS - 1)) & -PARTIAL_ROWS;
        let position = matrix.mul_add(columns, column).mul_add(leading, row);
        let start = self
            .code
            .argument(Kind::S64, offset_of!(Arguments, partials));
        start.global() + (position * self.element().bytes()).unsigned()
    }
}

/// A or B, indexed alike: by the *outer* index, which is A's row or B's column, and along K.
///
/// This is a product's prologue. Whatever a [`View`] can express, such as a band, a mirrored triangle or a
/// conjugate, happens as the factor is read.
#[derive(Clone, Copy)]
pub struct Factor<'c> {
    pub view: View<'c>,
    side: usize,
    pub runs_along_k: bool,
    /// How many outer indices it has.
    pub outer: Value<'c>,
}

impl<'c> Factor<'c> {
    fn indices(&self, outer: Value<'c>, k: Value<'c>) -> [Value<'c>; 2] {
        [[outer, k], [k, outer]][self.side]
    }

    /// Whether it is made of contiguous lines.
    pub fn has_lines(&self) -> bool {
        matches!(self.view.layout, Layout::Columns | Layout::Rows)
    }

    /// From one line to the next.
    pub fn leading_bytes(&self) -> Value<'c> {
        self.view.steps()[usize::from(self.view.layout == Layout::Columns)]
            * self.view.element.bytes()
    }

    pub fn is_aligned(&self, bytes: i64) -> Value<'c> {
        self.view.has_aligned_lines(bytes)
    }

    pub fn pointer(&self, outer: Value<'c>, k: Value<'c>) -> Value<'c> {
        let [row, column] = self.indices(outer, k);
        self.view.pointer(row, column)
    }

    /// An element within the matrix's size.
    pub fn get(&self, outer: Value<'c>, k: Value<'c>) -> Number<'c> {
        let [row, column] = self.indices(outer, k);
        if self.view.layout != Layout::Any {
            return self.view.get(row, column);
        }
        let value = self.view.zero();
        (k.code).when(self.view.in_band(row, column), || {
            value.set(self.view.get(row, column))
        });
        value
    }
}
