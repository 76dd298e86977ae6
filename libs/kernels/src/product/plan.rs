//! Picks the kernel for a product, and how far to split its sums among blocks.

use super::Product;
use super::tile::{Engine, Tile};
use super::vector;
use crate::builder::Factors;
use crate::element::Real;
use crate::parts;

/// What a product's plan takes from the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    pub multiprocessors: i64,
    /// How much shared memory of a block is fast. It is at least 32 KiB.
    pub shared_bytes: i64,
    /// Whether a thread has about 256.
    pub has_many_registers: bool,
    /// Whether matrix units multiply each kind of [`Factors`].
    pub matrix_units: [bool; 4],
    /// Whether `ldmatrix` feeds them better than plain loads do.
    pub loads_fragments: bool,
    /// Whether several lanes hold each element of their factors, which takes more registers.
    pub repeats_fragments: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Tiled(Tile),
    /// For a D of one column. Of a block's threads, so many share each sum.
    Vector {
        threads: i64,
        sharers: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub method: Method,
    /// Into how many parts each sum is cut, at most. A second kernel adds them up.
    pub splits: i64,
}

/// Estimates, in cycles: of a load from memory, of a block's start and end, and of one more launch.
const LATENCY: f64 = 700.0;
const BLOCK_COST: f64 = 3000.0;
const LAUNCH_COST: f64 = 6000.0;
/// A multiprocessor's share of the memory's bandwidth, in bytes a cycle.
const BANDWIDTH: f64 = 14.0;
const MOST_PARTIAL_BYTES: i64 = 32 << 20;

impl Product {
    fn factors_of_units(&self, device: &Abilities) -> Option<Factors> {
        let element = self.a.element;
        let factors = match (element.real, self.summing()) {
            _ if element.complex || element != self.b.element => return None,
            (Real::F16, Real::F32) => Factors::F16,
            (Real::Bf16, Real::F32) => Factors::Bf16,
            (Real::F32, Real::F32) if self.allows_tf32 => Factors::Tf32,
            (Real::I8, Real::I32) => Factors::Bytes,
            _ => return None,
        };
        device.matrix_units[factors as usize].then_some(factors)
    }

    /// The tiles that serve these types on the device, whatever the sizes.
    pub fn tiles(&self, device: &Abilities) -> Vec<Tile> {
        let engine = match self.factors_of_units(device) {
            Some(factors) => Engine::Units {
                factors,
                loads_fragments: device.loads_fragments,
            },
            None => Engine::Lanes,
        };
        Tile::family(engine, self.sum_element(), device)
    }

    /// The product to run, which is this one or its transpose, and how.
    pub fn plan(&self, device: &Abilities) -> (Self, Plan) {
        let [rows, columns] = self.d.size;
        if rows == 1 || columns == 1 {
            let product = if columns > 1 {
                self.transposed()
            } else {
                *self
            };
            return (product, vector::plan(&product, device));
        }
        let (is_transposed, plan) = self.plan_tiles(device);
        (
            if is_transposed {
                self.transposed()
            } else {
                *self
            },
            plan,
        )
    }

    /// The best plan with a tile, and whether it is for the transpose.
    pub(crate) fn plan_tiles(&self, device: &Abilities) -> (bool, Plan) {
        let (tiles, both) = (self.tiles(device), [*self, self.transposed()]);
        let choices = (0..2).flat_map(|side| tiles.iter().map(move |&tile| (side, tile)));
        let timed = choices.map(|(side, tile)| (side, both[side].best_with(tile, device)));
        let best = timed.min_by(|one, other| one.1.0.total_cmp(&other.1.0));
        let (side, (_, plan)) = best.expect("each family has tiles");
        (side == 1, plan)
    }

    pub(super) fn most_splits(&self) -> i64 {
        (MOST_PARTIAL_BYTES / self.partial_bytes(1)).max(1)
    }

    /// The best plan with this tile, and an estimate of its cycles.
    fn best_with(&self, tile: Tile, device: &Abilities) -> (f64, Plan) {
        let ([rows, columns], size) = (self.d.size, tile.size());
        let tiles = (parts(rows, size[0]).saturating_mul(parts(columns, size[1])))
            .saturating_mul(self.batches);
        let (units, area) = (device.multiprocessors, (size[0] * size[1]) as f64);
        let slab = tile.depth(self.a.element);
        let slabs = parts(self.a.size[1], slab);
        let read_bytes = ((size[0] + size[1]) * slab * self.a.element.bytes()) as f64;
        // Most tiles find their factors in the cache, which is about twice as fast as memory.
        let of_slab = (area * slab as f64 / tile.rate as f64).max(read_bytes / (2.0 * BANDWIDTH));
        let scattering = if self.d.steps[0] == 1 { 1.0 } else { 6.0 };
        let of_end = scattering * area * self.d.element.bytes() as f64 / BANDWIDTH;
        let cycles = |splits: i64| {
            let queued = parts(tiles.saturating_mul(splits), units);
            let slabs = parts(slabs, splits) as f64;
            let busy = queued as f64 * (slabs * of_slab + of_end);
            let waiting = parts(queued, tile.resident) as f64 * (slabs * LATENCY + BLOCK_COST);
            let moved = 2.0 * self.partial_bytes(splits) as f64 / (2.0 * BANDWIDTH * units as f64);
            let combining = LAUNCH_COST + moved + splits as f64 * LATENCY / 16.0;
            (busy * busy + waiting * waiting).sqrt() + if splits > 1 { combining } else { 0.0 }
        };
        // Each count of splits that is tried fills the device with one more round of blocks.
        let most = self.most_splits().min(slabs / 4).max(1);
        let (mut best, mut last) = ((cycles(1), 1), 1);
        for rounds in (1..=2 * tile.resident).take_while(|_| most > 1) {
            let splits = (rounds * units / tiles).clamp(1, most);
            if splits > std::mem::replace(&mut last, splits) {
                best = std::cmp::min_by(best, (cycles(splits), splits), |one, other| {
                    one.0.total_cmp(&other.0)
                });
            }
        }
        let (cycles, splits) = best;
        let method = Method::Tiled(tile);
        (cycles, Plan { method, splits })
    }
}
