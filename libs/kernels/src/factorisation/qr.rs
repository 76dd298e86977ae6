//! Householder's reflections, with LAPACK's conventions. Each is I - scale v v', where v begins with a 1
//! that is not stored. It leaves a real number on the diagonal, of the opposite sign to what was there.

use super::team::Member;
use super::{Arguments, Frame};
use crate::builder::{Kind, Number, Value};
use crate::matrix::Matrix;
use crate::view::View;
use std::mem::offset_of;

fn largest_part<'c>(start: Value<'c>, number: Number<'c>) -> Value<'c> {
    number.parts().map(Value::abs).fold(start, Value::max)
}

/// The length of a column from the diagonal down, and whether it needs no reflection.
fn measure<'c>(a: View<'c>, member: Member<'c>, step: Value<'c>) -> [Value<'c>; 2] {
    let head = a.get(step, step);
    // Scaling keeps the squares from overflowing.
    let unit = head.real.like(0.0);
    member.each_row(step, a.size[0], |row| {
        unit.set(largest_part(unit, a.get(row, step)))
    });
    let [unit] = member.combine([unit], |[own], [other]| [own.max(other)]);
    let unit = unit.equals(0).select(unit.like(1.0), unit);
    let square = |number: Number<'c>| number.map(|part| part / unit).norm();
    let tail = unit.like(0.0);
    member.each_row(step + 1, a.size[0], |row| {
        tail.set(tail + square(a.get(row, step)))
    });
    let tail = member.sum(tail);
    let is_done = (head.imaginary.iter()).fold(tail.equals(0), |done, part| done & part.equals(0));
    [(tail + square(head)).sqrt() * unit, is_done]
}

pub fn reflect<'c>(frame: Frame<'c>, member: Member<'c>, batch: Value<'c>) {
    let (code, a) = (frame.code, frame.matrix(batch));
    let sides = frame.view(offset_of!(Arguments, sides), batch);
    let scales = frame.view(offset_of!(Arguments, scales), batch);
    let scales_address = offset_of!(Arguments, scales) + offset_of!(Matrix, address);
    let keeps_scales = !code.argument(Kind::S64, scales_address).equals(0);
    let (rows, zero) = (a.size[0], code.index(0));
    code.count(zero, rows.min(a.size[1]), 1, |step| {
        let (head, next) = (a.get(step, step), step + 1);
        let [length, is_done] = measure(a, member, step);
        let diagonal = Number::zero(code, a.element);
        diagonal
            .real
            .set(head.real.below(0).select(length, -length));
        let scale = (diagonal - head).map(|part| (!is_done).select(part / diagonal.real, 0));
        member.wait();
        code.when(member.is_first() & keeps_scales, || {
            scales.set(step, zero, scale)
        });
        code.when(!is_done, || {
            let divisor = head - diagonal;
            member.each(next, rows, |row| {
                a.set(row, step, a.get(row, step) / divisor)
            });
            code.when(member.is_first(), || a.set(step, step, diagonal));
        });
        member.wait();
        let last = is_done.select(zero, rows);
        for (x, first) in [(a, next), (sides, zero)] {
            member.each_column(first, x.size[1], |column, is_there| {
                let last = is_there.select(last, 0);
                let has_head = member.is_first_of_column() & last.above(0);
                let sum = Number::zero(code, a.element);
                code.when(has_head, || sum.set(x.get(step, column)));
                member.each_row(next, last, |row| {
                    sum.set((a.get(row, step).conjugate()).mul_add(x.get(row, column), sum));
                });
                let change = scale.conjugate() * sum.map(|part| -member.sum(part));
                code.when(has_head, || {
                    x.set(step, column, x.get(step, column) + change)
                });
                member.each_row(next, last, |row| {
                    x.set(
                        row,
                        column,
                        a.get(row, step).mul_add(change, x.get(row, column)),
                    );
                });
            });
        }
        member.wait();
    });
}
