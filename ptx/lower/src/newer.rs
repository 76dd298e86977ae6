//! Instructions of newer GPUs that we lack. Libraries put them on paths that they choose at run time, so each becomes
//! a fault, and only a kernel that can't end without one is refused.

use crate::statement::Statement;
use crate::system::service;
use ptx_abi::ErrorKind;
use ptx_abi::services::{self, Fault};
use ptx_ir::{Access, End, EndKind, Function, Op, Order, Scope, Space, Type, Value};
use ptx_syntax::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

const FAULT: EndKind = EndKind::Abort(Fault::IllegalInstruction);

/// Runs an instruction's handler. If it turns out to be such an instruction, a fault replaces what it has built.
pub fn or_fault(s: &Statement<'_, '_>, lower: impl FnOnce() -> Result<()>) -> Result<()> {
    let (b, context) = (s.b, s.function.context);
    let (block, start) = (b.block(), b.function()[b.block()].insts.len());
    let error = match lower() {
        Err(error)
            if error.kind == ErrorKind::Unsupported
                && context.defers_newer
                && s.is_for_newer_gpu() =>
        {
            error
        }
        other => return other,
    };
    b.function_mut().split_block(block, start);
    b.switch_to(block);
    let mark = FxBuildHasher.hash_one((
        context.source.name(),
        &b.function().name,
        error.at,
        &error.message,
    )) as u32;
    let access = Access::ordered(Space::Global, Type::I32, Order::Relaxed, Scope::System);
    b.effect(
        Op::Store(access),
        &[service(b, services::FAULT_MARK), b.i32(mark)],
    );
    b.leave(End::new(FAULT, &[], &[]));
    context.state.borrow_mut().newer.push((mark, error));
    Ok(())
}

/// Whether no thread can end but in a fault. The kernel is the first function.
pub fn is_doomed(functions: &[Function]) -> bool {
    let mut can_end = vec![true; functions.len()];
    loop {
        let mut has_changed = false;
        for (index, function) in functions.iter().enumerate().rev() {
            if can_end[index] && !has_way_out(function, &can_end) {
                (can_end[index], has_changed) = (false, true);
            }
        }
        if !has_changed {
            return !can_end[0];
        }
    }
}

fn has_way_out(function: &Function, can_end: &[bool]) -> bool {
    let (mut waiting, mut seen) = (vec![Function::ENTRY], FxHashSet::default());
    let is_last = |&value: &Value| matches!(function[value].op, Op::Call(callee) if !can_end[callee.0 as usize]);
    while let Some(block) = waiting.pop() {
        if !seen.insert(block) || function[block].insts.iter().any(is_last) {
            continue;
        }
        if matches!(function[block].end.kind, EndKind::Return | EndKind::Exit) {
            return true;
        }
        waiting.extend(function.successors(block));
    }
    false
}
