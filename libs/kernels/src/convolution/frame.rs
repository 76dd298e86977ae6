//! What a correlation's kernels are told, and how they read it. They count in 32 bits.

use super::correlation::{Axis, Correlation, Role};
use super::digits::{Digits, Split};
use super::positions::Positions;
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::Real;
use crate::product::Activation;
use crate::product::staging::Run;
use std::array::from_fn;
use std::mem::offset_of;

/// A place or a tap has an offset for each role, and then a position.
type Numbering = Digits<6>;
const POSITION: usize = 5;

/// All of a correlation that its kernels' text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub elements: [Real; 5],
    /// How many the places and the taps have at most: three, unless the image has three dimensions.
    axes: usize,
    /// Whether the taps have one axis and there is no padding, so that it is a plain product.
    is_pointwise: bool,
    /// Whether the addend's steps differ from the result's.
    has_own_addend: bool,
    has_bias: bool,
    activation: Activation,
}

impl Form {
    pub fn of(it: &Correlation) -> Self {
        Self {
            elements: it.operands.map(|operand| operand.element),
            axes: 3 + usize::from(it.places[3].size > 1 || it.taps[3].size > 1),
            is_pointwise: !it.sums_pixels && it.taps[1].size == 1 && !it.is_padded(),
            has_own_addend: it
                .axes()
                .any(|axis| axis.step(Role::Addend) != axis.step(Role::Result)),
            has_bias: it.has_bias,
            activation: it.activation,
        }
    }

    /// For a kernel that reads no factors.
    pub fn finishing(mut self) -> Self {
        let working = self.elements[0].working();
        self.elements[..2].fill(working);
        self.is_pointwise = false;
        self
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    addresses: [u64; 5],
    /// Alpha and beta, in the working type.
    scalars: [u64; 2],
    places: Numbering,
    taps: Numbering,
    feature_steps: [i32; 5],
    group_steps: [i32; 5],
    features: i32,
    positions: Positions,
    /// How threads are numbered, where each has its own sums. It gives a place, a feature, a group and a split.
    pub threads: Digits<4>,
    /// The distance between such a thread's places.
    pub spacing: i32,
    /// For the image and the filter, the elements between those of a piece.
    pub piece_steps: [i32; 2],
    /// Whether a tile's sums can be finished in runs, and the bias's step along those.
    pub takes_runs: bool,
    pub bias_step: i32,
    /// How many taps each split has, in a tiled kernel.
    pub split_depth: i32,
    pub splits: i32,
    /// Where split sums wait, and its steps by place, feature, group and split.
    pub partials: u64,
    pub partial_steps: [i32; 4],
}

impl Correlation {
    /// Whether kernels can count all of it. If not, they can its [halves](Self::halves), or theirs.
    pub fn fits_kernels(&self) -> bool {
        const LARGEST: i64 = 1 << 30;
        let is_near = |role: usize| {
            let [least, most] = self.reach(|axis| axis.steps[role]);
            least >= -2 * LARGEST && most < 2 * LARGEST
        };
        (0..5).all(is_near)
            && self.groups.size * self.features.size * self.place_count() <= LARGEST
            && self.tap_count() <= LARGEST
            && Positions::of(self).is_some()
    }
}

impl Arguments {
    pub fn of(it: &Correlation) -> Self {
        let positions = Positions::of(it).expect("it fits the kernels");
        let numbering = |axes: [Axis; 4]| {
            Digits::new(axes.map(|axis| {
                let steps = from_fn(|at| {
                    axis.steps
                        .get(at)
                        .copied()
                        .unwrap_or(positions.step(axis.moves).into())
                });
                (axis.size, steps)
            }))
        };
        Self {
            addresses: it.operands.map(|operand| operand.address),
            scalars: [it.alpha, it.beta].map(|scalar| it.working().bits(scalar)),
            places: numbering(it.places),
            taps: numbering(it.taps),
            feature_steps: it.features.steps.map(|step| step as i32),
            group_steps: it.groups.steps.map(|step| step as i32),
            features: it.features.size as i32,
            positions,
            threads: Digits::new([(1, [0; 4]); 4]),
            spacing: 0,
            piece_steps: [0; 2],
            takes_runs: false,
            bias_step: 0,
            split_depth: 0,
            splits: 1,
            partials: 0,
            partial_steps: [0; 4],
        }
    }
}

/// What a place, a feature or a tap adds to the offset of a factor's element, and for the image to its position.
#[derive(Clone, Copy)]
pub struct Term<'c> {
    offset: Value<'c>,
    position: Option<Value<'c>>,
}

/// One group of a correlation, in a kernel.
#[derive(Clone, Copy)]
pub struct Frame<'c> {
    pub code: &'c Builder,
    pub form: &'c Form,
    pub group: Value<'c>,
}

/// The word at this offset of the arguments.
pub fn word(code: &Builder, offset: usize) -> Value<'_> {
    code.argument(Kind::S32, offset)
}

impl<'c> Frame<'c> {
    pub fn element(self, role: Role) -> Real {
        self.form.elements[role as usize]
    }

    pub fn working(self) -> Real {
        self.element(Role::Image).working()
    }

    pub fn places(self) -> Value<'c> {
        Numbering::count(self.code, offset_of!(Arguments, places))
    }

    pub fn features(self) -> Value<'c> {
        word(self.code, offset_of!(Arguments, features))
    }

    pub fn taps(self) -> Value<'c> {
        Numbering::count(self.code, offset_of!(Arguments, taps))
    }

    pub fn splits(self) -> Value<'c> {
        word(self.code, offset_of!(Arguments, splits))
    }

    fn place(self, number: Value<'c>) -> Split<'c> {
        Numbering::split(offset_of!(Arguments, places), self.form.axes, number)
    }

    fn step(self, steps: usize, role: Role) -> Value<'c> {
        word(self.code, steps + 4 * role as usize)
    }

    fn of_group(self, role: Role) -> Value<'c> {
        self.group * self.step(offset_of!(Arguments, group_steps), role)
    }

    fn of_feature(self, role: Role, feature: Value<'c>) -> Value<'c> {
        feature.mul_add(
            self.step(offset_of!(Arguments, feature_steps), role),
            self.of_group(role),
        )
    }

    fn pointer(self, role: Role, offset: Value<'c>) -> Value<'c> {
        let start = offset_of!(Arguments, addresses) + 8 * role as usize;
        offset.mul_add_wide(
            self.element(role).bytes(),
            self.code.argument(Kind::S64, start),
        )
    }

    /// For a place of the image, or a feature of the filter.
    pub fn outer(self, role: Role, number: Value<'c>) -> Term<'c> {
        if role == Role::Filter {
            return Term {
                offset: self.of_feature(role, number),
                position: None,
            };
        }
        let (place, origin) = (
            self.place(number),
            word(self.code, offset_of!(Arguments, positions.origin)),
        );
        Term {
            offset: place.offset(role as usize, self.of_group(role)),
            position: (!self.form.is_pointwise).then(|| place.offset(POSITION, origin)),
        }
    }

    pub fn tap(self, role: Role, number: Value<'c>) -> Term<'c> {
        let axes = if self.form.is_pointwise {
            1
        } else {
            self.form.axes
        };
        let tap = Numbering::split(offset_of!(Arguments, taps), axes, number);
        let offset = |which| tap.offset(which, number.like(0.0));
        Term {
            offset: offset(role as usize),
            position: (role == Role::Image && !self.form.is_pointwise).then(|| offset(POSITION)),
        }
    }

    /// Where a factor's element is, and whether it is really there unless it always is. Padding, and what is not
    /// wanted, is read from a few bytes of zeros, so that no load needs a branch.
    pub fn factor(
        self,
        role: Role,
        [outer, tap]: [Term<'c>; 2],
        mut is_wanted: Option<Value<'c>>,
    ) -> (Value<'c>, Option<Value<'c>>) {
        if let (Some(one), Some(other)) = (outer.position, tap.position) {
            let (position, top_bits) = (
                one + other,
                word(self.code, offset_of!(Arguments, positions.top_bits)),
            );
            let beyond = position - word(self.code, offset_of!(Arguments, positions.bounds));
            let is_inside = (!(position ^ beyond) & top_bits).equals(0);
            is_wanted = Some(is_wanted.map_or(is_inside, |it| it & is_inside));
        }
        let pointer = self.pointer(role, outer.offset + tap.offset);
        (
            is_wanted.map_or(pointer, |it| it.select(pointer, self.code.zeros())),
            is_wanted,
        )
    }

    /// Where one split's part of a sum waits.
    pub fn partial(self, [place, feature]: [Value<'c>; 2], split: Value<'c>) -> Address<'c> {
        let step = |at: usize| word(self.code, offset_of!(Arguments, partial_steps) + 4 * at);
        let indices = [place, feature, self.group, split].into_iter().enumerate();
        let offset = indices.fold(split.like(0.0), |sum, (at, it)| it.mul_add(step(at), sum));
        let start = self
            .code
            .argument(Kind::S64, offset_of!(Arguments, partials));
        offset.mul_add_wide(self.working().bytes(), start).global()
    }

    /// Finishes sums or, if they are only one split's, leaves them for later. Each run is at a place and a feature.
    pub fn put(self, runs: &[Run<'c>], split: Value<'c>) {
        let leave = |run: &Run<'c>| {
            Number::store_run(
                &run.sums,
                self.partial(run.at, split),
                self.working().plain(),
            )
        };
        let leave_all = || runs.iter().for_each(|run| run.if_wanted(|| leave(run)));
        (self.code).either(self.splits().above(1), leave_all, || self.finish(runs));
    }

    pub fn finish(self, runs: &[Run<'c>]) {
        let (code, kind) = (self.code, Kind::of(self.working()));
        let [alpha, beta] =
            [0, 8].map(|at| code.argument(kind, offset_of!(Arguments, scalars) + at));
        let places = Vec::from_iter(runs.iter().map(|run| self.place(run.at[0])));
        let offsets = |role: Role| {
            let offset = |(run, place): (&Run<'c>, &Split<'c>)| {
                place.offset(role as usize, self.of_feature(role, run.at[1]))
            };
            Vec::from_iter(runs.iter().zip(&places).map(offset))
        };
        let scaled = |run: &Run<'c>| Vec::from_iter(run.sums.iter().map(|sum| sum.real * alpha));
        let (of_result, values) = (
            offsets(Role::Result),
            Vec::from_iter(runs.iter().map(scaled)),
        );
        code.when(!beta.equals(0), || {
            let own = self.form.has_own_addend.then(|| offsets(Role::Addend));
            for (values, &offset) in values.iter().zip(own.as_ref().unwrap_or(&of_result)) {
                let start = self.pointer(Role::Addend, offset).global();
                let addends = start.load_run(self.element(Role::Addend), values.len() as i64);
                (values.iter().zip(addends))
                    .for_each(|(value, it)| value.set(beta.mul_add(it, *value)));
            }
        });
        if self.form.has_bias {
            let step = word(code, offset_of!(Arguments, bias_step));
            for (values, first) in values.iter().zip(offsets(Role::Bias)) {
                for (at, &value) in (0_i64..).zip(values) {
                    let bias = self.pointer(Role::Bias, step.mul_add(at, first)).global();
                    value.set(value + bias.load(self.element(Role::Bias)));
                }
            }
        }
        for ((run, values), offset) in runs.iter().zip(values).zip(of_result) {
            let values = Vec::from_iter(values.into_iter().map(|it| self.form.activation.of(it)));
            let result = self.pointer(Role::Result, offset).global();
            run.if_wanted(|| result.store_run(self.element(Role::Result), &values));
        }
    }
}
