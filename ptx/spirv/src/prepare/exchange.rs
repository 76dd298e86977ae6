//! Emulates warp operations (shuffles and votes) through workgroup memory, for a thread block
//! that runs in lockstep.
//!
//! Each exchange is a store, a `Barrier` and a load. [`crate::flow`] then brings every invocation to each
//! barrier, with the inactive ones masked.

use super::{Plan, accesses};
use crate::Device;
use crate::input::Input;
use ptx_abi::vulkan::Warps;
use ptx_ir::{Access, Builder, Combine, Expr, Function, Op, Order, Scope, Space, Type, Value};
use ptx_passes::rewrite;
use rustc_hash::FxHashMap;

/// A word for each lane.
const ROW_BYTES: u32 = 128;
/// The budget for the rows of all warps together. Each warp gets at least one row.
const BLOCK_BYTES: u32 = 4096;
/// No block needs more, with its counters and its last warp's share rounded up.
pub const MOST_BYTES: u32 = BLOCK_BYTES * 3 / 2;
const MAX_ROWS: u32 = 8;
const BALLOT_AT: u32 = 0;
/// Only the first warp's is used.
const VOTE_AT: u32 = 4;
const COUNTER_BYTES: u32 = 16;

/// A warp's part of the compiler's workgroup memory: two counters, then rows.
#[derive(Clone, Copy)]
pub struct Scratch {
    has_counters: bool,
    /// Whether the kernel's own votes use the counters, and not only masked loops.
    pub counts: bool,
    rows: u32,
}

impl Scratch {
    pub fn new(function: &Function, device: Device<'_>, threads: u32) -> Self {
        let meets = |op: Op| op.is_convergent() || is_volatile(op);
        let counts = |op| {
            matches!(op, Op::WaveAll | Op::WaveCount)
                || op == Op::Ballot && device.0.warps == Warps::Emulated
        };
        let shuffles = function.insts().filter(|(_, inst)| inst.op == Op::Shuffle);
        let room = (BLOCK_BYTES / 4 / threads.max(1)).clamp(1, MAX_ROWS);
        let rows = match device.0.warps {
            Warps::Emulated => room.min(shuffles.count() as u32),
            _ => 0,
        };
        Self {
            has_counters: device.is_block_in_step() && function.contains(meets),
            counts: device.is_block_in_step() && function.contains(counts),
            rows,
        }
    }

    pub fn bytes_per_warp(self) -> u32 {
        u32::from(self.has_counters) * COUNTER_BYTES + self.rows * ROW_BYTES
    }

    fn of_warp(self, b: &Builder) -> Expr<'_> {
        Input::Scratch.read(b) + (Input::Invocation.read(b) >> 5) * self.bytes_per_warp()
    }

    fn cell<'a>(self, row: usize, lane: Expr<'a>) -> Expr<'a> {
        self.of_warp(lane.builder) + (lane << 2) + (COUNTER_BYTES + row as u32 * ROW_BYTES)
    }

    /// Must run before any vote, in control flow that is uniform across the workgroup.
    pub fn clear_counters(self, b: &Builder) {
        for counter in [BALLOT_AT, VOTE_AT] {
            b.effect(Op::Store(relaxed()), &[self.of_warp(b) + counter, b.i32(0)]);
        }
        b.effect(Op::Barrier, &[]);
    }
}

fn relaxed() -> Access {
    access(Order::Relaxed)
}

fn access(order: Order) -> Access {
    Access {
        is_scratch: true,
        ..Access::ordered(Space::Shared, Type::I32, order, Scope::Block)
    }
}

pub fn is_volatile(op: Op) -> bool {
    op.access()
        .is_some_and(|access| access.order == Order::Volatile)
}

/// Sums `own` over the active lanes that share a counter. Leaves the counter at zero.
fn sum<'a>(counter: Expr<'a>, own: Expr<'a>) -> Expr<'a> {
    let (b, add) = (own.builder, Op::Atomic(Combine::Add, relaxed()));
    counter.binary(add, own);
    b.effect(Op::Barrier, &[]);
    let total = counter.unary(Op::Load(access(Order::Plain)));
    b.effect(Op::Barrier, &[]);
    counter.binary(add, -own);
    total
}

/// Whether the condition holds for any active invocation of the workgroup.
pub fn any(holds: Expr<'_>) -> Expr<'_> {
    count(holds).differs(0)
}

fn count(holds: Expr<'_>) -> Expr<'_> {
    let counter = Input::Scratch.read(holds.builder) + VOTE_AT;
    sum(counter, holds.to(Type::I32))
}

pub fn run(function: &mut Function, plan: &Plan<'_>) {
    let overflows = plan.info.fast_shared_bytes.is_some();
    let is_emulated = plan.device.0.warps == Warps::Emulated;
    keep_in_step(function, |op| {
        is_volatile(op) && (is_emulated || overflows || accesses(op, Space::Shared))
    });
    if !plan.device.is_block_in_step() {
        return;
    }
    rewrite(
        function,
        |op| matches!(op, Op::WaveAll | Op::WaveCount | Op::Yield),
        |old, args| match old.op() {
            Op::WaveAll => Some(!any(!args[0])),
            Op::WaveCount => Some(count(old.builder.bool(true))),
            // Only a barrier makes sure that other subgroups get to run.
            _ => Some(old.builder.effect(Op::Barrier, &[])),
        },
    );
    if !is_emulated {
        return;
    }
    shuffle_through_rows(function, plan.scratch);
    rewrite(
        function,
        |op| matches!(op, Op::Ballot | Op::WarpFence),
        |old, args| {
            let b = old.builder;
            Some(match args {
                &[holds] => sum(
                    plan.scratch.of_warp(b) + BALLOT_AT,
                    holds.to(Type::I32) << b.lane(),
                ),
                _ => b.effect(Op::Barrier, &[]),
            })
        },
    );
}

/// Warp-synchronous code expects all lanes of a warp to make each volatile access together.
fn keep_in_step(function: &mut Function, is_volatile: impl Fn(Op) -> bool) {
    for block in function.blocks.keys() {
        let mut last_was_load = false;
        for value in std::mem::take(&mut function[block].insts) {
            let op = function[value].op;
            let is_load = matches!(op, Op::Load(_));
            if is_volatile(op) && !(std::mem::replace(&mut last_was_load, is_load) && is_load) {
                let fence = function.add_value(Op::WarpFence, Type::Void, &[]);
                function[block].insts.push(fence);
            }
            function[block].insts.push(value);
        }
    }
}

/// Emulates shuffles. Barriers dominate the cost, so lanes store together the sources of the basic block's
/// next few shuffles, as far as those are computed already.
fn shuffle_through_rows(function: &mut Function, scratch: Scratch) {
    /// How many shuffles ahead to look.
    const WINDOW: usize = 64;
    Builder::edit(function, |b| {
        let blocks = b.function().blocks.keys();
        for block in blocks {
            b.switch_to(block);
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            let places: FxHashMap<Value, usize> = insts.iter().copied().zip(0..).collect();
            let is_shuffle = |value: &&Value| b.expr(**value).op() == Op::Shuffle;
            let source = |&value: &Value| b.expr(value).arg(0).value;
            let sources: Vec<Value> = insts.iter().filter(is_shuffle).map(source).collect();
            let (mut published, mut done) = (Vec::new(), 0);
            for (place, value) in insts.iter().enumerate() {
                if is_shuffle(&value) {
                    if !published.contains(&sources[done]) {
                        let is_ready =
                            |source: &&Value| places.get(*source).is_none_or(|&at| at < place);
                        let coming = sources[done..].iter().take(WINDOW).filter(is_ready);
                        published = publish(b, scratch, coming.copied());
                    }
                    let row = published
                        .iter()
                        .take_while(|&&other| other != sources[done])
                        .count();
                    let cell = scratch.cell(row, b.expr(*value).arg(1)).value;
                    let load = &mut b.function_mut()[*value];
                    load.op = Op::Load(access(Order::Plain));
                    load.args = [cell][..].into();
                    done += 1;
                }
                b.function_mut()[block].insts.push(*value);
            }
        }
    });
}

/// Stores distinct values in the scratch rows, and returns which value each row holds.
fn publish(b: &Builder, scratch: Scratch, values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut rows = Vec::new();
    b.effect(Op::Barrier, &[]);
    for value in values {
        if rows.len() < scratch.rows as usize && !rows.contains(&value) {
            let cell = scratch.cell(rows.len(), b.lane());
            b.effect(Op::Store(access(Order::Plain)), &[cell, b.expr(value)]);
            rows.push(value);
        }
    }
    b.effect(Op::Barrier, &[]);
    rows
}
