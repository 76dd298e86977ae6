//! C = alpha A + beta B, between types and between orders that no [`Matrix`] describes: tiles, and complex
//! numbers in two planes.

use crate::builder::{Builder, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::matrix::{Matrix, Transpose};
use crate::scalar::{Scalar, ScalarArgument};
use crate::view::{Form, View};
use crate::{Kernel, Launch, grid_for, parts};
use std::ffi::CStr;
use std::mem::offset_of;

/// The columns of a group in every [`Tiling`], and both sides of a block's part of C.
pub const GROUP: i64 = 32;
const BLOCK: [u32; 2] = [GROUP as u32, 8];

/// How the elements of a group of columns are ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tiling {
    /// Row after row.
    Rows,
    /// In tiles of 8 rows: first the even rows and then the odd ones, four columns at a time.
    EvenThenOdd,
    /// In tiles of 32 rows, with the pairs of rows dealt from its four quarters in turn.
    DealtPairs,
}

impl Tiling {
    /// The rows that a matrix takes room for.
    pub fn padded(self, rows: i64) -> i64 {
        let tile = match self {
            Self::Rows => 1,
            Self::EvenThenOdd => 8,
            Self::DealtPairs => 32,
        };
        parts(rows, tile) * tile
    }

    fn position<'c>(self, row: Value<'c>, column: Value<'c>) -> Value<'c> {
        let (pair, odd) = row.split(2);
        let (eight, pair) = pair.split(4);
        match self {
            Self::Rows => row * GROUP + column,
            Self::EvenThenOdd => {
                let (four, column) = column.split(4);
                eight * 256 + odd * 128 + four * 16 + pair * 4 + column
            }
            Self::DealtPairs => {
                let (tile, quarter) = eight.split(4);
                (tile * 32 + pair * 8 + quarter * 2 + odd) * GROUP + column
            }
        }
    }
}

/// A batch of matrices in any order.
#[derive(Clone, Copy)]
pub struct Stored {
    /// With a tiling, its steps are 1 and the distance between groups. With planes, it is the real one.
    pub matrix: Matrix,
    pub tiling: Option<Tiling>,
    /// The bytes from a real part to its imaginary part, or 0 if the matrix has whole elements.
    pub plane: i64,
    /// What is done to it as it is read.
    pub operation: Transpose,
}

impl From<Matrix> for Stored {
    fn from(matrix: Matrix) -> Self {
        Self {
            matrix,
            tiling: None,
            plane: 0,
            operation: Transpose::No,
        }
    }
}

impl Stored {
    /// The same as a plain view, if it is one.
    pub fn plain(&self) -> Option<Matrix> {
        (self.tiling.is_none() && self.plane == 0).then(|| self.matrix.apply(self.operation))
    }

    pub fn size(&self) -> [i64; 2] {
        self.matrix.apply(self.operation).size
    }

    pub fn element(&self) -> Element {
        let Element { real, complex } = self.matrix.element;
        let complex = complex || self.plane != 0;
        Element { real, complex }
    }
}

/// The operands are all real or all complex. One whose factor is zero is not read. An integer result is cut
/// towards zero and wraps, and the padding of C's tiles becomes zero.
pub struct Transform {
    pub operands: [Stored; 3],
    pub scalars: [Scalar; 2],
    pub batches: i64,
}

impl Transform {
    pub fn launch(&self) -> Launch<TransformKernel> {
        let c = &self.operands[2];
        let [rows, columns] = c.matrix.size;
        let extent = match c.tiling {
            Some(tiling) => [tiling.padded(rows), parts(columns, GROUP) * GROUP],
            None => [rows, columns],
        };
        let [down, across] = extent.map(|size| parts(size, GROUP));
        let blocks = [down, across, self.batches];
        let working = self.scalars[0].element.real.working();
        Launch {
            kernel: TransformKernel {
                operands: self.operands.map(|it| OperandForm {
                    form: Form::strided(&it.matrix),
                    tiling: it.tiling,
                    complex: it.element().complex,
                }),
                scalar: self.scalars[0].element,
                along_rows: c.tiling.is_some() || c.matrix.steps[0] != 1,
            },
            grid: grid_for(blocks),
            arguments: Arguments {
                operands: self.operands.map(|it| OperandArgument {
                    matrix: it.matrix,
                    imaginary: match it.plane {
                        0 => it.matrix.element.real.bytes(),
                        plane => plane,
                    },
                    transposed: it.operation != Transpose::No,
                    conjugate: it.operation == Transpose::Conjugate,
                }),
                scalars: self.scalars.map(|it| ScalarArgument::new(it, working)),
                extent,
                blocks,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct OperandForm {
    form: Form,
    tiling: Option<Tiling>,
    complex: bool,
}

#[repr(C)]
struct OperandArgument {
    matrix: Matrix,
    /// The bytes from a real part to its imaginary part.
    imaginary: i64,
    transposed: bool,
    conjugate: bool,
}

#[repr(C)]
pub struct Arguments {
    operands: [OperandArgument; 3],
    scalars: [ScalarArgument; 2],
    /// C's size with its padding.
    extent: [i64; 2],
    blocks: [i64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TransformKernel {
    operands: [OperandForm; 3],
    scalar: Element,
    /// Whether neighbours in C's memory are in one row. Neighbouring threads take them.
    along_rows: bool,
}

/// One matrix of a batch, in the kernel.
struct Operand<'c> {
    form: OperandForm,
    view: View<'c>,
    /// Where its [`OperandArgument`] is.
    start: usize,
}

impl<'c> Operand<'c> {
    /// The pointer to an element's real part, and to its imaginary part if it has one.
    fn pointers(&self, row: Value<'c>, column: Value<'c>) -> Number<'c> {
        let real = match self.form.tiling {
            None => self.view.pointer(row, column),
            Some(tiling) => {
                let (group, column) = column.split(GROUP);
                self.view.pointer(tiling.position(row, column), group)
            }
        };
        let distance = self.start + offset_of!(OperandArgument, imaginary);
        let imaginary = (self.form.complex).then(|| real + row.code.argument(Kind::S64, distance));
        Number { real, imaginary }
    }

    fn get(&self, row: Value<'c>, column: Value<'c>, kind: Kind) -> Number<'c> {
        let flag = |offset| row.code.flag(self.start + offset);
        let transposed = flag(offset_of!(OperandArgument, transposed));
        let [row, column] = [[column, row], [row, column]].map(|[a, b]| transposed.select(a, b));
        (self.pointers(row, column))
            .map(|part| part.global().load(self.view.element.real).to(kind))
            .conjugate_if(flag(offset_of!(OperandArgument, conjugate)))
    }

    fn set(&self, row: Value<'c>, column: Value<'c>, value: Number<'c>) {
        let real = self.view.element.real;
        for (pointer, mut part) in self.pointers(row, column).parts().zip(value.parts()) {
            if matches!(real, Real::I8 | Real::I32) && part.kind.is_float() {
                part = part.truncated();
            }
            if real == Real::I8 {
                part = ((part + 128) & 255) - 128;
            }
            pointer.global().store(real, part);
        }
    }
}

impl TransformKernel {
    fn write_tile<'c>(&self, batch: Value<'c>, corner: [Value<'c>; 2]) {
        let (code, kind) = (batch.code, Kind::of(self.scalar.real));
        let [a, b, c] = std::array::from_fn(|index| {
            let start = offset_of!(Arguments, operands) + index * size_of::<OperandArgument>();
            let form = self.operands[index];
            let matrix = start + offset_of!(OperandArgument, matrix);
            let view = View::new(matrix, form.form, kind, batch);
            Operand { form, view, start }
        });
        let factors = [0, 1].map(|index| {
            let start = offset_of!(Arguments, scalars) + index * size_of::<ScalarArgument>();
            ScalarArgument::load(code, start, self.scalar, kind)
        });
        let extent = [0, 8].map(|at| code.argument(Kind::S64, offset_of!(Arguments, extent) + at));
        code.count(code.thread(1), GROUP, i64::from(BLOCK[1]), |slow| {
            let mut within = [code.thread(0), slow].map(|it| it.to(Kind::S64));
            if self.along_rows {
                within.reverse();
            }
            let [row, column] = [0, 1].map(|axis| corner[axis] + within[axis]);
            code.when(row.below(extent[0]) & column.below(extent[1]), || {
                let sum = Number::of_parts(c.form.complex, |_| code.constant(kind, 0.0));
                for (factor, term) in factors.into_iter().zip([&a, &b]) {
                    code.when(c.view.has(row, column) & !factor.is_zero(), || {
                        sum.set(sum + factor * term.get(row, column, kind));
                    });
                }
                c.set(row, column, sum);
            });
        });
    }
}

impl Kernel for TransformKernel {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        c"transform"
    }

    fn block(&self) -> [u32; 2] {
        BLOCK
    }

    fn write(&self, code: &Builder) {
        let counts = offset_of!(Arguments, blocks);
        code.each_block(counts, 2, |batch| {
            code.each_block(counts, 1, |y| {
                code.each_block(counts, 0, |x| {
                    self.write_tile(batch, [x * GROUP, y * GROUP])
                });
            });
        });
    }
}
