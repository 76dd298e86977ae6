//! Thread and block indices, warp operations, barriers and clocks.

use crate::function::Emitter;
use crate::memory::{scope, semantics};
use ptx_abi::level_zero::{AXIS_BITS, SHAPE_PARAMETER, TICK_PARAMETER, TICK_SHIFT};
use ptx_ir::{Kernel, Op, Order, Scope, Value};
use ptx_llvm::{Ty, Val};

/// SPIR-V's number for the scope.
const SUBGROUP: u32 = 3;

/// With the narrowest sub-groups and the most registers, a work-group has room for no more threads.
const FITS_ANY_WIDTH: u32 = 256;

fn sees_warps(kernel: &Kernel) -> bool {
    kernel.main().contains(|op| {
        op.is_convergent() && op != Op::Barrier
            || op == Op::LaneId
            || matches!(op, Op::Load(access) | Op::Store(access) if access.order != Order::Plain)
    })
}

/// Whether sub-groups must have 32 lanes. Otherwise the device's compiler chooses, as it does for OpenCL C.
/// Narrower ones leave each lane more registers, and short rows fill them.
pub fn needs_whole_warps(kernel: &Kernel) -> bool {
    let is_small = |block: [u32; 3]| block.iter().product::<u32>() <= FITS_ANY_WIDTH;
    sees_warps(kernel) || !kernel.block.is_some_and(is_small)
}

/// Whether to launch the block as one row. A device may form sub-groups as it likes in a work-group
/// of several rows, and may leave one half empty at the end of each.
pub fn is_flat(kernel: &Kernel) -> bool {
    // Rows are worth keeping where they index tiles of shared memory.
    let has_short_rows = kernel.block.is_some_and(|[width, ..]| width % 32 != 0);
    sees_warps(kernel) || has_short_rows && kernel.info.static_shared_bytes == 0
}

impl Emitter<'_> {
    pub fn threads(&mut self, value: Value, args: &[Val]) -> Option<Val> {
        let subgroup = Val::i32(SUBGROUP);
        Some(match self.function[value].op {
            Op::ThreadId(axis) if self.is_group_axis(axis) => {
                let wide = self.wide_position("LocalInvocationId", axis);
                self.wide_ids.insert(value, wide.clone());
                self.w.cast("trunc", &wide, Ty::I32)
            }
            Op::ThreadId(axis) => self.unflatten(axis),
            Op::BlockId(axis) => self.position("WorkgroupId", axis),
            Op::GridSize(axis) => self.position("NumWorkgroups", axis),
            Op::BlockSize(axis) => self.block_size(axis),
            Op::LaneId => {
                let thread = self.position("LocalInvocationId", 0);
                self.w.binary("and", &thread, &Val::i32(31))
            }
            Op::Ballot => {
                let args = [subgroup, args[0].clone()];
                let words = self.builtin(
                    "__spirv_GroupNonUniformBallot",
                    Ty::I32.with_lanes(4),
                    &args,
                );
                self.w.extract(&words, &Val::i32(0))
            }
            Op::Shuffle => {
                let args = [subgroup, args[0].clone(), args[1].clone()];
                self.builtin("__spirv_GroupNonUniformShuffle", Ty::I32, &args)
            }
            Op::WarpFence => self.barrier(subgroup),
            Op::Barrier => self.barrier(scope(Scope::Block)),
            // The round that follows lets the others run.
            Op::Yield => Val::undefined(Ty::VOID),
            // Intel's compiler has no scheduling barrier.
            Op::HoldLoads => Val::undefined(Ty::VOID),
            Op::Clock => self.ticks(),
            Op::Time => self.nanoseconds(),
            _ => return None,
        })
    }

    /// Whether the block's axis is the work-group's.
    fn is_group_axis(&self, axis: u8) -> bool {
        !self.launch.flat || axis == 0 && matches!(self.kernel.block, Some([_, 1, 1]))
    }

    fn wide_position(&mut self, name: &str, axis: u8) -> Val {
        self.builtin(
            &format!("__spirv_BuiltIn{name}"),
            Ty::I64,
            &[Val::i32(axis.into())],
        )
    }

    fn position(&mut self, name: &str, axis: u8) -> Val {
        let wide = self.wide_position(name, axis);
        self.w.cast("trunc", &wide, Ty::I32)
    }

    fn block_size(&mut self, axis: u8) -> Val {
        if let Some(block) = self.kernel.block {
            return Val::i32(block[usize::from(axis)]);
        }
        let shape = &self.parameters[SHAPE_PARAMETER as usize];
        let shifted = self
            .w
            .binary("lshr", shape, &Val::i32(AXIS_BITS * u32::from(axis)));
        self.w
            .binary("and", &shifted, &Val::i32((1 << AXIS_BITS) - 1))
    }

    fn unflatten(&mut self, axis: u8) -> Val {
        let mut index = self.position("LocalInvocationId", 0);
        for lower in 0..axis {
            let size = self.block_size(lower);
            index = self.w.binary("udiv", &index, &size);
        }
        let higher = |block: [u32; 3]| block[usize::from(axis) + 1..].iter().product::<u32>();
        if self
            .kernel
            .block
            .map_or(axis == 2, |block| higher(block) == 1)
        {
            return index;
        }
        let size = self.block_size(axis);
        self.w.binary("urem", &index, &size)
    }

    fn barrier(&mut self, among: Val) -> Val {
        let args = [among.clone(), among, semantics(Order::AcquireRelease)];
        self.builtin("__spirv_ControlBarrier", Ty::VOID, &args)
    }

    /// Intel's own function, since its older compilers do not know SPIR-V's instruction for this.
    fn ticks(&mut self) -> Val {
        self.builtin("intel_get_cycle_counter", Ty::I64, &[])
    }

    fn nanoseconds(&mut self) -> Val {
        let (ticks, shift) = (self.ticks(), Val::i64(TICK_SHIFT.into()));
        let tick = self
            .w
            .cast("zext", &self.parameters[TICK_PARAMETER as usize], Ty::I64);
        // In two parts, so that neither product overflows.
        let high = self.w.binary("lshr", &ticks, &shift);
        let low = self
            .w
            .binary("and", &ticks, &Val::i64((1 << TICK_SHIFT) - 1));
        let [high, low] = [high, low].map(|part| self.w.binary("mul", &part, &tick));
        let low = self.w.binary("lshr", &low, &shift);
        self.w.binary("add", &high, &low)
    }
}
