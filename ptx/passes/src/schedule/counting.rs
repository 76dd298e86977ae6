//! Where a whole block runs in lock step, threads wait for each other where their paths meet. But
//! barriers pair up by their count, so a thread that skips one must not wait if it has another to
//! come to. Unrolling makes that of a loop that threads go round a different number of times.

use crate::reducible::flood;
use ptx_ir::analysis::{Cfg, Loops, Parting, Selection};
use ptx_ir::{Block, Function, Op, Table, Value};

pub struct Counting<'a> {
    function: &'a Function,
    loops: &'a Loops,
    barriers: Selection<Value>,
    reaches_barrier: Table<Block, bool>,
    /// The branches after which threads may have passed different numbers of barriers.
    uneven: Vec<Block>,
}

fn barriers(function: &Function, block: Block) -> impl Iterator<Item = Value> {
    let insts = function[block].insts.iter().copied();
    insts.filter(|&value| matches!(function[value].op, Op::Rendezvous(_)))
}

impl<'a> Counting<'a> {
    pub fn new(function: &'a Function, cfg: &Cfg, loops: &'a Loops) -> Self {
        let mut sites = cfg.order().to_vec();
        sites.retain(|&block| barriers(function, block).next().is_some());
        Self {
            function,
            loops,
            barriers: loops.select(|block| barriers(function, block)),
            reaches_barrier: flood(cfg.block_count(), &sites, |block| {
                cfg.predecessors(block).iter().copied()
            }),
            uneven: Vec::new(),
        }
    }

    pub fn add(&mut self, branch: Block, parting: &Parting) {
        let (function, loops) = (self.function, self.loops);
        let has_barrier = |span| !self.barriers.within(span).is_empty();
        let spans = || parting.apart.iter().map(|(span, _)| span.clone());
        let skips = spans().any(has_barrier) && {
            let apart = Vec::from_iter(spans().flatten());
            let blocks = apart
                .iter()
                .map(|&position| loops.order()[position as usize]);
            let onwards = blocks
                .chain([branch])
                .flat_map(|block| function.successors(block));
            let mut joins = onwards.filter(|&to| apart.binary_search(&loops.position(to)).is_err());
            joins.any(|join| self.reaches_barrier[join])
        };
        let leaves_early = |&header: &Block| {
            has_barrier(loops.span(header))
                && loops
                    .exits(function, header)
                    .iter()
                    .any(|&(_, to)| self.reaches_barrier[to])
        };
        if skips || parting.loops.iter().any(leaves_early) {
            self.uneven.push(branch);
        }
    }

    /// The barriers that may pair up with others than their own.
    pub fn troubled(self) -> Vec<Value> {
        let function = self.function;
        let after = flood(function.blocks.len(), &self.uneven, |block| {
            function.successors(block)
        });
        let blocks = function.blocks.keys().filter(|&block| after[block]);
        blocks.flat_map(|block| barriers(function, block)).collect()
    }
}
