//! Turns a correlation and its plan into launches.

use super::correlation::{Correlation, Role};
use super::digits::Digits;
use super::frame::{Arguments, Form};
use super::plan::{Method, Plan};
use super::{direct, tiled};
use crate::builder::Builder;
use crate::product::slab::CHUNK;
use crate::product::{Engine, Tile};
use crate::{Kernel, Launch, parts};
use std::array::from_fn;
use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Body {
    Tiled(Tile, tiled::Sides),
    Direct,
    Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionKernel {
    body: Body,
    form: Form,
}

impl Kernel for ConvolutionKernel {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        match self.body {
            Body::Tiled(..) => c"convolution",
            Body::Direct => c"direct_convolution",
            Body::Combine => c"convolution_sum_of_splits",
        }
    }

    fn block(&self) -> [u32; 2] {
        match self.body {
            Body::Tiled(tile, _) => [tile.threads() as u32, 1],
            _ => [direct::THREADS as u32, 1],
        }
    }

    fn write(&self, code: &Builder) {
        match self.body {
            Body::Tiled(tile, sides) => tiled::write(code, &self.form, &tile, sides),
            Body::Direct => direct::write(code, &self.form),
            Body::Combine => direct::write_combining(code, &self.form),
        }
    }
}

/// A launch with a thread for each place, feature, group and split of so many. Those with small steps are neighbours.
fn with_a_thread_each(
    kernel: ConvolutionKernel,
    mut arguments: Arguments,
    counts: [i64; 4],
    steps: [i64; 4],
) -> Launch<ConvolutionKernel> {
    let mut order = [3, 0, 1, 2];
    order.sort_by_key(|&at| steps[at].abs());
    arguments.threads =
        Digits::new(order.map(|at| (counts[at], from_fn(|which| i64::from(which == at)))));
    let grid = [parts(counts.iter().product(), direct::THREADS) as u32, 1, 1];
    Launch {
        kernel,
        grid,
        arguments,
    }
}

impl Correlation {
    /// The elements in a line of a tile's pieces.
    fn run(&self, tile: &Tile) -> i64 {
        match tile.engine {
            Engine::Lanes => CHUNK / self.working().bytes(),
            Engine::Units { .. } => CHUNK / self.operand(Role::Image).element.bytes(),
        }
    }

    /// The scratch memory for a copy of the filter, if the plan gains by one.
    pub fn packed_filter_bytes(&self, plan: Plan) -> i64 {
        let Method::Tiled(tile, _) = plan.method else {
            return 0;
        };
        let (run, count) = (
            self.run(&tile),
            self.groups.size * self.features.size * self.tap_count(),
        );
        let is_wanted = count < 1 << 30 && self.with_channels_first(run).wants_packed_filter(run);
        i64::from(is_wanted) * count * self.operand(Role::Filter).element.bytes()
    }

    /// Of split sums, by place, feature, group and split. A tile's columns are padded, so that runs in them are aligned.
    fn partial_steps(&self, plan: Plan) -> [i64; 4] {
        let side = usize::from(matches!(plan.method, Method::Tiled(_, Role::Filter)));
        let (counts, mut steps) = ([self.place_count(), self.features.size], [1; 4]);
        steps[1 - side] = parts(counts[side], 4) * 4;
        steps[2] = steps[1 - side] * counts[1 - side];
        steps[3] = steps[2] * self.groups.size;
        steps
    }

    /// The scratch memory for the plan's split sums.
    pub fn partial_bytes(&self, plan: Plan) -> i64 {
        i64::from(plan.splits > 1)
            * plan.splits
            * self.partial_steps(plan)[3]
            * self.working().bytes()
    }

    /// It must [fit the kernels](Self::fits_kernels). The addresses are of scratch memory, and multiples of 16.
    pub fn launches(
        &self,
        plan: Plan,
        packed_filter: Option<u64>,
        partials: u64,
    ) -> Vec<Launch<ConvolutionKernel>> {
        let (mut it, mut launches) = (*self, Vec::new());
        if let Method::Tiled(tile, _) = plan.method {
            it = it.with_channels_first(it.run(&tile));
        }
        if let Some(address) = packed_filter {
            let copy;
            [copy, it] = it.with_packed_filter(address);
            launches.push(copy.direct(Arguments::of(&copy)));
        }
        let (mut arguments, partial_steps) = (Arguments::of(&it), it.partial_steps(plan));
        (arguments.splits, arguments.partials) = (plan.splits as i32, partials);
        arguments.partial_steps = partial_steps.map(|step| step as i32);
        let summing = match plan.method {
            Method::Direct => it.direct(arguments),
            Method::Tiled(tile, rows) => it.tiled(tile, rows, arguments),
        };
        let arguments = summing.arguments;
        launches.push(summing);
        if arguments.splits > 1 {
            let kernel = ConvolutionKernel {
                body: Body::Combine,
                form: Form::of(&it).finishing(),
            };
            let counts = [it.place_count(), it.features.size, it.groups.size, 1];
            launches.push(with_a_thread_each(kernel, arguments, counts, partial_steps));
        }
        launches
    }

    fn direct(&self, mut arguments: Arguments) -> Launch<ConvolutionKernel> {
        let spacing = parts(self.place_count(), direct::PLACES);
        arguments.spacing = spacing as i32;
        // Short sums are ordered for their writes, and long ones for their reads.
        let leader = if arguments.splits > 1 {
            Role::Image
        } else {
            Role::Result
        };
        let steps = [self.places[0], self.features, self.groups, self.taps[0]]
            .map(|axis| axis.step(leader));
        let counts = [
            spacing,
            self.features.size,
            self.groups.size,
            arguments.splits.into(),
        ];
        let kernel = ConvolutionKernel {
            body: Body::Direct,
            form: Form::of(self),
        };
        with_a_thread_each(kernel, arguments, counts, steps)
    }

    fn tiled(&self, tile: Tile, rows: Role, mut arguments: Arguments) -> Launch<ConvolutionKernel> {
        let accesses = [Role::Image, Role::Filter].map(|role| self.access(role, self.run(&tile)));
        arguments.piece_steps = accesses.map(|it| it.1 as i32);
        let (mut roles, mut size) = (
            [Role::Image, Role::Filter],
            [self.place_count(), self.features.size],
        );
        if rows == Role::Filter {
            roles.reverse();
            size.reverse();
        }
        let (taps, slab) = (
            self.tap_count(),
            tile.depth(self.operand(Role::Image).element.plain()),
        );
        let split_depth = parts(parts(taps, arguments.splits.into()), slab) * slab;
        let splits = parts(taps, split_depth);
        (arguments.split_depth, arguments.splits) = (split_depth as i32, splits as i32);
        let bias_step = self.bias_step_in_runs(roles, CHUNK / self.working().bytes());
        (arguments.takes_runs, arguments.bias_step) = (
            splits > 1 || bias_step.is_some(),
            bias_step.unwrap_or(0) as i32,
        );
        let blocks = parts(size[0], tile.size()[0]) * parts(size[1], tile.size()[1]);
        let body = Body::Tiled(tile, roles.map(|role| (role, accesses[role as usize].0)));
        Launch {
            kernel: ConvolutionKernel {
                body,
                form: Form::of(self),
            },
            grid: [blocks, splits, self.groups.size].map(|count| count as u32),
            arguments,
        }
    }
}
