//! What follows from a device's features.

use ptx_abi::vulkan::{Atomics, Estimates, Fma, VulkanTarget, Warps};
use ptx_ir::{Approximation, Arithmetic, Inst, Op, Space, Type};

/// The most threads of a block.
const BLOCK_LANES: u32 = 1024;

/// Where the device's own estimates are loose, their portable form comes only after the emulation of subnormal
/// numbers. It doesn't need that, and would be several times as long with it.
pub fn is_expanded_late(op: Op) -> bool {
    matches!(
        op,
        Op::Approximate(Approximation::Exp2 | Approximation::Log2)
    )
}

#[derive(Clone, Copy)]
pub struct Device<'a>(pub &'a VulkanTarget);

impl Device<'_> {
    /// How many lanes run in lockstep: a subgroup, if the hardware has both warps and CUDA's barrier
    /// semantics, or else the whole thread block.
    pub fn wave_lanes(self) -> u32 {
        match self.0.warps {
            Warps::Subgroups(lanes) if self.0.barriers_count_subgroups => lanes,
            _ => BLOCK_LANES,
        }
    }

    /// The workgroup memory for a block whose shared memory overflows. Lavapipe's is no faster than a
    /// buffer, and NVIDIA's is the cache that serves the buffer too. Tests of addresses only cost time there.
    pub fn fast_shared_bytes(self) -> u32 {
        match self.is_block_in_step() {
            _ if self.0.is_lavapipe || self.0.estimates == Estimates::Nvidia => 0,
            true => (self.0.shared_bytes).saturating_sub(crate::prepare::exchange::MOST_BYTES),
            false => self.0.shared_bytes,
        }
    }

    pub(crate) fn is_block_in_step(self) -> bool {
        self.wave_lanes() == BLOCK_LANES
    }

    /// Whether the emitter takes an operation that has a portable expansion.
    pub fn is_native(self, inst: &Inst) -> bool {
        match inst.op {
            op if is_expanded_late(op) => true,
            Op::Approximate(_) => inst.ty == Type::F32 && self.0.estimates != Estimates::Loose,
            // Elsewhere nothing says that the product of halves is rounded only once.
            Op::Half(Arithmetic::Fma) if self.0.estimates != Estimates::Nvidia => false,
            Op::Half(_) => self.keeps_subnormals(16),
            Op::Float(Arithmetic::Add | Arithmetic::Sub, _) => {
                inst.ty == Type::F32 && self.flushes_singles()
            }
            Op::DotBytes(..) | Op::Saturate => true,
            _ => false,
        }
    }

    pub(crate) fn keeps_subnormals(self, bits: u32) -> bool {
        self.0.keeps_subnormals[bits.ilog2() as usize - 4]
    }

    /// Whether subnormal `F32` numbers may be lost.
    fn flushes_singles(self) -> bool {
        !self.keeps_subnormals(32) && !self.0.emulates_subnormal_singles
    }

    /// Whether the device would flush subnormal numbers of this type, and must not.
    pub(crate) fn emulates_subnormals(self, ty: Type) -> bool {
        let is_wanted = match ty {
            // NVIDIA's driver keeps them, though it doesn't say so.
            Type::F64 => self.0.float64 && self.0.estimates != Estimates::Nvidia,
            _ => self.0.emulates_subnormal_singles,
        };
        is_wanted && !self.keeps_subnormals(ty.bits())
    }

    pub(crate) fn atomics(self, space: Space) -> Atomics {
        match space {
            // Shared memory may lie in a buffer, so both must support the operation.
            Space::Shared => {
                let (shared, global) = (self.0.shared_atomics, self.0.global_atomics);
                Atomics {
                    int64: shared.int64 && global.int64,
                    float32_add: shared.float32_add && global.float32_add,
                    float64_add: shared.float64_add && global.float64_add,
                }
            }
            _ => self.0.global_atomics,
        }
    }

    pub(crate) fn fma(self, ty: Type) -> Fma {
        self.0.fma[usize::from(ty == Type::F64)]
    }
}
