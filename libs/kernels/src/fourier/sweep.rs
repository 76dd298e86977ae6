//! Cuts a transform into sweeps along one axis each, and decides where they keep their results.

use super::{Dimension, Domain, Fourier};
use crate::element::Real;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    Input,
    Output,
    /// At this offset.
    Scratch(i64),
}

/// Where the buffers of one call are. Each is aligned to a complex number.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub input: u64,
    pub output: u64,
    pub scratch: u64,
}

impl Addresses {
    pub fn of(self, buffer: Buffer) -> u64 {
        match buffer {
            Buffer::Input => self.input,
            Buffer::Output => self.output,
            Buffer::Scratch(offset) => self.scratch.wrapping_add_signed(offset),
        }
    }
}

/// The transforms of many lines. No line's output lies in another's input. Steps count bytes.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub domain: Domain,
    pub reals: [Real; 2],
    pub buffers: [Buffer; 2],
    pub axis: Dimension,
    /// The one with the shortest steps comes first, and those of size 1 last.
    pub lines: [Dimension; 3],
}

impl Sweep {
    pub fn line_count(&self) -> i64 {
        self.lines.iter().map(|it| it.size).product()
    }

    /// Whether lines lie closer to each other than their own elements do, in the input and in the output.
    pub fn are_interleaved(&self) -> [bool; 2] {
        let (axis, [nearest, ..]) = (self.axis, self.lines);
        let is_closer = |side: usize| nearest.steps[side].abs() < axis.steps[side].abs();
        [0, 1].map(|side| nearest.size > 1 && (axis.size == 1 || is_closer(side)))
    }
}

/// An array, with a step in bytes for the batch and for each axis.
#[derive(Clone)]
struct Array {
    buffer: Buffer,
    real: Real,
    steps: Vec<i64>,
}

/// Orders dimensions, and joins those that continue each other.
fn joined(dimensions: impl Iterator<Item = Dimension>) -> [Dimension; 3] {
    let mut list = Vec::from_iter(dimensions.filter(|it| it.size > 1));
    list.sort_by_key(|it| it.steps[0].abs().min(it.steps[1].abs()));
    list.dedup_by(|outer, inner| {
        let continues = outer.steps == inner.steps.map(|step| step.wrapping_mul(inner.size));
        inner.size *= if continues { outer.size } else { 1 };
        continues
    });
    std::array::from_fn(|at| list.get(at).copied().unwrap_or(Dimension::SINGLE))
}

impl Fourier {
    /// The sweeps in their order, and the bytes of scratch memory that they use. Unless the transform is in place,
    /// none writes to the input.
    pub fn sweeps(&self, is_in_place: bool) -> (Vec<Sweep>, i64) {
        let dimensions = Vec::from_iter([self.batch].iter().chain(&self.axes).copied());
        let (last, elements) = (self.axes.len(), self.elements());
        let [input, output] = [0, 1].map(|side| Array {
            buffer: [Buffer::Input, Buffer::Output][side],
            real: self.real,
            steps: Vec::from_iter(
                (dimensions.iter()).map(|it| it.steps[side] * elements[side].bytes()),
            ),
        });
        // All that lies between two sweeps has the shape of the complex side.
        let mut sizes = Vec::from_iter(dimensions.iter().map(|it| it.size));
        sizes[last] = self
            .domain
            .counts(sizes[last])
            .into_iter()
            .min()
            .unwrap_or(1);

        // The axis of each sweep. One with none is a copy.
        let is_swept =
            |&at: &usize| sizes[at] > 1 || (at == last && self.domain != Domain::Complex);
        let mut order = Vec::from_iter((1..=last).rev().filter(is_swept).map(Some));
        let lines_agree = (0..=last).all(|at| match self.domain {
            Domain::FromReal | Domain::ToReal if at == last => dimensions[at].steps == [1, 1],
            _ => sizes[at] == 1 || input.steps[at] == output.steps[at],
        });
        let lines_collide = is_in_place && !lines_agree;
        order.resize(order.len().max(1 + usize::from(lines_collide)), None);
        let is_to_real = self.domain == Domain::ToReal;
        if is_to_real {
            order.reverse();
        }

        let mut scratch_bytes = 0;
        let between = if lines_collide || (is_to_real && !is_in_place && order.len() > 1) {
            let real = self.real.working();
            let bytes_from =
                |at: usize| sizes[at..].iter().product::<i64>() * real.paired().bytes();
            let steps = Vec::from_iter((1..=sizes.len()).map(bytes_from));
            scratch_bytes = sizes[0] * steps[0];
            Array {
                buffer: Buffer::Scratch(0),
                real,
                steps,
            }
        } else if is_to_real {
            input.clone()
        } else {
            output.clone()
        };

        let sweeps = order.iter().enumerate().map(|(place, &axis)| {
            let from = if place == 0 { &input } else { &between };
            let to = if place + 1 == order.len() {
                &output
            } else {
                &between
            };
            let along = |at: usize, size| Dimension {
                size,
                steps: [from.steps[at], to.steps[at]],
            };
            let others = (0..=last).filter(|&at| Some(at) != axis);
            Sweep {
                domain: if axis == Some(last) {
                    self.domain
                } else {
                    Domain::Complex
                },
                reals: [from.real, to.real],
                buffers: [from.buffer, to.buffer],
                axis: axis.map_or(Dimension::SINGLE, |at| along(at, dimensions[at].size)),
                lines: joined(others.map(|at| along(at, sizes[at]))),
            }
        });
        (sweeps.collect(), scratch_bytes)
    }
}
