//! Turns runs of matrix products into loops, for a target where each would be hundreds of instructions and
//! several barriers. Its driver would take many minutes to compile a kernel of attention.
//!
//! A run's fragments lie in local memory, and each iteration picks the places of one product's and multiplies them
//! in the portable form.

use crate::expand::multiply;
use crate::{Abilities, matrices, simplify};
use ptx_abi::CompileError;
use ptx_ir::{
    Builder, Collective, Expr, Function, Kernel, Layout, MatrixProduct, Op, Sign, Slot, Space,
    Table, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A kernel with fewer products stays as it is, and one with more is always rolled.
const DOUBTFUL_PRODUCTS: Range<usize> = 24..128;
const MOST_SHUFFLES: usize = 320;
/// Those of a product in the portable form.
const PORTABLE_SHUFFLES: usize = 32;
/// A fragment's place is a byte that counts these.
const PLACE_BYTES: u32 = 8;
const ROOM: Layout = Layout {
    size: 256 * PLACE_BYTES,
    align: PLACE_BYTES,
};
/// The fragments of no product take more.
const PRODUCT_BYTES: u32 = 256;
const CONVERGE: Op = Op::Collective(Collective::Converge);

/// Products of one kind that have been put off.
#[derive(Default)]
struct Run {
    kind: Option<MatrixProduct>,
    /// For each product, the offsets of A, B, C and D.
    steps: Vec<[u32; 4]>,
    inputs: Vec<(Vec<Value>, u32)>,
    /// The offset of each register of their sums.
    results: FxHashMap<Value, u32>,
    /// Pure instructions that need those, and are put off with them.
    followers: FxHashSet<Value>,
    order: Vec<Value>,
    bytes: u32,
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    if abilities.rolls_products && is_too_large(kernel, abilities)? {
        kernel.functions.values_mut().for_each(roll);
    }
    Ok(())
}

fn count(kernel: &Kernel, wanted: fn(Op) -> bool) -> usize {
    let insts = kernel.functions.values().flat_map(Function::insts);
    insts.filter(|(_, inst)| wanted(inst.op)).count()
}

/// Matrix units are faster, so a kernel keeps them if its fragments reach them with few shuffles.
fn is_too_large(kernel: &Kernel, abilities: &Abilities<'_>) -> Result<bool, CompileError> {
    let products = |kernel: &Kernel| count(kernel, |op| matches!(op, Op::Matrix(_)));
    if !DOUBTFUL_PRODUCTS.contains(&products(kernel)) {
        return Ok(products(kernel) >= DOUBTFUL_PRODUCTS.end);
    }
    let mut unrolled = kernel.clone();
    matrices::run(&mut unrolled, abilities)?;
    let shuffles = count(&unrolled, |op| op == Op::Shuffle);
    Ok(shuffles + PORTABLE_SHUFFLES * products(&unrolled) > MOST_SHUFFLES)
}

/// Each with its index.
fn results_of_products(function: &Function) -> FxHashMap<Value, Vec<(Value, u16)>> {
    let mut results: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (value, inst) in function.insts() {
        if let Op::Result(index) = inst.op
            && matches!(function[inst.args[0]].op, Op::Matrix(_))
        {
            results
                .entry(inst.args[0])
                .or_default()
                .push((value, index));
        }
    }
    results
}

fn roll(function: &mut Function) {
    simplify(function);
    let (room, uses) = (function.add_scratch(ROOM), function.use_counts());
    let (blocks, results) = (function.blocks.keys(), results_of_products(function));
    let is_result = FxHashSet::from_iter(results.values().flatten().map(|it| it.0));
    Builder::edit(function, |b| {
        for block in blocks {
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            let end = std::mem::take(&mut b.function_mut()[block].end);
            b.switch_to(block);
            let (mut run, mut has_converged) = (Run::default(), false);
            for value in insts {
                let inst = b.inst(value);
                match inst.op {
                    Op::Matrix(product) => {
                        if !run.takes(product, &inst.args) {
                            std::mem::take(&mut run).finish(b, room);
                        }
                        let sums = run.add(product, &inst.args, &uses);
                        let offset =
                            |index: u16| sums + u32::from(index) * product.d.register().bytes();
                        let own = results.get(&value).into_iter().flatten();
                        run.results
                            .extend(own.map(|&(result, index)| (result, offset(index))));
                    }
                    // The end of its product's run places it, and may have already.
                    _ if is_result.contains(&value) => {}
                    // It would be a barrier, and there is no store for it to order.
                    CONVERGE if has_converged => {}
                    op if op.is_pure() && run.makes_any(&inst.args) => {
                        run.followers.insert(value);
                        run.order.push(value);
                    }
                    op => {
                        if run.makes_any(&inst.args) {
                            std::mem::take(&mut run).finish(b, room);
                        }
                        has_converged = op == CONVERGE || has_converged && !op.has_effect();
                        b.function_mut()[b.block()].insts.push(value);
                    }
                }
            }
            run.finish(b, room);
            b.end(end);
        }
    });
    simplify(function);
}

impl Run {
    fn makes_any(&self, values: &[Value]) -> bool {
        (values.iter()).any(|it| self.results.contains_key(it) || self.followers.contains(it))
    }

    /// The offset of an earlier product's D, if these registers are just that.
    fn earlier(&self, registers: &[Value], ty: Type) -> Option<u32> {
        let start = *self.results.get(&registers[0])?;
        let mut offsets = (start..).step_by(ty.bytes() as usize).zip(registers);
        let is_in_order = offsets.all(|(at, it)| self.results.get(it) == Some(&at));
        (is_in_order && self.steps.iter().any(|it| it[3] == start)).then_some(start)
    }

    fn takes(&self, product: MatrixProduct, args: &[Value]) -> bool {
        let [a, b, c] = product.operands(args);
        let is_ready = |all: &[Value]| !self.makes_any(all);
        self.kind.is_none_or(|kind| kind == product)
            && self.bytes + PRODUCT_BYTES <= ROOM.size
            && is_ready(a)
            && is_ready(b)
            && (is_ready(c) || self.earlier(c, product.c.register()).is_some())
    }

    fn reserve(&mut self, registers: usize, ty: Type) -> u32 {
        let start = self.bytes;
        self.bytes += (registers as u32 * ty.bytes()).next_multiple_of(PLACE_BYTES);
        start
    }

    fn input(&mut self, registers: &[Value], ty: Type) -> u32 {
        if let Some(&(_, offset)) = self.inputs.iter().find(|it| it.0 == registers) {
            return offset;
        }
        let offset = self.reserve(registers.len(), ty);
        self.inputs.push((registers.to_vec(), offset));
        offset
    }

    /// Gives the offset of its D.
    fn add(&mut self, kind: MatrixProduct, args: &[Value], uses: &Table<Value, u32>) -> u32 {
        let [a, b, c] = kind.operands(args);
        let [at_a, at_b] = [(a, kind.a), (b, kind.b)].map(|(it, of)| self.input(it, of.register()));
        let earlier = self.earlier(c, kind.c.register());
        let at_c = earlier.unwrap_or_else(|| self.input(c, kind.c.register()));
        let is_last_use =
            earlier.is_some() && kind.c == kind.d && c.iter().all(|&it| uses[it] == 1);
        let at_d = if is_last_use {
            c.iter().for_each(|it| _ = self.results.remove(it));
            at_c
        } else {
            self.reserve(kind.registers()[3], kind.d.register())
        };
        self.kind = Some(kind);
        self.steps.push([at_a, at_b, at_c, at_d]);
        at_d
    }

    fn finish(self, b: &Builder, room: Slot) {
        let Some(kind) = self.kind else { return };
        let start = b.op(Op::SlotAddress(room), Type::I32, &[]);
        for (registers, offset) in &self.inputs {
            store(start + *offset, registers.iter().map(|&it| b.expr(it)));
        }
        let counter = b.variable(b.i32(0));
        b.repeat(|| {
            let (step, counts) = (b.get(counter), kind.registers());
            let places = self.places(step);
            let address =
                |at: usize| start + places.field(8 * at as u32, 8, Sign::Unsigned) * PLACE_BYTES;
            let operands = [(0, kind.a), (1, kind.b), (2, kind.c)].map(|(at, element)| {
                let (first, ty) = (address(at), element.register());
                let load = |index| b.load(Space::Local, ty, first + index as u32 * ty.bytes());
                Vec::from_iter((0..counts[at]).map(load))
            });
            store(address(3), multiply(kind, &operands.concat()));
            b.set(counter, step + 1);
            (step + 1).below(self.steps.len() as u32)
        });
        let mut results = Vec::from_iter(self.results);
        results.sort();
        // Each becomes a load in place, so that its uses stay valid.
        for (value, offset) in results {
            let (address, mut function) = ((start + offset).value, b.function_mut());
            let inst = &mut function[value];
            inst.op = Op::Load(ptx_ir::Access::plain(Space::Local, inst.ty));
            inst.args = [address][..].into();
            function[b.block()].insts.push(value);
        }
        b.function_mut()[b.block()].insts.extend(self.order);
    }

    /// The four places of a step, as the bytes of a word.
    fn places<'a>(&self, step: Expr<'a>) -> Expr<'a> {
        let packed = |offsets: &[u32; 4]| offsets.map(|it| (it / PLACE_BYTES) as u8);
        let words = self.steps.iter().map(|it| u32::from_le_bytes(packed(it)));
        let pick = |so_far: Expr<'a>, (word, at): (u32, u32)| so_far.unless(step.equals(at), word);
        words.zip(0..).fold(step.like(0), pick)
    }
}

fn store<'a>(start: Expr<'a>, registers: impl IntoIterator<Item = Expr<'a>>) {
    for (register, index) in registers.into_iter().zip(0_u32..) {
        let address = start + index * register.ty().bytes();
        start.builder.store(Space::Local, address, register);
    }
}
