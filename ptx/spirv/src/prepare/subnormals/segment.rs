//! A run of pure instructions that is exact on the device as long as some values are not tiny.

use super::Keeper;
use super::grains::Fact;
use crate::prepare::table;
use ptx_ir::{Arithmetic, Expr, Op, Rounding, Value, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// Tested values are all loaded before a segment starts, so more would cost registers.
const MAX_TESTS: usize = 16;
/// A segment that tests its own results keeps its inputs until it ends, to start again from them.
const MAX_KEPT_INPUTS: usize = 24;

#[derive(Default)]
pub struct Segment {
    insts: Vec<Value>,
    /// The length of the prefix of `insts` that ends with the last one that needs a test.
    needed: usize,
    results: FxHashSet<Value>,
    inputs: FxHashSet<Value>,
    /// What holds if the tests pass.
    facts: FxHashMap<Value, Fact>,
    /// The values to test at run time, and the grain that each must have.
    tests: BTreeMap<Value, i32>,
    /// The trusted inputs that it counts on being coarse.
    relied_on: BTreeSet<Value>,
}

pub fn is_cheap_to_emulate(op: Op) -> bool {
    matches!(op, Op::Negate | Op::FloatAbs)
}

/// Whether it may run twice, the first time on wrong operands, and is small enough to copy.
fn may_repeat(op: Op) -> bool {
    let is_large = matches!(op, Op::Float(Arithmetic::Div | Arithmetic::Sqrt, _));
    op.is_pure() && op.access().is_none() && !is_large && !matches!(op, Op::Result(_))
}

impl Segment {
    pub fn makes(&self, value: Value) -> bool {
        self.results.contains(&value)
    }

    /// Takes an instruction that needs a test or a result of the segment, if it has room.
    pub fn try_add(&mut self, keeper: &Keeper<'_>, value: Value) -> bool {
        let (grains, x) = (&keeper.grains, keeper.b.expr(value));
        if !may_repeat(x.op()) || grains.narrows(x) || self.insts.len() == table::MAX_OPERATIONS {
            return false;
        }
        let known = |arg: Expr<'_>| self.facts.get(&arg.value).copied();
        let mut operands = grains.operands(x, |arg| known(arg).unwrap_or(grains.of(arg)));
        let is_exact = grains.is_surely_exact(x);
        let follows = operands.values.iter().any(|arg| self.makes(arg.value));
        if !follows && (is_exact || is_cheap_to_emulate(x.op())) {
            return false;
        }
        // Two thresholds serve all tests: one for the factors of a product, and a laxer one.
        let normal = grains.emulation.normal;
        let levels = [normal * 2 / 3, normal / 2];
        let (mut tests, mut relied_on) = (BTreeMap::new(), Vec::new());
        while let Some((index, wanted)) = grains.lacking(&operands) {
            let arg = operands.values[index].value;
            let grain = if wanted == normal && keeper.trusted.contains(&arg) {
                relied_on.push(arg);
                normal
            } else {
                let level = levels.into_iter().find(|&level| level >= wanted);
                let helps = |&it: &i32| it > operands.facts[index].grain;
                let is_constant = operands.values[index].as_constant().is_some();
                let Some(level) = level.filter(|it| helps(it) && !is_constant) else {
                    return false;
                };
                tests.insert(arg, level);
                level
            };
            let same = operands.values.iter().zip(&mut operands.facts);
            (same.filter(|(it, _)| it.value == arg))
                .for_each(|(_, it)| *it = grains.with_grain(grain));
        }
        let all_tests = || self.tests.keys().chain(tests.keys());
        let new_tests = tests.keys().filter(|it| !self.tests.contains_key(it));
        if self.tests.len() + new_tests.count() > MAX_TESTS
            || self.inputs.len() > MAX_KEPT_INPUTS && all_tests().any(|&it| self.makes(it))
        {
            return false;
        }
        self.tests.extend(tests);
        self.relied_on.extend(relied_on);
        for (arg, &fact) in operands.values.iter().zip(&operands.facts) {
            self.facts.insert(arg.value, fact);
            if !self.makes(arg.value) && arg.as_constant().is_none() {
                self.inputs.insert(arg.value);
            }
        }
        if x.ty() == grains.emulation.ty {
            self.facts.insert(value, grains.of_result(&operands));
        }
        self.results.insert(value);
        self.insts.push(value);
        if !is_exact {
            self.needed = self.insts.len();
        }
        true
    }

    /// Writes the tests, the device's own operations and the emulated ones.
    pub fn finish(mut self, keeper: &mut Keeper<'_>) {
        let (b, rest) = (keeper.b, self.insts.split_off(self.needed));
        if self.insts.is_empty() {
            return;
        }
        for &value in &self.insts {
            (b.inst(value).args.iter()).for_each(|&arg| keeper.uses[arg] -= 1);
        }
        let outputs = self.insts.iter().filter(|&&value| keeper.uses[value] > 0);
        let outputs = Vec::from_iter(outputs.map(|&it| (it, b.add_variable(b.expr(it).ty()))));
        let normal = keeper.grains.emulation.normal;
        for &(value, _) in &outputs {
            let is_coarse = self.facts.get(&value).is_some_and(|it| it.grain >= normal);
            if is_coarse && !keeper.is_trusted(value) {
                keeper.trusted.insert(value);
            }
        }
        let run_natively = || {
            let mut new = FxHashMap::default();
            for &value in &self.insts {
                let (inst, args) = (b.inst(value), operands(keeper, value, &new));
                new.insert(value, b.op(inst.op, inst.ty, &args));
            }
            (outputs.iter()).for_each(|&(value, variable)| b.set(variable, new[&value]));
            new
        };
        let [slow, after] = [(); 2].map(|()| b.add_block());
        if self.tests.keys().any(|&it| self.makes(it)) {
            let new = run_natively();
            b.branch(self.fails(keeper, &new), slow, after);
        } else {
            let fast = b.add_block();
            b.branch(self.fails(keeper, &FxHashMap::default()), slow, fast);
            b.switch_to(fast);
            run_natively();
            b.jump(after);
        }
        b.switch_to(slow);
        self.emulate(keeper, &outputs);
        b.jump(after);
        b.switch_to(after);
        (outputs.iter()).for_each(|&(value, variable)| keeper.redefine(value, variable));
        rest.into_iter().for_each(|it| keeper.add_alone(it, true));
    }

    fn fails<'a>(&self, keeper: &Keeper<'a>, new: &FxHashMap<Value, Expr<'a>>) -> Expr<'a> {
        let (b, grains) = (keeper.b, &keeper.grains);
        let current = |value: &Value| new.get(value).copied().unwrap_or(b.expr(*value));
        let levels = BTreeSet::from_iter(self.tests.values().copied());
        let fails = levels.into_iter().fold(b.bool(false), |fails, level| {
            let tested = self.tests.iter().filter(|&(_, &own)| own == level);
            fails | grains.may_be_finer(tested.map(|(value, _)| current(value)), level)
        });
        if self.relied_on.is_empty() {
            return fails;
        }
        let trust_fails =
            || grains.may_be_finer(self.relied_on.iter().map(current), grains.emulation.normal);
        let is_doubtful = fails | b.get(keeper.tainted);
        b.choose(is_doubtful, || fails | trust_fails(), || b.bool(false))
    }

    fn emulate(&self, keeper: &mut Keeper<'_>, outputs: &[(Value, Variable)]) {
        let (b, emulation) = (keeper.b, keeper.grains.emulation);
        let fits_table = |&value: &Value| table::takes(&b.inst(value), emulation.ty);
        let fma = Op::Float(Arithmetic::Fma, Rounding::Nearest);
        let mut new = FxHashMap::default();
        for run in self.insts.chunk_by(|a, b| fits_table(a) == fits_table(b)) {
            if fits_table(&run[0]) && run.len() >= table::MIN_OPERATIONS {
                keeper.table.run(b, emulation.ty, run, &mut new, |args| {
                    emulation.compute(fma, args).expect("an fma is emulated")
                });
                continue;
            }
            for &value in run {
                let (inst, args) = (b.inst(value), operands(keeper, value, &new));
                let is_exact = keeper.grains.is_surely_exact(b.expr(value));
                let emulated = (!is_exact).then(|| emulation.compute(inst.op, &args));
                let native = || b.op(inst.op, inst.ty, &args);
                new.insert(value, emulated.flatten().unwrap_or_else(native));
            }
        }
        for &(value, variable) in outputs {
            b.set(variable, new[&value]);
            if keeper.trusted.contains(&value) {
                keeper.taint_if_fine(new[&value]);
            }
        }
    }
}

fn operands<'a>(
    keeper: &Keeper<'a>,
    value: Value,
    new: &FxHashMap<Value, Expr<'a>>,
) -> Vec<Expr<'a>> {
    let args = keeper.b.inst(value).args.into_iter();
    let current = |arg| new.get(&arg).copied().unwrap_or(keeper.b.expr(arg));
    args.map(current).collect()
}
