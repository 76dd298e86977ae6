//! Atomic operations that Vulkan or the device lacks become loops around a compare-and-swap.

use crate::Device;
use ptx_ir::{Access, Combine, Function, Op, Order, Type};
use ptx_passes::rewrite;

pub fn run(function: &mut Function, device: Device<'_>) {
    rewrite(
        function,
        |op| matches!(op, Op::Atomic(..)),
        |old, args| {
            let (b, ty, Op::Atomic(combine, access)) = (old.builder, old.ty(), old.op()) else {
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
            if is_native {
                return None;
            }
            let (address, operand, bits) = (args[0], args[1], Type::int(ty.bits()));
            let relaxed = Access {
                order: Order::Relaxed,
                ..access
            };
            let seen = b.variable(address.convert(Op::Load(relaxed), bits));
            b.repeat(|| {
                let expected = b.get(seen);
                let new = match combine {
                    Combine::Increment => expected.below(operand).select(expected + 1, 0),
                    Combine::Decrement => {
                        (expected - 1).unless(expected.equals(0) | expected.above(operand), operand)
                    }
                    _ => (expected.cast(ty) + operand).bits(),
                };
                let found = b.op(Op::CompareSwap(access), bits, &[address, expected, new]);
                b.set(seen, found);
                found.differs(expected)
            });
            Some(b.get(seen).cast(ty))
        },
    );
}
