//! Gaussian elimination with row pivots.

use super::team::Member;
use super::{Arguments, Frame, Swaps};
use crate::builder::{Kind, Number, Value};
use crate::matrix::Matrix;
use crate::view::View;
use std::mem::offset_of;

/// Scaled so that it neither overflows nor vanishes.
fn modulus(number: Number<'_>) -> Value<'_> {
    let real = number.real.abs();
    let Some(imaginary) = number.imaginary.map(Value::abs) else {
        return real;
    };
    let (large, small) = (real.max(imaginary), real.min(imaginary));
    let ratio = small.equals(0).select(small, small / large);
    large * ratio.mul_add(ratio, 1).sqrt()
}

/// The first row with the largest element of a column, from the diagonal down.
fn find_pivot<'c>(a: View<'c>, member: Member<'c>, step: Value<'c>) -> Value<'c> {
    let better = |[size, row]: [Value<'c>; 2], [other, other_row]: [Value<'c>; 2]| {
        let wins = other.above(size) | (other.equals(size) & other_row.below(row));
        [wins.select(other, size), wins.select(other_row, row)]
    };
    let best = [
        step.code.constant(Kind::of(a.element.real), -1.0),
        step.to(Kind::S32).variable(),
    ];
    member.each_row(step, a.size[0], |row| {
        let [size, row] = better(best, [modulus(a.get(row, step)), row.to(Kind::S32)]);
        best[0].set(size);
        best[1].set(row);
    });
    member.combine(best, better)[1].to(Kind::S64)
}

fn swap<'c>(a: View<'c>, [row, other]: [Value<'c>; 2], column: Value<'c>) {
    let (first, second) = (a.get(row, column), a.get(other, column));
    a.set(row, column, second);
    a.set(other, column, first);
}

/// A zero pivot ends the elimination, and no later row is swapped.
pub fn eliminate<'c>(frame: Frame<'c>, member: Member<'c>, batch: Value<'c>) {
    let (code, a) = (frame.code, frame.matrix(batch));
    let (order, status) = (a.size[0], code.index(0));
    let [first, end] = [0, 8].map(|at| frame.argument(offset_of!(Arguments, columns) + at));
    let pivots = frame.integers(offset_of!(Arguments, pivots));
    let statuses = frame.integers(offset_of!(Arguments, statuses));
    code.when(first.above(0) & statuses.is_given(), || {
        status.set(statuses.get(batch))
    });
    code.count(first, end, 1, |step| {
        let found = find_pivot(a, member, step);
        let row = (pivots.is_given() & status.equals(0)).select(found, step);
        let (pivot, next) = (a.get(row, step), step + 1);
        status.set((status.equals(0) & pivot.is_zero()).select(next, status));
        member.wait();
        code.when(member.is_first(), || {
            pivots.set_if_given(batch * order + step, row + 1)
        });
        code.when(row.above(step), || {
            member.each(code.index(0), order, |column| swap(a, [step, row], column))
        });
        member.wait();
        let last = status.equals(0).select(order, 0);
        member.each(next, last, |row| a.set(row, step, a.get(row, step) / pivot));
        member.wait();
        member.each_column(next, end, |column, is_there| {
            code.when(is_there, || {
                let above = a.get(step, column).map(|part| -part);
                member.each_row(next, last, |row| {
                    let rest = a.get(row, step).mul_add(above, a.get(row, column));
                    a.set(row, column, rest);
                });
            });
        });
        member.wait();
    });
    code.when(member.is_first(), || statuses.set_if_given(batch, status));
}

/// An item is one column of one matrix.
pub fn swap_rows<'c>(frame: Frame<'c>, item: Value<'c>) {
    let code = frame.code;
    let columns = frame.argument(offset_of!(Arguments, matrix) + offset_of!(Matrix, size) + 8);
    let batch = item / columns;
    let (a, column) = (frame.matrix(batch), item - batch * columns);
    let (order, pivots) = (a.size[0], frame.integers(offset_of!(Arguments, pivots)));
    let is = |swaps: Swaps| (frame.argument(offset_of!(Arguments, swaps))).equals(swaps as i64);
    code.count(
        code.index(0),
        is(Swaps::OfIdentity).select(order, 0),
        1,
        |row| {
            let value = Number::zero(code, a.element);
            value
                .real
                .set(row.equals(column).select(value.real.like(1.0), 0));
            a.set(row, column, value);
        },
    );
    code.count(
        code.index(0),
        pivots.is_given().select(order, 0),
        1,
        |step| {
            let row = is(Swaps::Backward).select(order - 1 - step, step);
            let other = pivots.get(batch * order + row) - 1;
            let is_row = other.above(-1) & other.below(order);
            code.when(is_row & !other.equals(row), || {
                swap(a, [row, other], column)
            });
        },
    );
}

pub fn find_zero<'c>(frame: Frame<'c>, batch: Value<'c>) {
    let (code, a) = (frame.code, frame.matrix(batch));
    let status = code.index(0);
    code.count(code.index(0), a.size[0].min(a.size[1]), 1, |at| {
        status.set((status.equals(0) & a.get(at, at).is_zero()).select(at + 1, status));
    });
    (frame.integers(offset_of!(Arguments, statuses))).set_if_given(batch, status);
}
