//! Merges the functions that were not inlined into the kernel, with their frames on a software stack in local
//! memory. Those are recursive, or would make the kernel many times larger.
//!
//! This is needed if the target's own stack is missing or too small, or if threads synchronise inside a
//! callee, since the `schedule` pass handles only one function. Each call in the kernel becomes a
//! [loop](dispatch) that holds one copy of every function it reaches. Lanes therefore reconverge after the
//! outermost call, but may diverge inside it. The `slices` pass later moves a stack that may grow to a buffer.

mod dispatch;

use crate::inline::{callees, deepest, deepest_frames};
use crate::liveness::live_variables;
use crate::rewrite::{at_start, reachable};
use crate::{Abilities, reducible, rewrite, schedule, simplify, ssa};
use ptx_abi::services::Fault;
use ptx_abi::{CompileError, Hidden};
use ptx_ir::{
    Block, Builder, Collective, End, EndKind, Expr, Function, FunctionId, Kernel, Layout, Op,
    Space, Table, Type, Value, Variable,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const FRAME_ALIGN: u32 = 16;
/// A frame starts with the index of its return site, and the address of the caller's frame.
const HEADER: Layout = Layout { size: 8, align: 4 };
const CALLER_FRAME: u32 = 4;
/// Extra leading parameters and results of each function: the address of its frame, and the stack's end.
const EXTRA: usize = 2;
/// Barriers and warp operations are slow inside the loop. To keep them out, so many calls get a loop each.
const MOST_COPIES: usize = 4;
/// A value that is restored after a call must be merged with itself wherever paths meet, and with many calls
/// such merges grow quadratically. So a function with more calls than this leaves those values in its frame.
const MOST_SAVING_CALLS: usize = 8;

/// The first free address of the stack, and its end.
#[derive(Clone, Copy)]
struct Stack {
    top: Variable,
    end: Variable,
    may_overflow: bool,
}

impl Stack {
    fn allocate<'a>(self, bytes: Expr<'a>, align: u32) -> Expr<'a> {
        let b = bytes.builder;
        let start = (b.get(self.top) + (align - 1)) & !(align - 1);
        let top = (start + bytes + (FRAME_ALIGN - 1)) & !(FRAME_ALIGN - 1);
        if self.may_overflow {
            let end = b.get(self.end);
            b.when(top.above(end) | bytes.above(end), || {
                b.leave(End::new(EndKind::Abort(Fault::StackOverflow), &[], &[]))
            });
        }
        b.set(self.top, top);
        start
    }

    fn replace_operations(self, function: &mut Function) {
        let wanted = |op| matches!(op, Op::Alloca(_) | Op::SaveStack | Op::RestoreStack);
        rewrite(function, wanted, |old, args| {
            Some(match old.op() {
                Op::Alloca(align) => self.allocate(args[0], align),
                Op::SaveStack => old.builder.get(self.top),
                _ => old.builder.effect(Op::Set(self.top), args),
            })
        });
    }
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let may_overflow = kernel.info.dynamic_stack;
    let is_sliced = may_overflow && kernel.info.in_slices;
    let has_room = !is_sliced && deepest_frames(kernel) <= abilities.max_frame_bytes;
    let can_call = abilities.has_calls && has_room && !schedule::callees_cooperate(kernel);
    if can_call || !may_overflow && kernel.functions.len() == 1 {
        return Ok(());
    }
    let most_copies = match kernel.main().contains(Op::is_convergent) {
        true => MOST_COPIES,
        false => 1,
    };
    if !may_overflow && callees(kernel.main()).count() > most_copies {
        call_main(kernel);
    }
    let results: Table<FunctionId, Vec<Type>> = kernel
        .functions
        .values()
        .map(|function| function.results.clone())
        .collect();
    // Reserve at least one frame for each function, whatever the context's stack limit.
    let least = (kernel.functions.values().skip(1))
        .map(|it| it.frame().1.size)
        .fold(FRAME_ALIGN, u32::saturating_add);
    let mut frames = Table::from(vec![0; 1]);
    for function in kernel.functions.values_mut().skip(1) {
        // Lanes that make a call together may reach this instruction in different iterations of the loop.
        for inst in function.values.values_mut() {
            if inst.op == Op::Collective(Collective::Converge) {
                inst.op = Op::Collective(Collective::Sync);
            }
        }
        let bytes = keep_frame_on_stack(function, &results, may_overflow);
        frames.push(bytes.next_multiple_of(FRAME_ALIGN));
    }
    let size = match may_overflow {
        true => least,
        false => deepest(kernel, |id| frames[id]),
    };
    let mut main = std::mem::take(&mut kernel.functions[Kernel::MAIN]);
    let align = FRAME_ALIGN;
    let slot = main.slots.push(Layout { size, align });
    kernel.stack = may_overflow.then_some(slot);
    let stack = at_start(&mut main, |b| {
        let top = b.variable(b.op(Op::SlotAddress(slot), Type::I32, &[]));
        // A frame's header is written before the overflow check, so keep room for one past the end.
        let end = b.variable(match may_overflow {
            true => b.hidden(Hidden::FrameBytes).low() - FRAME_ALIGN,
            false => b.undefined(Type::I32),
        });
        Stack {
            top,
            end,
            may_overflow,
        }
    });
    stack.replace_operations(&mut main);
    for (block, call) in isolate_calls(&mut main, &results) {
        let own = Builder::edit(&mut main, |b| {
            b.switch_to(block);
            b.function_mut()[block].insts.clear();
            [stack.top, stack.end].map(|variable| b.get(variable).value)
        });
        main[call].args.insert_from_slice(0, &own);
        main[block].insts.push(call);
        dispatch::replace_call(&mut main, block, &kernel.functions)?;
    }
    simplify(&mut main);
    reducible::run(&mut main);
    kernel.functions = Table::from(vec![main; 1]);
    Ok(())
}

/// Makes the kernel's body a callee too, so that all of its calls share one copy of each function.
fn call_main(kernel: &mut Kernel) {
    let caller = Function::new(kernel.main().name.clone());
    let body = std::mem::replace(&mut kernel.functions[Kernel::MAIN], caller);
    let body = kernel.functions.push(body);
    Builder::edit(&mut kernel.functions[Kernel::MAIN], |b| {
        b.effect(Op::Call(body), &[]);
        b.give_back(&[]);
    });
}

/// Gives each call a block of its own, followed by one that starts with all of its results.
fn isolate_calls(
    function: &mut Function,
    results: &Table<FunctionId, Vec<Type>>,
) -> Vec<(Block, Value)> {
    let (mut calls, mut received) = (Vec::new(), FxHashMap::default());
    for block in reachable(function).order().to_vec() {
        for at in (0..function[block].insts.len()).rev() {
            let call = function[block].insts[at];
            let Op::Call(callee) = function[call].op else {
                continue;
            };
            let after = function.split_block(block, at + 1);
            calls.push((function.split_block(block, at), call));
            let types = [Type::I32; EXTRA].iter().chain(&results[callee]);
            let fresh: Vec<Value> = (types.zip(0..))
                .map(|(&ty, index)| function.add_value(Op::Result(index), ty, &[]))
                .collect();
            function[after].insts.splice(0..0, fresh.iter().copied());
            received.insert(call, fresh);
        }
    }
    let replaced: FxHashMap<Value, Value> = function
        .insts()
        .filter_map(|(value, inst)| match inst.op {
            Op::Result(index) => Some((
                value,
                received.get(inst.args.first()?)?[EXTRA + usize::from(index)],
            )),
            _ => None,
        })
        .collect();
    for data in function.blocks.values_mut() {
        data.insts.retain(|value| !replaced.contains_key(value));
    }
    function.map_uses(|value| replaced.get(&value).copied().unwrap_or(value));
    calls
}

/// Moves the function's slots to the software stack, and spills there each value that is live across a
/// call. It gives the frame's size.
fn keep_frame_on_stack(
    function: &mut Function,
    results: &Table<FunctionId, Vec<Type>>,
    may_overflow: bool,
) -> u32 {
    let [frame, top, end] = [(); 3].map(|()| function.variables.push(Type::I32));
    let stack = Stack {
        top,
        end,
        may_overflow,
    };
    let mut layout = HEADER;
    let offsets: Table<_, u32> = function
        .slots
        .values()
        .map(|&slot| layout.append(slot))
        .collect();
    rewrite(
        function,
        |op| matches!(op, Op::SlotAddress(_)),
        |old, _| match old.op() {
            Op::SlotAddress(slot) => Some(old.builder.get(frame) + offsets[slot]),
            _ => None,
        },
    );
    function.slots = Table::default();
    stack.replace_operations(function);
    let calls = isolate_calls(function, results);
    ssa::destruct(function);

    let cfg = reachable(function);
    let mut live = live_variables(function, &cfg);
    if calls.len() > MOST_SAVING_CALLS {
        let after = |&(block, _): &(Block, Value)| &live[function[block].end.edges[0].target];
        let mut kept = BTreeSet::from_iter(calls.iter().flat_map(after).copied());
        kept.retain(|it| ![frame, top, end].contains(it));
        keep_in_frame(function, &kept, frame, &mut layout);
        live = live_variables(function, &cfg);
    }
    let mut frame_bytes = layout.size;
    Builder::edit(function, |b| {
        for (block, call) in calls {
            let after = b.function()[block].end.edges[0].target;
            let (mut layout, mut saved) = (layout, Vec::new());
            let own = live[after]
                .iter()
                .filter(|it| ![frame, top, end].contains(it));
            for &variable in own.chain([&top]) {
                let ty = b.function().variables[variable];
                let (size, align) = (ty.bytes(), ty.bytes());
                saved.push((variable, ty, layout.append(Layout { size, align })));
            }
            frame_bytes = frame_bytes.max(layout.size);

            b.switch_to(block);
            b.function_mut()[block].insts.retain(|&value| value != call);
            for &(variable, ty, offset) in &saved {
                b.store(
                    Space::Local,
                    b.get(frame) + offset,
                    b.get(variable).to(stored(ty)),
                );
            }
            b.store(Space::Local, b.get(top) + CALLER_FRAME, b.get(frame));
            let own = [top, end].map(|variable| b.get(variable).value);
            b.function_mut()[call].args.insert_from_slice(0, &own);
            b.function_mut()[block].insts.push(call);

            b.switch_to(after);
            let rest = b.function_mut()[after].insts.split_off(EXTRA);
            let returned = [0, 1].map(|index| b.expr(b.function()[after].insts[index]));
            b.set(
                frame,
                b.load(Space::Local, Type::I32, returned[0] + CALLER_FRAME),
            );
            b.set(end, returned[1]);
            for (variable, ty, offset) in saved {
                let value = b.load(Space::Local, stored(ty), b.get(frame) + offset);
                b.set(variable, value.to(ty));
            }
            b.function_mut()[after].insts.extend(rest);
        }
        let blocks = b.function().blocks.keys();
        for block in blocks.filter(|&block| b.function()[block].end.kind == EndKind::Return) {
            b.switch_to(block);
            let own = [frame, end].map(|variable| b.get(variable).value);
            b.function_mut()[block].end.args.splice(0..0, own);
        }
    });
    function.results.splice(0..0, [Type::I32; EXTRA]);
    let own = [(); EXTRA].map(|()| function.add_value(Op::Parameter, Type::I32, &[]));
    function[Function::ENTRY].params.splice(0..0, own);
    at_start(function, |b| {
        for (variable, value) in [(frame, own[0]), (top, own[0]), (end, own[1])] {
            b.set(variable, b.expr(value));
        }
        stack.allocate(b.i32(frame_bytes), 1);
    });
    ssa::construct(function);
    frame_bytes
}

fn stored(ty: Type) -> Type {
    if ty == Type::I1 { Type::I8 } else { ty }
}

/// Gives the variables a place in the frame, instead of registers.
fn keep_in_frame(
    function: &mut Function,
    kept: &BTreeSet<Variable>,
    frame: Variable,
    layout: &mut Layout,
) {
    let place = |&variable: &Variable| {
        let size = function.variables[variable].bytes();
        (variable, layout.append(Layout { size, align: size }))
    };
    let offsets = FxHashMap::from_iter(kept.iter().map(place));
    let mut known: FxHashMap<(Block, Variable), Value> = FxHashMap::default();
    let wanted = |op| matches!(op, Op::Get(it) | Op::Set(it) if kept.contains(&it));
    rewrite(function, wanted, |old, args| {
        let (b, Op::Get(variable) | Op::Set(variable)) = (old.builder, old.op()) else {
            return None;
        };
        let (address, key) = (|| b.get(frame) + offsets[&variable], (b.block(), variable));
        if let &[new] = args {
            known.insert(key, new.value);
            b.store(Space::Local, address(), new.to(stored(new.ty())));
            return Some(b.undefined(Type::Void));
        }
        let load = || {
            b.load(Space::Local, stored(old.ty()), address())
                .to(old.ty())
                .value
        };
        Some(b.expr(*known.entry(key).or_insert_with(load)))
    });
}
