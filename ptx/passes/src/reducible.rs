//! Gives each loop one entry: edges to the entries of a loop that has several go through a new
//! header, which passes them on.

use crate::rewrite::reachable;
use crate::{simplify, ssa};
use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Block, Builder, End, EndKind, Function, Table, Type, Variable};

/// The blocks that can be reached from the seeds, the seeds included.
pub fn flood<I: IntoIterator<Item = Block>>(
    count: usize,
    seeds: &[Block],
    next: impl Fn(Block) -> I,
) -> Table<Block, bool> {
    let (mut found, mut work) = (Table::filled(count, false), seeds.to_vec());
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut found[block], true) {
            work.extend(next(block));
        }
    }
    found
}

/// The entries of some loop that has several.
fn find_entries(function: &Function, cfg: &Cfg) -> Option<Vec<Block>> {
    let dominators = Dominators::new(cfg);
    let mut edges = cfg
        .order()
        .iter()
        .flat_map(|&from| function.successors(from).map(move |to| (from, to)));
    let (from, to) = edges.find(|&(from, to)| {
        cfg.position(to) <= cfg.position(from) && !dominators.dominates(to, from)
    })?;
    let mut above = to;
    while !dominators.dominates(above, from) {
        above = dominators.parent(above);
    }
    let below = |block: &Block| *block != above && dominators.dominates(above, *block);
    let after = flood(cfg.block_count(), &[to], |block| {
        function.successors(block).filter(below)
    });
    let before = flood(cfg.block_count(), &[to], |block| {
        cfg.predecessors(block).iter().copied().filter(below)
    });
    let inside = |block: Block| after[block] && before[block];
    Some(
        cfg.order()
            .iter()
            .copied()
            .filter(|&block| {
                inside(block) && !cfg.predecessors(block).iter().all(|&from| inside(from))
            })
            .collect(),
    )
}

/// Makes an edge set a variable to `state` and go to `hub` instead.
pub fn divert(b: &Builder, from: Block, edge: usize, variable: Variable, state: usize, hub: Block) {
    let middle = b.function_mut().split_edge(from, edge);
    b.switch_to(middle);
    b.set(variable, b.i32(state as u32));
    b.jump(hub);
}

pub fn run(function: &mut Function) {
    if find_entries(function, &Cfg::new(function)).is_none() {
        return;
    }
    ssa::destruct(function);
    loop {
        let cfg = reachable(function);
        let Some(entries) = find_entries(function, &cfg) else {
            break;
        };
        Builder::edit(function, |b| {
            let (header, wanted) = (b.add_block(), b.add_variable(Type::I32));
            for &from in cfg.order() {
                let targets: Vec<_> = b.function().successors(from).collect();
                for (edge, target) in targets.into_iter().enumerate() {
                    if let Some(state) = entries.iter().position(|&entry| entry == target) {
                        divert(b, from, edge, wanted, state, header);
                    }
                }
            }
            b.switch_to(header);
            b.end(End::new(EndKind::Switch, &[b.get(wanted).value], &entries));
        });
    }
    simplify(function);
}
