//! The kernel that adds up the parts of split sums, always in the same order, and finishes them.

use super::epilogue::Output;
use super::frame::Frame;
use crate::builder::{Kind, Number, Value};
use crate::element::Element;

pub const THREADS: i64 = 128;
const IN_FLIGHT: i64 = 8;

pub fn write(frame: Frame<'_>) {
    let (code, element, [rows, columns]) = (frame.code, frame.element(), frame.size());
    let number = code.block(0).to(Kind::S32) * THREADS + code.thread(0);
    let column = number / rows;
    code.when(column.below(columns), || {
        let (row, splits) = (number - column * rows, frame.splits());
        // If alpha is zero, what A and B hold must not matter.
        let splits = frame.scalar(0).is_zero().select(splits.like(0.0), splits);
        let part = |split| Number::load_run(frame.partial(split, row, column), element, 1)[0];
        Output::new(frame).finish(row, column, &[sum_of_splits(splits, element, part)]);
    });
}

pub fn sum_of_splits<'c>(
    splits: Value<'c>,
    element: Element,
    part: impl Fn(Value<'c>) -> Number<'c>,
) -> Number<'c> {
    let (sum, split) = (Number::zero(splits.code, element), splits.like(0.0));
    for count in [IN_FLIGHT, 1] {
        splits.code.repeat_while(
            || !(split + count).above(splits),
            || {
                let parts = Vec::from_iter((0..count).map(|at| part(split + at)));
                sum.set(parts.into_iter().fold(sum, |sum, part| sum + part));
                split.set(split + count);
            },
        );
    }
    sum
}
