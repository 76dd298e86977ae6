//! Lays out shared memory and the hidden arguments, and fills in what a launch has to know.

use crate::{Abilities, rewrite};
use ptx_abi::{CompileError, ErrorKind, KernelInfo};
use ptx_ir::{Kernel, Layout, Op, SharedId, Space, Table, Type};
use rustc_hash::FxHashMap;

/// NVIDIA's limit for one thread.
const MAX_LOCAL_BYTES: u32 = 512 << 10;
/// Shared arrays are aligned up to this, so that adjacent accesses can be vectorised. Programs also assume
/// this alignment of dynamic shared memory, whatever they declare.
const WIDEST_ACCESS: u32 = 16;

fn lay_out_shared(kernel: &mut Kernel, scratch_is_apart: bool) -> Table<SharedId, u32> {
    let mut used = Table::from(vec![false; kernel.shared.len()]);
    for (_, inst) in kernel
        .functions
        .values()
        .flat_map(|function| function.insts())
    {
        if let Op::SharedAddress(array) = inst.op {
            used[array] = true;
        }
    }
    let [mut total, mut scratch] = [Layout::default(); 2];
    let fixed = |(id, &array): (SharedId, &Layout)| {
        let align = array
            .align
            .max(array.size.next_power_of_two().min(WIDEST_ACCESS));
        let is_apart = scratch_is_apart && kernel.scratch.contains(&id);
        let space = if is_apart { &mut scratch } else { &mut total };
        (used[id] && array.size > 0).then(|| space.append(Layout { align, ..array }))
    };
    let offsets: Vec<Option<u32>> = kernel.shared.iter().map(fixed).collect();
    let align = kernel
        .shared
        .values()
        .filter(|array| array.size == 0)
        .fold(WIDEST_ACCESS, |most, array| most.max(array.align));
    let dynamic = total.append(Layout { size: 0, align });
    kernel.info.dynamic_shared_offset = dynamic;
    kernel.scratch_bytes = scratch.size.next_multiple_of(WIDEST_ACCESS);
    offsets
        .into_iter()
        .map(|offset| offset.unwrap_or(dynamic))
        .collect()
}

/// Turns the addresses of shared arrays into numbers.
pub fn place_shared(kernel: &mut Kernel, abilities: &Abilities<'_>) {
    let offsets = lay_out_shared(kernel, abilities.places_scratch);
    crate::checks::note_shared(kernel, &offsets);
    for function in kernel.functions.values_mut() {
        let wanted = |op| matches!(op, Op::SharedAddress(_));
        rewrite(function, wanted, |old, _| match old.op() {
            Op::SharedAddress(array) => Some(old.like(offsets[array])),
            _ => None,
        });
    }
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    // Otherwise the `overflow` pass has done it.
    if kernel.info.fast_shared_bytes.is_none() {
        place_shared(kernel, abilities);
    }
    let KernelInfo {
        hidden,
        hidden_offset,
        may_wait,
        ..
    } = &mut kernel.info;
    let mut places = FxHashMap::default();
    for function in kernel.functions.values_mut() {
        *may_wait |= function.contains(|op| op == Op::Yield);
        rewrite(
            function,
            |op| matches!(op, Op::Hidden(_)),
            |old, _| match old.op() {
                Op::Hidden(argument) => {
                    let offset = *places.entry(argument).or_insert_with(|| {
                        hidden.push(argument);
                        *hidden_offset + 8 * (hidden.len() as u32 - 1)
                    });
                    Some(old.builder.load(
                        Space::Constant,
                        Type::I64,
                        old.builder.op(Op::Arguments, Type::I64, &[]) + offset,
                    ))
                }
                _ => None,
            },
        );
    }
    if kernel.info.local_bytes > MAX_LOCAL_BYTES {
        let message = format!(
            "a thread needs {} bytes of local memory, of {MAX_LOCAL_BYTES} at most",
            kernel.info.local_bytes
        );
        return Err(CompileError::new(ErrorKind::Limit, message));
    }
    Ok(())
}
