//! The text of a sweep's kernel.

use super::{AXES, Formula, INTEGERS, Start, Values};
use crate::Kernel;
use crate::builder::{Builder, Kind, LANES, Shuffle, Value};
use crate::element::Real;
use std::ffi::CStr;
use std::hash::Hash;
use std::mem::offset_of;

/// In a block.
pub(super) const WARPS: i64 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Map,
    /// Reduces each tile to a state.
    Partial,
    /// Its inputs are those states, and a tile spans all that is swept.
    Final,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub real: Option<Real>,
    /// Along the lanes, if it is one of the usual ones.
    pub step: Option<i64>,
    pub is_blended: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub stage: Stage,
    pub working: Real,
    pub rank: usize,
    /// Whether the lanes lie along a kept axis.
    pub keeps_lanes: bool,
    pub run: i64,
    pub inputs: Vec<Access>,
    pub parameters: Vec<Access>,
    pub outputs: Vec<Option<Access>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SweepKernel<F> {
    pub(super) formula: F,
    pub(super) form: Form,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Place {
    pub start: u64,
    pub steps: [i64; AXES + 1],
    pub blend: [u64; 2],
}

/// The first axis is that of the lanes, and the second that of the loop.
#[repr(C)]
pub struct Arguments {
    pub(super) tiles: i64,
    pub(super) counts: [i32; AXES + 1],
    pub(super) sizes: [i64; 2],
    pub(super) tile: [i32; 2],
    /// Of the inputs, the parameters and the outputs.
    pub(super) places: [Place; 14],
    pub(super) numbers: [u64; 4],
    pub(super) integers: [i64; INTEGERS],
}

impl<F: Formula + Clone + Eq + Hash + Send + 'static> Kernel for SweepKernel<F> {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        self.formula.name()
    }

    fn block(&self) -> [u32; 2] {
        [LANES as u32, WARPS as u32]
    }

    fn write(&self, code: &Builder) {
        write(code, &self.form, &self.formula);
    }
}

/// What a formula knows beside an element's inputs.
#[derive(Clone)]
pub struct Known<'c> {
    pub code: &'c Builder,
    /// The working type.
    pub kind: Kind,
    pub parameters: Values<'c>,
}

impl<'c> Known<'c> {
    pub fn constant(&self, number: f64) -> Value<'c> {
        self.code.constant(self.kind, number)
    }

    pub fn number(&self, index: usize) -> Value<'c> {
        (self.code).argument(self.kind, offset_of!(Arguments, numbers) + 8 * index)
    }

    pub fn integer(&self, index: usize) -> Value<'c> {
        (self.code).argument(Kind::S64, offset_of!(Arguments, integers) + 8 * index)
    }

    /// The low half of an integer.
    pub fn word(&self, index: usize) -> Value<'c> {
        (self.code).argument(Kind::S32, offset_of!(Arguments, integers) + 8 * index)
    }
}

/// An operand at some place in a tile.
#[derive(Clone, Copy)]
struct Cursor<'c> {
    access: Access,
    /// Where its [`Place`] is among the arguments.
    place: usize,
    kind: Kind,
    at: Value<'c>,
}

impl<'c> Cursor<'c> {
    fn moved(self, axis: usize, count: Value<'c>) -> Self {
        let step = self.place + offset_of!(Place, steps) + 8 * axis;
        let at = match (axis, self.access.step) {
            (0, Some(0)) => self.at,
            (0, Some(step)) => self.at + count * step,
            _ => self.at + count * count.code.argument(Kind::S64, step),
        };
        Self { at, ..self }
    }

    fn adjacent(self) -> Option<Real> {
        (self.access.real).filter(|real| self.access.step == Some(real.bytes()))
    }

    /// This many places along the lanes' axis.
    fn run(self, count: i64) -> impl Iterator<Item = Value<'c>> {
        let others = (1..count).map(move |at| self.moved(0, self.at.code.index(at)).at);
        std::iter::once(self.at).chain(others)
    }

    fn load(self, count: i64) -> Values<'c> {
        let Some(real) = self.access.real else {
            return self.run(count).collect();
        };
        let stored = match (self.adjacent(), self.access.step) {
            (Some(_), _) => self.at.global().load_run(real, count),
            (_, Some(0)) => vec![self.at.global().load(real); count as usize],
            _ => self.run(count).map(|at| at.global().load(real)).collect(),
        };
        match real {
            Real::I32 | Real::I64 => stored,
            _ => stored.into_iter().map(|it| it.to(self.kind)).collect(),
        }
    }

    fn store(self, mut values: Values<'c>) {
        let (code, count) = (self.at.code, values.len() as i64);
        if self.access.is_blended {
            let blend = self.place + offset_of!(Place, blend);
            let [alpha, beta] = [0, 8].map(|at| code.argument(self.kind, blend + at));
            values.iter_mut().for_each(|it| *it = alpha * *it);
            code.when(!beta.equals(0), || {
                for (&value, old) in values.iter().zip(self.load(count)) {
                    value.set(beta.mul_add(old, value));
                }
            });
        }
        match (self.adjacent(), self.access.real) {
            (Some(real), _) => self.at.global().store_run(real, &values),
            (_, Some(real)) => {
                (self.run(count).zip(values)).for_each(|(at, it)| at.global().store(real, it));
            }
            _ => unreachable!("an output is a tensor"),
        }
    }
}

/// The values at one place of a run, from a run of each operand.
fn column<'c>(runs: &[Values<'c>], at: usize) -> Values<'c> {
    runs.iter().map(|run| run[at]).collect()
}

struct Tile<'c, 'f> {
    code: &'c Builder,
    form: &'f Form,
    formula: &'f dyn Formula,
    /// Its number along each axis.
    coordinates: Values<'c>,
    /// Its first place and its size along the first two axes.
    first: [Value<'c>; 2],
    size: [Value<'c>; 2],
}

fn write(code: &Builder, form: &Form, formula: &dyn Formula) {
    let first = code.block(0) * WARPS + code.thread(1);
    let tiles = code.argument(Kind::S64, offset_of!(Arguments, tiles));
    code.count(first, tiles, code.blocks(0) * WARPS, |number| {
        let mut rest = number.to(Kind::S32);
        let mut coordinates = vec![number; form.rank];
        // Neighbouring warps take neighbouring memory.
        for axis in std::iter::once(0).chain(2..form.rank) {
            let count = code.argument(Kind::S32, offset_of!(Arguments, counts) + 4 * axis);
            let quotient = rest / count;
            coordinates[axis] = (rest - quotient * count).to(Kind::S64);
            rest = quotient;
        }
        coordinates[1] = rest.to(Kind::S64);
        let full = [0, 4].map(|at| code.argument(Kind::S32, offset_of!(Arguments, tile) + at));
        let first = [0, 1].map(|axis| coordinates[axis] * full[axis]);
        let size = [0, 1].map(|axis| {
            let whole = code.argument(Kind::S64, offset_of!(Arguments, sizes) + 8 * axis);
            (whole - first[axis]).min(full[axis]).to(Kind::S32)
        });
        let tile = Tile {
            code,
            form,
            formula,
            coordinates,
            first,
            size,
        };
        let own = code.thread(0) * form.run;
        if form.keeps_lanes {
            code.when(own.below(size[0]), || tile.write(own));
        } else {
            tile.write(own);
        }
    });
}

impl<'c> Tile<'c, '_> {
    /// The operand with this number, at the start of the first two axes.
    fn cursor(&self, number: usize, access: Access) -> Cursor<'c> {
        let place = offset_of!(Arguments, places) + number * size_of::<Place>();
        let start = Cursor {
            access,
            place,
            kind: Kind::of(self.form.working),
            at: (self.code).argument(Kind::S64, place + offset_of!(Place, start)),
        };
        (2..self.form.rank).fold(start, |it, axis| it.moved(axis, self.coordinates[axis]))
    }

    /// `own` is the thread's first place along the lanes' axis, within the tile.
    fn write(&self, own: Value<'c>) {
        let Self { form, formula, .. } = *self;
        let mut numbers = 0..;
        let mut cursor = |&access: &Access| self.cursor(numbers.next().unwrap_or(0), access);
        let inputs = Vec::from_iter(form.inputs.iter().map(&mut cursor));
        let parameters = Vec::from_iter(form.parameters.iter().map(&mut cursor));
        let outputs = Vec::from_iter(form.outputs.iter().map(|it| it.as_ref().map(&mut cursor)));
        let across = self.first[0] + own;
        let knowns = self.prepare(&parameters, across);
        let store = |moved: &dyn Fn(Cursor<'c>) -> Cursor<'c>, results: &[Values<'c>]| {
            for (at, output) in outputs.iter().enumerate() {
                output.inspect(|&output| moved(output).store(column(results, at)));
            }
        };

        let states = Vec::from_iter(knowns.iter().map(|known| {
            Vec::from_iter(formula.empty().into_iter().map(|part| match part {
                Start::Number(number) => known.constant(number),
                Start::Position => self.code.index(1 << 62),
            }))
        }));
        self.each_run(own, |across, down| {
            let moved = |cursor: Cursor<'c>| cursor.moved(1, down).moved(0, across);
            let runs = Vec::from_iter(inputs.iter().map(|&it| moved(it).load(form.run)));
            let results = Vec::from_iter((0..form.run as usize).map(|at| match form.stage {
                Stage::Final => column(&runs, at),
                _ => formula.apply(&knowns[at % knowns.len()], &column(&runs, at)),
            }));
            if form.stage == Stage::Map {
                return store(&moved, &results);
            }
            for (state, result) in states.iter().cycle().zip(&results) {
                self.absorb(state, result);
            }
        });
        if form.stage == Stage::Map {
            return;
        }

        let finish = |across| {
            let results = knowns
                .iter()
                .zip(&states)
                .map(|(known, state)| match form.stage {
                    Stage::Final => formula.finish(known, state),
                    _ => state.clone(),
                });
            let moved = |cursor: Cursor<'c>| match form.stage {
                Stage::Final => cursor.moved(0, across),
                _ => cursor.moved(1, self.coordinates[1]).moved(0, across),
            };
            store(&moved, &Vec::from_iter(results));
        };
        if form.keeps_lanes {
            return finish(across);
        }
        for bit in 0..LANES.ilog2() {
            let others = states[0]
                .iter()
                .map(|it| it.shuffle(Shuffle::Xor, 1_i64 << bit));
            self.absorb(&states[0], &Vec::from_iter(others));
        }
        (self.code).when(own.equals(0), || finish(self.coordinates[0]));
    }

    /// One for each element of a run along a kept axis, and else one for all.
    fn prepare(&self, parameters: &[Cursor<'c>], across: Value<'c>) -> Vec<Known<'c>> {
        let Self { code, form, .. } = *self;
        let count = if form.keeps_lanes { form.run } else { 1 };
        let runs = Vec::from_iter(parameters.iter().map(|it| it.moved(0, across).load(count)));
        Vec::from_iter((0..count as usize).map(|at| {
            let mut known = Known {
                code,
                kind: Kind::of(form.working),
                parameters: column(&runs, at),
            };
            known.parameters = self.formula.prepare(&known);
            known
        }))
    }

    fn absorb(&self, state: &[Value<'c>], other: &[Value<'c>]) {
        let merged = self.formula.merge(state, other);
        state.iter().zip(merged).for_each(|(it, new)| it.set(new));
    }

    /// Gives `body` the places of the thread's runs along the first two axes.
    fn each_run(&self, own: Value<'c>, body: impl FnOnce(Value<'c>, Value<'c>)) {
        let (
            Self {
                code, first, size, ..
            },
            zero,
        ) = (self, own.like(0.0));
        code.count(zero, size[1], 1, |row| {
            let down = first[1] + row;
            if self.form.keeps_lanes {
                return body(first[0] + own, down);
            }
            // All lanes take the same turns, so that the counter is uniform.
            code.count(zero, size[0], LANES * self.form.run, |start| {
                let is_inside = own.below(size[0] - start);
                code.when(is_inside, || body(first[0] + start + own, down));
            });
        });
    }
}
