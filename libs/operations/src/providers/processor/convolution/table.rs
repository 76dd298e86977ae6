//! The offsets and positions of some consecutive places, features or taps.

use library_kernels::convolution::{Axis, Positions, Role, joined};
use std::ops::Range;

/// Each axis's index for a number that counts along them.
#[inline(always)]
pub fn indices(axes: &[Axis; 4], number: usize) -> [i64; 4] {
    let mut rest = number as i64;
    axes.each_ref().map(|axis| {
        let index = rest;
        rest = if rest < axis.size {
            0
        } else {
            rest / axis.size
        };
        index - rest * axis.size
    })
}

pub struct Table {
    pub axes: [Axis; 4],
    role: Role,
    /// What a step along each axis adds to a position.
    moves: [u32; 4],
    /// Offsets are evenly spaced, by `step`, in runs of this length.
    pub run: usize,
    pub step: isize,
    /// Whether there is only one run.
    pub is_even: bool,
    numbers: Range<usize>,
    offsets: Vec<i32>,
    positions: Vec<u32>,
    /// The least and the greatest of the offsets.
    pub reach: [i32; 2],
}

impl Table {
    pub fn new(axes: [Axis; 4], role: Role, positions: &Positions) -> Self {
        let [first, second, ..] = joined(axes.map(|axis| axis.only_for(&[role])));
        Self {
            axes,
            role,
            moves: axes.map(|axis| positions.step(axis.moves)),
            run: first.size as usize,
            step: first.step(role) as isize,
            is_even: second.size == 1,
            numbers: 0..0,
            offsets: Vec::new(),
            positions: Vec::new(),
            reach: [0; 2],
        }
    }

    /// From now on it holds these numbers.
    #[inline(always)]
    pub fn fill(&mut self, numbers: Range<usize>) {
        if numbers == self.numbers {
            return;
        }
        self.offsets.resize(numbers.len(), 0);
        self.positions.resize(numbers.len(), 0);
        let (step, mut done) = (self.axes[0].step(self.role) as i32, 0);
        while done < numbers.len() {
            let indices = indices(&self.axes, numbers.start + done);
            let (mut offset, mut position) = (0, 0_u32);
            for ((index, axis), moved) in indices.into_iter().zip(&self.axes).zip(self.moves) {
                offset += (index * axis.step(self.role)) as i32;
                position = position.wrapping_add(moved.wrapping_mul(index as u32));
            }
            let end = numbers
                .len()
                .min(done + (self.axes[0].size - indices[0]) as usize);
            for entry in self.offsets[done..end]
                .iter_mut()
                .zip(&mut self.positions[done..end])
            {
                (*entry.0, *entry.1) = (offset, position);
                (offset, position) = (
                    offset.wrapping_add(step),
                    position.wrapping_add(self.moves[0]),
                );
            }
            done = end;
        }
        self.reach = [i32::MAX, i32::MIN];
        for &offset in &self.offsets {
            self.reach = [self.reach[0].min(offset), self.reach[1].max(offset)];
        }
        self.numbers = numbers;
    }

    /// The offsets and the positions from a number on.
    #[inline(always)]
    pub fn from(&self, number: usize) -> (&[i32], &[u32]) {
        let skipped = number - self.numbers.start;
        (&self.offsets[skipped..], &self.positions[skipped..])
    }
}
