//! What a [`Basic`] kernel reads of its arguments.

use super::{Arguments, Basic};
use crate::Kernel;
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::Element;
use crate::matrix::Matrix;
use crate::scalar::ScalarArgument;
use crate::view::View;
use std::mem::offset_of;

#[derive(Clone, Copy)]
pub struct Frame<'c> {
    pub code: &'c Builder,
    pub kernel: &'c Basic,
}

impl<'c> Frame<'c> {
    pub fn kind(self) -> Kind {
        Kind::of(self.kernel.working())
    }

    /// The type of sums and products.
    pub fn element(self) -> Element {
        Element {
            real: self.kernel.working(),
            ..self.kernel.operands[0].element
        }
    }

    pub fn zero(self) -> Number<'c> {
        Number::zero(self.code, self.element())
    }

    pub fn thread(self, axis: usize) -> Value<'c> {
        self.code.thread(axis).to(Kind::S64)
    }

    pub fn threads(self) -> i64 {
        self.kernel.block().map(i64::from).iter().product()
    }

    pub fn argument(self, offset: usize) -> Value<'c> {
        self.code.argument(Kind::S64, offset)
    }

    fn scalar_offset(index: usize) -> usize {
        offset_of!(Arguments, scalars) + index * size_of::<ScalarArgument>()
    }

    pub fn scalar_address(self, index: usize) -> Address<'c> {
        ScalarArgument::address(self.code, Self::scalar_offset(index)).global()
    }

    pub fn scalar(self, index: usize) -> Number<'c> {
        let (start, element) = (Self::scalar_offset(index), self.kernel.scalars[index]);
        ScalarArgument::load(self.code, start, element, self.kind())
    }

    /// The operands, for one matrix of the batch.
    pub fn operands(self, batch: Value<'c>) -> [View<'c>; 3] {
        [0, 1, 2].map(|index| {
            let start = offset_of!(Arguments, operands) + index * size_of::<Matrix>();
            View::new(start, self.kernel.operands[index], self.kind(), batch)
        })
    }

    /// Runs `body` for each of this block's tiles, with its operands and two indices.
    pub fn each_block(self, body: impl FnOnce([View<'c>; 3], [Value<'c>; 2])) {
        let (code, counts) = (self.code, offset_of!(Arguments, blocks));
        code.each_block(counts, 2, |batch| {
            let operands = self.operands(batch);
            code.each_block(counts, 1, |y| {
                code.each_block(counts, 0, |x| body(operands, [x, y]))
            });
        });
    }
}
