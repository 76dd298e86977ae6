//! Rewrites a kernel into one function of operations that SPIR-V has.

mod arithmetic;
mod atomics;
mod exact;
pub mod exchange;
mod recompute;
mod soft_runs;
pub mod spill;
mod subnormals;
mod table;

use crate::Device;
use crate::device::is_expanded_late;
use crate::flow::{self, PartialBarriers};
use crate::input::Input;
use exchange::Scratch;
use ptx_abi::KernelInfo;
use ptx_abi::vulkan::{Arguments, Estimates, Warps, push};
use ptx_ir::{Builder, End, EndKind, Expr, Function, Kernel, Op, Space, Table, Type, Value};
use ptx_passes::meetings::{Flow, Shape};
use ptx_passes::{rewrite, simplify};
use rustc_hash::FxHashSet;

/// What has been decided about a kernel.
pub struct Plan<'a> {
    pub device: Device<'a>,
    pub info: KernelInfo,
    pub shape: Shape,
    pub flush_subnormals: bool,
    pub arguments: Arguments,
    /// Set if the kernel runs as one row of whole subgroups.
    pub subgroup_lanes: Option<u32>,
    pub scratch: Scratch,
    /// The shared passes' own memory, which comes before `scratch`.
    pub fixed_scratch_bytes: u32,
    pub uses_shared: bool,
    /// Whether a launch may have no room for the compiler's own memory.
    pub may_spill: bool,
}

pub fn kernel(mut kernel: Kernel, device: Device<'_>) -> (Function, Plan<'_>) {
    ptx_passes::split_generic_accesses(&mut kernel);
    let mut function = std::mem::take(&mut kernel.functions[Kernel::MAIN]);
    atomics::run(&mut function, device);
    subnormals::expand_directed_sums(&mut function);
    for ty in [Type::F64, Type::F32] {
        if device.emulates_subnormals(ty) && !(ty == Type::F32 && kernel.flush_subnormals) {
            subnormals::keep(&mut function, ty);
        }
    }
    if device.0.estimates == Estimates::Loose {
        rewrite(&mut function, is_expanded_late, |old, args| {
            match old.op() {
                Op::Approximate(of) => Some(ptx_numeric::approximate(of, args[0])),
                _ => None,
            }
        });
    }
    if !device.0.float64 {
        soft_runs::run(&mut function);
    }
    ptx_passes::access_local_words(&mut function);
    exact::run(&mut function, device, kernel.flush_subnormals);
    arithmetic::fuse(&mut function, device, kernel.flush_subnormals);
    arithmetic::floats(&mut function, device);
    if !device.0.float64 {
        arithmetic::soften_doubles(&mut function);
    }
    arithmetic::integers(&mut function);
    simplify(&mut function);

    let shape = Shape::of(&kernel);
    let subgroup_lanes = match device.0.warps {
        Warps::Subgroups(lanes) if needs_warps(&mut function, shape, device) => Some(lanes),
        _ => None,
    };
    let threads = kernel
        .block
        .map_or(kernel.max_threads, |block| block.iter().product());
    let scratch = Scratch::new(&function, device, threads);
    place_fixed_scratch(&mut function, kernel.scratch_bytes);
    let is_programs = |it: ptx_ir::Access| it.space == Space::Shared && !it.is_scratch;
    let uses_shared = function.contains(|op| op.access().is_some_and(is_programs));
    let most_scratch =
        kernel.scratch_bytes + scratch.bytes_per_warp() * threads.next_multiple_of(64) / 32;
    let (fixed, most) = (kernel.info.dynamic_shared_offset, device.0.shared_bytes);
    let is_dynamic = kernel.shared.values().any(|array| array.size == 0);
    let is_tight = fixed <= most && (is_dynamic || fixed + most_scratch > most);
    let has_room = kernel.info.fast_shared_bytes.is_some();
    let may_spill = uses_shared && most_scratch > 0 && is_tight && !has_room;
    let room = device.0.push_constant_bytes.saturating_sub(push::ARGUMENTS);
    let is_pushed =
        kernel.info.argument_bytes() <= room && only_reads_arguments(&function, &kernel);
    let plan = Plan {
        device,
        shape,
        flush_subnormals: kernel.flush_subnormals,
        arguments: if is_pushed {
            Arguments::Pushed
        } else {
            Arguments::InMemory
        },
        subgroup_lanes,
        scratch,
        fixed_scratch_bytes: kernel.scratch_bytes,
        uses_shared,
        may_spill,
        info: kernel.info,
    };
    (function, plan)
}

/// The last rewrites, which add accesses to the compiler's own memory.
pub fn finish(function: &mut Function, plan: &Plan<'_>) {
    exchange::run(function, plan);
    number_threads(function, plan);
    simplify(function);
    if arithmetic::select_masks(function) {
        simplify(function);
    }
    // It is known to help only NVIDIA's compiler. Lavapipe gets it so that it is tested.
    if plan.device.0.estimates == Estimates::Nvidia || plan.device.0.is_lavapipe {
        recompute::run(function);
    }
    hoist_argument_addresses(function);
    // A driver may take all that is computed from an undefined value to be undefined too.
    let values = function.values.keys();
    let zero_for = |value: Value| match function[value].op {
        Op::Undefined => function.constant(function[value].ty, 0),
        _ => value,
    };
    let defined: Table<Value, Value> = values.map(zero_for).collect();
    function.map_uses(|value| defined[value]);
}

/// Moves argument addresses to the entry block. Structuring may pass a value through a variable, which
/// would hide the constant offset that a load of push constants needs.
fn hoist_argument_addresses(function: &mut Function) {
    let is_address = |&value: &Value| function[function.split_offset(value).0].op == Op::Arguments;
    let mut addresses = Vec::from_iter(function.insts().map(|(it, _)| it).filter(is_address));
    addresses.sort_by_key(|&value| function[value].op != Op::Arguments);
    let moved = FxHashSet::from_iter(addresses.iter().copied());
    for data in function.blocks.values_mut() {
        data.insts.retain(|value| !moved.contains(value));
    }
    function[Function::ENTRY].insts.splice(0..0, addresses);
}

pub fn accesses(op: Op, space: Space) -> bool {
    op.access().is_some_and(|access| access.space == space)
}

/// Whether the kernel can tell which threads run in lock step.
fn needs_warps(function: &mut Function, shape: Shape, device: Device<'_>) -> bool {
    let shows_warps = |op: Op| op.is_convergent() && op != Op::Barrier || exchange::is_volatile(op);
    function.contains(shows_warps)
        || !device.is_block_in_step() && {
            flow::normalize(function);
            let flow = Flow::new(function);
            PartialBarriers::find(function, &flow, shape).is_some()
        }
}

/// Whether the argument block is only read at constant offsets, as push constants can be.
fn only_reads_arguments(function: &Function, kernel: &Kernel) -> bool {
    let offset_of = |value: Value| {
        let (base, offset) = function.split_offset(value);
        (function[base].op == Op::Arguments).then_some(offset)
    };
    let is_inside = |offset: i64, ty: Type| {
        (0..=i64::from(kernel.info.argument_bytes()) - i64::from(ty.bytes())).contains(&offset)
            && offset % i64::from(ty.bytes().min(4)) == 0
    };
    let mut passed = function.blocks.values().flat_map(|block| block.end.uses());
    passed.all(|value| offset_of(value).is_none())
        && function.insts().all(|(value, inst)| {
            let mut offsets = inst.args.iter().filter_map(|&arg| offset_of(arg));
            offsets.all(|offset| match inst.op {
                Op::Load(access) => access.space == Space::Constant && is_inside(offset, inst.ty),
                _ => offset_of(value).is_some(),
            })
        })
}

/// Puts the shared passes' own memory just below [`Input::Scratch`].
fn place_fixed_scratch(function: &mut Function, bytes: u32) {
    let is_scratch = |op: Op| op.access().is_some_and(|it| it.is_scratch);
    rewrite(function, is_scratch, |old, args| {
        let address = Input::Scratch.read(old.builder) + args[0] - bytes;
        Some((old.builder).op(old.op(), old.ty(), &[&[address], &args[1..]].concat()))
    });
}

fn block_size<'a>(b: &'a Builder, plan: &Plan<'_>, axis: usize) -> Expr<'a> {
    match plan.shape.block {
        Some(block) => b.i32(block[axis]),
        None => b.op(Op::BlockSize(axis as u8), Type::I32, &[]),
    }
}

/// Derives the lane id from the invocation index, and the thread ids too if the block runs as one row of
/// subgroups. Invocations that only pad the last subgroup exit at once.
fn number_threads(function: &mut Function, plan: &Plan<'_>) {
    let is_row = plan.subgroup_lanes.is_some();
    rewrite(
        function,
        |op| op == Op::LaneId || is_row && matches!(op, Op::ThreadId(_)),
        |old, _| {
            let (b, index) = (old.builder, Input::Invocation.read(old.builder));
            let Op::ThreadId(axis) = old.op() else {
                return Some(index & 31);
            };
            let axis = usize::from(axis);
            let place = (0..axis).fold(index, |rest, lower| rest / block_size(b, plan, lower));
            let is_last = axis == 2
                || plan
                    .shape
                    .block
                    .is_some_and(|block| block[axis + 1..].iter().all(|&n| n == 1));
            Some(if is_last {
                place
            } else {
                place % block_size(b, plan, axis)
            })
        },
    );
    let is_whole = |lanes| {
        plan.shape
            .block
            .is_some_and(|block| block.iter().product::<u32>() % lanes == 0)
    };
    if plan.subgroup_lanes.is_some_and(|lanes| !is_whole(lanes)) {
        let start = function.split_block(Function::ENTRY, 0);
        Builder::edit(function, |b| {
            let threads = (0..3).fold(b.i32(1), |all, axis| all * block_size(b, plan, axis));
            let padding = b.add_block();
            b.branch(Input::Invocation.read(b).below(threads), start, padding);
            b.switch_to(padding);
            b.end(End::new(EndKind::Return, &[], &[]));
        });
    }
}
