//! Chooses a *gang*: how many CUDA threads run together as SIMD lanes, and which threads of a block.

use crate::isa::Isa;
use crate::prepare::is_suspension;
use crate::shape::{Shape, Shapes};
use ptx_abi::checks::Tools;
use ptx_abi::cpu::Schedule;
use ptx_ir::{Kernel, Op};

mod cost;

pub const WARP: u32 = 32;

/// Past this many vector instructions, compile time matters more than the last bit of speed.
const LARGE: usize = 8_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// A gang lies along this axis. The last one of each row may have idle lanes.
    Rows(u8),
    /// Gangs take the threads in order, across the ends of rows, as warps do.
    Linear,
}

#[derive(Clone, Copy, Debug)]
pub struct Gang {
    pub lanes: u32,
    pub packing: Packing,
    pub block: Option<[u32; 3]>,
    /// Prefer short code to unrolled code.
    pub compact: bool,
    pub schedule: Schedule,
}

impl Gang {
    pub fn choose(kernel: &Kernel, isa: Isa, checks: Tools) -> Self {
        let functions = || kernel.functions.values();
        let size: usize = functions()
            .flat_map(|function| function.insts())
            .map(|(_, inst)| size_of_code(inst.op))
            .sum();
        let schedule = match kernel.main().contains(is_suspension) {
            true => Schedule::Turns,
            false => Schedule::OneByOne,
        };
        let mut gang = if kernel.is_scalar {
            Self::at_most(1, kernel.block, isa)
        } else if functions().any(|function| function.contains(Op::needs_warp)) {
            let needs_all_lanes = |op: Op| op.needs_warp() && !matches!(op, Op::Check(_));
            let may_split =
                checks.checks_only_bounds() && !functions().any(|it| it.contains(needs_all_lanes));
            Self::warp(kernel.block, may_split)
        } else if kernel.draft {
            Self::at_most(isa.lanes(), kernel.block, isa)
        } else {
            let narrow = Self::at_most(isa.lanes(), kernel.block, isa);
            let shapes = Shapes::new(kernel.main(), &narrow);
            let mut lanes = cost::best_lanes(kernel.main(), &shapes, isa);
            while lanes > isa.lanes() && size * (lanes / isa.lanes()) as usize > LARGE {
                lanes /= 2;
            }
            Self::at_most(lanes, kernel.block, isa)
        };
        gang.schedule = schedule;
        gang.compact = kernel.draft || size * gang.lanes.div_ceil(isa.lanes()) as usize > LARGE;
        gang
    }

    /// With `may_split`, a warp that spans rows becomes a gang for each, whose accesses are seldom scattered.
    fn warp(block: Option<[u32; 3]>, may_split: bool) -> Self {
        let (lanes, packing) = match block.map(first_axis) {
            Some((axis, row, rows)) if rows == 1 || row % WARP == 0 => (WARP, Packing::Rows(axis)),
            Some((axis, row @ (8 | 16), _)) if may_split => (row, Packing::Rows(axis)),
            _ => (WARP, Packing::Linear),
        };
        Self {
            lanes,
            packing,
            block,
            compact: false,
            schedule: Schedule::OneByOne,
        }
    }

    /// The widest gang that leaves few lanes idle.
    fn at_most(lanes: u32, block: Option<[u32; 3]>, isa: Isa) -> Self {
        let gang = |lanes, packing| Self {
            lanes,
            packing,
            block,
            compact: false,
            schedule: Schedule::OneByOne,
        };
        let Some((axis, row, rows)) = block.map(first_axis) else {
            return gang(lanes.min(16), Packing::Rows(0));
        };
        let widths = || std::iter::successors(Some(lanes), |&wide| (wide > 4).then_some(wide / 2));
        let fills = |threads: u32, lanes: u32| threads.next_multiple_of(lanes) * 3 <= threads * 4;
        match widths().find(|&lanes| fills(row, lanes)) {
            Some(lanes) if lanes >= isa.lanes().min(8) || rows == 1 => {
                gang(lanes, Packing::Rows(axis))
            }
            _ => match widths().find(|&lanes| fills(row * rows, lanes)) {
                Some(lanes) if lanes > 1 => gang(lanes, Packing::Linear),
                _ => gang(1, Packing::Rows(axis)),
            },
        }
    }

    /// Whether every lane of every gang has a thread.
    pub fn is_full(&self) -> bool {
        self.lanes == 1
            || self.block.is_some_and(|block| match self.packing {
                Packing::Rows(axis) => block[usize::from(axis)] % self.lanes == 0,
                Packing::Linear => block.iter().product::<u32>() % self.lanes == 0,
            })
    }

    pub fn thread_id(&self, axis: u8) -> Shape {
        let extent = self.block.map(|block| block[usize::from(axis)]);
        match self.packing {
            _ if extent == Some(1) => Shape::constant(0),
            Packing::Rows(along) if along == axis => Shape::Spaced {
                stride: 1,
                zeros: match extent {
                    Some(extent) if extent <= self.lanes => 32,
                    _ => self.lanes.trailing_zeros(),
                },
            },
            Packing::Rows(_) => Shape::UNIFORM,
            Packing::Linear if extent.is_some() && axis < 2 => Shape::Varying,
            Packing::Linear => Shape::Likely((axis == 0).into()),
        }
    }
}

/// The first axis that is longer than 1, its length, and how many such rows the block has.
fn first_axis(block: [u32; 3]) -> (u8, u32, u32) {
    let axis = block.iter().position(|&extent| extent > 1).unwrap_or(0);
    let threads: u32 = block.iter().product();
    (axis as u8, block[axis], threads / block[axis])
}

/// The relative code size. A memory access is emitted with fast paths and a fallback, unless it is pure.
fn size_of_code(op: Op) -> usize {
    if op.access().is_some() && !op.is_pure() {
        8
    } else {
        1
    }
}
