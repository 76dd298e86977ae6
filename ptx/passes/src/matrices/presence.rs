//! Finds where all the lanes of a matrix instruction are active. Only there can they trade elements.

use crate::meetings::{Flow, Group, Meetings, Shape};
use ptx_ir::analysis::Uniformity;
use ptx_ir::{Block, Function, Table, Value};

/// The lanes that run one matrix instruction.
#[derive(Clone, Copy)]
pub struct Wave {
    pub shape: Shape,
    /// 32 or 64.
    pub lanes: u32,
    pub lock_step_lanes: u32,
    /// Whether they all start the function.
    pub starts_full: bool,
}

/// Among which lanes a value is the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alike {
    Wave,
    Warp,
    Nowhere,
}

pub struct Presence {
    pub wave: Wave,
    pub flow: Flow,
    pub homes: Table<Value, Option<Block>>,
    is_full: Table<Block, bool>,
    of_wave: Uniformity,
    /// Where a wave is two warps.
    of_warp: Option<Uniformity>,
}

/// Gives a conversion for one edge a place where the other edges don't run it.
pub fn split_edges_with_values(function: &mut Function) {
    let flow = Flow::new(function);
    for &block in flow.cfg.order() {
        let edges = function[block].end.edges.clone();
        for (index, edge) in edges.iter().enumerate().filter(|_| edges.len() > 1) {
            if !edge.args.is_empty() && !flow.dominators.dominates(edge.target, block) {
                function.split_edge(block, index);
            }
        }
    }
}

impl Presence {
    pub fn new(function: &mut Function, wave: Wave) -> Self {
        let (flow, in_step) = (Flow::new(function), Group::wave(wave.lock_step_lanes));
        let meetings = |group| Meetings::new(function, &flow, wave.shape, group);
        let (Meetings { uniformity, parted }, of_warp) = match wave.lanes {
            32 => (meetings(in_step.warp()), None),
            _ => (meetings(in_step), Some(meetings(in_step.warp()).uniformity)),
        };
        let is_full = |(block, data): (Block, &ptx_ir::BlockData)| {
            // PTX requires the whole warp at these instructions.
            let needs_warp = |&value: &Value| super::is_matrix_work(function[value].op);
            wave.starts_full && !parted[block]
                || wave.lanes == 32 && data.insts.iter().any(needs_warp)
        };
        Self {
            is_full: function.blocks.iter().map(is_full).collect(),
            homes: function.homes(),
            of_wave: uniformity,
            of_warp,
            wave,
            flow,
        }
    }

    pub fn is_full(&self, block: Block) -> bool {
        self.is_full[block]
    }

    /// Whether all lanes always come to the block by one and the same edge.
    pub fn enter_together(&self, block: Block) -> bool {
        let is_whole = |&from: &Block| self.is_full[from] && !self.of_wave.is_divergent(from);
        let sources = self.flow.cfg.predecessors(block);
        self.is_full[block] && !sources.is_empty() && sources.iter().all(is_whole)
    }

    pub fn alike(&self, value: Value) -> Alike {
        let Some(home) = self.homes.get(value).copied().flatten() else {
            return Alike::Wave;
        };
        let holds = |it: &Uniformity| {
            let mut loops = self.flow.loops.enclosing(home);
            it.is_uniform(value) && !loops.any(|header| it.is_divergent_loop(header))
        };
        match &self.of_warp {
            _ if holds(&self.of_wave) => Alike::Wave,
            Some(of_warp) if holds(of_warp) => Alike::Warp,
            _ => Alike::Nowhere,
        }
    }

    /// The block for code that `user` needs and that reads these values: one with all lanes, and in as few
    /// loops as can be.
    pub fn best_place(&self, user: Block, operands: &[Value]) -> Block {
        let dominators = &self.flow.dominators;
        let depth = |block| self.flow.loops.enclosing(block).count();
        let has_operands = |block| {
            let mut homes = operands.iter().filter_map(|&it| *self.homes.get(it)?);
            homes.all(|home| dominators.dominates(home, block))
        };
        let (mut best, mut at) = (user, user);
        while at != Function::ENTRY && !(self.is_full[best] && depth(best) == 0) {
            at = dominators.parent(at);
            if !has_operands(at) {
                break;
            }
            if self.is_full[at] && (!self.is_full[best] || depth(at) < depth(best)) {
                best = at;
            }
        }
        best
    }
}
