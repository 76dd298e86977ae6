//! Keeps subnormal numbers on a device that flushes them, at a few integer operations for each value.
//!
//! A sum or product of numbers that are all multiples of the smallest normal number can't be
//! subnormal. So the pass tracks each value's [grain](grains), and cuts the code into pure
//! [segments](segment) that test only the few values of which too little is known. If those are zero
//! or not tiny, the device's own operations are exact. If not, the segment is [emulated](emulation).
//!
//! A segment's results are *trusted* to be such multiples, so that a running sum needs no test. An
//! emulated result that breaks this sets the thread's `tainted` flag, after which they are tested too.

mod emulation;
mod grains;
mod segment;

pub use emulation::expand_directed_sums;

use super::table;
use emulation::Emulation;
use grains::Grains;
use ptx_ir::analysis::Cfg;
use ptx_ir::{Arithmetic, Block, Builder, Function, Op, Table, Type, Value, Variable};
use rustc_hash::FxHashSet;
use segment::Segment;

struct Keeper<'a> {
    b: &'a Builder,
    grains: Grains,
    trusted: FxHashSet<Value>,
    tainted: Variable,
    table: table::Memory,
    /// For each value, how many of its uses are not yet in a segment.
    uses: Table<Value, u32>,
}

pub fn keep(function: &mut Function, ty: Type) {
    if !function.insts().any(|(_, inst)| inst.ty == ty) {
        return;
    }
    let (order, uses) = (Cfg::new(function).order().to_vec(), function.use_counts());
    let trusted = carried_sums(function, &order, ty);
    let tainted = function.variables.push(Type::I1);
    let clear = function.constant(Type::I1, 0);
    let clear = function.add_value(Op::Set(tainted), Type::Void, &[clear]);
    function[Function::ENTRY].insts.insert(0, clear);
    Builder::edit(function, |b| {
        let mut keeper = Keeper {
            b,
            grains: Grains::new(Emulation::new(ty)),
            trusted,
            tainted,
            table: table::Memory::default(),
            uses,
        };
        order.iter().for_each(|&block| keeper.rebuild(block));
    });
    ptx_passes::restore_ssa(function);
}

/// The block parameters that may get the result of a sum.
fn carried_sums(function: &Function, order: &[Block], ty: Type) -> FxHashSet<Value> {
    let is_sum = |value: Value| {
        use Arithmetic::*;
        function[value].ty == ty && matches!(function[value].op, Op::Float(Add | Sub | Fma, _))
    };
    let mut found = FxHashSet::default();
    loop {
        let known = found.len();
        for edge in order.iter().flat_map(|&block| &function[block].end.edges) {
            for (&arg, &param) in edge.args.iter().zip(&function[edge.target].params) {
                if is_sum(arg) || found.contains(&arg) {
                    found.insert(param);
                }
            }
        }
        if found.len() == known {
            return found;
        }
    }
}

impl Keeper<'_> {
    /// A segment is pure, so all that doesn't depend on it can go in front of it.
    fn rebuild(&mut self, block: Block) {
        let b = self.b;
        let insts = std::mem::take(&mut b.function_mut()[block].insts);
        let end = std::mem::take(&mut b.function_mut()[block].end);
        b.switch_to(block);
        let mut segment = Segment::default();
        for value in insts {
            self.grains.note(b.expr(value));
            let inst = b.inst(value);
            if segment.try_add(self, value) {
                continue;
            }
            let is_exact = self.grains.is_surely_exact(b.expr(value));
            if !is_exact && !segment::is_cheap_to_emulate(inst.op)
                || inst.op == Op::Barrier
                || inst.args.iter().any(|&arg| segment.makes(arg))
            {
                std::mem::take(&mut segment).finish(self);
                if segment.try_add(self, value) {
                    continue;
                }
            }
            self.add_alone(value, is_exact);
        }
        segment.finish(self);
        for edge in &end.edges {
            let params = b.function()[edge.target].params.clone();
            for (&arg, param) in edge.args.iter().zip(params) {
                if self.trusted.contains(&param) && !self.is_trusted(arg) {
                    self.taint_if_fine(b.expr(arg));
                }
            }
        }
        b.end(end);
    }

    fn add_alone(&mut self, value: Value, is_exact: bool) {
        let (b, inst) = (self.b, self.b.inst(value));
        let passes_on = match inst.op {
            Op::Negate | Op::FloatAbs => &inst.args[..],
            Op::Select => &inst.args[1..],
            _ => &[],
        };
        if !passes_on.is_empty() && passes_on.iter().all(|&arg| self.is_trusted(arg)) {
            self.trusted.insert(value);
        }
        let args = Vec::from_iter(inst.args.iter().map(|&arg| b.expr(arg)));
        let emulated = (!is_exact).then(|| self.grains.emulation.compute(inst.op, &args));
        match emulated.flatten() {
            Some(result) => self.redefine(value, b.variable(result)),
            None => b.function_mut()[b.block()].insts.push(value),
        }
    }

    /// Makes an old value read a variable here, so that its uses stay valid.
    fn redefine(&self, value: Value, variable: Variable) {
        let mut function = self.b.function_mut();
        function[value].op = Op::Get(variable);
        function[value].args.clear();
        function[self.b.block()].insts.push(value);
    }

    fn is_trusted(&self, value: Value) -> bool {
        self.trusted.contains(&value) || self.grains.is_surely_coarse(self.b.expr(value))
    }

    fn taint_if_fine(&self, x: ptx_ir::Expr<'_>) {
        let (b, normal) = (self.b, self.grains.emulation.normal);
        let is_fine = self.grains.may_be_finer([b.expr(x.value)], normal);
        b.set(self.tainted, b.get(self.tainted) | is_fine);
    }
}
