//! Estimates which width of gang runs a function fastest.
//!
//! A gang of several registers hides the latency of dependent instructions and shares scalar work,
//! until its values no longer fit the registers.

use super::WARP;
use crate::isa::Isa;
use crate::shape::Shapes;
use ptx_ir::{Block, Function, Table, Type, Value};

pub fn best_lanes(function: &Function, shapes: &Shapes, isa: Isa) -> u32 {
    let pressure = pressure(function, shapes);
    let mut lanes = WARP;
    while lanes > isa.lanes() && pressure * (lanes / isa.lanes()) > 3 * isa.registers() {
        lanes /= 2;
    }
    lanes
}

/// How many vectors a typical instruction has to keep, counting only those that its block touches.
fn pressure(function: &Function, shapes: &Shapes) -> u32 {
    let homes = function.homes();
    let mut live_in: Table<Value, Option<Block>> = Table::filled(function.values.len(), None);
    let vectors = |value: Value| match function[value].ty {
        _ if shapes[value].is_scalar() => 0,
        Type::Void | Type::I1 => 0,
        Type::F64 => 2,
        _ => 1,
    };
    let (mut sum, mut count) = (0, 1);
    for &block in shapes.loops.order() {
        let weight = 1u64 << (3 * shapes.loops.enclosing(block).take(6).count());
        let mut live = 0;
        let mut note_use = |value: Value, live: &mut u64| {
            let first = homes[value].is_some() && live_in[value].replace(block) != Some(block);
            *live += if first { vectors(value) } else { 0 };
            first
        };
        for value in function[block].end.uses() {
            note_use(value, &mut live);
        }
        for &value in function[block].insts.iter().rev() {
            note_use(value, &mut live);
            live -= vectors(value);
            for &arg in &function[value].args {
                note_use(arg, &mut live);
            }
            sum += weight * live;
            count += weight;
        }
    }
    (sum / count) as u32
}
