//! The loads of `cp.async`.
//!
//! A pipelined loop often starts a copy only after its products, when the buffer is free, and waits for it at
//! once. Only the store needs the buffer, so the load moves up above those products.

use super::word;
use crate::meetings::{Flow, Group, Meetings, Shape};
use crate::{join_ends, reducible, rewrite, simplify};
use ptx_ir::{Access, CopyStep, EndKind, Expr, Function, Op, Order, Space, Type, Value, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

/// About the latency of memory, in products. A load that came earlier would only take registers for longer.
const ENOUGH_PRODUCTS: usize = 32;
/// Bounds the effort.
const ENOUGH_INSTRUCTIONS: usize = 1500;
/// The most registers that the loads take which move up in one basic block.
const MOST_WORDS: u32 = 32;

/// Whether what a copy reads may depend on this having happened, in this thread or in another.
fn may_feed_copy(op: Op) -> bool {
    match op {
        Op::Load(access) => access.order != Order::Plain,
        Op::Store(access) => access.space == Space::Global || access.space == Space::Generic,
        Op::Copy(step) => matches!(step, CopyStep::Wait(_)),
        Op::Collective(_) | Op::WarpFence => false,
        Op::Rendezvous(_) => true,
        _ => op.has_effect(),
    }
}

pub fn move_up(function: &mut Function, shape: Shape) {
    reducible::run(function);
    simplify(function);
    join_ends(function, |kind| kind == EndKind::Return);
    let flow = Flow::new(function);
    let parted = Meetings::new(function, &flow, shape, Group::BLOCK).parted;
    for &block in flow.cfg.order() {
        let (mut insts, mut words) = (std::mem::take(&mut function[block].insts), 0);
        let mut first_free = 0;
        for at in 0..insts.len() {
            if let Op::Copy(CopyStep::Load(count)) = function[insts[at]].op
                && words + u32::from(count) <= MOST_WORDS
                && flow.loops.innermost(block).is_some()
            {
                words += u32::from(count);
                first_free = raise(function, &mut insts[..=at], first_free, !parted[block]);
            }
        }
        function[block].insts = insts;
    }
}

/// Moves the last instruction up, with the arithmetic that it needs, at most to `first`. Gives the place behind
/// it.
///
/// It may pass a barrier only if the whole block runs this code. Then a store that the barrier orders before
/// the load lies between that barrier and the one before it, so it has to be on the way there.
fn raise(function: &Function, insts: &mut [Value], first: usize, block_is_together: bool) -> usize {
    let last = insts.len() - 1;
    let is_barrier = |value: Value| {
        let inst = &function[value];
        let is_of_block = || function.as_constant(inst.args[1]) == Some(0);
        block_is_together && matches!(inst.op, Op::Rendezvous(it) if it.wait && is_of_block())
    };
    let mut wanted = FxHashSet::from_iter(function[insts[last]].args.iter().copied());
    let (mut place, mut products, mut has_passed) = (last, 0, false);
    let (mut needed, mut later_a) = (Vec::new(), None);
    for at in (first..last).rev() {
        let (value, op) = (insts[at], function[insts[at]].op);
        // A load that may be skipped ends its basic block, which must not part products that share an A.
        let a = matches!(op, Op::Matrix(_)).then(|| function[value].args[0]);
        let starts_row = a.is_some() && std::mem::replace(&mut later_a, a) != a;
        let is_far = starts_row && products >= ENOUGH_PRODUCTS || last - at > ENOUGH_INSTRUCTIONS;
        if is_barrier(value) && !std::mem::replace(&mut has_passed, true) {
            if !is_clear_to_barrier(function, &insts[..at], is_barrier) {
                break;
            }
        } else if is_far || may_feed_copy(op) || wanted.contains(&value) && !op.is_pure() {
            break;
        } else if wanted.contains(&value) {
            wanted.extend(&function[value].args);
            needed.push(value);
        }
        products += usize::from(matches!(op, Op::Matrix(_)));
        place = at;
    }
    let moves = FxHashSet::from_iter(needed.into_iter().chain([insts[last]]));
    insts[place..].sort_by_key(|value| !moves.contains(value));
    place + moves.len()
}

fn is_clear_to_barrier(
    function: &Function,
    insts: &[Value],
    is_barrier: impl Fn(Value) -> bool,
) -> bool {
    let mut earlier = insts.iter().rev().copied();
    earlier
        .find(|&it| may_feed_copy(function[it].op))
        .is_some_and(is_barrier)
}

/// Leaves a `Begin` and the loads for each `Load`, and hands the words to its `End`.
pub fn expand(function: &mut Function) {
    let mut loaded: FxHashMap<Value, Vec<Variable>> = FxHashMap::default();
    let wanted = |op| matches!(op, Op::Copy(CopyStep::Load(_) | CopyStep::End));
    rewrite(function, wanted, |old, args| {
        let b = old.builder;
        if let Op::Copy(CopyStep::Load(count)) = old.op() {
            let begin = b.effect(Op::Copy(CopyStep::Begin), &[]);
            loaded.insert(begin.value, load(args[0], args[1], count.into()));
            return Some(begin);
        }
        let words = loaded[&args[0].value].iter().map(|&word| b.get(word));
        Some(b.effect(old.op(), &Vec::from_iter(args.iter().copied().chain(words))))
    });
}

/// Loads the first `present` bytes of the words. The others are 0.
fn load<'a>(from: Expr<'a>, present: Expr<'a>, count: usize) -> Vec<Variable> {
    let (b, bytes) = (from.builder, 4 * count as u32);
    let read = |access: Access, ty, offset: Expr<'a>| {
        let is_async = true;
        (from + offset.to(Type::I64)).convert(Op::Load(Access { is_async, ..access }), ty)
    };
    let words = Vec::from_iter((0..count).map(|_| b.variable(b.i32(0))));
    b.when(!present.below(bytes), || {
        let accesses = (0..count).map(|index| word(Space::Global, index, count));
        let values =
            Vec::from_iter(accesses.map(|(it, offset)| read(it, Type::I32, b.i32(offset))));
        words
            .iter()
            .zip(values)
            .for_each(|(&word, value)| b.set(word, value));
    });
    b.when((present - 1).below(bytes - 1), || {
        let index = b.variable(b.i32(0));
        b.repeat(|| {
            let at = b.get(index);
            let byte = read(Access::plain(Space::Global, Type::I8), Type::I8, at);
            let placed = byte.to(Type::I32) << (at << 3);
            for (number, &word) in (0_u32..).zip(&words) {
                b.set(
                    word,
                    b.get(word) | (at >> 2).equals(number).select(placed, 0),
                );
            }
            b.set(index, at + 1);
            (at + 1).below(present)
        });
    });
    words
}
