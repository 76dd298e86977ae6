//! Helpers with which passes replace instructions and split basic blocks.

use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{
    Block, BlockData, Builder, Expr, Function, MatrixProduct, Op, Position, Table, Value,
};
use rustc_hash::FxHashMap;

/// What values have been replaced by.
pub struct Replacements(Table<Value, Value>);

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self(function.values.keys().collect())
    }

    pub fn set(&mut self, old: Value, new: Value) {
        self.0[old] = new;
    }

    pub fn get(&mut self, value: Value) -> Value {
        let mut end = value;
        while let Some(&next) = self.0.get(end).filter(|&&next| next != end) {
            end = next;
        }
        let mut on_the_way = value;
        while on_the_way != end {
            on_the_way = std::mem::replace(&mut self.0[on_the_way], end);
        }
        end
    }

    pub fn apply(mut self, function: &mut Function) {
        function.map_uses(|value| self.get(value));
    }
}

/// Empties the unreachable blocks, and gives the control-flow graph of the rest.
pub fn reachable(function: &mut Function) -> Cfg {
    let cfg = Cfg::new(function);
    for block in function.blocks.keys().filter(|&block| !cfg.reaches(block)) {
        function[block] = BlockData::default();
    }
    cfg
}

/// Builds code that runs before the function's own.
pub fn at_start<T>(function: &mut Function, build: impl FnOnce(&Builder) -> T) -> T {
    let rest = function.split_block(Function::ENTRY, 0);
    Builder::edit(function, |b| {
        let built = build(b);
        b.jump(rest);
        built
    })
}

/// Gives each instruction of this kind a block of its own.
pub fn isolate(function: &mut Function, wanted: impl Fn(Op) -> bool) {
    for block in function.blocks.keys() {
        // From the end, so that each split moves few instructions.
        for at in (0..function[block].insts.len()).rev() {
            if wanted(function[function[block].insts[at]].op) {
                function.split_block(block, at + 1);
                function.split_block(block, at);
            }
        }
    }
}

/// Rebuilds the function in dominator order. `visit` gets each instruction, with its operands already
/// replaced, and returns the value that replaces it.
pub fn rebuild(
    function: &mut Function,
    dominators: &Dominators,
    mut visit: impl FnMut(&Builder, Block, Value) -> Value,
) {
    let mut replacements = Replacements::new(function);
    Builder::edit(function, |b| {
        for &block in dominators.order() {
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            let mut end = std::mem::take(&mut b.function_mut()[block].end);
            b.switch_to(block);
            for value in insts {
                b.function_mut()[value]
                    .args
                    .iter_mut()
                    .for_each(|arg| *arg = replacements.get(*arg));
                let position = b.function().positions[value];
                b.function_mut().current_position = position;
                replacements.set(value, visit(b, block, value));
            }
            end.uses_mut().for_each(|arg| *arg = replacements.get(*arg));
            b.end(end);
        }
    });
    function.current_position = Position::default();
}

/// Offers each `wanted` instruction to `expand`, which may build a replacement, even with branches and
/// variables, or keep it by returning `None`. Returns whether any instruction was offered.
pub fn rewrite(
    function: &mut Function,
    wanted: impl Fn(Op) -> bool,
    mut expand: impl for<'a> FnMut(Expr<'a>, &[Expr<'a>]) -> Option<Expr<'a>>,
) -> bool {
    if !function.contains(&wanted) {
        return false;
    }
    let dominators = Dominators::new(&reachable(function));
    rebuild(function, &dominators, |b, _, value| {
        let old = b.expr(value);
        let args = || {
            b.inst(value)
                .args
                .iter()
                .map(|&arg| b.expr(arg))
                .collect::<Vec<_>>()
        };
        let new = if wanted(old.op()) {
            expand(old, &args())
        } else {
            None
        };
        new.map_or_else(|| b.keep(value), |new| new.value)
    });
    true
}

/// Offers each matrix product to `expand`, which may build its results in another way.
pub fn rewrite_products(
    function: &mut Function,
    mut expand: impl for<'a> FnMut(Expr<'a>, MatrixProduct, &[Expr<'a>]) -> Option<Vec<Expr<'a>>>,
) {
    if !function.contains(|op| matches!(op, Op::Matrix(_))) {
        return;
    }
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let wanted = |op| matches!(op, Op::Matrix(_) | Op::Result(_));
    rewrite(function, wanted, |old, args| match old.op() {
        Op::Matrix(product) => {
            let new = expand(old, product, args)?;
            results.insert(old.value, new.iter().map(|it| it.value).collect());
            Some(old)
        }
        Op::Result(index) => {
            let new = results.get(&args[0].value)?[usize::from(index)];
            Some(old.builder.expr(new))
        }
        _ => None,
    });
}
