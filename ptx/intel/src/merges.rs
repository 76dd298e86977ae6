//! Edits the parameters of basic blocks where two edges meet.

use ptx_ir::analysis::Cfg;
use ptx_ir::{Block, Builder, Expr, Function, Op, Value};

/// The two blocks that lead here, if there are no more and each has one edge to it.
pub fn sources(function: &Function, cfg: &Cfg, merge: Block) -> Option<[Block; 2]> {
    let enters_once = |&from: &Block| {
        let edges = function[from].end.edges.iter();
        edges.filter(|edge| edge.target == merge).count() == 1
    };
    let both = <[Block; 2]>::try_from(cfg.predecessors(merge)).ok();
    both.filter(|both| both.iter().all(enters_once))
}

/// What one basic block passes to another.
pub fn passed(function: &mut Function, from: Block, to: Block) -> &mut Vec<Value> {
    let mut edges = function[from].end.edges.iter_mut();
    let edge = edges.find(|edge| edge.target == to);
    &mut edge.expect("it is a predecessor").args
}

/// Puts a new parameter in this place. What read the old one gets what `make` computes from the new one.
pub fn replace_parameter<'a>(
    b: &'a Builder,
    merge: Block,
    place: usize,
    make: impl FnOnce(Expr<'a>) -> Expr<'a>,
) -> Expr<'a> {
    let old = b.function()[merge].params[place];
    let ty = b.function()[old].ty;
    let new = b.function_mut().add_value(Op::Parameter, ty, &[]);
    let rest = std::mem::take(&mut b.function_mut()[merge].insts);
    b.switch_to(merge);
    let made = make(b.expr(new)).value;
    let mut function = b.function_mut();
    function[merge].params[place] = new;
    // The old parameter becomes a copy, so that its uses stay.
    function[old].op = Op::Bitcast;
    function[old].args = [made][..].into();
    function[merge].insts.push(old);
    function[merge].insts.extend(rest);
    drop(function);
    b.expr(new)
}
