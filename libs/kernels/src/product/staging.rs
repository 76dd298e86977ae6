//! A tile's sums pass through shared memory, so that one short loop finishes them in the result's own order.

use super::slab::CHUNK;
use super::tile::{Schedule, Tile};
use super::tiled::Multiplier;
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::Element;

/// Sums that are neighbours in a column.
pub struct Run<'c> {
    /// The first one's row and column, which are within the result even if the run is not wanted.
    pub at: [Value<'c>; 2],
    pub sums: Vec<Number<'c>>,
    /// `None` if it always is.
    pub is_wanted: Option<Value<'c>>,
}

impl Run<'_> {
    pub fn if_wanted(&self, body: impl FnOnce()) {
        match self.is_wanted {
            Some(is_wanted) => is_wanted.code.when(is_wanted, body),
            None => body(),
        }
    }
}

/// Where sums go.
pub trait Destination<'c> {
    /// How many runs a thread finishes together. A large tile has too few warps to hide the wait for each.
    const AT_ONCE: i64;

    fn size(&self) -> [Value<'c>; 2];
    /// Whether runs of this length may be put at rows that are multiples of it, unless they never may.
    fn takes_runs(&self, run: i64) -> Option<Value<'c>>;
    /// Finishes sums or, if they are only one split's, leaves them for later.
    fn put_runs(&self, runs: &[Run<'c>]);
}

/// A block's shared memory, which first holds slabs and then some columns of sums at a time.
pub struct Staging<'c> {
    /// Of A's slab and of B's, in the first buffer.
    pub starts: [Address<'c>; 2],
    element: Element,
    size: [i64; 2],
    threads: i64,
    is_brief: bool,
    /// Whether each thread has many sums.
    is_large: bool,
    columns: i64,
    /// The bytes from one column to the next.
    pitch: i64,
}

impl<'c> Staging<'c> {
    /// For sums of this type.
    pub fn new(
        code: &'c Builder,
        tile: &Tile,
        engine: &dyn Multiplier<'c>,
        element: Element,
    ) -> Self {
        let (size, room) = (tile.size(), engine.buffer_bytes() * tile.buffers());
        let pitch = size[0] * element.bytes() + CHUNK;
        let columns = (1 << (room / pitch).max(16).ilog2()).min(size[1]);
        let shared = code.shared(room.max(columns * pitch));
        Self {
            starts: [shared, shared + engine.storage(0).bytes()],
            element,
            size,
            threads: tile.threads(),
            is_brief: tile.schedule == Schedule::Brief,
            is_large: tile.of_warp[0] * tile.of_warp[1] >= 1024,
            columns,
            pitch,
        }
    }

    pub fn finish<D: Destination<'c>>(
        &self,
        engine: &dyn Multiplier<'c>,
        corner: [Value<'c>; 2],
        output: &D,
    ) {
        let (code, element, shared) = (corner[0].code, self.element, self.starts[0]);
        let present = [0, 1].map(|axis| (output.size()[axis] - corner[axis]).min(self.size[axis]));
        let present = present.map(|count| count.to(Kind::S32));
        let [row, column] = engine.first();
        let (own_pass, column) = column.split(self.columns);
        let (own, mut sums) = (
            shared + row * element.bytes() + column * self.pitch,
            engine.sums(),
        );
        let run = CHUNK / element.bytes();
        sums.sort_by_key(|&([row, column], _)| [column, row]);
        let has_runs = output.takes_runs(run).filter(|_| run > 1 && !self.is_brief);
        let has_runs = has_runs.map(|it| it & (present[0] & (run - 1)).equals(0));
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
                let (at_once, spacing) = (
                    if self.is_large { D::AT_ONCE } else { 1 },
                    self.threads / of_column,
                );
                code.count(
                    code.thread(0),
                    columns * of_column,
                    self.threads * at_once,
                    |number| {
                        let (column, row) = number.split(of_column);
                        let row = row * run;
                        let further = |at: i64| {
                            let own = (at > 0).then(|| column + at * spacing);
                            let column = own.map_or(column, |it| it.min(columns - 1));
                            let staged = shared + row * element.bytes() + column * self.pitch;
                            Run {
                                at: [corner[0] + row, corner[1] + (first + column)],
                                sums: Number::load_run(staged, element, run),
                                is_wanted: own.map(|it| it.below(columns)),
                            }
                        };
                        code.when(row.below(present[0]), || {
                            output.put_runs(&Vec::from_iter((0..at_once).map(further)))
                        });
                    },
                );
            };
            match has_runs {
                Some(has_runs) => code.either(has_runs, || put_all(run), || put_all(1)),
                None => put_all(1),
            }
        });
    }
}
