//! Where registers are short, computes cheap values again in each basic block that reads them.
//!
//! nvcc moves every address that it can out of a loop, often a hundred of them, and leaves it to NVIDIA's
//! assembler to put them back. LLVM would spill them instead.

use super::crowds::Crowds;
use crate::meetings::{Flow, Shape};
use ptx_ir::{Block, Builder, Function, Op, Table, Type, Value};
use rustc_hash::FxHashMap;

/// The most instructions that may stand in for one register.
const MOST_INSTRUCTIONS: u32 = 12;
/// A value that is not recomputed itself is worth its register if this many others are made from it.
const LEAST_USERS: u32 = 3;

pub fn run(function: &mut Function, flow: &Flow, shape: Shape, crowds: &Crowds) {
    let is_cheap = cheap_values(function, flow, &crowds.varying);
    let is_wanted = |value: Value| is_cheap[value] && crowds.holds(value);
    let wanted = function.values.keys().map(is_wanted).collect();
    rebuild(function, flow, shape, [&wanted, &is_cheap, &crowds.varying]);
}

fn cheap_values(
    function: &Function,
    flow: &Flow,
    varies: &Table<Value, bool>,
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
            _ if !varies[arg] || matches!(function[arg].op, ThreadId(_) | LaneId) => Some(0),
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
            .filter(|&it| it <= MOST_INSTRUCTIONS && varies[value]);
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
