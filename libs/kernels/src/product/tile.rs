//! The shapes of the tiled kernel.

use super::Abilities;
use crate::builder::{Factors, LANES};
use crate::element::Element;

/// What multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    /// Each thread, in its own registers.
    Lanes,
    Units {
        factors: Factors,
        loads_fragments: bool,
    },
}

/// How a block overlaps its work. Under each, a slab is loaded into registers while an earlier one is multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// As the next, in the least code. It is for small matrices, and for devices that compile slowly.
    Brief,
    /// Storing a slab and multiplying it take turns.
    OneBuffer,
    /// The next slab is stored between the steps of this one.
    TwoBuffers,
    /// Its first fragments are also read before this one's last step, which takes more registers.
    Unbroken,
}

/// The part of D that a block computes. It takes A and B in *slabs*, which are slices along K. All sizes are
/// powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub engine: Engine,
    /// Down and across.
    pub warps: [i64; 2],
    /// The rows and columns of each warp.
    pub of_warp: [i64; 2],
    /// Of a slab: in elements for lanes, and in words for matrix units.
    pub depth: i64,
    pub schedule: Schedule,
    /// How many blocks should fit on a multiprocessor.
    pub resident: i64,
    /// About how many multiplications a multiprocessor then makes in a cycle.
    pub rate: i64,
}

impl Tile {
    pub fn size(&self) -> [i64; 2] {
        [0, 1].map(|axis| self.warps[axis] * self.of_warp[axis])
    }

    pub fn buffers(&self) -> i64 {
        match self.schedule {
            Schedule::Brief | Schedule::OneBuffer => 1,
            Schedule::TwoBuffers | Schedule::Unbroken => 2,
        }
    }

    pub fn threads(&self) -> i64 {
        self.warps[0] * self.warps[1] * LANES
    }

    /// How many such elements a slab has along K.
    pub fn depth(&self, factor: Element) -> i64 {
        match self.engine {
            Engine::Lanes => self.depth,
            Engine::Units { .. } => self.depth * 4 / factor.bytes(),
        }
    }

    /// From the largest tile to a thin one, and one for small matrices. Each is a kernel to compile, so
    /// there are few.
    pub(super) fn family(engine: Engine, sums: Element, device: &Abilities) -> Vec<Self> {
        use Schedule::*;
        let tile = |warps, of_warp, depth, schedule, resident, rate| Self {
            engine,
            warps,
            of_warp,
            depth,
            schedule,
            resident,
            rate,
        };
        let (has_room, bytes) = (device.shared_bytes >= 40 << 10, sums.bytes());
        let if_room = |schedule| if has_room { schedule } else { OneBuffer };
        let plain = if device.has_many_registers {
            OneBuffer
        } else {
            Brief
        };
        let mut tiles = match engine {
            Engine::Units { .. } if !device.has_many_registers => vec![
                tile([2, 4], [32, 16], 16, OneBuffer, 2, 600),
                tile([4, 1], [16, 16], 16, OneBuffer, 4, 300),
            ],
            Engine::Units { .. } if device.repeats_fragments => vec![
                tile([2, 4], [64, 32], 16, TwoBuffers, 2, 1100),
                tile([2, 2], [32, 32], 16, TwoBuffers, 4, 800),
                tile([4, 1], [16, 16], 32, OneBuffer, 4, 300),
            ],
            Engine::Units { .. } => vec![
                tile([2, 2], [64, 64], 16, Unbroken, 2, 800),
                tile([2, 2], [32, 32], 32, if_room(Unbroken), 3, 600),
                tile([4, 1], [16, 16], 32, OneBuffer, 4, 300),
            ],
            Engine::Lanes if !device.has_many_registers || sums.complex => vec![
                tile([2, 4], [32, 16], 64 / bytes, plain, 2, 240 / bytes),
                tile([4, 1], [16, 16], 64 / bytes, plain, 4, 120 / bytes),
            ],
            Engine::Lanes if bytes == 4 => vec![
                tile([2, 4], [64, 32], 8, TwoBuffers, 2, 100),
                tile([2, 2], [32, 32], 16, TwoBuffers, 4, 88),
                tile([2, 1], [32, 16], 32, OneBuffer, 4, 45),
            ],
            Engine::Lanes => vec![
                tile([2, 4], [64, 32], 8, if_room(Unbroken), 1, 50),
                tile([2, 2], [32, 32], 8, TwoBuffers, 3, 40),
                tile([2, 1], [32, 16], 16, OneBuffer, 4, 25),
            ],
        };
        // One warp alone can't use the matrix units of a GPU whose wavefronts are two.
        tiles.push(Self {
            engine: Engine::Lanes,
            ..tile([1, 1], [16, 16], 16, Brief, 16, 100 / bytes)
        });
        tiles
    }
}
