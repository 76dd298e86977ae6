//! Turns the text of an instruction into a closure that executes it.

mod control;
mod lanes;
mod matrix;
mod memory;
mod names;
mod scalar;
mod vector;

use crate::Family;
use crate::asm::{Asm, Operand, Place, Result};
use crate::fault::Stop;
use crate::group::Shared;
use crate::wave::Wave;

type Flow = std::result::Result<(), Stop>;
type Action = Box<dyn Fn(&mut Wave, &mut Shared) -> Flow + Send + Sync>;

/// What an access that may be polling for another wave costs, so that a spinning wave soon gives way.
const POLL_COST: i32 = 64;

pub struct Instruction {
    /// Absent if the instruction only matters for timing.
    pub action: Option<Action>,
    pub size: u32,
    /// How much of the wave's turn it uses.
    pub cost: i32,
}

/// What decoding needs besides the text.
#[derive(Clone, Copy)]
pub struct Machine {
    pub family: Family,
    pub lanes: usize,
    /// The low 16 bits of the encoding, for operands that LLVM prints as names.
    pub immediate: u16,
}

pub fn decode(text: &str, size: u32, machine: Machine) -> Result<Instruction> {
    let mut cost = 1;
    let action = if control::is_hint(text.split(' ').next().unwrap_or(text)) {
        None
    } else if let Some((x, y)) = text.split_once(" :: ") {
        Some(vector::dual(Asm::parse(x)?, Asm::parse(y)?, machine)?)
    } else {
        let mut asm = Asm::parse(text)?;
        let name = names::canonical(asm.mnemonic, machine.family);
        if memory::may_poll(&name, text) {
            cost = POLL_COST;
        }
        let action = single(&name, &mut asm, machine)?;
        asm.finish()?;
        Some(action)
    };
    Ok(Instruction { action, size, cost })
}

fn single(name: &str, asm: &mut Asm, machine: Machine) -> Result<Action> {
    let decoders = [
        control::decode,
        memory::decode,
        scalar::decode,
        lanes::decode,
        matrix::decode,
        vector::decode,
    ];
    for decode in decoders {
        if let Some(action) = decode(name, asm, machine)? {
            return Ok(action);
        }
    }
    Err("the opcode".into())
}

/// The result of a decoder that knows the opcode.
fn action(
    run: impl Fn(&mut Wave, &mut Shared) -> Flow + Send + Sync + 'static,
) -> Result<Option<Action>> {
    Ok(Some(Box::new(run)))
}

/// The same for an instruction that touches only its wave and cannot fail.
fn simple(run: impl Fn(&mut Wave) + Send + Sync + 'static) -> Result<Option<Action>> {
    action(move |wave, _| {
        run(wave);
        Ok(())
    })
}

/// The first row of a vector register that has no modifiers.
fn row(operand: Operand) -> Result<usize> {
    match operand.place {
        Place::Vector { row, .. } if operand == operand.place.into() => Ok(row),
        _ => Err("an operand that is not a plain vector register".into()),
    }
}
