//! Computes cheap integers again after a barrier, instead of keeping them in registers across it.
//!
//! NVIDIA's assembler does that for CUDA, but its Vulkan compiler keeps every common subexpression, and then
//! fewer blocks fit a multiprocessor. An *epoch* is the code that one barrier is the last to dominate. A copy's
//! operands are mixed with a zero of its epoch that the driver can't see through, or it would merge them again.

use crate::input::Input;
use ptx_ir::{Block, Function, Op, Sign, Table, Type, Value};
use ptx_passes::meetings::Flow;
use rustc_hash::FxHashMap;

/// The most operations that go into one value, not counting other recomputed values.
const MOST_STEPS: u32 = 6;
/// It isn't worth it unless some barrier is crossed with so many registers fewer.
const LEAST_SAVING: u32 = 8;
/// The blocks that the search for live values may visit, for each instruction of the function.
const EFFORT: usize = 64;

/// A set of barriers, by their numbers.
type Barriers = u128;

/// The numbers of a basic block's barriers, which follow each other.
type Span = std::ops::Range<u32>;

fn set_of(span: Span) -> Barriers {
    span.fold(0, |set, number| set | 1 << number)
}

fn is_cheap(function: &Function, value: Value) -> bool {
    use Op::*;
    let inst = &function[value];
    let is_integer =
        |value: &Value| matches!(function[*value].ty, Type::I1 | Type::I32 | Type::I64);
    matches!(
        inst.op,
        Add | Sub
            | Mul
            | And
            | Or
            | Xor
            | Shl
            | Shr(_)
            | Equal
            | Less(_)
            | Select
            | Extend(_)
            | Truncate
    ) && inst.args.iter().chain([&value]).all(is_integer)
}

fn is_thread_index(op: Op) -> bool {
    matches!(op, Op::ThreadId(_)) || Input::of(op) == Some(Input::Invocation)
}

struct Analysis {
    /// The barriers that each value is live across.
    crossings: Table<Value, Barriers>,
    /// Whether a loop uses it that doesn't also compute it.
    is_invariant: Table<Value, bool>,
}

impl Analysis {
    fn new(function: &Function, flow: &Flow) -> Option<Self> {
        let count = function.values.len();
        let mut spans = Table::from(vec![0..0; function.blocks.len()]);
        let mut homes: Table<Value, Option<(Block, u32)>> = Table::from(vec![None; count]);
        let mut uses: Table<Value, Vec<(Block, u32)>> = Table::from(vec![Vec::new(); count]);
        let mut next = 0;
        for &block in flow.cfg.order() {
            let (data, first) = (&function[block], next);
            for &value in data.params.iter().chain(&data.insts) {
                homes[value] = Some((block, next));
                function[value]
                    .args
                    .iter()
                    .for_each(|&arg| uses[arg].push((block, next)));
                next += u32::from(function[value].op == Op::Barrier);
            }
            data.end
                .uses()
                .for_each(|arg| uses[arg].push((block, next)));
            spans[block] = first..next;
        }
        if !(1..=Barriers::BITS).contains(&next) {
            return None;
        }
        let (crossings, is_invariant) =
            (Table::from(vec![0; count]), Table::from(vec![false; count]));
        let (mut this, mut effort) = (
            Self {
                crossings,
                is_invariant,
            },
            EFFORT * count,
        );
        let mut last_live = Table::from(vec![None; function.blocks.len()]);
        for (value, home) in homes.iter() {
            let Some((home, born)) = *home else { continue };
            let mut work = std::mem::take(&mut uses[value]);
            let is_outside = |it| {
                flow.loops
                    .innermost(it)
                    .is_some_and(|it| !flow.loops.contains(it, home))
            };
            this.is_invariant[value] = work.iter().any(|&(block, _)| is_outside(block));
            while let Some((block, end)) = work.pop() {
                effort = effort.checked_sub(1)?;
                let start = if block == home {
                    born
                } else {
                    spans[block].start
                };
                this.crossings[value] |= set_of(start..end);
                if block != home && last_live[block].replace(value) != Some(value) {
                    work.extend(
                        flow.cfg
                            .predecessors(block)
                            .iter()
                            .map(|&it| (it, spans[it].end)),
                    );
                }
            }
        }
        Some(this)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// The same for the whole block, so it takes no thread's register.
    Uniform,
    Kept,
    Recomputed,
}

struct Planner<'a> {
    function: &'a Function,
    analysis: Analysis,
    fates: Table<Value, Fate>,
}

impl Planner<'_> {
    /// Whether a copy can start from this value, after any of these barriers.
    fn is_at_hand(&self, value: Value, barriers: Barriers) -> bool {
        self.fates[value] == Fate::Uniform
            || is_thread_index(self.function[value].op)
            || self.analysis.crossings[value] & barriers == barriers
    }

    /// The steps that are left after computing a value from those at hand.
    fn steps_left(&self, value: Value, barriers: Barriers, steps: u32) -> Option<u32> {
        let steps = steps
            .checked_sub(1)
            .filter(|_| is_cheap(self.function, value))?;
        let mut missing = self.function[value]
            .args
            .iter()
            .filter(|&&it| !self.is_at_hand(it, barriers));
        missing.try_fold(steps, |steps, &arg| self.steps_left(arg, barriers, steps))
    }

    fn fate(&self, value: Value) -> Fate {
        let (inst, barriers) = (&self.function[value], self.analysis.crossings[value]);
        let is_uniform = |arg: &Value| self.fates[*arg] == Fate::Uniform;
        if inst.op.is_pure() && !is_thread_index(inst.op) && inst.args.iter().all(is_uniform) {
            return Fate::Uniform;
        }
        let is_worth_it =
            barriers != 0 && inst.ty != Type::I1 && !self.analysis.is_invariant[value];
        match is_worth_it && self.steps_left(value, barriers, MOST_STEPS).is_some() {
            true => Fate::Recomputed,
            false => Fate::Kept,
        }
    }

    /// The most registers that one barrier is relieved of.
    fn saving(&self) -> u32 {
        let mut saved = [0; Barriers::BITS as usize];
        for (value, _) in self
            .fates
            .iter()
            .filter(|(_, fate)| **fate == Fate::Recomputed)
        {
            let crossed = (0..)
                .zip(&mut saved)
                .filter(|(it, _)| self.analysis.crossings[value] >> it & 1 == 1u128);
            crossed.for_each(|(_, saved): (u32, _)| *saved += self.function[value].ty.bytes() / 4);
        }
        saved.into_iter().max().unwrap_or(0)
    }
}

struct Copier<'a> {
    function: &'a mut Function,
    flow: &'a Flow,
    fates: Table<Value, Fate>,
    crossings: Table<Value, Barriers>,
    /// The epoch in which each value was first computed, by its barrier.
    births: Table<Value, Option<Value>>,
    copies: FxHashMap<(Value, Option<Value>), (Value, Block)>,
    /// The place that is being written.
    epoch: Option<Value>,
    epoch_number: u32,
    block: Block,
    insts: Vec<Value>,
}

impl Copier<'_> {
    fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.add_value(op, ty, args);
        self.insts.push(value);
        value
    }

    /// A grid has fewer than 2¹⁶ blocks along its second and third axes.
    fn zero(&mut self, ty: Type) -> Value {
        let size = self.add(
            Op::GridSize(1 + (self.epoch_number / 16 % 2) as u8),
            Type::I32,
            &[],
        );
        let count = self
            .function
            .constant(Type::I32, (16 + self.epoch_number % 16).into());
        let zero = self.add(Op::Shr(Sign::Unsigned), Type::I32, &[size, count]);
        match ty {
            Type::I32 => zero,
            _ => self.add(Op::Extend(Sign::Unsigned), ty, &[zero]),
        }
    }

    /// What stands for a value within the copy of one that crosses these barriers.
    fn copy(&mut self, value: Value, barriers: Barriers) -> Value {
        let (inst, fate) = (self.function[value].clone(), self.fates[value]);
        let is_at_hand = is_thread_index(inst.op) || self.crossings[value] & barriers == barriers;
        let is_leaf = fate == Fate::Kept && is_at_hand;
        if fate == Fate::Uniform || is_leaf && inst.ty == Type::I1 {
            return value;
        }
        let known = self.copies.get(&(value, self.epoch));
        if let Some(&(copy, _)) =
            known.filter(|it| self.flow.dominators.dominates(it.1, self.block))
        {
            return copy;
        }
        let copy = if is_leaf {
            let zero = self.zero(inst.ty);
            self.add(Op::Xor, inst.ty, &[value, zero])
        } else {
            let barriers = if is_at_hand {
                self.crossings[value]
            } else {
                barriers
            };
            let args = Vec::from_iter(inst.args.iter().map(|&arg| self.copy(arg, barriers)));
            self.add(inst.op, inst.ty, &args)
        };
        self.copies.insert((value, self.epoch), (copy, self.block));
        copy
    }

    fn operand(&mut self, value: Value) -> Value {
        match self.fates[value] == Fate::Recomputed && self.births[value] != self.epoch {
            true => self.copy(value, self.crossings[value]),
            false => value,
        }
    }

    fn run(&mut self) {
        // Copies are made from the old instructions, so those change last.
        let mut new_args = Vec::new();
        let mut last_epochs = Table::from(vec![(None, 0); self.function.blocks.len()]);
        let mut barriers = 0;
        for &block in self.flow.dominators.order() {
            self.block = block;
            if block != Function::ENTRY {
                (self.epoch, self.epoch_number) = last_epochs[self.flow.dominators.parent(block)];
            }
            for value in std::mem::take(&mut self.function[block].insts) {
                self.function.current_position = self.function.positions[value];
                let mut args = self.function[value].args.clone();
                args.iter_mut().for_each(|arg| *arg = self.operand(*arg));
                new_args.push((value, args));
                self.insts.push(value);
                self.births[value] = self.epoch;
                if self.function[value].op == Op::Barrier {
                    (self.epoch, self.epoch_number) = (Some(value), barriers);
                    barriers += 1;
                }
            }
            let mut end = std::mem::take(&mut self.function[block].end);
            end.uses_mut().for_each(|arg| *arg = self.operand(*arg));
            self.function[block].end = end;
            self.function[block].insts = std::mem::take(&mut self.insts);
            last_epochs[block] = (self.epoch, self.epoch_number);
        }
        self.function.current_position = Default::default();
        for (value, args) in new_args {
            self.function[value].args = args;
        }
    }
}

/// Nothing may share values afterwards.
pub fn run(function: &mut Function) {
    if !function.contains(|op| op == Op::Barrier) {
        return;
    }
    let flow = Flow::new(function);
    let Some(analysis) = Analysis::new(function, &flow) else {
        return;
    };
    let first_fate = |inst: &ptx_ir::Inst| {
        if inst.op.is_constant() {
            Fate::Uniform
        } else {
            Fate::Kept
        }
    };
    let fates = function.values.values().map(first_fate).collect();
    let mut planner = Planner {
        function,
        analysis,
        fates,
    };
    for &value in flow
        .cfg
        .order()
        .iter()
        .flat_map(|&block| &function[block].insts)
    {
        planner.fates[value] = planner.fate(value);
    }
    if planner.saving() < LEAST_SAVING {
        return;
    }
    let (fates, crossings) = (planner.fates, planner.analysis.crossings);
    let mut copier = Copier {
        births: Table::from(vec![None; function.values.len()]),
        function,
        flow: &flow,
        fates,
        crossings,
        copies: FxHashMap::default(),
        epoch: None,
        epoch_number: 0,
        block: Function::ENTRY,
        insts: Vec::new(),
    };
    copier.run();
    ptx_passes::restore_ssa(function);
}

#[cfg(test)]
mod tests {
    use super::*;
    use ptx_ir::{Builder, Space};

    /// How many values cross the barrier, if so many are made before it and stored on both sides.
    fn kept_of(count: u32, is_loaded: bool) -> usize {
        let mut function = Function::new("k".into());
        Builder::edit(&mut function, |b| {
            b.switch_to(Function::ENTRY);
            let own = b.op(Op::ThreadId(0), Type::I32, &[]) << 2;
            let make = |it| {
                if is_loaded {
                    b.load(Space::Shared, Type::I32, own) + it
                } else {
                    own + it
                }
            };
            let values = Vec::from_iter((1..=count).map(make));
            let store_all = || {
                values
                    .iter()
                    .for_each(|&it| b.store(Space::Shared, b.i32(0), it))
            };
            store_all();
            b.effect(Op::Barrier, &[]);
            store_all();
            b.give_back(&[]);
        });
        run(&mut function);
        let flow = Flow::new(&mut function);
        let crossings = Analysis::new(&function, &flow).unwrap().crossings;
        crossings.values().filter(|&&it| it != 0).count()
    }

    #[test]
    fn only_the_threads_index_crosses_in_place_of_many_addresses() {
        assert_eq!(kept_of(12, false), 1);
    }

    #[test]
    fn a_few_values_and_those_of_loads_are_kept() {
        assert_eq!([kept_of(3, false), kept_of(12, true)], [3, 12]);
    }
}
