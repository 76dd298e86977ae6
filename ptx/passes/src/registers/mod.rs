//! Trades instructions for registers where those are short, since spills cost more.

mod crowds;
mod folded_factors;
mod recompute;

use crate::Abilities;
use crate::meetings::{Flow, Shape};
use crowds::Crowds;
use ptx_abi::CompileError;
use ptx_ir::Kernel;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let (shape, Some(budget)) = (Shape::of(kernel), abilities.registers) else {
        return Ok(());
    };
    for function in kernel.functions.values_mut() {
        let flow = Flow::new(function);
        let find =
            |function: &_| Crowds::find(function, &flow, shape, abilities.wave_lanes, budget);
        let Some(crowds) = find(function) else {
            continue;
        };
        recompute::run(function, &flow, shape, &crowds);
        if let Some(crowds) = find(function) {
            folded_factors::run(function, &flow, &abilities.matrix_units, &crowds);
        }
    }
    Ok(())
}
