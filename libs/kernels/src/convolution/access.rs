//! How a tiled kernel can read a correlation's factors, and write its result.
//!
//! Whole vectors are only read along channels, so that the size of the image and of the batch do not decide the kernel.

use super::correlation::{Axis, Correlation, Role, joined};
use crate::product::slab::Order;

/// How the elements in a line of a piece lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spacing {
    Adjacent,
    /// Evenly spaced, and all padding or none, as channels are.
    Even,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub order: Order,
    pub spacing: Spacing,
}

/// The first axis that a factor sees in a numbering.
fn leading(axes: [Axis; 4], role: Role) -> Axis {
    let moves = |axis: Axis| {
        if role == Role::Image {
            axis.moves
        } else {
            [0; 3]
        }
    };
    joined(axes.map(|axis| Axis {
        moves: moves(axis),
        ..axis.only_for(&[role])
    }))[0]
}

fn has_even_runs(axis: &Axis, run: i64) -> bool {
    axis.moves == [0; 3] && axis.size % run == 0
}

impl Correlation {
    /// A factor's outer axes, and its taps.
    fn numberings(&self, role: Role) -> [[Axis; 4]; 2] {
        [
            if role == Role::Image {
                self.places
            } else {
                self.features.alone()
            },
            self.taps,
        ]
    }

    /// Whether an operand is made of aligned vectors of so many elements along the first of these axes. `others` are
    /// all its remaining ones but the groups.
    fn has_vectors(&self, role: Role, [along, others]: [[Axis; 4]; 2], run: i64) -> bool {
        let (operand, [first, rest @ ..]) = (
            self.operand(role),
            joined(along.map(|it| it.only_for(&[role]))),
        );
        let mut steps = rest
            .iter()
            .chain(&others)
            .chain([&self.groups])
            .map(|axis| axis.step(role));
        first.step(role) == 1
            && first.size % run == 0
            && steps.all(|step| step % run == 0)
            && operand
                .address
                .is_multiple_of((run * operand.element.bytes()) as u64)
    }

    /// The same work, numbered so that the image's pieces of this length run along its channels, if they can.
    pub(super) fn with_channels_first(mut self, run: i64) -> Self {
        let axes = if self.sums_pixels {
            &mut self.places
        } else {
            &mut self.taps
        };
        let channels = (0..4).filter(|&at| has_even_runs(&axes[at], run));
        if let Some(at) = channels.max_by_key(|&at| axes[at].size) {
            axes[..=at].rotate_right(1);
        }
        self
    }

    /// For pieces whose lines have so many elements. It also gives the step between those.
    pub(super) fn access(&self, role: Role, run: i64) -> (Access, i64) {
        let [outer, taps] = self.numberings(role);
        let first = [outer, taps].map(|axes| leading(axes, role));
        let has_pixels = [role == Role::Image && !self.sums_pixels, self.sums_pixels];
        let has_vectors = |axis: usize| {
            let axes = [[outer, taps], [taps, outer]][axis];
            !has_pixels[axis]
                && has_even_runs(&first[axis], run)
                && self.has_vectors(role, axes, run)
        };
        // Without vectors, neighbouring threads take what is near in memory, and their pieces run the other way.
        let distance = |axis: usize| (first[axis].size == 1, first[axis].step(role).abs());
        let (axis, spacing) = match (0..2).find(|&axis| has_vectors(axis)) {
            Some(axis) => (axis, Spacing::Adjacent),
            None => {
                let axis = has_pixels
                    .iter()
                    .position(|&it| it)
                    .map_or(usize::from(distance(0) < distance(1)), |it| 1 - it);
                (
                    axis,
                    if has_even_runs(&first[axis], run) {
                        Spacing::Even
                    } else {
                        Spacing::Any
                    },
                )
            }
        };
        let order = Order {
            runs_along_k: axis == 1,
            is_crosswise: spacing != Spacing::Adjacent,
        };
        (Access { order, spacing }, first[axis].step(role))
    }

    /// Whether the filter is better read from a copy whose taps are contiguous.
    pub(super) fn wants_packed_filter(&self, run: i64) -> bool {
        let is_contiguous = |axes| leading(axes, Role::Filter).step(Role::Filter).abs() == 1;
        !self.sums_pixels
            && self.tap_count() % run == 0
            && !self.numberings(Role::Filter).into_iter().any(is_contiguous)
    }

    /// The correlation that makes such a copy at this address, and this one as it reads the copy.
    pub(super) fn with_packed_filter(&self, address: u64) -> [Self; 2] {
        let (mut packed, mut step) = (*self, 1);
        packed.operands[Role::Filter as usize].address = address;
        for axis in packed
            .taps
            .iter_mut()
            .chain([&mut packed.features, &mut packed.groups])
        {
            axis.steps[Role::Filter as usize] = if axis.size > 1 { step } else { 0 };
            step *= axis.size;
        }
        let copied = |from: Axis, to: Axis| Axis {
            size: from.size,
            steps: [0, 0, to.step(Role::Filter), from.step(Role::Filter), 0],
            moves: [0; 3],
        };
        let [from, to] = [self, &packed].map(|it| it.operand(Role::Filter));
        let copy = Self {
            operands: [from, from, to, from, from],
            groups: copied(self.groups, packed.groups),
            features: copied(self.features, packed.features),
            places: std::array::from_fn(|at| copied(self.taps[at], packed.taps[at])),
            taps: Axis {
                size: 0,
                ..Axis::UNIT
            }
            .alone(),
            origin: [0; 3],
            bounds: [1; 3],
            alpha: 0.0,
            beta: 1.0,
            has_bias: false,
            activation: Default::default(),
            ..*self
        };
        [copy, packed]
    }

    /// If sums can be finished in runs of this length along the outer index of `rows`, the bias's step in a run.
    pub(super) fn bias_step_in_runs(&self, [rows, columns]: [Role; 2], run: i64) -> Option<i64> {
        let axes = [rows, columns].map(|role| self.numberings(role)[0]);
        let of_bias = joined(axes[0].map(|axis| axis.only_for(&[Role::Bias])))[0];
        let has_vectors = |role| self.has_vectors(role, axes, run);
        let takes_runs =
            has_vectors(Role::Result) && (self.beta == 0.0 || has_vectors(Role::Addend));
        (takes_runs && of_bias.size % run == 0).then_some(of_bias.step(Role::Bias))
    }
}
