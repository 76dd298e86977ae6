//! The engine in which each thread multiplies a small tile in its own registers.

use super::slab::{CHUNK, Decoder, Order, Place, Storage};
use super::tile::Tile;
use super::tiled::{Fragments, Multiplier};
use crate::builder::{Address, Builder, LANES, Number, Value};
use crate::element::Element;

/// A warp's lanes, down and across.
const GRID: [i64; 2] = [8, 4];

/// A slab in the type of the sums, with a line for each place along K.
pub struct Lines {
    size: [i64; 2],
    element: Element,
    order: Order,
    /// The elements of a piece.
    run: i64,
}

impl Lines {
    fn new(tile: &Tile, side: usize, element: Element, order: Order) -> Self {
        let size = [tile.size()[side], tile.depth];
        let run = CHUNK / element.bytes();
        Self {
            size,
            element,
            order,
            run,
        }
    }

    /// The padding before a line, which puts the stores that transpose a slab in different banks.
    fn skew(&self, k: i64) -> i64 {
        match (self.order.runs_along_k, self.order.is_crosswise) {
            (true, false) => k / self.run * (128 * self.run / self.size[1]).max(CHUNK),
            (false, true) => k * CHUNK,
            _ => 0,
        }
    }
}

impl Storage for Lines {
    fn size(&self) -> [i64; 2] {
        self.size
    }

    fn element(&self) -> Element {
        self.element
    }

    fn bytes(&self) -> i64 {
        self.place([0, self.size[1]]).linear
    }

    fn place(&self, [outer, k]: [i64; 2]) -> Place {
        let linear = (k * self.size[0] + outer) * self.element.bytes() + self.skew(k);
        Place { linear, twist: 0 }
    }

    fn piece(&self) -> [i64; 2] {
        [self.run, 1]
    }

    fn piece_start(&self, number: i64) -> [i64; 2] {
        let (first, [outer, depth]) = (number * self.run, self.size);
        match (self.order.runs_along_k, self.order.is_crosswise) {
            (true, false) => [first / depth, first % depth],
            (false, false) => [first % outer, first / outer],
            (true, true) => [number % outer, number / outer * self.run],
            (false, true) => [number / depth * self.run, number % depth],
        }
    }

    fn store<'c>(
        &self,
        decode: Decoder<'_, 'c>,
        lines: &[Vec<Value<'c>>],
        at: &dyn Fn([i64; 2]) -> Address<'c>,
    ) {
        let run = decode(&lines[0]);
        if self.order.runs_along_k {
            (0..)
                .zip(run)
                .for_each(|(k, it)| Number::store_run(&[it], at([0, k]), self.element));
        } else {
            Number::store_run(&run, at([0, 0]), self.element);
        }
    }
}

pub struct Lanes<'c> {
    storage: [Lines; 2],
    /// The thread's rows and columns come in runs of these lengths, with those of other lanes between them.
    runs: [i64; 2],
    counts: [i64; 2],
    /// The thread's first row and column in the tile.
    first: [Value<'c>; 2],
    /// By columns.
    sums: Vec<Vec<Number<'c>>>,
}

impl<'c> Lanes<'c> {
    pub fn new(code: &'c Builder, tile: &Tile, element: Element, orders: [Order; 2]) -> Self {
        let counts = [0, 1].map(|axis| tile.of_warp[axis] / GRID[axis]);
        let runs = counts.map(|count| count.min(CHUNK / element.bytes()));
        // Each half and each quarter of a warp is nearly square, so that it reads few different words.
        let first = |thread: i64| {
            let (warp, lane) = (thread / LANES, thread % LANES);
            let warp = [warp % tile.warps[0], warp / tile.warps[0]];
            let lane = [lane / 2 % 8, lane % 2 + lane / 16 * 2];
            [0, 1].map(|axis| warp[axis] * tile.of_warp[axis] + lane[axis] * runs[axis])
        };
        let column = |_| {
            (0..counts[0])
                .map(|_| Number::zero(code, element))
                .collect()
        };
        Self {
            storage: [0, 1].map(|side| Lines::new(tile, side, element, orders[side])),
            runs,
            counts,
            first: [0, 1].map(|axis| code.thread(0).spread(tile.threads(), |it| first(it)[axis])),
            sums: (0..counts[1]).map(column).collect(),
        }
    }

    /// How far the thread's row or column with this number is from its first.
    fn offset(&self, axis: usize, number: i64) -> i64 {
        let run = self.runs[axis];
        number / run * run * GRID[axis] + number % run
    }
}

impl<'c> Multiplier<'c> for Lanes<'c> {
    fn storage(&self, side: usize) -> &dyn Storage {
        &self.storage[side]
    }

    fn steps(&self) -> i64 {
        self.storage[0].size[1]
    }

    fn load(&self, slabs: [Address<'c>; 2], buffer: Value<'c>, k: i64) -> Fragments<'c> {
        [0, 1].map(|side| {
            let (storage, run) = (&self.storage[side], self.runs[side]);
            let start = slabs[side] + self.first[side] * storage.element.bytes() + buffer;
            let firsts = (0..self.counts[side]).step_by(run as usize);
            let places = firsts.map(|number| storage.place([self.offset(side, number), k]));
            let numbers =
                places.flat_map(|it| Number::load_run(start + it.linear, storage.element, run));
            numbers.flat_map(Number::parts).collect()
        })
    }

    fn multiply(&self, fragments: &Fragments<'c>) {
        let is_complex = self.storage[0].element.complex;
        let [of_a, of_b] = fragments
            .each_ref()
            .map(|it| Number::from_parts(it, is_complex));
        // Back and forth, so that each product shares a factor with the one before, which a GPU need not read again.
        for (column, (sums, of_b)) in self.sums.iter().zip(of_b).enumerate() {
            for at in 0..sums.len() {
                let row = if column % 2 == 0 {
                    at
                } else {
                    sums.len() - 1 - at
                };
                sums[row].set(of_a[row].mul_add(of_b, sums[row]));
            }
        }
    }

    fn multiply_briefly(&self, slabs: [Address<'c>; 2], buffer: Value<'c>) {
        // A large tile has too few warps to hide each step's loads.
        let at_once = if self.counts[0] * self.counts[1] > 16 {
            4
        } else {
            1
        };
        buffer
            .code
            .count(buffer.like(0.0), self.steps(), at_once, |k| {
                let skipped = |side: usize| {
                    k.spread(self.steps(), |k| self.storage[side].place([0, k]).linear)
                };
                let slabs = [0, 1].map(|side| slabs[side] + skipped(side));
                (0..at_once).for_each(|k| self.multiply(&self.load(slabs, buffer, k)));
            });
    }

    fn first(&self) -> [Value<'c>; 2] {
        self.first
    }

    fn sums(&self) -> Vec<([i64; 2], Number<'c>)> {
        let mut all = Vec::new();
        for (column, sums) in (0..).zip(&self.sums) {
            all.extend(
                (0..)
                    .zip(sums)
                    .map(|(row, &sum)| ([self.offset(0, row), self.offset(1, column)], sum)),
            );
        }
        all
    }
}
