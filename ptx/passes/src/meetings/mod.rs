//! Convergence analysis: which values are uniform across a warp, wavefront or thread block, and which basic
//! blocks its threads are sure to run together.
//!
//! It takes a reducible function with no variables. Scheduling, the matrix passes and the emitters with
//! strict barriers all use it.

mod bits;
mod races;
mod tables;

pub use bits::low_zeros;
pub use races::Roots;
pub use tables::ThreadTables;

use crate::rewrite::reachable;
use ptx_ir::analysis::{Cfg, Dominators, Loops, Uniformity, parted_blocks};
use ptx_ir::{Block, Function, Kernel, Op, Order, Table, Value};

/// The most threads of a block.
const BLOCK_LANES: u32 = 1024;
/// The widest hardware wavefront. A wider "wave" stands for a whole thread block.
const WIDEST_WAVE: u32 = 64;

/// What is known of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub block: Option<[u32; 3]>,
    pub max_blocks: u32,
}

impl Shape {
    pub fn of(kernel: &Kernel) -> Self {
        Self {
            block: kernel.block,
            max_blocks: kernel.max_blocks,
        }
    }
}

/// A run of consecutive threads of a block.
#[derive(Clone, Copy)]
pub struct Group {
    lanes: u32,
    /// Whether one hardware instruction serves them all, so that they read memory at one instant.
    is_simultaneous: bool,
}

impl Group {
    pub const BLOCK: Self = Self::wave(BLOCK_LANES);

    pub const fn wave(lanes: u32) -> Self {
        Self {
            lanes,
            is_simultaneous: lanes <= WIDEST_WAVE,
        }
    }

    /// One warp of this group.
    pub fn warp(self) -> Self {
        Self { lanes: 32, ..self }
    }

    pub fn lanes(self) -> u32 {
        self.lanes
    }
}

/// A function's control-flow graph, dominator tree and loops.
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    /// It empties the blocks that nothing reaches.
    pub fn new(function: &mut Function) -> Self {
        let cfg = reachable(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Self {
            cfg,
            dominators,
            loops,
        }
    }

    /// The sources of a loop's back edges.
    pub fn latches(&self, header: Block) -> impl Iterator<Item = Block> {
        let sources = self.cfg.predecessors(header).iter().copied();
        sources.filter(move |&from| self.loops.contains(header, from))
    }
}

pub struct Meetings {
    pub uniformity: Uniformity,
    /// For each basic block, whether it may run under divergence, with only part of the group active.
    pub parted: Table<Block, bool>,
}

impl Meetings {
    /// An early return counts as divergence only if the function has a single exit block: see `join_ends`.
    pub fn new(function: &Function, flow: &Flow, shape: Shape, group: Group) -> Self {
        let tables = ThreadTables::new(function, flow, shape);
        let zeros = bits::low_zeros(function, flow, shape);
        let racing = (!group.is_simultaneous).then(|| races::racing_loads(function, flow));
        let differs = |value: Value| match function[value].op {
            Op::Load(access) if let Some(racing) = &racing => {
                access.order != Order::Plain || racing.contains(&value)
            }
            Op::Clock | Op::Time => !group.is_simultaneous,
            Op::Ballot | Op::Shuffle | Op::Collective(_) => group.lanes > 32,
            Op::THREAD_INDEX => true,
            _ => false,
        };
        let known = |value| match differs(value) {
            true => Some(Uniformity::ALL_BITS),
            false => tables.varying_bits(value, group.lanes),
        };
        let uniformity = Uniformity::new(function, &flow.loops, known, |value| zeros[value]);
        let parted = parted_blocks(function, &flow.loops, uniformity.divergent_branches());
        Self { uniformity, parted }
    }

    /// Whether any instruction of this kind may run under divergence.
    pub fn is_ever_parted(&self, function: &Function, wanted: impl Fn(Op) -> bool) -> bool {
        let mut blocks = function.blocks.iter().filter(|&(it, _)| self.parted[it]);
        blocks.any(|(_, data)| data.insts.iter().any(|&value| wanted(function[value].op)))
    }
}
