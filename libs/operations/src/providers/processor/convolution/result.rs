//! What becomes of a convolution's sums on their way to its result.

use super::super::lines::Line;
use super::super::traits::Sink;
use super::super::vectors::{Item, Vector};
use super::table::indices;
use library_kernels::convolution::{Axis, Correlation, Role, joined};
use library_kernels::product::Activation;

const ROLES: [Role; 3] = [Role::Result, Role::Addend, Role::Bias];

pub struct Finisher<'a> {
    correlation: &'a Correlation,
    /// Of the rows and of the columns.
    axes: [[Axis; 4]; 2],
    /// For each role, the elements before the first row and column.
    pub skipped: [i64; 5],
}

impl<'a> Finisher<'a> {
    pub fn new(correlation: &'a Correlation, axes: [[Axis; 4]; 2]) -> Self {
        Self {
            correlation,
            axes: axes.map(|axes| joined(axes.map(|axis| axis.only_for(&ROLES)))),
            skipped: [0; 5],
        }
    }
}

impl Sink for Finisher<'_> {
    #[inline(always)]
    unsafe fn put<V: Vector>(
        &self,
        [mut row, column]: [usize; 2],
        mut rest: &mut [V::Item],
        spare: &mut [V::Item],
    ) {
        let (it, [rows, columns]) = (self.correlation, &self.axes);
        let (across, [alpha, beta]) = (
            indices(columns, column),
            [it.alpha, it.beta].map(V::Item::of),
        );
        while !rest.is_empty() {
            let down = indices(rows, row);
            let length = rest.len().min((rows[0].size - down[0]) as usize);
            let sums;
            (sums, rest) = rest.split_at_mut(length);
            let line = |role: Role| {
                let step = |at: usize| {
                    down[at] * rows[at].step(role) + across[at] * columns[at].step(role)
                };
                let (operand, offset) = (
                    it.operand(role),
                    self.skipped[role as usize] + (0..4).map(step).sum::<i64>(),
                );
                Line {
                    start: operand
                        .address
                        .wrapping_add_signed(offset * operand.element.bytes()),
                    real: operand.element,
                    step: rows[0].step(role) as isize,
                }
            };
            if it.alpha != 1.0 {
                sums.iter_mut().for_each(|sum| *sum = sum.times(alpha));
            }
            for (role, is_added, factor) in [
                (Role::Addend, it.beta != 0.0, beta),
                (Role::Bias, it.has_bias, V::Item::of(1.0)),
            ] {
                if is_added {
                    // SAFETY: the caller's promise.
                    let terms = unsafe { line(role).items::<V>(&mut spare[..length]) };
                    for (sum, &term) in sums.iter_mut().zip(terms) {
                        *sum = sum.accumulate(factor, term);
                    }
                }
            }
            for activation in [Activation::Relu, Activation::Gelu] {
                if it.activation == activation {
                    for sum in sums.iter_mut() {
                        *sum = V::Item::of(activation.of_number(sum.number()));
                    }
                }
            }
            // SAFETY: the caller's promise.
            unsafe { line(Role::Result).write(sums) };
            row += length;
        }
    }
}
