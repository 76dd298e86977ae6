//! A kernel's view of a matrix among its arguments.

use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::matrix::Matrix;
use std::mem::offset_of;

/// What a kernel may assume of an operand. The rest it reads from the [`Matrix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Each column is contiguous.
    Columns,
    Rows,
    /// Each column is one value, broadcast.
    Repeated,
    Dense,
    Any,
}

/// All of a [`Matrix`] that a kernel's text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub element: Element,
    pub layout: Layout,
}

impl Form {
    /// Tells all layouts apart. Each costs a compile, so a kernel that gains nothing takes [`Self::strided`].
    pub fn of(matrix: &Matrix) -> Self {
        let layout = match matrix.steps {
            _ if !matrix.is_dense() => Layout::Any,
            [1, _] => Layout::Columns,
            [_, 1] => Layout::Rows,
            _ => Layout::Dense,
        };
        Self {
            element: matrix.element,
            layout,
        }
    }

    /// Only tells dense matrices from the others.
    pub fn strided(matrix: &Matrix) -> Self {
        let layout = if matrix.is_dense() {
            Layout::Dense
        } else {
            Layout::Any
        };
        Self {
            element: matrix.element,
            layout,
        }
    }
}

/// One matrix of a batch. Indices may have 32 or 64 bits.
#[derive(Clone, Copy)]
pub struct View<'c> {
    code: &'c Builder,
    /// Where its [`Matrix`] is among the arguments.
    start: usize,
    /// What its elements are converted to.
    kind: Kind,
    pub element: Element,
    pub layout: Layout,
    /// The address, and the elements between it and this matrix.
    origin: (Value<'c>, Value<'c>),
    pub size: [Value<'c>; 2],
}

impl<'c> View<'c> {
    /// Of the [`Matrix`] at this offset of the arguments.
    pub fn new(start: usize, form: Form, kind: Kind, batch: Value<'c>) -> Self {
        let field = |offset| batch.code.argument(Kind::S64, start + offset);
        let skipped =
            field(offset_of!(Matrix, offset)) + field(offset_of!(Matrix, batch_step)) * batch;
        Self::skipping(skipped, start, form, kind, batch)
    }

    /// Of a [compact](Matrix::compact) one.
    pub(crate) fn of_compact(start: usize, form: Form, kind: Kind, batch: Value<'c>) -> Self {
        let step = batch
            .code
            .argument(Kind::S64, start + offset_of!(Matrix, batch_step));
        let is_listed = batch.code.flag(start + offset_of!(Matrix, indirect));
        Self::skipping(
            is_listed.select(step, step * batch),
            start,
            form,
            kind,
            batch,
        )
    }

    fn skipping(
        skipped: Value<'c>,
        start: usize,
        form: Form,
        kind: Kind,
        batch: Value<'c>,
    ) -> Self {
        let (code, Form { element, layout }) = (batch.code, form);
        let field = |offset| code.argument(Kind::S64, start + offset);
        let address = field(offset_of!(Matrix, address));
        let is_listed = code.flag(start + offset_of!(Matrix, indirect)) & !address.equals(0);
        code.when(is_listed, || {
            address.set((address.global() + batch.to(Kind::S64) * 8).load(Real::I64));
        });
        let size = [0, 8].map(|axis| field(offset_of!(Matrix, size) + axis));
        Self {
            code,
            start,
            kind,
            element,
            layout,
            origin: (address, skipped),
            size,
        }
    }

    pub fn zero(self) -> Number<'c> {
        Number::of_parts(self.element.complex, |_| self.code.constant(self.kind, 0.0))
    }

    pub fn steps(self) -> [Value<'c>; 2] {
        self.pair(offset_of!(Matrix, steps))
    }

    pub fn is_conjugate(self) -> Value<'c> {
        self.flag(offset_of!(Matrix, conjugate))
    }

    /// A stored element as the view shows it.
    pub fn conjugated(self, stored: Number<'c>) -> Number<'c> {
        match stored.imaginary {
            Some(_) => stored.conjugate_if(self.is_conjugate()),
            None => stored,
        }
    }

    /// Whether each contiguous row or column starts at a multiple of this power of two.
    pub fn has_aligned_lines(self, bytes: i64) -> Value<'c> {
        let (zero, leading) = (
            self.code.index(0),
            self.steps()[usize::from(self.layout == Layout::Columns)],
        );
        ((self.pointer(zero, zero) | (leading * self.element.bytes())) & (bytes - 1)).equals(0)
    }

    fn pair(self, offset: usize) -> [Value<'c>; 2] {
        [0, 8].map(|second| self.code.argument(Kind::S64, self.start + offset + second))
    }

    fn flag(self, offset: usize) -> Value<'c> {
        self.code.flag(self.start + offset)
    }

    pub fn diagonals(self) -> [Value<'c>; 2] {
        self.pair(offset_of!(Matrix, diagonals))
    }

    /// In elements, from the address.
    pub fn position(self, row: Value<'c>, column: Value<'c>) -> Value<'c> {
        let ([down, across], [row, column]) = (self.steps(), wide(row, column));
        let position = match self.layout {
            Layout::Columns => row + column * across,
            Layout::Rows => row * down + column,
            Layout::Repeated => column * across,
            Layout::Dense => row * down + column * across,
            Layout::Any => {
                let curves = self.pair(offset_of!(Matrix, curves));
                let curved = curves[0] * row * (row + 1) + curves[1] * column * (column + 1);
                row * down + column * across + curved / 2
            }
        };
        self.origin.1 + position
    }

    /// Where a stored element is.
    pub fn pointer(self, row: Value<'c>, column: Value<'c>) -> Value<'c> {
        self.origin.0 + self.position(row, column) * self.element.bytes()
    }

    /// In a matrix of bits, an element's word and its mask there.
    pub fn bit(self, row: Value<'c>, column: Value<'c>) -> (Address<'c>, Value<'c>) {
        let (word, bit) = self.position(row, column).split(32);
        (
            self.origin.0.global() + word * 4,
            self.code.constant(Kind::S32, 1.0) << bit,
        )
    }

    pub fn in_band(self, row: Value<'c>, column: Value<'c>) -> Value<'c> {
        let ([lowest, highest], diagonal) = (self.diagonals(), row.to(Kind::S64) - column);
        !(diagonal.below(lowest) | diagonal.above(highest))
    }

    /// Whether the element is inside the matrix and its band. The indices must not be negative.
    pub fn has(self, row: Value<'c>, column: Value<'c>) -> Value<'c> {
        let [row, column] = wide(row, column);
        let inside = row.below(self.size[0]) & column.below(self.size[1]);
        if self.layout == Layout::Any {
            inside & self.in_band(row, column)
        } else {
            inside
        }
    }

    /// An element that the matrix [`has`](Self::has).
    pub fn get(self, row: Value<'c>, column: Value<'c>) -> Number<'c> {
        let load =
            |row, column| Number::load(self.pointer(row, column).global(), self.element, self.kind);
        if self.layout != Layout::Any {
            return self.conjugated(load(row, column));
        }
        let conjugate = self.is_conjugate();
        let [row, column] = wide(row, column);
        let mirrored = ((row - column)
            * self
                .code
                .argument(Kind::S64, self.start + offset_of!(Matrix, mirrored)))
        .above(0);
        let (on_diagonal, hermitian) =
            (row.equals(column), self.flag(offset_of!(Matrix, hermitian)));
        let value = self.zero();
        value.real.set(1);
        let is_unit = on_diagonal & self.flag(offset_of!(Matrix, unit));
        self.code
            .when(!(is_unit | self.flag(offset_of!(Matrix, ones))), || {
                let stored = load(mirrored.select(column, row), mirrored.select(row, column));
                value.set(
                    stored
                        .conjugate_if(conjugate ^ (mirrored & hermitian))
                        .real_if(on_diagonal & hermitian),
                );
            });
        value
    }

    pub fn set(self, row: Value<'c>, column: Value<'c>, mut value: Number<'c>) {
        if self.layout == Layout::Any {
            value = value.real_if(row.equals(column) & self.flag(offset_of!(Matrix, hermitian)));
        }
        value.store(self.pointer(row, column).global(), self.element);
    }

    /// A power of two of neighbours in a column. If columns are contiguous, several must be aligned to their size.
    pub fn get_run(self, row: Value<'c>, column: Value<'c>, count: i64) -> Vec<Number<'c>> {
        if count == 1 || self.layout != Layout::Columns {
            return (0..count).map(|at| self.get(row + at, column)).collect();
        }
        let stored = Number::load_run(self.pointer(row, column).global(), self.element, count);
        let convert = |it: Number<'c>| self.conjugated(it.map(|part| part.to(self.kind)));
        stored.into_iter().map(convert).collect()
    }

    pub fn set_run(self, row: Value<'c>, column: Value<'c>, values: &[Number<'c>]) {
        if values.len() == 1 || self.layout != Layout::Columns {
            return (0_i64..)
                .zip(values)
                .for_each(|(at, &it)| self.set(row + at, column, it));
        }
        Number::store_run(values, self.pointer(row, column).global(), self.element);
    }

    /// An element times a factor. With a factor of zero it is not read, as BLAS promises.
    pub fn scaled(self, factor: Number<'c>, row: Value<'c>, column: Value<'c>) -> Number<'c> {
        let value = self.zero();
        self.code.when(!factor.is_zero(), || {
            value.set(factor * self.get(row, column))
        });
        value
    }
}

fn wide<'c>(row: Value<'c>, column: Value<'c>) -> [Value<'c>; 2] {
    [row, column].map(|index| index.to(Kind::S64))
}
