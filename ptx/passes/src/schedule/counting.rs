//! Where a whole block runs in lock step, threads wait for each other where their paths meet. But
//! barriers pair up by their count, so a thread that skips one must not wait if it has another to
//! come to. Unrolling makes that of a loop that threads go round a different number of times.

use crate::reducible::flood;
use ptx_ir::analysis::{Cfg, Loops, Parting};
use ptx_ir::{Block, Function, Op, Table, Value};

pub struct Counting<'a> {
    function: &'a Function,
    reaches_barrier: Table<Block, bool>,
    /// The branches after which threads may have passed different numbers of barriers.
    uneven: Vec<Block>,
}

fn barriers(function: &Function, block: Block) -> impl Iterator<Item = Value> {
    let insts = function[block].insts.iter().copied();
    insts.filter(|&value| matches!(function[value].op, Op::Rendezvous(_)))
}

impl<'a> Counting<'a> {
    pub fn new(function: &'a Function, cfg: &Cfg) -> Self {
        let mut sites = cfg.order().to_vec();
        sites.retain(|&block| barriers(function, block).next().is_some());
        Self {
            function,
            reaches_barrier: flood(cfg.block_count(), &sites, |block| {
                cfg.predecessors(block).iter().copied()
            }),
            uneven: Vec::new(),
        }
    }

    pub fn add(&mut self, branch: Block, parting: &Parting, loops: &Loops) {
        let function = self.function;
        let has_barrier = |&block: &Block| barriers(function, block).next().is_some();
        let mut apart: Vec<Block> = parting.apart.iter().map(|&(block, _)| block).collect();
        apart.sort_unstable();
        let onwards = apart
            .iter()
            .chain([&branch])
            .flat_map(|&block| function.successors(block));
        let mut joins = onwards.filter(|block| apart.binary_search(block).is_err());
        let skips = apart.iter().any(has_barrier) && joins.any(|join| self.reaches_barrier[join]);
        let leaves_early = |&header: &Block| {
            loops.blocks(header).iter().any(has_barrier)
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
