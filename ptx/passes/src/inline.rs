//! Inlines calls, and drops the functions that are no longer called.
//!
//! Recursive calls stay. So do calls of a large function with many call sites or in a huge kernel, unless it
//! synchronises with other threads. A target without calls gets everything inlined, unless that would make a
//! huge kernel several times larger.

use crate::rewrite::Replacements;
use crate::{schedule, simplify};
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{
    Block, Edge, End, EndKind, Function, FunctionId, Kernel, Op, Position, Slot, Table, Type, Value,
};
use rustc_hash::FxHashMap;

/// How many instructions inlining one function at all its call sites may add to a kernel.
const BUDGET: usize = 6000;
/// A code generator's time grows faster than a function's size. So a kernel with more instructions than
/// this stays in parts, and inlines only functions whose copies add up to no more than a part.
const HUGE: usize = 30_000;
const PART: usize = 1000;
/// Without calls, a kernel may grow to this size, or to twice its own.
const MOST_FLAT: usize = 100_000;
/// A call costs about as much as a function of this size.
const SMALL: usize = 100;
/// The limit on a function's size after inlining.
const MAX_INSTRUCTIONS: usize = 4_000_000;
const MAX_DEPTH: usize = 1000;

pub fn callees(function: &Function) -> impl Iterator<Item = FunctionId> {
    function.insts().filter_map(|(_, inst)| {
        if let Op::Call(callee) = inst.op {
            Some(callee)
        } else {
            None
        }
    })
}

/// The functions that the kernel reaches, callees first, and which of them close a cycle of the call graph.
fn call_order(kernel: &Kernel) -> (Vec<FunctionId>, Table<FunctionId, bool>) {
    let [mut seen, mut done, mut recursive] =
        [(); 3].map(|()| Table::from(vec![false; kernel.functions.len()]));
    let (mut order, mut path) = (Vec::new(), vec![(Kernel::MAIN, callees(kernel.main()))]);
    while let Some((caller, rest)) = path.last_mut() {
        match rest.next() {
            Some(callee) if !std::mem::replace(&mut seen[callee], true) => {
                path.push((callee, callees(&kernel.functions[callee])))
            }
            Some(callee) => recursive[callee] |= !done[callee],
            None => {
                done[*caller] = true;
                order.push(*caller);
                path.pop();
            }
        }
    }
    (order, recursive)
}

/// The most local memory that a thread needs, if nothing recurses.
pub fn deepest_frames(kernel: &Kernel) -> u32 {
    deepest(kernel, |id| kernel.functions[id].frame().1.size)
}

/// The largest sum of sizes along a chain of calls.
pub fn deepest(kernel: &Kernel, size: impl Fn(FunctionId) -> u32) -> u32 {
    let mut depths: Table<FunctionId, u32> = Table::from(vec![0; kernel.functions.len()]);
    for id in call_order(kernel).0 {
        let below = callees(&kernel.functions[id]).map(|callee| depths[callee]);
        depths[id] = below.max().unwrap_or(0).saturating_add(size(id));
    }
    depths[Kernel::MAIN]
}

pub fn run(kernel: &mut Kernel, has_calls: bool) -> Result<(), CompileError> {
    let (order, recursive) = call_order(kernel);
    let mut sites: Table<FunctionId, usize> = Table::from(vec![0; kernel.functions.len()]);
    order
        .iter()
        .flat_map(|&id| callees(&kernel.functions[id]))
        .for_each(|callee| sites[callee] += 1);
    let own_size = |&id: &FunctionId| kernel.functions[id].insts().count();
    let own_size: usize = order.iter().map(own_size).sum();
    let plan = |pays: fn(usize, usize) -> bool| {
        plan(kernel, &order, &recursive, |id, size| pays(size, sites[id]))
    };
    let (inlined, _) = match has_calls {
        true if own_size > HUGE => plan(|size, sites| size * sites <= PART)?,
        true => plan(|size, sites| size * sites.saturating_sub(1) <= BUDGET)?,
        false => match plan(|_, _| true) {
            Ok(flat) if flat.1 <= MOST_FLAT.max(2 * own_size) => flat,
            _ => plan(|size, sites| size * sites.saturating_sub(1) <= PART)?,
        },
    };
    for id in order {
        let mut function = std::mem::take(&mut kernel.functions[id]);
        inline_calls(&mut function, |callee| {
            inlined[callee].then(|| &kernel.functions[callee])
        });
        kernel.functions[id] = function;
    }
    drop_uncalled(kernel);
    Ok(())
}

/// Which functions to inline, and the size that the kernel's own then has. Planning first rejects an oversized
/// kernel before anything is copied.
fn plan(
    kernel: &Kernel,
    order: &[FunctionId],
    recursive: &Table<FunctionId, bool>,
    pays: impl Fn(FunctionId, usize) -> bool,
) -> Result<(Table<FunctionId, bool>, usize), CompileError> {
    let [mut inlined, mut is_needed] =
        [(); 2].map(|()| Table::from(vec![false; kernel.functions.len()]));
    let [mut sizes, mut depths] = [(); 2].map(|()| Table::from(vec![0; kernel.functions.len()]));
    for &id in order {
        let function = &kernel.functions[id];
        sizes[id] = function.insts().count()
            + function
                .blocks
                .values()
                .filter(|block| !block.end.edges.is_empty())
                .count();
        is_needed[id] = function.contains(Op::is_convergent) || schedule::has_poll(function);
        for callee in callees(function) {
            if !inlined[callee] {
                sizes[id] += SMALL;
                continue;
            }
            sizes[id] += sizes[callee];
            depths[id] = depths[id].max(depths[callee] + 1);
            is_needed[id] |= is_needed[callee];
        }
        if sizes[id] > MAX_INSTRUCTIONS || depths[id] > MAX_DEPTH {
            let message = format!(
                "inlining gives more than {MAX_INSTRUCTIONS} instructions, or goes more than {MAX_DEPTH} calls deep"
            );
            return Err(CompileError::new(ErrorKind::Limit, message));
        }
        inlined[id] =
            !recursive[id] && (is_needed[id] || sizes[id] <= SMALL || pays(id, sizes[id]));
    }
    Ok((inlined, sizes[Kernel::MAIN]))
}

fn drop_uncalled(kernel: &mut Kernel) {
    let (order, recursive) = call_order(kernel);
    let numbers: FxHashMap<FunctionId, FunctionId> = order
        .iter()
        .rev()
        .copied()
        .zip((0..).map(FunctionId))
        .collect();
    kernel.functions = order
        .iter()
        .rev()
        .map(|&id| std::mem::take(&mut kernel.functions[id]))
        .collect();
    for inst in kernel
        .functions
        .values_mut()
        .flat_map(|function| function.values.values_mut())
    {
        if let Op::Call(callee) = &mut inst.op {
            *callee = numbers.get(callee).copied().unwrap_or(*callee);
        }
    }
    let uses_stack = |op| matches!(op, Op::Alloca(_) | Op::SaveStack | Op::RestoreStack);
    let allocates = kernel
        .functions
        .values()
        .any(|function| function.contains(uses_stack));
    kernel.info.dynamic_stack = allocates || recursive.values().any(|&recursive| recursive);
}

fn inline_calls<'k>(function: &mut Function, body_of: impl Fn(FunctionId) -> Option<&'k Function>) {
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for block in function.blocks.keys() {
        // From the end, so that each split moves few instructions.
        for at in (0..function[block].insts.len()).rev() {
            let call = function[block].insts[at];
            let Op::Call(callee) = function[call].op else {
                continue;
            };
            let Some(callee) = body_of(callee) else {
                continue;
            };
            let after = function.split_block(block, at + 1);
            function[block].insts.pop();
            results.insert(
                call,
                callee
                    .results
                    .iter()
                    .map(|&ty| function.add_parameter(after, ty))
                    .collect(),
            );
            if callee.contains(|op| matches!(op, Op::Alloca(_))) {
                let saved = function.add_value(Op::SaveStack, Type::I32, &[]);
                let restore = function.add_value(Op::RestoreStack, Type::Void, &[saved]);
                function[block].insts.push(saved);
                function[after].insts.insert(0, restore);
            }
            function.current_position = function.positions[call];
            let target = copy_body(function, callee, after);
            function.current_position = Position::default();
            function[block].end = End::jump(Edge {
                target,
                args: function[call].args.to_vec(),
            });
        }
    }
    if results.is_empty() {
        return;
    }
    let mut replacements = Replacements::new(function);
    let read = |function: &Function, value: Value| match function[value].op {
        Op::Result(index) => results
            .get(&function[value].args[0])
            .map(|results| results[usize::from(index)]),
        _ => None,
    };
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            read(function, value)
                .map(|result| replacements.set(value, result))
                .is_none()
        });
        function[block].insts = insts;
    }
    replacements.apply(function);
    simplify(function);
}

/// Copies the callee's blocks, and gives the copy's entry. Its returns become jumps to `after`, with the
/// results. What has no line of its own gets that of the function's current position.
pub fn copy_body(function: &mut Function, callee: &Function, after: Block) -> Block {
    let used = |block: Block| callee[block].end.kind != EndKind::Missing;
    let blocks: FxHashMap<Block, Block> = callee
        .blocks
        .keys()
        .filter(|&block| used(block))
        .map(|block| (block, function.add_block()))
        .collect();
    let mut slots: FxHashMap<Slot, Slot> = FxHashMap::default();
    let mut values: FxHashMap<Value, Value> = FxHashMap::default();
    let mut copy = |function: &mut Function, value: Value| {
        *values.entry(value).or_insert_with(|| {
            let op = match callee[value].op {
                Op::SlotAddress(slot) => Op::SlotAddress(
                    *slots
                        .entry(slot)
                        .or_insert_with(|| function.slots.push(callee.slots[slot])),
                ),
                op => op,
            };
            let copy = function.add_value(op, callee[value].ty, &[]);
            match callee.positions[value] {
                Position { ptx_line: 0, .. } => {}
                Position {
                    ptx_line, line: 0, ..
                } => function.positions[copy].ptx_line = ptx_line,
                own => function.positions[copy] = own,
            }
            copy
        })
    };
    for (block, data) in callee.blocks.iter().filter(|&(block, _)| used(block)) {
        let mut data = data.clone();
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let args = callee[*value]
                .args
                .iter()
                .map(|&arg| copy(function, arg))
                .collect();
            *value = copy(function, *value);
            function[*value].args = args;
        }
        data.end
            .uses_mut()
            .for_each(|value| *value = copy(function, *value));
        data.end
            .edges
            .iter_mut()
            .for_each(|edge| edge.target = blocks[&edge.target]);
        if data.end.kind == EndKind::Return {
            data.end = End::jump(Edge {
                target: after,
                args: data.end.args,
            });
        }
        function[blocks[&block]] = data;
    }
    blocks[&Function::ENTRY]
}
