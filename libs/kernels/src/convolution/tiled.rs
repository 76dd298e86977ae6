//! The product's tiled kernel, with factors that are gathered from the image and the filter as they are read.

use super::access::{Access, Spacing};
use super::correlation::Role;
use super::frame::{Arguments, Form, Frame, Term, word};
use crate::builder::{Builder, Kind, Value};
use crate::product::Tile;
use crate::product::pipeline::{Feed, Pipeline};
use crate::product::slab::{Share, load_raw, numbers};
use crate::product::staging::{Destination, Run, Staging};
use crate::product::tiled::{corner, multiplier};
use std::collections::BTreeMap;
use std::mem::offset_of;

/// The factor that gives the tile's rows, and the one that gives its columns.
pub type Sides = [(Role, Access); 2];

/// A grid's second axis counts splits, and its third the groups.
pub fn write(code: &Builder, form: &Form, tile: &Tile, sides: Sides) {
    let frame = Frame {
        code,
        form,
        group: code.block(2).to(Kind::S32),
    };
    let types = [frame.element(Role::Image).plain(), frame.working().plain()];
    let engine = &*multiplier(code, tile, types, sides.map(|side| side.1.order));
    let staging = Staging::new(code, tile, engine, types[1]);
    let output = Output {
        frame,
        roles: sides.map(|side| side.0),
        split: code.block(1).to(Kind::S32),
    };
    let (corner, of_split) = (
        corner(output.size(), tile.size()),
        word(code, offset_of!(Arguments, split_depth)),
    );
    let start = output.split * of_split;
    let end = (start + of_split).min(frame.taps());
    let [a, b] = [0, 1].map(|side| {
        let share = Share::new(
            code,
            engine.storage(side),
            staging.starts[side],
            tile.threads(),
        );
        Gathering::new(
            frame,
            sides[side],
            share,
            [corner[side], start],
            [output.size()[side], end],
        )
    });
    let depth = tile.depth(types[0]);
    let pipeline = Pipeline {
        engine,
        feeds: [&a, &b],
        starts: staging.starts,
        left: (end - start + (depth - 1)).split(depth).0,
    };
    pipeline.run(tile.schedule);
    staging.finish(engine, corner, &output);
}

struct Gathering<'c, 's> {
    frame: Frame<'c>,
    role: Role,
    spacing: Spacing,
    share: Share<'c, 's>,
    /// For each line of each piece, the indices of the elements that are looked up, counted from the thread's first.
    lines: Vec<Vec<[i64; 2]>>,
    outer_terms: BTreeMap<i64, Term<'c>>,
    /// The thread's first tap in the slab, and the end of the block's taps.
    tap: Value<'c>,
    end: Value<'c>,
    registers: Vec<Vec<Value<'c>>>,
}

impl<'c, 's> Gathering<'c, 's> {
    /// Starts to load the slab with these first indices. What lies beyond the last outer index only reaches sums that
    /// are thrown away, so the last ones are read in its place.
    fn new(
        frame: Frame<'c>,
        (role, Access { order, spacing }): (Role, Access),
        share: Share<'c, 's>,
        first: [Value<'c>; 2],
        ends: [Value<'c>; 2],
    ) -> Self {
        let [run, count] = share.storage.piece();
        let looked_up = if spacing == Spacing::Any { run } else { 1 };
        let line = |[outer, k]: [i64; 2], line: i64| {
            let element = |at| {
                if order.runs_along_k {
                    [outer + line, k + at]
                } else {
                    [outer + at, k + line]
                }
            };
            Vec::from_iter((0..looked_up).map(element))
        };
        let lines = Vec::from_iter(
            share
                .pieces
                .iter()
                .flat_map(|&piece| (0..count).map(move |at| line(piece, at))),
        );
        let last = ends[0]
            - if order.runs_along_k {
                1
            } else {
                run / looked_up
            };
        let (own, mut outer_terms) = (first[0] + share.own[0], BTreeMap::new());
        for &[outer, _] in lines.iter().flatten() {
            outer_terms
                .entry(outer)
                .or_insert_with(|| frame.outer(role, (own + outer).min(last)));
        }
        let tap = first[1] + share.own[1];
        let mut gathering = Self {
            frame,
            role,
            spacing,
            share,
            lines,
            outer_terms,
            tap,
            end: ends[1],
            registers: Vec::new(),
        };
        gathering.registers = gathering.load();
        gathering
    }

    /// Past the last tap it gives zeros.
    fn load(&self) -> Vec<Vec<Value<'c>>> {
        let (frame, role, mut taps) = (self.frame, self.role, BTreeMap::new());
        let (real, run) = (frame.element(role), self.share.storage.piece()[0]);
        let mut locate = |[outer, k]: [i64; 2]| {
            let (tap, is_wanted) = *taps.entry(k).or_insert_with(|| {
                let number = self.tap + k;
                (frame.tap(role, number), number.below(self.end))
            });
            frame.factor(role, [self.outer_terms[&outer], tap], Some(is_wanted))
        };
        // Converting a number here would wait for its load.
        let kind = if real.bytes() == 2 {
            Kind::Half
        } else {
            Kind::of(real)
        };
        let element = |pointer: Value<'c>| pointer.global().load_vector(kind, 1)[0];
        let line = |line: &Vec<[i64; 2]>| match self.spacing {
            Spacing::Adjacent => load_raw(locate(line[0]).0.global(), real, run * real.bytes()),
            Spacing::Even => {
                let (first, is_there) = locate(line[0]);
                let step = word(
                    frame.code,
                    offset_of!(Arguments, piece_steps) + 4 * role as usize,
                );
                let step = is_there.map_or(step, |it| it.select(step, 0));
                (0..run)
                    .map(|at| element(step.mul_add_wide(at * real.bytes(), first)))
                    .collect()
            }
            Spacing::Any => line.iter().map(|&at| element(locate(at).0)).collect(),
        };
        self.lines.iter().map(line).collect()
    }
}

impl<'c> Feed<'c> for Gathering<'c, '_> {
    fn store(&self, buffer: Value<'c>) {
        let (element, kind) = (
            self.frame.element(self.role).plain(),
            Kind::of(self.frame.working()),
        );
        let in_words = |line: &Vec<Value<'c>>| match line[0].kind {
            Kind::Half => line
                .as_chunks()
                .0
                .iter()
                .map(|&pair| Value::joined(pair, Kind::S32))
                .collect(),
            _ => line.clone(),
        };
        let lines = Vec::from_iter(self.registers.iter().map(in_words));
        self.share
            .store(&lines, &|raw| numbers(raw, element, kind), buffer);
    }

    fn advance(&self, _: Value<'c>) {
        self.tap.set(self.tap + self.share.storage.size()[1]);
        let loaded = self.load().concat();
        (self.registers.iter().flatten().zip(loaded)).for_each(|(register, new)| register.set(new));
    }
}

struct Output<'c> {
    frame: Frame<'c>,
    roles: [Role; 2],
    split: Value<'c>,
}

impl<'c> Destination<'c> for Output<'c> {
    const AT_ONCE: i64 = 4;

    fn size(&self) -> [Value<'c>; 2] {
        self.roles.map(|role| {
            if role == Role::Image {
                self.frame.places()
            } else {
                self.frame.features()
            }
        })
    }

    fn takes_runs(&self, _: i64) -> Option<Value<'c>> {
        Some(self.frame.code.flag(offset_of!(Arguments, takes_runs)))
    }

    fn put_runs(&self, runs: &[Run<'c>]) {
        let by_place = |run: &Run<'c>| Run {
            at: [self.roles[0] == Role::Filter, self.roles[0] == Role::Image]
                .map(|side| run.at[usize::from(side)]),
            sums: run.sums.clone(),
            ..*run
        };
        self.frame
            .put(&Vec::from_iter(runs.iter().map(by_place)), self.split);
    }
}
