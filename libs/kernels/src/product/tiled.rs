//! The kernel in which each block computes a tile of D.
//!
//! Its first loop takes whole slabs of aligned factors. Its second takes what is left, element by element.

use super::epilogue::Output;
use super::frame::{Frame, Span};
use super::lanes::Lanes;
use super::pipeline::Pipeline;
use super::slab::{Order, Slab, Storage};
use super::staging::Staging;
use super::tile::{Engine, Schedule, Tile};
use super::units::Units;
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::Element;

/// Tiles are taken in strips this many wide, so that blocks which run together share their factors.
const STRIP: i64 = 8;

/// A thread's registers of A and of B.
pub type Fragments<'c> = [Vec<Value<'c>>; 2];

/// An engine, with a thread's sums.
pub trait Multiplier<'c> {
    fn storage(&self, side: usize) -> &dyn Storage;

    /// Of both factors' slabs.
    fn buffer_bytes(&self) -> i64 {
        self.storage(0).bytes() + self.storage(1).bytes()
    }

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

/// Starts a kernel with this tile, for factors and sums of these types.
pub fn multiplier<'c>(
    code: &'c Builder,
    tile: &Tile,
    [factor, sum]: [Element; 2],
    orders: [Order; 2],
) -> Box<dyn Multiplier<'c> + 'c> {
    code.keep_resident(tile.resident as u32);
    match tile.engine {
        Engine::Lanes => Box::new(Lanes::new(code, tile, sum, orders)),
        Engine::Units {
            factors,
            loads_fragments,
        } => Box::new(Units::new(
            code,
            tile,
            (factors, factor),
            orders,
            loads_fragments,
        )),
    }
}

/// The block's first row and column in a result of this size.
pub fn corner<'c>(whole: [Value<'c>; 2], size: [i64; 2]) -> [Value<'c>; 2] {
    let [down, across] = [0, 1].map(|axis| {
        let (tiles, _) = (whole[axis] + (size[axis] - 1)).split(size[axis]);
        tiles.to(Kind::S32)
    });
    let block = down.code.block(0).to(Kind::S32);
    let skipped = (block >> i64::from(STRIP.ilog2())) / down * STRIP;
    let (rest, width) = (block - skipped * down, (across - skipped).min(STRIP));
    let row = rest / width;
    let place = [row, skipped + rest - row * width];
    [0, 1].map(|axis| place[axis].to(whole[axis].kind) * size[axis])
}

pub fn write(frame: Frame<'_>, tile: &Tile) {
    let (code, size) = (frame.code, tile.size());
    let orders = [0, 1].map(|side| Order {
        runs_along_k: frame.runs_along_k(side),
        is_crosswise: false,
    });
    let engine = &*multiplier(
        code,
        tile,
        [frame.form.factors[0].element, frame.element()],
        orders,
    );
    let (depth, is_brief) = (
        engine.storage(0).size()[1],
        tile.schedule == Schedule::Brief,
    );
    let staging = Staging::new(code, tile, engine, frame.element());
    let (starts, corner) = (staging.starts, corner(frame.size(), size));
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
            let [a, b] = slabs.each_ref().map(|slab| slab.prefetch(start));
            let pipeline = Pipeline {
                engine,
                feeds: [&a, &b],
                starts,
                left: whole.to(Kind::S32),
            };
            pipeline.run(tile.schedule);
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
    staging.finish(engine, corner, &Output::new(frame));
}
