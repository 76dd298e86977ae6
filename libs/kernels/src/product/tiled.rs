//! The kernel in which each block computes a tile of D.
//!
//! Its first loop takes whole slabs of aligned factors, and loads each while it multiplies the one before. Its
//! second takes what is left, element by element. The sums then pass through shared memory, so that one short
//! loop finishes them in D's own order.

use super::epilogue::Output;
use super::frame::{Frame, Span};
use super::lanes::Lanes;
use super::slab::{CHUNK, Prefetch, Slab, Storage};
use super::tile::{Engine, Schedule, Tile};
use super::units::Units;
use crate::builder::{Address, Kind, Number, Value};
use crate::view::Layout;

/// Tiles are taken in strips this many wide, so that blocks which run together share their factors.
const STRIP: i64 = 8;

/// A thread's registers of A and of B.
pub type Fragments<'c> = [Vec<Value<'c>>; 2];

/// An engine, with a thread's sums.
pub trait Multiplier<'c> {
    fn storage(&self, side: usize) -> &dyn Storage;
    /// In how many steps it takes a slab.
    fn steps(&self) -> i64;
    /// What the thread needs for one step, from the slabs that are `buffer` bytes past these addresses.
    fn load(&self, slabs: [Address<'c>; 2], buffer: Value<'c>, step: i64) -> Fragments<'c>;
    fn multiply(&self, fragments: &Fragments<'c>);

    /// All steps, in less code if that is possible.
    fn multiply_briefly(&self, slabs: [Address<'c>; 2], buffer: Value<'c>) {
        (0..self.steps()).for_each(|step| self.multiply(&self.load(slabs, buffer, step)));
    }

    /// Where the thread's first sum is in the tile.
    fn first(&self) -> [Value<'c>; 2];
    /// Each with its row and column from the first, with which they have no bit in common.
    fn sums(&self) -> Vec<([i64; 2], Number<'c>)>;
}

pub fn write(frame: Frame<'_>, tile: &Tile) {
    let (code, element) = (frame.code, frame.element());
    let along_k = [0, 1].map(|side| frame.runs_along_k(side));
    code.keep_resident(tile.resident as u32);
    match tile.engine {
        Engine::Lanes => with(frame, tile, &Lanes::new(code, tile, element, along_k)),
        Engine::Units {
            factors,
            loads_fragments,
        } => {
            let types = (factors, frame.form.factors[0].element);
            with(
                frame,
                tile,
                &Units::new(code, tile, types, along_k, loads_fragments),
            );
        }
    }
}

/// The block's first row and column in D.
fn corner<'c>(frame: Frame<'c>, size: [i64; 2]) -> [Value<'c>; 2] {
    let [down, across] = [0, 1].map(|axis| {
        let (tiles, _) = (frame.size()[axis] + (size[axis] - 1)).split(size[axis]);
        tiles.to(Kind::S32)
    });
    let block = frame.code.block(0).to(Kind::S32);
    let skipped = (block >> i64::from(STRIP.ilog2())) / down * STRIP;
    let (rest, width) = (block - skipped * down, (across - skipped).min(STRIP));
    let row = rest / width;
    let place = [row, skipped + rest - row * width];
    [0, 1].map(|axis| place[axis].to(Kind::S64) * size[axis])
}

fn with<'c>(frame: Frame<'c>, tile: &Tile, engine: &impl Multiplier<'c>) {
    let (code, size) = (frame.code, tile.size());
    let [of_a, of_b] = [0, 1].map(|side| engine.storage(side).bytes());
    let (of_buffer, depth) = (of_a + of_b, engine.storage(0).size()[1]);
    let is_brief = tile.schedule == Schedule::Brief;
    let room = of_buffer * tile.buffers();
    let staging = Staging::new(frame, tile, room);
    let shared = code.shared(staging.bytes().max(room));
    let (starts, corner) = ([shared, shared + of_a], corner(frame, size));
    let slabs = [0, 1].map(|side| Slab {
        factor: frame.factor(side),
        storage: engine.storage(side),
        shared: starts[side],
        first: corner[side],
        threads: tile.threads(),
    });
    let Span { start, end } = frame.span();
    let end = frame.reaches_band(corner, size).select(end, start);
    let start = start.variable();

    if slabs.iter().all(|slab| slab.factor.has_lines()) {
        let whole = (end - start).split(depth).0.min(i64::from(i32::MAX));
        let is_fit = slabs[0].has_pieces() & slabs[1].has_pieces() & whole.above(0);
        code.when(is_fit, || {
            let pipeline = Pipeline {
                engine,
                next: slabs.each_ref().map(|slab| slab.prefetch(start)),
                slabs: &slabs,
                left: whole.to(Kind::S32),
            };
            match tile.schedule {
                Schedule::Brief | Schedule::OneBuffer => pipeline.take_turns(is_brief),
                schedule => pipeline.overlap(of_buffer, schedule == Schedule::Unbroken),
            }
            start.set(start + whole * depth);
        });
    }
    code.count(start, end, depth, |start| {
        code.barrier();
        slabs
            .iter()
            .for_each(|slab| slab.gather(Span { start, end }, if is_brief { 2 } else { 8 }));
        code.barrier();
        engine.multiply_briefly(starts, code.constant(Kind::S32, 0.0));
    });
    staging.finish(shared, engine, corner, is_brief);
}

/// The loop over whole slabs.
struct Pipeline<'c, 's, E> {
    engine: &'s E,
    slabs: &'s [Slab<'c, 's>; 2],
    next: [Prefetch<'c>; 2],
    /// How many slabs are still to be multiplied.
    left: Value<'c>,
}

impl<'c, E: Multiplier<'c>> Pipeline<'c, '_, E> {
    fn load(&self, buffer: Value<'c>, step: i64) -> Fragments<'c> {
        self.engine
            .load(self.slabs.each_ref().map(|slab| slab.shared), buffer, step)
    }

    /// Stores the prefetched slab of a side, and starts to load the next. The last one is loaded again in place of
    /// a next, since a branch would keep the compiler from spreading this among the multiplications.
    fn pass_on(&self, side: usize, buffer: Value<'c>) {
        self.slabs[side].store(&self.next[side], buffer);
        self.slabs[side].advance(&self.next[side], self.left.above(1));
    }

    fn take_turns(&self, is_brief: bool) {
        let (code, buffer) = (self.left.code, self.left.like(0.0));
        code.repeat_until(|| {
            (0..2).for_each(|side| self.slabs[side].store(&self.next[side], buffer));
            code.barrier();
            self.left.set(self.left - 1);
            let goes_on = self.left.above(0);
            code.when(goes_on, || {
                (0..2).for_each(|side| self.slabs[side].advance(&self.next[side], goes_on))
            });
            if is_brief {
                self.engine
                    .multiply_briefly(self.slabs.each_ref().map(|slab| slab.shared), buffer);
            } else {
                (0..self.engine.steps())
                    .for_each(|step| self.engine.multiply(&self.load(buffer, step)));
            }
            code.barrier();
            !goes_on
        });
    }

    /// The second buffer is `spacing` bytes past the first.
    fn overlap(&self, spacing: i64, is_unbroken: bool) {
        let (code, buffer, steps) = (self.left.code, self.left.like(0.0), self.engine.steps());
        (0..2).for_each(|side| self.pass_on(side, buffer));
        code.barrier();
        let carried = is_unbroken.then(|| self.load(buffer, 0));
        code.repeat_until(|| {
            self.left.set(self.left - 1);
            let mut fragments = carried.clone().unwrap_or_else(|| self.load(buffer, 0));
            for step in 0..steps {
                for (side, eighths) in [(0, 2), (1, 5)] {
                    if step == (steps * eighths / 8).max(1) {
                        self.pass_on(side, buffer ^ spacing);
                    }
                }
                if step + 1 < steps {
                    let next = self.load(buffer, step + 1);
                    self.engine
                        .multiply(&std::mem::replace(&mut fragments, next));
                }
            }
            buffer.set(buffer ^ spacing);
            code.barrier();
            let first = is_unbroken.then(|| self.load(buffer, 0));
            self.engine.multiply(&fragments);
            let pairs = carried
                .iter()
                .flatten()
                .flatten()
                .zip(first.iter().flatten().flatten());
            pairs.for_each(|(old, &new)| old.set(new));
            self.left.equals(0)
        });
    }
}

/// Some columns of a tile's sums in shared memory.
struct Staging<'c> {
    frame: Frame<'c>,
    size: [i64; 2],
    threads: i64,
    columns: i64,
    /// The bytes from one column to the next.
    pitch: i64,
}

impl<'c> Staging<'c> {
    fn new(frame: Frame<'c>, tile: &Tile, room: i64) -> Self {
        let size = tile.size();
        let pitch = size[0] * frame.element().bytes() + CHUNK;
        let columns = (1 << (room / pitch).max(16).ilog2()).min(size[1]);
        Self {
            frame,
            size,
            threads: tile.threads(),
            columns,
            pitch,
        }
    }

    fn bytes(&self) -> i64 {
        self.columns * self.pitch
    }

    fn finish(
        &self,
        shared: Address<'c>,
        engine: &impl Multiplier<'c>,
        corner: [Value<'c>; 2],
        is_brief: bool,
    ) {
        let (code, element) = (self.frame.code, self.frame.element());
        let output = Output::new(self.frame);
        let present =
            [0, 1].map(|axis| (self.frame.size()[axis] - corner[axis]).min(self.size[axis]));
        let present = present.map(|count| count.to(Kind::S32));
        let [row, column] = engine.first();
        let (own_pass, column) = column.split(self.columns);
        let (own, mut sums) = (
            shared + row * element.bytes() + column * self.pitch,
            engine.sums(),
        );
        let run = CHUNK / element.bytes();
        sums.sort_by_key(|&([row, column], _)| [column, row]);
        let has_runs = output.takes_runs(run) & (present[0] & (run - 1)).equals(0);
        code.count(row.like(0.0), present[1], self.columns, |first| {
            code.barrier();
            for sums in
                sums.chunk_by(|one, next| one.0[1] / self.columns == next.0[1] / self.columns)
            {
                let start = sums[0].0[1] / self.columns * self.columns;
                code.when((own_pass * self.columns + start).equals(first), || {
                    for sums in sums.chunk_by(|one, next| next.0 == [one.0[0] + 1, one.0[1]]) {
                        let [row, column] = sums[0].0;
                        let place = own + (row * element.bytes() + (column - start) * self.pitch);
                        Number::store_run(
                            &Vec::from_iter(sums.iter().map(|it| it.1)),
                            place,
                            element,
                        );
                    }
                });
            }
            code.barrier();
            let columns = (present[1] - first).min(self.columns);
            let put_all = |run: i64| {
                let of_column = self.size[0] / run;
                code.count(
                    code.thread(0),
                    columns * of_column,
                    self.threads,
                    |number| {
                        let (column, row) = number.split(of_column);
                        let row = row * run;
                        code.when(row.below(present[0]), || {
                            let staged = shared + row * element.bytes() + column * self.pitch;
                            let sums = Number::load_run(staged, element, run);
                            output.put(corner[0] + row, corner[1] + (first + column), &sums);
                        });
                    },
                );
            };
            if run == 1 || is_brief || output.d.layout != Layout::Columns {
                put_all(1);
            } else {
                code.either(has_runs, || put_all(run), || put_all(1));
            }
        });
    }
}
