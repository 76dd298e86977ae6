//! Turns a number that counts along several axes into offsets, without a division.

use crate::builder::{Builder, Kind, Value};
use std::array::from_fn;
use std::mem::offset_of;

/// Four axes among a kernel's arguments, each with `N` steps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Digits<const N: usize> {
    /// The factor and the shift that divide by the sizes of the first one, two and three axes.
    divisors: [[u32; 2]; 3],
    /// What each quotient adds to an offset. It includes the return of the axis before it to 0.
    weights: [[i32; 4]; N],
    count: i32,
}

impl<const N: usize> Digits<N> {
    /// From each axis's size and steps, the fastest first. Numbers and offsets must fit 31 bits.
    pub fn new(axes: [(i64, [i64; N]); 4]) -> Self {
        let below = |axis: usize| axes[..axis].iter().map(|it| it.0).product::<i64>();
        let divisor = |axis: usize| {
            let divisor = below(axis + 1).max(1) as u64;
            let shift = divisor.next_power_of_two().ilog2();
            [(1_u64 << (31 + shift)).div_ceil(divisor) as u32, shift]
        };
        let weight = |axis: usize, which: usize| {
            let undone = axes[..axis]
                .last()
                .map_or(0, |(size, steps)| size.wrapping_mul(steps[which]));
            axes[axis].1[which].wrapping_sub(undone) as i32
        };
        Self {
            divisors: from_fn(divisor),
            weights: from_fn(|which| from_fn(|axis| weight(axis, which))),
            count: below(4) as i32,
        }
    }

    /// How many numbers the one at this offset of the arguments has.
    pub fn count(code: &Builder, start: usize) -> Value<'_> {
        code.argument(Kind::S32, start + offset_of!(Self, count))
    }

    /// Splits a number by the one at this offset of the arguments, which has no more than so many axes.
    pub fn split(start: usize, axes: usize, number: Value<'_>) -> Split<'_> {
        let field = |at: usize| {
            number
                .code
                .argument(Kind::S32, start + offset_of!(Self, divisors) + 4 * at)
        };
        let doubled = number << 1;
        let quotients =
            (0..axes - 1).map(|at| doubled.mul_high(field(2 * at)) >> field(2 * at + 1));
        Split {
            quotients: std::iter::once(number).chain(quotients).collect(),
            weights: start + offset_of!(Self, weights),
        }
    }
}

pub struct Split<'c> {
    quotients: Vec<Value<'c>>,
    /// Their place among the arguments.
    weights: usize,
}

impl<'c> Split<'c> {
    /// `start` plus each axis's index times one of its steps.
    pub fn offset(&self, which: usize, start: Value<'c>) -> Value<'c> {
        let weight = |axis| {
            start
                .code
                .argument(Kind::S32, self.weights + 4 * (4 * which + axis))
        };
        let quotients = self.quotients.iter().enumerate();
        quotients.fold(start, |sum, (axis, it)| it.mul_add(weight(axis), sum))
    }
}
