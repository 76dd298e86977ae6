//! Where registers are short, computes cheap values again in each basic block that reads them.
//!
//! nvcc moves every address that it can out of a loop, often a hundred of them, and leaves it to NVIDIA's
//! assembler to put them back. LLVM would spill them instead.

use crate::Abilities;
use crate::meetings::{Flow, Group, Meetings, Shape};
use ptx_abi::CompileError;
use ptx_ir::{Block, Builder, Function, Kernel, Op, Table, Type, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most instructions that may stand in for one register.
const MOST_INSTRUCTIONS: u32 = 12;
/// A value that is not recomputed itself is worth its register if this many others are made from it.
const LEAST_USERS: u32 = 3;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let (shape, Some(budget)) = (Shape::of(kernel), abilities.registers) else {
        return Ok(());
    };
    for function in kernel.functions.values_mut() {
        let flow = Flow::new(function);
        let lives = lives(function, &flow);
        let crowded_by = |counts: &dyn Fn(Value) -> bool| crowded(function, &lives, budget, counts);
        if crowded_by(&|_| true).last() == Some(&0) {
            continue;
        }
        let varying = in_vector_registers(function, &flow, shape, abilities.wave_lanes);
        let varies = |value| varying[value];
        let before = crowded_by(&varies);
        let is_in_crowd = |value: Value| before[lives[value].end] > before[lives[value].start];
        let is_cheap = cheap_values(function, &flow, &varies);
        let is_wanted = |value: Value| is_cheap[value] && is_in_crowd(value);
        let wanted = function.values.keys().map(is_wanted).collect();
        rebuild(function, &flow, shape, [&wanted, &is_cheap, &varying]);
    }
    Ok(())
}

/// What comes from a thread's index is there even if it is uniform.
fn in_vector_registers(
    function: &Function,
    flow: &Flow,
    shape: Shape,
    lanes: u32,
) -> Table<Value, bool> {
    let uniformity = Meetings::new(function, flow, shape, Group::wave(lanes)).uniformity;
    let mut found: Table<Value, bool> = function
        .values
        .keys()
        .map(|it| !uniformity.is_uniform(it))
        .collect();
    for &value in flow.cfg.order().iter().flat_map(|&it| &function[it].insts) {
        let inst = &function[value];
        found[value] |=
            matches!(inst.op, Op::ThreadId(_)) || inst.args.iter().any(|&arg| found[arg]);
    }
    found
}

/// Where each value may be live, with all instructions in one row.
fn lives(function: &Function, flow: &Flow) -> Table<Value, Range<usize>> {
    let (mut ends, mut place) = (Table::from(vec![0; function.blocks.len()]), 0);
    for &block in flow.loops.order() {
        place += function[block].insts.len() + 1;
        ends[block] = place;
    }
    let homes = function.homes();
    let mut lives = Table::from(vec![0..0; function.values.len()]);
    for &block in flow.loops.order() {
        let data = &function[block];
        let start = ends[block] - data.insts.len() - 1;
        let made = (data.params.iter().map(|&it| (start, it)))
            .chain((start..).zip(data.insts.iter().copied()));
        made.for_each(|(at, value)| lives[value] = at..at);
        let reads = (start..).zip(&data.insts);
        let reads = reads.flat_map(|(at, &it)| function[it].args.iter().map(move |&arg| (at, arg)));
        for (at, value) in reads.chain(data.end.uses().map(|it| (ends[block] - 1, it))) {
            let Some(home) = homes[value] else { continue };
            let around = flow
                .loops
                .enclosing(block)
                .take_while(|&it| !flow.loops.contains(it, home));
            let last = around
                .last()
                .and_then(|header| flow.loops.blocks(header).last());
            lives[value].end = lives[value].end.max(last.map_or(at, |&it| ends[it]));
        }
    }
    lives
}

/// For each place, how many earlier ones need more registers than the budget.
fn crowded(
    function: &Function,
    lives: &Table<Value, Range<usize>>,
    budget: u32,
    counts: &dyn Fn(Value) -> bool,
) -> Vec<u32> {
    let mut changes = vec![0; lives.values().map(|it| it.end + 1).max().unwrap_or(0)];
    for (value, life) in lives.iter().filter(|it| counts(it.0)) {
        let registers = ((function[value].ty.bits() + 24) / 32) as i32;
        changes[life.start] += registers;
        changes[life.end] -= registers;
    }
    let (mut live, mut found) = (0, 0);
    let step = |change: i32| {
        live += change;
        let before = found;
        found += u32::from(live > budget as i32);
        before
    };
    changes.into_iter().map(step).collect()
}

fn cheap_values(
    function: &Function,
    flow: &Flow,
    varies: &dyn Fn(Value) -> bool,
) -> Table<Value, bool> {
    use Op::*;
    let mut uses = function.use_counts();
    let mut costs: Table<Value, Option<u32>> = Table::from(vec![None; function.values.len()]);
    for &value in flow.cfg.order().iter().flat_map(|&it| &function[it].insts) {
        let inst = &function[value];
        let own = match inst.op {
            Extend(_) | Truncate => 0,
            Add | Sub | And | Or | Xor | Shl | Shr(_) | Mul | Min(_) | Max(_) => 1,
            Equal | Less(_) | Select if !inst.ty.is_float() => 1,
            _ => continue,
        };
        let cost = |&arg: &Value| match costs[arg] {
            _ if !varies(arg) || matches!(function[arg].op, ThreadId(_) | LaneId) => Some(0),
            None => (uses[arg] >= LEAST_USERS && function[arg].ty.bits() >= 32).then_some(0),
            known => known,
        };
        let total: Option<u32> = inst.args.iter().map(cost).sum();
        // A long chain starts anew from here.
        if total.is_some() {
            uses[value] = LEAST_USERS;
        }
        costs[value] = total
            .map(|it| it + own)
            .filter(|&it| it <= MOST_INSTRUCTIONS && varies(value));
    }
    costs.values().map(Option::is_some).collect()
}

/// The tables say which values to recompute, which can be, and which differ between lanes.
fn rebuild(function: &mut Function, flow: &Flow, shape: Shape, tables: [&Table<Value, bool>; 3]) {
    let ([wanted, is_cheap, varies], homes) = (tables, function.homes());
    let old = function.values.clone();
    Builder::edit(function, |b| {
        for &block in flow.cfg.order() {
            b.switch_to(block);
            let mut copies = Copies {
                b,
                old: &old,
                is_cheap,
                varies,
                shape,
                made: FxHashMap::default(),
            };
            let is_far = |home: Option<Block>| home != Some(block);
            let mut renew = |arg: &mut Value| {
                if wanted[*arg] && is_far(homes[*arg]) {
                    *arg = copies.of(*arg);
                }
            };
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            for value in insts {
                let mut inst = b.inst(value);
                inst.args.iter_mut().for_each(&mut renew);
                b.function_mut()[value] = inst;
                b.function_mut()[block].insts.push(value);
            }
            let mut end = b.function()[block].end.clone();
            end.uses_mut().for_each(renew);
            b.end(end);
        }
    });
    crate::dead_code::sweep(function);
}

/// Those of one basic block.
struct Copies<'a> {
    b: &'a Builder,
    old: &'a Table<Value, ptx_ir::Inst>,
    is_cheap: &'a Table<Value, bool>,
    varies: &'a Table<Value, bool>,
    shape: Shape,
    made: FxHashMap<Value, Value>,
}

impl Copies<'_> {
    fn of(&mut self, value: Value) -> Value {
        let (b, inst) = (self.b, &self.old[value]);
        if let Some(&made) = self.made.get(&value) {
            return made;
        }
        let made = if self.is_cheap[value] {
            let args = Vec::from_iter(inst.args.iter().map(|&arg| b.expr(self.of(arg))));
            b.op(inst.op, inst.ty, &args)
        } else if self.varies[value] && matches!(inst.ty, Type::I32 | Type::I64) {
            // The mask tells the code generator again what it knew of the range.
            let limit = match inst.op {
                Op::LaneId => 32,
                Op::ThreadId(axis) => self.shape.block.map_or(1024, |it| it[usize::from(axis)]),
                _ => 0,
            };
            let mask = if limit == 0 {
                u64::MAX
            } else {
                u64::from(limit.next_power_of_two() - 1)
            };
            b.expr(value).unary(Op::Opaque) & mask
        } else {
            b.expr(value)
        };
        self.made.insert(value, made.value);
        made.value
    }
}
