//! Where lanes that part at a branch meet again.

use super::Loops;
use crate::{Block, EndKind, Function};
use std::collections::BTreeMap;

/// What follows when the lanes of a warp take different edges of one block.
#[derive(Default)]
pub struct Parting {
    /// The blocks that lanes enter together from different edges.
    pub joins: Vec<Block>,
    /// The loops that lanes leave in different turns.
    pub loops: Vec<Block>,
    /// The blocks that some lanes run while others wait elsewhere, each with a number for its path.
    /// The blocks of [`loops`](Self::loops) are not all listed.
    pub apart: Vec<(Block, u32)>,
}

/// Whether all edges of a branch outside loops, but for one, lead to nothing but the kernel's end.
/// Such lanes meet nobody again, and following each of many early returns would take quadratic time.
pub fn only_ends_lanes(function: &Function, loops: &Loops, branch: Block) -> bool {
    let goes_on = |&to: &Block| {
        let data = &function[to];
        let ends = matches!(data.end.kind, EndKind::Return | EndKind::Exit);
        !(ends && data.params.is_empty() && data.insts.is_empty() && data.end.args.is_empty())
    };
    loops.innermost(branch).is_none() && function.successors(branch).filter(goes_on).count() < 2
}

/// Follows each edge with a label of its own until one label is left. Flow must be reducible.
pub fn parting(function: &Function, loops: &Loops, branch: Block) -> Parting {
    let mut walk = Walk {
        loops,
        pending: BTreeMap::new(),
        next_label: 0,
        found: Parting::default(),
    };
    for to in function.successors(branch) {
        let label = walk.fresh_label();
        walk.follow(branch, branch, to, label);
    }
    while walk.pending.len() > 1 {
        let Some((_, (block, label, returning))) = walk.pending.pop_first() else {
            break;
        };
        if returning {
            // These lanes start another turn while others have left, and may leave by any exit.
            walk.found.loops.push(block);
            for (from, to) in loops.exits(function, block) {
                let label = walk.fresh_label();
                walk.follow(branch, from, to, label);
            }
        } else {
            walk.found.apart.push((block, label));
            for to in function.successors(block) {
                walk.follow(branch, block, to, label);
            }
        }
    }
    walk.found
}

struct Walk<'a> {
    loops: &'a Loops,
    /// By the order in which lanes get there: the block, the label, and whether they return to the
    /// header of a loop around the branch, which they do after all of that loop's blocks.
    pending: BTreeMap<(u32, u32), (Block, u32, bool)>,
    next_label: u32,
    found: Parting,
}

impl Walk<'_> {
    fn fresh_label(&mut self) -> u32 {
        self.next_label += 1;
        self.next_label
    }

    fn follow(&mut self, branch: Block, from: Block, to: Block, label: u32) {
        let position = self.loops.position(to);
        let returning = position <= self.loops.position(from);
        if returning && !self.loops.contains(to, branch) {
            return;
        }
        let key = match returning {
            true => (
                position + self.loops.blocks(to).len() as u32 - 1,
                u32::MAX - position,
            ),
            false => (position, 0),
        };
        let fresh = self.fresh_label();
        let arrived = self.pending.entry(key).or_insert((to, label, returning));
        if arrived.1 != label {
            arrived.1 = fresh;
            self.found.joins.push(to);
        }
    }
}
