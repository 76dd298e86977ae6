//! Implements `.ftz`. If the processor's flush-to-zero mode gives the same results for the whole kernel, as
//! it does with fast math, the kernel runs in that mode. Otherwise each `Flush` becomes bit operations.
//!
//! In that mode, the `Flush` of a result is kept. It is free after a real instruction, and still flushes if
//! the code generator folds that instruction away, as in `x * 1`.

use crate::{Abilities, FlushMode, rewrite};
use ptx_abi::CompileError;
use ptx_ir::{Arithmetic, Function, Inst, Kernel, Op, Rounding, Space, Table, Type, Value};
use ptx_numeric::Format;

/// What cancellation leaves of a sum with a larger number is 0 or normal.
const LEAST_SAFE_ADDEND: f32 = 1e-18;

/// Whether the mode flushes its operands, and whether it flushes its result.
fn affected(function: &Function, inst: &Inst) -> (bool, bool) {
    let reads_single = inst
        .args
        .first()
        .is_some_and(|&arg| function[arg].ty == Type::F32);
    match inst.op {
        Op::Float(..) | Op::ResizeFloat => (reads_single, inst.ty == Type::F32),
        Op::Compare(_)
        | Op::FloatMin
        | Op::FloatMax
        | Op::Saturate
        | Op::Round(Rounding::Down | Rounding::Up) => (reads_single, false),
        _ => (false, false),
    }
}

fn is_never_subnormal(function: &Function, value: Value, depth: u32) -> bool {
    let inst = &function[value];
    let all = |args: &[Value]| {
        depth > 0
            && args
                .iter()
                .all(|&arg| is_never_subnormal(function, arg, depth - 1))
    };
    let exceeds = |&arg: &Value, least: f32| {
        let bits = function.as_constant(arg).filter(|_| inst.ty == Type::F32);
        bits.is_some_and(|bits| f32::from_bits(bits as u32).abs() > least)
    };
    match inst.op {
        Op::Float(Arithmetic::Add | Arithmetic::Sub, _) => {
            inst.args.iter().any(|arg| exceeds(arg, LEAST_SAFE_ADDEND))
        }
        Op::Float(Arithmetic::Fma, _) => exceeds(&inst.args[2], LEAST_SAFE_ADDEND),
        Op::Float(Arithmetic::Mul, _) => {
            inst.args.iter().any(|arg| exceeds(arg, 1.0)) && all(&inst.args)
        }
        Op::Flush
        | Op::Approximate(_)
        | Op::IntToFloat(_)
        | Op::HalfToFloat
        | Op::Round(_)
        | Op::Undefined => true,
        Op::Const(bits) => !f32::from_bits(bits as u32).is_subnormal(),
        Op::Negate | Op::FloatAbs | Op::CopySign | Op::Saturate => all(&inst.args[..1]),
        Op::FloatMin | Op::FloatMax => all(&inst.args),
        Op::Select => all(&inst.args[1..]),
        // Another lane's copy of such a float.
        Op::Bitcast if inst.ty == Type::I32 => all(&inst.args),
        Op::Bitcast => {
            let moved = &function[inst.args[0]];
            matches!(moved.op, Op::Shuffle | Op::WaveShuffle)
                && function[moved.args[0]].op == Op::Bitcast
                && all(&moved.args[..1])
        }
        _ => false,
    }
}

/// Whether every use of each value passes the test.
fn all_uses(function: &Function, test: impl Fn(&Inst) -> bool) -> Table<Value, bool> {
    let mut passes = Table::from(vec![true; function.values.len()]);
    let failing = function
        .insts()
        .filter(|(_, inst)| !test(inst))
        .flat_map(|(_, inst)| inst.args.iter().copied());
    failing
        .chain(function.blocks.values().flat_map(|block| block.end.uses()))
        .for_each(|value| passes[value] = false);
    passes
}

fn tolerates_mode(function: &Function) -> bool {
    let only_flushed = all_uses(function, |inst| inst.op == Op::Flush);
    function.insts().all(|(value, inst)| {
        let (operands, result) = affected(function, inst);
        (!operands
            || inst
                .args
                .iter()
                .all(|&arg| is_never_subnormal(function, arg, 6)))
            && (!result || only_flushed[value] || is_never_subnormal(function, value, 6))
    })
}

fn suits_mode(kernel: &Kernel) -> bool {
    let functions = || kernel.functions.values();
    functions().any(|function| function.contains(|op| op == Op::Flush))
        && functions().all(tolerates_mode)
}

/// Chooses [`FlushMode::AllFloats`] before `expand`, which makes plain arithmetic of approximations and of
/// 16-bit floats. Neither needs subnormal numbers, but that can't be seen afterwards.
pub fn choose_early(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let needs_subnormals = |(_, inst): (Value, &Inst)| match inst.op {
        _ if inst.ty == Type::F64 => true,
        Op::Float(_, rounding) => rounding != Rounding::Nearest,
        // NVIDIA's GPUs flush only the sums in global memory.
        Op::Atomic(_, access) => inst.ty == Type::F32 && access.space != Space::Global,
        op => matches!(op, Op::Matrix(_)),
    };
    let reads_double = |function: &Function| {
        let mut operands = function.insts().flat_map(|(_, inst)| &inst.args);
        operands.any(|&it| function[it].ty == Type::F64)
    };
    kernel.flush_subnormals = abilities.flush_mode == FlushMode::AllFloats
        && !(kernel.functions.values())
            .any(|it| it.insts().any(needs_subnormals) || reads_double(it))
        && suits_mode(kernel);
    Ok(())
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let uses_mode = match abilities.flush_mode {
        FlushMode::None => false,
        FlushMode::AllFloats => kernel.flush_subnormals,
        FlushMode::Single | FlushMode::SingleAtRunTime => suits_mode(kernel),
    };
    let keeps_instructions = uses_mode && abilities.flush_mode == FlushMode::AllFloats;
    kernel.flush_subnormals = uses_mode;
    for function in kernel.functions.values_mut() {
        let flushes_operands = |inst: &Inst| {
            matches!(inst.op, Op::Float(..) | Op::Compare(_)) || inst.op == Op::ResizeFloat
        };
        let left_to_users = all_uses(function, flushes_operands);
        let may_be_folded = |operand: &Inst| {
            abilities.flush_mode == FlushMode::SingleAtRunTime
                && operand.op == Op::Bitcast
                && !matches!(
                    function[operand.args[0]].op,
                    Op::Load(_) | Op::Shuffle | Op::Result(_)
                )
        };
        let is_needless = |value: Value| {
            let operand = function[value].args[0];
            is_never_subnormal(function, operand, 4)
                || keeps_instructions && matches!(function[operand].op, Op::Float(..))
                || uses_mode && left_to_users[value] && !may_be_folded(&function[operand])
        };
        let needless: Table<Value, bool> = function
            .values
            .iter()
            .map(|(value, inst)| inst.op == Op::Flush && is_needless(value))
            .collect();
        rewrite(
            function,
            |op| op == Op::Flush,
            |old, args| {
                if needless[old.value] {
                    return Some(args[0]);
                }
                (!uses_mode).then(|| Format::F32.flush(args[0].bits()).cast(Type::F32))
            },
        );
    }
    Ok(())
}
