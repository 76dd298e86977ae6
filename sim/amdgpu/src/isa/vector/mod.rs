//! The vector ALU. The tables in `integer`, `real`, `convert` and `dot` say what one lane computes;
//! `bind` ties an operation to an instruction's operands and modifiers; `alu` executes it.

mod alu;
mod bind;
mod convert;
mod division;
mod dot;
mod integer;
mod operation;
mod real;
mod reduction;

use super::lanes::Dpp;
use super::{Action, Flow, Machine, action, names, simple};
use crate::Fault;
use crate::asm::{Asm, Result};
use crate::wave::{RESULTS, Wave, halves, sgpr};
use alu::Alu;
use operation::Operation;

pub fn decode(name: &str, asm: &mut Asm, machine: Machine) -> Result<Option<Action>> {
    if let Some(name) = name.strip_prefix("s_").or(name.strip_prefix("v_s_")) {
        return scalar(name, asm, machine);
    }
    let Some(name) = name.strip_prefix("v_") else {
        return Ok(None);
    };
    if let Some(name) = name.strip_prefix("pk_") {
        let clamp = asm.flag("clamp");
        let half = || lookup(&unpacked(name), clamp).ok_or("the opcode");
        return Ok(Some(pair(bind::packed(
            [half()?, half()?],
            name,
            clamp,
            asm,
        )?)));
    }
    let (alu, dpp) = single(name, asm, machine)?;
    action(move |wave, _| {
        not_indexed(wave)?;
        let lanes = dpp.as_ref().map_or(wave.exec(), |dpp| dpp.permute(wave));
        alu.run(wave, lanes);
        Ok(())
    })
}

/// Two instructions that issue as one.
pub fn dual(x: Asm, y: Asm, machine: Machine) -> Result<Action> {
    let bind = |mut asm: Asm| {
        let name = names::canonical(asm.mnemonic, machine.family);
        let (alu, _) = single(name.trim_start_matches("v_"), &mut asm, machine)?;
        asm.finish().map(|()| alu)
    };
    Ok(pair([bind(x)?, bind(y)?]))
}

fn single(name: &str, asm: &mut Asm, machine: Machine) -> Result<(Alu, Option<Box<Dpp>>)> {
    let clamp = asm.flag("clamp");
    let operation = match dot::lookup(name, clamp, asm)? {
        Some(operation) => operation,
        None => lookup(&name.replace("cmpx_", "cmp_"), clamp).ok_or("the opcode")?,
    };
    let (alu, dpp) = bind::ordinary(operation, name, clamp, asm, machine)?;
    Ok((alu, dpp.map(Box::new)))
}

fn lookup(name: &str, clamp: bool) -> Option<Operation> {
    let operation = real::lookup(name).or_else(|| convert::lookup(name));
    match operation {
        // Conversions to integers saturate anyway, and a comparison has nothing to clamp.
        Some(operation) => Some(operation),
        None if clamp => integer::saturating(name),
        None => integer::lookup(name),
    }
}

/// The name of what a packed instruction does to each half.
fn unpacked(name: &str) -> String {
    match name {
        "add_u16" | "add_i16" | "sub_u16" | "sub_i16" => name.replace('_', "_nc_"),
        _ => name.into(),
    }
}

/// Both read their operands before either writes.
fn pair([first, second]: [Alu; 2]) -> Action {
    Box::new(move |wave, _| {
        not_indexed(wave)?;
        for (half, lanes) in halves(wave.exec()) {
            first.compute(wave, half, lanes, RESULTS + 2);
            second.run_half(wave, half, lanes);
            first.commit(wave, half, lanes, RESULTS + 2);
        }
        Ok(())
    })
}

#[inline]
fn not_indexed(wave: &Wave) -> Flow {
    match wave.indexed {
        0 => Ok(()),
        _ => Err(Fault::Unsupported("indexed registers outside v_mov_b32".into()).into()),
    }
}

/// RDNA4's scalar floating-point instructions run as one lane of the vector ones.
fn scalar(name: &str, asm: &mut Asm, machine: Machine) -> Result<Option<Action>> {
    let name = match name {
        "cvt_hi_f32_f16" => {
            asm.operands
                .iter_mut()
                .skip(1)
                .for_each(|operand| operand.high = true);
            "cvt_f32_f16"
        }
        _ => name,
    };
    let Some(operation) = real::lookup(name).or_else(|| convert::lookup(name)) else {
        return Ok(None);
    };
    let compares = operation.flag;
    if compares {
        asm.operands.insert(0, crate::asm::Place::Nothing.into());
    }
    let (alu, _) = bind::ordinary(operation, name, asm.flag("clamp"), asm, machine)?;
    simple(move |wave| {
        alu.run(wave, 1);
        if compares {
            wave.set_scc(wave.get(sgpr::SINK) != 0);
        }
    })
}
