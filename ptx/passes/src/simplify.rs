//! Cleans up after any other pass: it builds SSA, folds, shares equal values, and removes what is dead.

use crate::rewrite::{reachable, rebuild};
use crate::{branches, dead_code, ssa};
use ptx_ir::analysis::Dominators;
use ptx_ir::{Block, Function, Inst, Value};
use rustc_hash::FxHashMap;

/// What is left after these is the code generator's to find.
const ROUNDS: usize = 4;

pub fn simplify(function: &mut Function) {
    ssa::construct(function);
    for _ in 0..ROUNDS {
        let cfg = reachable(function);
        dead_code::forward_parameters(function, cfg.order());
        share_values(function, &Dominators::new(&cfg));
        dead_code::sweep(function);
        if !branches::run(function) {
            break;
        }
    }
    reachable(function);
}

/// Leaves no variable and nothing dead, but every edge as it is.
pub fn restore_ssa(function: &mut Function) {
    ssa::construct(function);
    let cfg = reachable(function);
    dead_code::forward_parameters(function, cfg.order());
    dead_code::sweep(function);
}

fn share_values(function: &mut Function, dominators: &Dominators) {
    let mut seen: FxHashMap<Inst, (Value, Block)> = FxHashMap::default();
    rebuild(function, dominators, |b, block, value| {
        let inst = b.inst(value);
        if !inst.op.is_pure() {
            return b.keep(value);
        }
        match seen.get(&inst) {
            Some(&(earlier, home)) if dominators.dominates(home, block) => earlier,
            _ => {
                let kept = b.keep(value);
                seen.insert(inst, (kept, block));
                kept
            }
        }
    });
}
