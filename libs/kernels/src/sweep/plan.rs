//! Orders a sweep's axes, cuts them into tiles, and describes the launches.

use super::kernel::{Access, Arguments, Form, Place, Stage, SweepKernel, WARPS};
use super::{AXES, Formula, Operand, Output, Start, Sweep};
use crate::builder::LANES;
use crate::element::Real;
use crate::{Launch, grid_for, parts};
use std::hash::Hash;

/// The lanes lie along a shorter axis only if there is no other.
const SHORT_AXIS: i64 = 8;
/// How many adjacent elements a GPU's thread moves at once.
const RUN: i64 = 4;
/// Kernels are written for these numbers of axes.
const RANKS: [usize; 4] = [2, 3, 5, AXES + 1];

#[derive(Clone, Copy)]
pub struct Machine {
    pub multiprocessors: i64,
    /// There a warp is a vector, so its lanes are quickest on adjacent elements.
    pub is_processor: bool,
}

#[derive(Clone, Copy)]
struct Axis {
    /// Where the operands have its step.
    index: Option<usize>,
    size: i64,
    is_kept: bool,
}

impl Axis {
    const NONE: Self = Self {
        index: None,
        size: 1,
        is_kept: false,
    };

    fn step(self, operand: &Operand) -> i64 {
        self.index.map_or(0, |index| operand.steps[index])
    }
}

struct Plan {
    /// That of the lanes, that of the loop, and the rest.
    axes: Vec<Axis>,
    run: i64,
    tile: [i64; 2],
}

impl Plan {
    /// How many tiles lie along each axis.
    fn counts(&self) -> impl Iterator<Item = i64> {
        let tile = self.tile.into_iter().chain(std::iter::repeat(1));
        (self.axes.iter().zip(tile)).map(|(axis, tile)| parts(axis.size, tile))
    }
}

impl<F: Formula + Clone + Eq + Hash + Send + 'static> Sweep<F> {
    /// The scratch memory that the launches need.
    pub fn partial_bytes(&self, machine: Machine) -> i64 {
        if !self.is_reduction() || self.sizes.contains(&0) {
            return 0;
        }
        self.partials(&self.plan(Stage::Partial, machine), 0).2
    }

    pub fn launches(&self, machine: Machine, partials: u64) -> Vec<Launch<SweepKernel<F>>> {
        if self.sizes.contains(&0) {
            return Vec::new();
        }
        if !self.is_reduction() {
            return vec![self.launch(Stage::Map, &self.plan(Stage::Map, machine))];
        }
        let plan = self.plan(Stage::Partial, machine);
        let (sizes, inputs, _) = self.partials(&plan, partials);
        let blend = None;
        let outputs = inputs
            .iter()
            .map(|&operand| Some(Output { operand, blend }));
        let first = Self {
            outputs: outputs.collect(),
            ..self.clone()
        };
        let second = Self {
            sizes,
            inputs,
            ..self.clone()
        };
        vec![
            first.launch(Stage::Partial, &plan),
            second.launch(Stage::Final, &second.plan(Stage::Final, machine)),
        ]
    }

    fn is_reduction(&self) -> bool {
        !self.formula.empty().is_empty()
    }

    /// The sizes of the partial results, an array for each part of the state, and the bytes of all. The swept axes
    /// are innermost, so they become one.
    fn partials(&self, plan: &Plan, start: u64) -> (Vec<i64>, Vec<Operand>, i64) {
        let (mut sizes, mut steps, mut count) = (vec![1; AXES], [0; AXES], 1);
        let mut axes = Vec::from_iter(plan.axes.iter().zip(plan.counts()));
        axes.sort_by_key(|(axis, _)| axis.is_kept);
        for (axis, tiles) in axes {
            let Some(index) = axis.index else { continue };
            sizes[index] = if axis.is_kept { axis.size } else { tiles };
            steps[index] = count;
            count *= sizes[index];
        }
        let mut bytes = 0;
        let arrays = Vec::from_iter(self.formula.empty().into_iter().map(|part| {
            let real = match part {
                Start::Number(_) => self.working,
                Start::Position => Real::I64,
            };
            let start = start + bytes as u64;
            bytes += parts(count * real.bytes(), 16) * 16;
            Operand {
                start,
                steps: steps.map(|step| step * real.bytes()),
                real: Some(real),
            }
        }));
        (sizes, arrays, bytes)
    }

    /// The axes from the innermost outwards, joined where all operands allow it.
    fn joined_axes(&self, stage: Stage) -> Vec<Axis> {
        let is_map = stage == Stage::Map;
        let axes = (self.sizes.iter().enumerate()).filter(|(_, size)| **size > 1);
        let mut axes = Vec::from_iter(axes.map(|(index, &size)| {
            let results = self.stored().filter(|_| !is_map);
            let mut fixed = self.parameters.iter().chain(results);
            Axis {
                index: Some(index),
                size,
                is_kept: fixed.any(|operand| operand.steps[index] != 0),
            }
        }));
        if let Some(lead) = (self.stored().find(|_| is_map)).or(self.inputs.first()) {
            axes.sort_by_key(|axis| axis.step(lead).abs());
        }
        axes.dedup_by(|outer, inner| {
            let continues = |operand| outer.step(operand) == inner.step(operand) * inner.size;
            let joins = self.operands().all(continues);
            inner.size *= if joins { outer.size } else { 1 };
            joins
        });
        axes
    }

    fn plan(&self, stage: Stage, machine: Machine) -> Plan {
        let mut rest = self.joined_axes(stage);
        let longest = rest.iter().map(|axis| axis.size).max().unwrap_or(1);
        let mut take = |suits: &dyn Fn(&Axis) -> bool| {
            let found = rest.iter().position(suits);
            found.map_or(Axis::NONE, |at| rest.remove(at))
        };
        let across = take(&|axis| axis.size >= longest.min(SHORT_AXIS));
        let down = take(&|axis| !axis.is_kept);
        let axes = [vec![across, down], rest].concat();
        let takes_runs = !machine.is_processor && stage != Stage::Final && self.has_runs(&axes);
        let run = if takes_runs { RUN } else { 1 };

        // A long tile repays a warp's preparations, but a GPU needs many tiles to be busy.
        let total: i64 = self.sizes.iter().product();
        let (warps, longest) = match (machine.is_processor, stage, across.is_kept) {
            // Its prefetchers follow only a few rows at once.
            (true, _, true) => (8, 16),
            (true, _, false) => (8, 256),
            (false, Stage::Map, _) => (256, 8),
            (false, ..) => (32, 1024),
        };
        let shortest = if stage == Stage::Map { 1 } else { 8 };
        let width = LANES * run;
        let turns = (total / (width * warps * machine.multiprocessors)).clamp(shortest, longest);
        let turns_across = match across.is_kept {
            true => 1,
            false => parts(across.size, width).min(turns),
        };
        let tile = match stage {
            Stage::Final if across.is_kept => [width, down.size],
            Stage::Final => [across.size, down.size],
            _ => [turns_across * width, turns / turns_across],
        };
        Plan { axes, run, tile }
    }

    /// Whether all that is adjacent along the first axis may be moved in runs.
    fn has_runs(&self, axes: &[Axis]) -> bool {
        let allows = |operand: &Operand| {
            operand.real.is_some_and(|real| {
                let steps = axes[1..].iter().map(|axis| axis.step(operand));
                let bits = steps.fold(operand.start as i64, |bits, step| bits | step);
                axes[0].step(operand) != real.bytes() || bits % (RUN * real.bytes()).min(16) == 0
            })
        };
        axes[0].size % RUN == 0 && self.operands().all(allows)
    }

    fn launch(&self, stage: Stage, plan: &Plan) -> Launch<SweepKernel<F>> {
        let (across, axes) = (plan.axes[0], &plan.axes);
        let access = |operand: &Operand, is_blended| {
            let step = across.step(operand);
            let is_usual = match operand.real {
                Some(real) => step == 0 || step == real.bytes(),
                None => [0, 1, 2, 4, 8].contains(&step),
            };
            Access {
                real: operand.real,
                step: is_usual.then_some(step),
                is_blended,
            }
        };
        let read = |operands: &[Operand]| operands.iter().map(|it| access(it, false)).collect();
        let written = |output: Output| match stage {
            // How the partial results lie depends on the sizes.
            Stage::Partial => Access {
                step: None,
                ..access(&output.operand, false)
            },
            _ => access(&output.operand, output.blend.is_some()),
        };
        let form = Form {
            stage,
            working: self.working,
            rank: RANKS[RANKS.partition_point(|&rank| rank < axes.len())],
            keeps_lanes: across.is_kept,
            run: plan.run,
            inputs: read(&self.inputs),
            parameters: read(&self.parameters),
            outputs: self.outputs.iter().map(|it| it.map(written)).collect(),
        };

        let place = |operand: &Operand, blend: Option<[f64; 2]>| Place {
            start: operand.start,
            steps: filled(axes.iter().map(|axis| axis.step(operand)), 0),
            blend: blend.unwrap_or_default().map(|it| self.working.bits(it)),
        };
        let sources = (self.inputs.iter().chain(&self.parameters)).map(|it| place(it, None));
        let targets = (self.outputs.iter().flatten()).map(|it| place(&it.operand, it.blend));
        let tiles = plan.counts().product();
        Launch {
            kernel: SweepKernel {
                formula: self.formula.clone(),
                form,
            },
            grid: grid_for([parts(tiles, WARPS), 1, 1]),
            arguments: Arguments {
                tiles,
                counts: filled(plan.counts().map(|count| count as i32), 1),
                sizes: [axes[0].size, axes[1].size],
                tile: plan.tile.map(|it| it as i32),
                places: filled(sources.chain(targets), Place::default()),
                numbers: filled(self.numbers.iter().map(|&it| self.working.bits(it)), 0),
                integers: filled(self.integers.iter().copied(), 0),
            },
        }
    }
}

fn filled<T: Copy, const N: usize>(mut items: impl Iterator<Item = T>, rest: T) -> [T; N] {
    let array = std::array::from_fn(|_| items.next().unwrap_or(rest));
    assert!(items.next().is_none(), "a sweep has too many arguments");
    array
}
