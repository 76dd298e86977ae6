//! The one form to which a convolution and both its gradients come down.
//!
//! For each group it is a product of matrices: *places* by *features*, summed over *taps*. The image has an element
//! for each place and tap, and the filter one for each feature and tap. Places and taps each have up to four axes.
//! Every address is linear in the indices, and so is the position in the image, which tells where it is padding.

use super::{Convolution, Direction, Window};
use crate::element::Real;
use crate::product::Activation;
use crate::tensor::Tensor;
use std::array::from_fn;
use std::ops::Range;

/// An index of [`Axis::steps`] and [`Correlation::operands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Image,
    Filter,
    Result,
    Addend,
    Bias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub size: i64,
    /// In elements, for each role.
    pub steps: [i64; 5],
    /// How far a step moves along each of the image's dimensions.
    pub moves: [i64; 3],
}

impl Axis {
    pub const UNIT: Self = Self {
        size: 1,
        steps: [0; 5],
        moves: [0; 3],
    };

    pub fn step(&self, role: Role) -> i64 {
        self.steps[role as usize]
    }

    /// As these roles see it, with no regard to padding.
    pub fn only_for(self, roles: &[Role]) -> Self {
        let mut axis = Self {
            size: self.size,
            ..Self::UNIT
        };
        roles
            .iter()
            .for_each(|&role| axis.steps[role as usize] = self.step(role));
        axis
    }

    /// As the only one of four.
    pub fn alone(self) -> [Self; 4] {
        [self, Self::UNIT, Self::UNIT, Self::UNIT]
    }

    /// Whether the next axis goes on where this one ends.
    fn joins(&self, next: &Self) -> bool {
        let continues = |(own, next): (&i64, &i64)| own.checked_mul(self.size) == Some(*next);
        let steps = self.steps.iter().zip(&next.steps);
        steps
            .chain(self.moves.iter().zip(&next.moves))
            .all(continues)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// Where all indices are 0. For the image that may be in the padding, and so outside its memory.
    pub address: u64,
    pub element: Real,
}

/// Places and taps are numbered with their first axis changing fastest.
#[derive(Clone, Copy, Debug)]
pub struct Correlation {
    pub operands: [Operand; 5],
    pub groups: Axis,
    pub features: Axis,
    pub places: [Axis; 4],
    pub taps: [Axis; 4],
    /// The position in the image where all indices are 0.
    pub origin: [i64; 3],
    /// The image's size. A dimension along which no padding is read has a size of 1, and nothing moves along it.
    pub bounds: [i64; 3],
    pub alpha: f64,
    pub beta: f64,
    pub has_bias: bool,
    pub activation: Activation,
    pub allows_tf32: bool,
    /// Whether the taps, and not the places, count the batch and the pixels.
    pub sums_pixels: bool,
}

/// Along one dimension: which of the result's and the filter's indices meet, and where in the image they do.
#[derive(Clone, Copy)]
struct Sweep {
    /// The first index, their count and their distance.
    of_result: [i64; 3],
    of_filter: [i64; 3],
    origin: i64,
    /// Of a place and of a tap.
    moves: [i64; 2],
}

impl Convolution {
    /// Those that together give each element of the result once. The convolution must have passed its check.
    pub fn correlations(&self) -> impl Iterator<Item = Correlation> {
        let phases: [i64; 3] = from_fn(|axis| match self.direction {
            _ if self.tensors()[2].is_empty() => 0,
            Direction::DataGradient => self.window(axis).stride.min(self.x.sizes[2 + axis]),
            _ => 1,
        });
        (0..phases.iter().product()).map(move |number: i64| {
            let phase =
                |axis: usize| number / phases[..axis].iter().product::<i64>() % phases[axis];
            self.correlation(from_fn(|axis| self.sweep(axis, phase(axis))))
        })
    }

    fn window(&self, axis: usize) -> Window {
        if axis + 2 < self.x.rank {
            self.windows[axis]
        } else {
            Window::default()
        }
    }

    /// A data gradient has a sweep for each *phase*, or remainder of X's index by the stride. Only some of the filter
    /// reaches a phase, so no zeros are multiplied.
    fn sweep(&self, axis: usize, phase: i64) -> Sweep {
        let Window {
            stride,
            dilation,
            padding: [before, _],
        } = self.window(axis);
        let [x, w, y] = [self.x, self.w, self.y].map(|it| it.sizes[2 + axis]);
        let forward = Sweep {
            of_result: [0, y, 1],
            of_filter: [0, w, 1],
            origin: -before,
            moves: [stride, dilation],
        };
        match self.direction {
            Direction::Forward => forward,
            Direction::FilterGradient => Sweep {
                of_result: [0, w, 1],
                of_filter: [0, y, 1],
                moves: [dilation, stride],
                ..forward
            },
            Direction::DataGradient => {
                let reached = |tap: i64| phase + before - tap * dilation;
                let mut taps = (0..w).filter(|&tap| reached(tap) % stride == 0);
                let (first, second) = (taps.next().unwrap_or(w), taps.next().unwrap_or(w));
                let distance = (second - first).max(1);
                Sweep {
                    of_result: [phase, crate::parts(x - phase, stride), stride],
                    of_filter: [first, crate::parts(w - first, distance), distance],
                    origin: reached(first) / stride,
                    moves: [1, -distance * dilation / stride],
                }
            }
        }
    }

    /// The tensors by role, as a forward cross-correlation sees them, and the step from group to group in each.
    fn by_role(&self) -> ([Tensor; 5], [i64; 5]) {
        let [image, filter, result] = self.tensors();
        let fitted = |it: Option<Tensor>| it.and_then(|it| it.broadcast_like(&result));
        let addend = fitted(self.addend).filter(|_| self.beta != 0.0);
        let bias = fitted(self.bias).unwrap_or(Tensor {
            strides: [0; 8],
            ..result
        });
        let mut tensors = [image, filter, result, addend.unwrap_or(result), bias];
        let (like_w, exchanged) = match self.direction {
            Direction::Forward => (1..2, 0..0),
            Direction::DataGradient => (1..2, 1..2),
            Direction::FilterGradient => (2..5, 0..5),
        };
        let steps = from_fn(|role| {
            let (tensor, is_like_w) = (&mut tensors[role], like_w.contains(&role));
            for axis in (2..5).filter(|_| is_like_w && self.flips_filter) {
                *tensor = tensor.sliced(axis, tensor.sizes[axis] - 1, tensor.sizes[axis], -1);
            }
            let grouped = usize::from(!is_like_w);
            tensor.sizes[grouped] /= self.groups();
            let step = tensor.sizes[grouped] * tensor.strides[grouped];
            if exchanged.contains(&role) {
                *tensor = tensor.transposed(0, 1);
            }
            step
        });
        (tensors, steps)
    }

    fn correlation(&self, sweeps: [Sweep; 3]) -> Correlation {
        let (mut tensors, group_steps) = self.by_role();
        let bounds = from_fn(|axis| tensors[0].sizes[2 + axis]);
        for (axis, sweep) in (2..).zip(sweeps) {
            for (role, tensor) in tensors.iter_mut().enumerate() {
                let of_image = [sweep.origin, 1, 1];
                let [first, count, step] =
                    [of_image, sweep.of_filter, sweep.of_result][role.min(2)];
                *tensor = tensor.sliced(axis, first, count, step);
            }
        }
        // An axis runs along these dimensions of the image, the filter and the result.
        let along = |dimensions: [Option<usize>; 3]| {
            let of = |role: usize| {
                dimensions[role.min(2)]
                    .map(|it| (tensors[role].sizes[it], tensors[role].strides[it]))
            };
            Axis {
                size: of(1).or(of(2)).map_or(1, |it| it.0),
                steps: from_fn(|role| of(role).map_or(0, |it| it.1)),
                moves: [0; 3],
            }
        };
        let [places, taps] = [0, 1].map(|is_tap| {
            let with = |dimension| {
                [
                    [Some(dimension), None, Some(dimension)],
                    [Some(dimension), Some(dimension), None],
                ][is_tap]
            };
            from_fn(|at| match 2_usize.checked_sub(at) {
                None => along(with(is_tap)),
                Some(dimension) => {
                    let (mut axis, moved) =
                        (along(with(2 + dimension)), sweeps[dimension].moves[is_tap]);
                    axis.steps[0] = axis.steps[0].wrapping_mul(moved);
                    axis.moves[dimension] = moved;
                    axis
                }
            })
        });
        Correlation {
            operands: tensors.map(
                |Tensor {
                     address, element, ..
                 }| Operand { address, element },
            ),
            groups: Axis {
                size: self.groups(),
                steps: group_steps,
                ..Axis::UNIT
            },
            features: along([None, Some(0), Some(1)]),
            places,
            taps,
            origin: sweeps.map(|it| it.origin),
            bounds,
            alpha: self.alpha,
            beta: self.beta,
            has_bias: self.bias.is_some(),
            activation: self.activation,
            allows_tf32: self.allows_tf32,
            sums_pixels: self.direction == Direction::FilterGradient,
        }
        .simplified()
    }
}

/// Sorts axes by an operand's steps, and joins them.
pub(super) fn ordered(mut axes: [Axis; 4], role: Role) -> [Axis; 4] {
    axes.sort_by_key(|axis| axis.step(role).unsigned_abs());
    joined(axes)
}

/// The same numbering, with axes that continue each other as one. Those of size 1 come last.
pub fn joined(axes: [Axis; 4]) -> [Axis; 4] {
    let (mut joined, mut count) = ([Axis::UNIT; 4], 0);
    for axis in axes.into_iter().filter(|axis| axis.size != 1) {
        match joined[..count].last_mut() {
            Some(last) if last.joins(&axis) => last.size *= axis.size,
            _ => (joined[count], count) = (axis, count + 1),
        }
    }
    joined
}

impl Correlation {
    pub fn operand(&self, role: Role) -> Operand {
        self.operands[role as usize]
    }

    /// The type of the sums and of the epilogue.
    pub fn working(&self) -> Real {
        self.operand(Role::Image).element.working()
    }

    pub fn place_count(&self) -> i64 {
        self.places.iter().map(|it| it.size).product()
    }

    pub fn tap_count(&self) -> i64 {
        self.taps.iter().map(|it| it.size).product()
    }

    /// Whether the result's neighbours in memory are features, as with the channels last, and not places.
    pub fn runs_along_features(&self) -> bool {
        let step = |axis: &Axis| (axis.size == 1, axis.step(Role::Result).abs());
        step(&self.features) < step(&self.places[0])
    }

    pub fn is_padded(&self) -> bool {
        self.bounds != [1; 3] || self.origin != [0; 3] || self.axes().any(|it| it.moves != [0; 3])
    }

    /// The groups, the features, the places' and the taps'.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        [&self.groups, &self.features]
            .into_iter()
            .chain(&self.places)
            .chain(&self.taps)
    }

    pub(super) fn axes_mut(&mut self) -> impl Iterator<Item = &mut Axis> {
        [&mut self.groups, &mut self.features]
            .into_iter()
            .chain(&mut self.places)
            .chain(&mut self.taps)
    }

    /// The least and the greatest of a sum of each index times its axis's step.
    pub fn reach(&self, step: impl Fn(&Axis) -> i64) -> [i64; 2] {
        let ends = self
            .axes()
            .map(|axis| step(axis).saturating_mul(axis.size - 1));
        ends.fold([0_i64; 2], |[least, most], end| {
            [
                least.saturating_add(end.min(0)),
                most.saturating_add(end.max(0)),
            ]
        })
    }

    /// The first and the last position that is read along a dimension of the image.
    pub fn span(&self, dimension: usize) -> [i64; 2] {
        self.reach(|axis| axis.moves[dimension])
            .map(|it| it + self.origin[dimension])
    }

    /// Only keeps the bounds that matter, and as few axes as it can.
    fn simplified(mut self) -> Self {
        let is_outside = |dimension: usize| {
            let [first, last] = self.span(dimension);
            last < 0 || first >= self.bounds[dimension] || self.bounds[dimension] == 0
        };
        if self.alpha == 0.0 || self.tap_count() == 0 || (0..3).any(is_outside) {
            self.taps = [Axis::UNIT; 4];
            self.axes_mut()
                .for_each(|axis| (axis.steps[0], axis.steps[1], axis.moves) = (0, 0, [0; 3]));
            (self.taps[0].size, self.origin, self.bounds) = (0, [0; 3], [1; 3]);
        }
        for dimension in 0..3 {
            let [first, last] = self.span(dimension);
            self.bounds[dimension] = self.bounds[dimension].min(last + 1) - first.max(0);
            self.origin[dimension] -= first.max(0);
            if self.bounds[dimension] == last + 1 - first {
                self.axes_mut().for_each(|axis| axis.moves[dimension] = 0);
                (self.origin[dimension], self.bounds[dimension]) = (0, 1);
            }
        }
        self.axes_mut()
            .filter(|axis| axis.size == 1)
            .for_each(|axis| *axis = Axis::UNIT);
        self.places = ordered(self.places, Role::Result);
        // Where the channels are last, the image is read along the taps. Otherwise the filter is.
        let is_channels = |axis: &Axis| axis.step(Role::Image) == 1 && axis.moves == [0; 3];
        let leader = if self.taps.iter().any(is_channels) {
            Role::Image
        } else {
            Role::Filter
        };
        self.taps = ordered(self.taps, leader);
        self
    }

    /// Only these indices of one of the [axes](Self::axes).
    pub fn part(mut self, number: usize, indices: Range<i64>) -> Self {
        let axis = self.axes_mut().nth(number).expect("there are ten");
        axis.size = indices.end - indices.start;
        let Axis { steps, moves, .. } = *axis;
        for (operand, step) in self.operands.iter_mut().zip(steps) {
            let skipped = step.wrapping_mul(indices.start * operand.element.bytes());
            operand.address = operand.address.wrapping_add_signed(skipped);
        }
        self.origin = from_fn(|at| self.origin[at] + moves[at] * indices.start);
        self.simplified()
    }

    /// The same work in two parts, which must run in this order. It cuts the axis that reaches furthest.
    pub fn halves(self) -> [Self; 2] {
        const FIRST_OF_TAPS: usize = 6;
        let reach = |axis: &Axis| {
            let steps = axis
                .steps
                .iter()
                .chain(&axis.moves)
                .map(|it| it.unsigned_abs());
            steps
                .fold(1, u64::max)
                .saturating_mul((axis.size - 1).max(0) as u64)
        };
        let longest = self.axes().enumerate().max_by_key(|(_, axis)| reach(axis));
        let (number, &Axis { size, .. }) = longest.expect("there are ten");
        let [mut first, mut second] = [self; 2];
        if number >= FIRST_OF_TAPS {
            (first.has_bias, first.activation) = (false, Activation::None);
            (second.beta, second.operands[Role::Addend as usize]) =
                (1.0, self.operand(Role::Result));
            second
                .axes_mut()
                .for_each(|axis| axis.steps[Role::Addend as usize] = axis.step(Role::Result));
        }
        [
            first.part(number, 0..size / 2),
            second.part(number, size / 2..size),
        ]
    }
}
