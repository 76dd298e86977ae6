//! Runs matrix products on the target's matrix units, and keeps their fragments in the target's layout.
//!
//! A fragment in another layout is the same elements in other lanes and registers, and any operation that
//! treats all elements alike can work on it there. So the pass takes [bundles](spread) of PTX's registers
//! as its values, and finds for each the cheapest [way](ways) to have it in the layout that a product
//! wants: a load from other addresses, the same arithmetic, a loop's parameter, or at worst shuffles.
//! Code that looks at a single register gets it shuffled back. `docs/matrices.md` has the reasons.
//!
//! Products that no unit takes stay, for the `expand` pass.

mod arrangement;
#[cfg(test)]
mod arrangement_tests;
mod build;
mod fences;
mod forms;
pub mod late_loads;
mod linear;
mod orders;
mod pairs;
mod pattern;
mod presence;
mod spread;
mod ways;

use crate::meetings::Shape;
use crate::{Abilities, join_ends, reducible, simplify};
use presence::{Presence, Wave};
use ptx_abi::CompileError;
use ptx_abi::matrix::MatrixUnit;
use ptx_ir::{EndKind, Function, Kernel, Op};

fn is_product(op: Op) -> bool {
    matches!(op, Op::Matrix(_))
}

fn is_matrix_work(op: Op) -> bool {
    is_product(op) || op.access().is_some_and(|access| access.is_matrix)
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let (shape, units) = (Shape::of(kernel), &abilities.matrix_units[..]);
    let lanes = units.first().map_or(32, MatrixUnit::lanes);
    let threads = shape.block.map(|block| block.iter().product::<u32>());
    let has_products = !units.is_empty() && kernel.main().contains(is_product);
    if threads.is_none() && has_products && !kernel.ragged {
        kernel.info.block_multiple = lanes;
    }
    let is_full = threads.map_or(kernel.info.block_multiple != 0, |it| it % lanes == 0);
    for (id, function) in kernel.functions.iter_mut() {
        if !function.contains(is_matrix_work) {
            continue;
        }
        let wave = Wave {
            shape,
            lanes,
            lock_step_lanes: abilities.wave_lanes,
            starts_full: is_full && id == Kernel::MAIN,
        };
        lay_out(function, wave, units);
        if id == Kernel::MAIN && has_products && abilities.wave_lanes == lanes {
            fences::drop_needless(function);
        }
        simplify(function);
    }
    Ok(())
}

fn lay_out(function: &mut Function, wave: Wave, units: &[MatrixUnit]) {
    simplify(function);
    reducible::run(function);
    crate::restore_ssa(function);
    if wave.starts_full {
        join_ends(function, |kind| kind == EndKind::Return);
    }
    presence::split_edges_with_values(function);
    let mut presence = Presence::new(function, wave);
    if forms::run(function, &presence, units) {
        crate::restore_ssa(function);
        presence = Presence::new(function, wave);
    }
    let column_runs = orders::gains_from_column_runs(function, units);
    let groups = pairs::find(function, &presence, units, column_runs);
    let orders = orders::choose(function, units, &groups, column_runs);
    let presence = Presence::new(function, wave);
    let plan = ways::plan(function, &presence, units, &groups, &orders);
    build::run(function, &presence, &plan);
}
