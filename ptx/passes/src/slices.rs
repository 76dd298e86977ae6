//! Lets the driver run a grid as several launches, or *slices*. That is needed if the grid is too large for
//! the device, or if local memory must live in a buffer with room for only some of the blocks.
//!
//! The buffer holds frames larger than the target allows, and the stack of the `calls` pass. It interleaves
//! a block's threads word by word, as a GPU's own stack does, so that accesses coalesce.

use crate::inline::deepest_frames;
use crate::{Abilities, access_local_words, rewrite, simplify, split_generic_accesses};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{Builder, Expr, Kernel, Layout, Op, Sign, Slot, Space, Table, Type};

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    kernel.info.local_bytes = deepest_frames(kernel);
    let needs_buffer = kernel.functions.len() == 1
        && (kernel.stack.is_some() || kernel.info.local_bytes > abilities.max_frame_bytes);
    kernel.info.in_slices |= needs_buffer;
    if !kernel.info.in_slices {
        return Ok(());
    }
    for function in kernel.functions.values_mut() {
        let wanted = |op| matches!(op, Op::BlockId(_) | Op::GridSize(_));
        rewrite(function, wanted, |old, _| {
            let b = old.builder;
            Some(match old.op() {
                Op::BlockId(axis) => {
                    b.op(old.op(), Type::I32, &[]) + unpack(b, Hidden::FirstBlock, axis)
                }
                Op::GridSize(axis) => unpack(b, Hidden::WholeGrid, axis),
                _ => return None,
            })
        });
    }
    if needs_buffer {
        move_frame_to_buffer(kernel);
    }
    Ok(())
}

pub fn unpack(b: &Builder, argument: Hidden, axis: u8) -> Expr<'_> {
    let (at, width) = Hidden::AXIS_FIELDS[usize::from(axis)];
    b.hidden(argument).field(at, width, Sign::Unsigned).low()
}

fn move_frame_to_buffer(kernel: &mut Kernel) {
    let shows_local_addresses = kernel.main().contains(|op| op == Op::Window(Space::Local));
    if shows_local_addresses {
        split_generic_accesses(kernel);
    }
    let function = &mut kernel.functions[Kernel::MAIN];
    access_local_words(function);
    // The stack comes last, so that the driver can lengthen it.
    let (mut frame, mut offsets) = (
        Layout::default(),
        Table::from(vec![0; function.slots.len()]),
    );
    let fixed = function.slots.keys().filter(|&it| Some(it) != kernel.stack);
    for slot in fixed.chain(kernel.stack).collect::<Vec<Slot>>() {
        offsets[slot] = frame.append(function.slots[slot]);
    }
    let is_local = |op: Op| op.access().is_some_and(|it| it.space == Space::Local);
    let wanted = |op| is_local(op) || matches!(op, Op::SlotAddress(_));
    rewrite(function, wanted, |old, args| {
        let (b, mut op, mut args) = (old.builder, old.op(), args.to_vec());
        if let Op::SlotAddress(slot) = op {
            return Some(b.i32(offsets[slot]));
        }
        let access = op.access_mut()?;
        (access.space, access.align) = (Space::Global, 4);
        let threads = (b.block_threads() + 31) & !31;
        let block = b.linear_block().to(Type::I64) * b.hidden(Hidden::FrameBytes);
        let own = b.hidden(Hidden::Frames) + block * threads.to(Type::I64);
        let own = own + (b.linear_thread() << 2).to(Type::I64);
        args[0] = own + (args[0] * threads).to(Type::I64);
        Some(b.op(op, old.ty(), &args))
    });
    (function.slots, function.first_scratch) = (Table::default(), None);
    simplify(function);
    kernel.info.local_bytes = frame.size;
}
