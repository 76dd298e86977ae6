//! The engine in which each warp multiplies with the matrix units.

use super::slab::{CHUNK, Decoder, Order, Place, Places, Storage};
use super::tile::Tile;
use super::tiled::{Fragments, Multiplier};
use crate::builder::{Address, Builder, Factors, Kind, LANES, Number, Value};
use crate::element::Element;

/// The bytes of a row that the matrix units take at once, and those of a row in one plane.
const STEP: i64 = 32;
const ROW: i64 = 2 * STEP;

/// A slab in the factors' own type, with K along its rows. It is cut along K into planes, and the chunks of each
/// row are swizzled, so that no access has bank conflicts.
pub struct Rows {
    size: [i64; 2],
    element: Element,
    factors: Factors,
    order: Order,
}

impl Rows {
    fn per_chunk(&self) -> i64 {
        CHUNK / self.element.bytes()
    }

    fn planes(&self) -> i64 {
        self.size[1] * self.element.bytes() / ROW
    }

    /// A piece that has to be transposed goes to rows that are far apart, and its neighbour to those beside them.
    fn row_of(&self, outer: i64) -> i64 {
        let run = if self.order.runs_along_k {
            1
        } else {
            self.per_chunk()
        };
        outer % run * (self.size[0] / run) + outer / run
    }

    fn outer_of(&self, row: i64) -> i64 {
        let run = if self.order.runs_along_k {
            1
        } else {
            self.per_chunk()
        };
        let spacing = self.size[0] / run;
        row % spacing * run + row / spacing
    }

    fn place_in_row(&self, row: i64, byte: i64) -> Place {
        // One more row puts the next plane in the other half of the banks.
        let plane = byte / ROW * (self.size[0] + 1) * ROW;
        Place {
            linear: plane + row * ROW + byte % CHUNK,
            twist: (byte / CHUNK % 4) ^ (row & 2) ^ (row / 4 % 2),
        }
    }

    /// The word that holds one outer index's elements from all lines of a piece.
    fn transposed_word<'c>(&self, lines: &[Vec<Value<'c>>], outer: usize) -> Value<'c> {
        let (word, part) = (outer / lines.len(), (outer % lines.len()) as u16);
        let of = |line: usize| lines[line][word];
        match lines.len() {
            1 => of(0),
            2 => of(0).permute(of(1), 0x5410 + 0x2222 * part),
            _ => {
                let [low, high] =
                    [0, 2].map(|at| of(at).permute(of(at + 1), 0x5140 + part / 2 * 0x2222));
                low.permute(high, 0x5410 + part % 2 * 0x2222)
            }
        }
    }

    fn rounded<'c>(&self, word: Value<'c>) -> Value<'c> {
        match self.factors {
            Factors::Tf32 => word.to_tf32().bits_as(Kind::F32),
            _ => word,
        }
    }
}

impl Storage for Rows {
    fn size(&self) -> [i64; 2] {
        self.size
    }

    fn element(&self) -> Element {
        self.element
    }

    fn bytes(&self) -> i64 {
        (self.planes() * (self.size[0] + 1) - 1) * ROW
    }

    fn place(&self, [outer, k]: [i64; 2]) -> Place {
        self.place_in_row(self.row_of(outer), k * self.element.bytes())
    }

    fn piece(&self) -> [i64; 2] {
        let lines = if self.order.runs_along_k {
            1
        } else {
            self.per_chunk() / 4
        };
        [self.per_chunk(), lines]
    }

    fn piece_start(&self, number: i64) -> [i64; 2] {
        let ([run, lines], [outer, depth]) = (self.piece(), self.size);
        if self.order.runs_along_k {
            return match self.order.is_crosswise {
                true => [number % outer, number / outer * run],
                false => [number * run / depth, number * run % depth],
            };
        }
        // Eight neighbouring threads read one line of the cache.
        let near = if self.order.is_crosswise {
            1
        } else {
            (outer / run).min(8)
        };
        let words = depth / lines;
        let (far, word) = (number / near / words, number / near % words);
        [(far * near + number % near) * run, word * lines]
    }

    fn store<'c>(
        &self,
        _: Decoder<'_, 'c>,
        lines: &[Vec<Value<'c>>],
        at: &dyn Fn([i64; 2]) -> Address<'c>,
    ) {
        if self.order.runs_along_k {
            let words = lines[0].iter().map(|&word| self.rounded(word));
            return at([0, 0]).store_vector(&Vec::from_iter(words));
        }
        for outer in 0..self.per_chunk() {
            let word = self.transposed_word(lines, outer as usize);
            at([outer, 0]).store_vector(&[self.rounded(word)]);
        }
    }

    fn prepare<'c>(&self, number: Number<'c>) -> Number<'c> {
        number.map(|part| self.rounded(part))
    }
}

pub struct Units<'c> {
    code: &'c Builder,
    tile: Tile,
    storage: [Rows; 2],
    loads_fragments: bool,
    /// For each 16 rows and each 8 columns of the warp, a fragment.
    sums: Vec<Vec<Vec<Value<'c>>>>,
}

impl<'c> Units<'c> {
    pub fn new(
        code: &'c Builder,
        tile: &Tile,
        (factors, element): (Factors, Element),
        orders: [Order; 2],
        loads_fragments: bool,
    ) -> Self {
        let fragment = |_| Vec::from([(); 4].map(|()| code.constant(Kind::of(element.real), 0.0)));
        let row = |_| (0..tile.of_warp[1] / 8).map(fragment).collect();
        Self {
            code,
            tile: *tile,
            storage: [0, 1].map(|side| Rows {
                size: [tile.size()[side], tile.depth(element)],
                element,
                factors,
                order: orders[side],
            }),
            loads_fragments,
            sums: (0..tile.of_warp[0] / 16).map(row).collect(),
        }
    }

    /// The first row of a side's slab that a thread's warp reads.
    fn row_of_warp(&self, side: usize, thread: i64) -> i64 {
        let (warp, down) = (thread / LANES, self.tile.warps[0]);
        [warp % down, warp / down][side] * self.tile.of_warp[side]
    }

    /// What each thread names when its warp loads the start of its first rows.
    fn places(&self, side: usize, slab: Address<'c>) -> Places<'c> {
        Places::of(slab, self.code.thread(0), self.tile.threads(), |thread| {
            let lane = thread % LANES;
            let (row, byte) = match (self.loads_fragments, side) {
                (false, _) => (lane / 4, lane % 4 * (STEP / 4)),
                (true, 0) => (lane % 16, lane / 16 * CHUNK),
                (true, _) => (lane % 8 + lane / 16 * 8, lane / 8 % 2 * CHUNK),
            };
            self.storage[side].place_in_row(self.row_of_warp(side, thread) + row, byte)
        })
    }
}

impl<'c> Multiplier<'c> for Units<'c> {
    fn storage(&self, side: usize) -> &dyn Storage {
        &self.storage[side]
    }

    fn steps(&self) -> i64 {
        self.storage[0].planes() * ROW / STEP
    }

    /// Four registers for each 16 rows of A and each 16 columns of B.
    fn load(&self, slabs: [Address<'c>; 2], buffer: Value<'c>, step: i64) -> Fragments<'c> {
        [0, 1].map(|side| {
            let places = self.places(side, slabs[side]);
            let at = |row| places.at(buffer, self.storage[side].place_in_row(row, step * STEP));
            let firsts = (0..self.tile.of_warp[side]).step_by(16);
            if self.loads_fragments {
                return firsts
                    .flat_map(|row| at(row).load_fragments(false))
                    .collect();
            }
            // A lane takes adjacent words of its row. That changes the order along K, but alike in A and B.
            let words = |row| {
                let [[a, b], [c, d]] = [row, row + 8].map(|row| {
                    let words = at(row).load_vector(Kind::S32, 2);
                    [words[0], words[1]]
                });
                [[a, c, b, d], [a, b, c, d]][side]
            };
            firsts.flat_map(words).collect()
        })
    }

    fn multiply(&self, [of_a, of_b]: &Fragments<'c>) {
        let [rows, columns] = self.tile.of_warp.map(|size| size as usize / 4);
        for (of_a, of_b) in of_a.chunks(rows).zip(of_b.chunks(columns)) {
            for (sums, of_a) in self.sums.iter().zip(of_a.chunks(4)) {
                for (sums, of_b) in sums.iter().zip(of_b.chunks(2)) {
                    self.storage[0].factors.multiply(of_a, of_b, sums);
                }
            }
        }
    }

    fn first(&self) -> [Value<'c>; 2] {
        [0, 1].map(|side| {
            self.code.thread(0).spread(self.tile.threads(), |thread| {
                let row = [thread % LANES / 4, thread % 4 * 2][side];
                self.storage[side].outer_of(self.row_of_warp(side, thread) + row)
            })
        })
    }

    fn sums(&self) -> Vec<([i64; 2], Number<'c>)> {
        let mut sums = Vec::new();
        for (down, fragments) in (0..).zip(&self.sums) {
            for (across, fragment) in (0..).zip(fragments) {
                sums.extend((0..).zip(fragment).map(|(at, &sum)| {
                    let rows = [16 * down + at / 2 * 8, 8 * across + at % 2];
                    (
                        [0, 1].map(|side| self.storage[side].outer_of(rows[side])),
                        sum.into(),
                    )
                }));
            }
        }
        sums
    }
}
