//! Atomic operations that Vulkan or the device lacks become loops around a compare-and-swap.

use crate::Device;
use ptx_abi::vulkan::Estimates;
use ptx_ir::{Access, Combine, Function, Inst, Op, Order, Space, Type, Value};
use ptx_passes::{atomic_loop, rewrite};

/// NVIDIA's GPUs do a 64-bit atomic sum in shared memory as such a loop, and many others lack it. If no
/// thread can see a sum in progress, as in a histogram, its halves can be added one after the other.
fn split_wide_counters(function: &mut Function) {
    let is_wide = |inst: &Inst| {
        let ty = inst.args.get(1).map_or(inst.ty, |&it| function[it].ty);
        let is_ordered = |it: Access| it.space == Space::Shared && it.order != Order::Plain;
        inst.op.access().is_some_and(is_ordered) && ty.bytes() > 4
    };
    let wide = Vec::from_iter(function.insts().filter(|(_, inst)| is_wide(inst)));
    if wide.is_empty() {
        return;
    }
    let uses = function.use_counts();
    let only_counts = |&(value, inst): &(Value, &Inst)| {
        let is_sum = matches!(inst.op, Op::Atomic(Combine::Add, it) if it.order == Order::Relaxed);
        is_sum && inst.ty == Type::I64 && uses[value] == 0
    };
    if !wide.iter().all(only_counts) {
        return;
    }
    let is_shared_sum =
        |op| matches!(op, Op::Atomic(Combine::Add, it) if it.space == Space::Shared);
    rewrite(function, is_shared_sum, |old, args| {
        let (b, mut op, &[address, term]) = (old.builder, old.op(), args) else {
            return None;
        };
        op.access_mut().filter(|_| old.ty() == Type::I64)?.align = 4;
        let before = b.op(op, Type::I32, &[address, term.low()]);
        let high = term.high() + (before + term.low()).below(before).to(Type::I32);
        b.when(high.differs(0), || {
            b.op(op, Type::I32, &[address + 4, high])
        });
        Some(b.undefined(Type::I64))
    });
}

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
