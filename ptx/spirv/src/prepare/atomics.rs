//! Atomic operations that Vulkan or the device lacks become loops around a compare-and-swap.

use crate::Device;
use ptx_abi::vulkan::Estimates;
use ptx_ir::{Combine, Function, Op, Type};
use ptx_passes::{atomic_loop, rewrite, split_wide_counters};

pub fn run(function: &mut Function, device: Device<'_>) {
    // AMD's GPUs have the instruction.
    if device.0.estimates != Estimates::Close {
        split_wide_counters(function);
    }
    rewrite(
        function,
        |op| matches!(op, Op::Atomic(..)),
        |old, args| {
            let (ty, Op::Atomic(combine, access)) = (old.ty(), old.op()) else {
                return None;
            };
            let is_native = match (combine, ty) {
                (Combine::Increment | Combine::Decrement, _) => false,
                (_, Type::F32) => device.atomics(access.space).float32_add,
                (_, Type::F64) => {
                    device.atomics(access.space).float64_add
                        && device.0.float64
                        && !device.emulates_subnormals(ty)
                }
                _ => true,
            };
            (!is_native).then(|| atomic_loop(combine, access, args[0], args[1]))
        },
    );
}
