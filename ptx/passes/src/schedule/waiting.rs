//! Finds the loops that may go on until another thread writes memory: those whose exits depend on
//! something that they poll. A wrong guess that a loop waits costs only speed.

use crate::dead_code::sources;
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{Block, Function, Op, Space, Table, Value};
use rustc_hash::FxHashSet;

fn polls(op: Op) -> bool {
    op.access().is_some_and(|access| access.may_poll)
}

pub fn may_wait(op: Op) -> bool {
    polls(op) || matches!(op, Op::Fence(..))
}

struct Finder<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    homes: Table<Value, Option<Block>>,
    sources: Table<Value, Vec<Value>>,
}

/// Their headers.
pub fn find(function: &Function, cfg: &Cfg, dominators: &Dominators, loops: &Loops) -> Vec<Block> {
    let finder = Finder {
        function,
        cfg,
        dominators,
        loops,
        homes: function.homes(),
        sources: sources(function),
    };
    cfg.order()
        .iter()
        .copied()
        .filter(|&header| loops.is_header(header) && finder.waits(header))
        .collect()
}

impl Finder<'_> {
    fn without_casts(&self, value: Value) -> Value {
        if self.function[value].op == Op::Bitcast {
            self.function[value].args[0]
        } else {
            value
        }
    }

    /// Whether it expects what it found last time: then it only fails if another thread got ahead.
    fn is_lock_free(&self, value: Value) -> bool {
        let inst = &self.function[value];
        matches!(inst.op, Op::CompareSwap(_))
            && self.sources[self.without_casts(inst.args[1])]
                .iter()
                .any(|&source| self.without_casts(source) == value)
    }

    /// The conditions of a block and of its dominators, up to one that `is_top` accepts.
    fn conditions(&self, mut block: Block, is_top: impl Fn(Block) -> bool, found: &mut Vec<Value>) {
        loop {
            found.extend(&self.function[block].end.args);
            if is_top(block) {
                return;
            }
            block = self.dominators.parent(block);
        }
    }

    fn waits(&self, header: Block) -> bool {
        let Self {
            function,
            loops,
            dominators,
            ..
        } = *self;
        let insts = || {
            loops
                .blocks(header)
                .iter()
                .flat_map(|&block| &function[block].insts)
                .copied()
        };
        let is_poll = |value: Value| polls(function[value].op) && !self.is_lock_free(value);
        let (any_poll, any_fence) = (
            insts().any(is_poll),
            insts().any(|value| matches!(function[value].op, Op::Fence(..))),
        );
        if !any_poll && !any_fence {
            return false;
        }
        let closers: Vec<Block> = self
            .cfg
            .predecessors(header)
            .iter()
            .copied()
            .filter(|&from| loops.contains(header, from))
            .collect();
        let mut work = Vec::new();
        for (from, _) in loops.exits(function, header) {
            self.conditions(
                from,
                |block| {
                    closers
                        .iter()
                        .all(|&closer| dominators.dominates(block, closer))
                },
                &mut work,
            );
        }
        let mut seen = FxHashSet::default();
        while let Some(value) = work.pop() {
            let Some(home) = self.homes[value]
                .filter(|&home| loops.contains(header, home) && seen.insert(value))
            else {
                continue;
            };
            let waits = match function[value].op {
                _ if is_poll(value) => true,
                // Unoptimised code keeps what it polled in its frame.
                Op::Load(access) if access.space == Space::Local => any_poll,
                Op::Load(access) => {
                    access.space != Space::Constant
                        && (any_fence || any_poll && access.space != Space::Global)
                }
                _ => false,
            };
            if waits {
                return true;
            }
            if !self.is_lock_free(value) {
                work.extend(function[value].args.iter().chain(&self.sources[value]));
            }
            if function[value].op == Op::Parameter {
                let top = if home == header {
                    header
                } else {
                    dominators.parent(home)
                };
                for &from in self.cfg.predecessors(home).iter().filter(|&&from| {
                    loops.contains(header, from) && (home != header || closers.len() > 1)
                }) {
                    self.conditions(from, |block| block == top, &mut work);
                }
            }
        }
        false
    }
}
