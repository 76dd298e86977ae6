//! Address space inference: turns generic accesses into global, shared or local ones.
//!
//! A generic address of shared or local memory derives from a `Window`. If one escapes, as when it is
//! stored, any value of unknown origin may be such an address. Otherwise those values are global, so most
//! kernels are left with no generic access. A function's parameter may be whatever its callers pass.

use crate::dead_code::sources;
use crate::rewrite::reachable;
use crate::{narrow, promote, rewrite, simplify};
use ptx_abi::CompileError;
use ptx_ir::{Function, FunctionId, Inst, Kernel, Op, Order, Scope, Space, Table, Type, Value};
use rustc_hash::FxHashMap;

/// A set of what an `I64` may be.
type Kinds = u8;
/// A global address, or a number.
const PLAIN: Kinds = 1;
const SHARED: Kinds = 2;
const LOCAL: Kinds = 4;
/// Zero, which no access uses.
const NULL: Kinds = 8;
/// A difference of addresses that may be in different spaces. Adding it can change an address's space.
const DISTANCE: Kinds = 16;
const WINDOWS: Kinds = SHARED | LOCAL;

/// It repeats, since a pointer stored in the frame reveals its space only once its slot is promoted.
const ROUNDS: usize = 3;

pub fn run(kernel: &mut Kernel) -> Result<(), CompileError> {
    let is_generic = |op: Op| {
        op.access()
            .is_some_and(|access| access.space == Space::Generic)
    };
    for _ in 0..ROUNDS {
        if !kernel
            .functions
            .values()
            .any(|function| function.contains(is_generic))
        {
            break;
        }
        let kinds = classify_all(kernel);
        let mut changed = false;
        for (function, kinds) in kernel.functions.values_mut().zip(kinds) {
            changed |= specialize(function, &kinds);
        }
        if !changed {
            break;
        }
    }
    Ok(())
}

fn classify_all(kernel: &mut Kernel) -> Vec<Table<Value, Kinds>> {
    let none = |function: &Function| vec![0; function[Function::ENTRY].params.len()];
    let mut passed: Table<FunctionId, Vec<Kinds>> = kernel.functions.values().map(none).collect();
    let mut escaped = 0;
    loop {
        let (mut all, mut is_settled, before) = (Vec::new(), true, escaped);
        // Callers come first, so only recursion passes something to a function that is done.
        for (id, function) in kernel.functions.iter_mut() {
            let kinds = classify(function, &passed[id], before);
            escaped |= escapes(function, &kinds);
            for (_, inst) in function.insts() {
                let Op::Call(callee) = inst.op else { continue };
                for (known, &arg) in passed[callee].iter_mut().zip(&inst.args) {
                    is_settled &= callee > id || kinds[arg] & !*known == 0;
                    *known |= kinds[arg];
                }
            }
            all.push(kinds);
        }
        if is_settled && escaped == before {
            return all;
        }
    }
}

fn is_surely_windowed(kinds: Kinds) -> bool {
    kinds & WINDOWS != 0 && kinds & PLAIN == 0
}

fn sum(a: Kinds, b: Kinds) -> Kinds {
    match (is_surely_windowed(a), is_surely_windowed(b)) {
        _ if a == 0 || b == 0 => 0,
        _ if (a | b) & DISTANCE != 0 => PLAIN | WINDOWS | DISTANCE,
        (true, false) => a,
        (false, true) => b,
        _ => PLAIN | (a | b) & WINDOWS,
    }
}

/// `None` if the instruction does something to an address that the pass can't follow.
fn transfer(function: &Function, inst: &Inst, kinds: &Table<Value, Kinds>) -> Option<Kinds> {
    let of = |index: usize| kinds[inst.args[index]];
    let mask = || function.as_constant(inst.args[1]).map(|bits| bits >> 32);
    Some(match inst.op {
        Op::Window(Space::Shared) => SHARED,
        Op::Window(_) => LOCAL,
        Op::Extend(_) | Op::Arguments | Op::Hidden(_) => PLAIN,
        Op::Load(access) if access.space == Space::Constant => PLAIN,
        Op::Add => sum(of(0), of(1)),
        Op::Sub if of(1) & WINDOWS == 0 => sum(of(0), of(1)),
        Op::Sub if of(0) == of(1) && matches!(of(0), SHARED | LOCAL) => PLAIN,
        Op::Sub => PLAIN | DISTANCE,
        Op::Select => of(1) | of(2),
        Op::Min(_) | Op::Max(_) => of(0) | of(1),
        Op::And if mask() == Some(u32::MAX.into()) => of(0),
        Op::And if mask() == Some(0) => PLAIN,
        Op::Or | Op::Xor if mask() == Some(0) => of(0),
        _ => return None,
    })
}

fn classify(function: &mut Function, parameters: &[Kinds], escaped: Kinds) -> Table<Value, Kinds> {
    let cfg = reachable(function);
    let sources = sources(function);
    let first = |inst: &Inst| match inst.op {
        Op::Const(0) | Op::Undefined => NULL,
        Op::Const(_) => PLAIN,
        _ => 0,
    };
    let mut kinds: Table<Value, Kinds> = function.values.values().map(first).collect();
    for (&parameter, &passed) in function[Function::ENTRY].params.iter().zip(parameters) {
        kinds[parameter] = passed;
    }
    let values = cfg.order().iter().flat_map(|&block| {
        let joined = function[block].params.iter();
        (joined.filter(move |_| block != Function::ENTRY)).chain(&function[block].insts)
    });
    let values: Vec<Value> = values
        .copied()
        .filter(|&value| function[value].ty == Type::I64)
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &values {
            let passed = sources[value]
                .iter()
                .map(|&source| kinds[source])
                .reduce(|a, b| a | b);
            let found = passed
                .or_else(|| transfer(function, &function[value], &kinds))
                .unwrap_or(PLAIN | escaped);
            changed |= found & !kinds[value] != 0;
            kinds[value] |= found;
        }
    }
    kinds
}

/// The spaces whose generic addresses escape in this function.
fn escapes(function: &Function, kinds: &Table<Value, Kinds>) -> Kinds {
    let mut only_compared = Table::from(vec![true; function.values.len()]);
    let passed = || function.blocks.values().map(|block| &block.end);
    let operands = function
        .insts()
        .filter(|(_, inst)| inst.op != Op::Equal)
        .flat_map(|(_, inst)| inst.args.iter().copied());
    operands
        .chain(passed().flat_map(|end| end.uses()))
        .for_each(|value| only_compared[value] = false);
    let lost = function.insts().flat_map(|(value, inst)| match inst.op {
        Op::Truncate | Op::Equal | Op::Less(_) | Op::Call(_) => &[][..],
        Op::High if only_compared[value] => &[],
        op if op.access().is_some() => &inst.args[1..],
        _ if transfer(function, inst, kinds).is_some() => &[],
        _ => &inst.args,
    });
    lost.chain(passed().flat_map(|end| &end.args))
        .fold(0, |all, &value| all | kinds[value] & WINDOWS)
}

fn specialize(function: &mut Function, kinds: &Table<Value, Kinds>) -> bool {
    let space = |inst: &Inst| match (inst.op.access()?.space, kinds[inst.args[0]] & !NULL) {
        (Space::Generic, SHARED) => Some(Space::Shared),
        (Space::Generic, LOCAL) if matches!(inst.op, Op::Load(_) | Op::Store(_)) => {
            Some(Space::Local)
        }
        (Space::Generic, PLAIN | 0) => Some(Space::Global),
        _ => None,
    };
    let spaces: FxHashMap<Value, Space> = function
        .insts()
        .filter_map(|(value, inst)| Some((value, space(inst)?)))
        .collect();
    let changed = rewrite(
        function,
        |op| !spaces.is_empty() && op.access().is_some(),
        |old, args| {
            let (mut op, mut args) = (old.op(), args.to_vec());
            let access = op.access_mut()?;
            access.space = *spaces.get(&old.value)?;
            match access.space {
                Space::Shared => access.scope = Scope::Block,
                Space::Local => (access.order, access.may_poll) = (Order::Plain, false),
                _ => {}
            }
            args[0] = args[0].to(access.space.address_type());
            Some(old.builder.op(op, old.ty(), &args))
        },
    );
    if changed {
        [narrow::run, simplify, promote::run]
            .into_iter()
            .for_each(|step| step(function));
    }
    changed
}
