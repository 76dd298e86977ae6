//! Ties an operation to the operands and modifiers of an instruction.

use super::alu::{Alu, Field, Finish, Origin, Source, Target};
use super::operation::{Class, Kind, Operation, Value};
use crate::Family;
use crate::asm::{Asm, Operand, Place, Result};
use crate::float::{Float, Half, to_bfloat};
use crate::isa::Machine;
use crate::isa::lanes::Dpp;
use crate::isa::scalar::{Input, Output};
use crate::wave::sgpr;

/// Every form but the packed ones.
pub fn ordinary(
    operation: Operation,
    name: &str,
    clamp: bool,
    asm: &mut Asm,
    machine: Machine,
) -> Result<(Alu, Option<Dpp>)> {
    let mut operands = asm.operands.clone().into_iter();
    let mut next = || operands.next().ok_or("a missing operand");
    let result = operation.value.map(|_| next()).transpose()?;
    let sets_exec = name.starts_with("cmpx_");
    let mut masks = Vec::from_iter(sets_exec.then_some(sgpr::EXEC));
    if operation.flag && (!sets_exec || machine.family == Family::Cdna3) {
        masks.push(Output::new(next()?)?.index);
    }
    let mut operands: Vec<Operand> = operands.collect();
    let dpp = Dpp::take(asm, operands.first_mut().ok_or("a missing operand")?)?;

    let mixed = name.starts_with("fma_mix");
    let mut halves = asm.list("op_sel")?.unwrap_or_default();
    // The last choice is the result's, except in the mixed-precision forms.
    let high_result = match mixed {
        true => name == "fma_mixhi_f16",
        false => halves.pop() == Some(1),
    };
    let result = result.map(|result| Operand {
        high: result.high || high_result,
        ..result
    });
    for (operand, &high) in operands.iter_mut().zip(&halves) {
        operand.high |= high != 0;
    }
    let explicit = operands.len();
    if explicit + 1 == operation.sources.len() {
        let (index, count) = (operation.implicit, machine.lanes / 32);
        let mask = Place::Scalar { index, count }.into();
        operands.push(result.filter(|_| operation.accumulates).unwrap_or(mask));
    }
    if operands.len() != operation.sources.len() {
        return Err("this number of operands".into());
    }

    let narrow = if mixed {
        asm.flags("op_sel_hi", false)?
    } else {
        [false; 4]
    };
    let mut sources = Vec::new();
    for (index, (&operand, &kind)) in operands.iter().zip(&operation.sources).enumerate() {
        let mut source = match narrow[index] {
            true => widened(operand)?,
            false => source(
                Operand {
                    high: operand.high && !mixed,
                    ..operand
                },
                kind,
            )?,
        };
        if let Some(field) = selection(asm, &format!("src{index}_sel"))? {
            source.field = Some(Field {
                signed: operand.sext,
                ..field
            });
        }
        sources.push(source);
    }
    if name.starts_with("dot") {
        negate_halves(asm, &mut sources)?;
    }

    // CDNA's older 16-bit instructions clear the other half of the register.
    let keeps = machine.family != Family::Cdna3
        || (explicit == 3 && !asm.mnemonic.contains("legacy"))
        || matches!(name, "add_nc_i16" | "sub_nc_i16");
    let target = match result.zip(operation.value) {
        Some((result, kind)) => target(asm, result, kind, keeps)?,
        None => Target::Nothing,
    };
    let divisor = asm.number("div")?.map(|n| 1.0 / n as f64);
    let scale = asm.number("mul")?.map(|n| n as f64).or(divisor);
    let alu = Alu::new(operation, sources, target, masks, Finish { scale, clamp });
    Ok((alu, dpp))
}

/// A packed instruction is one operation for the low halves and one for the high halves.
pub fn packed(
    operations: [Operation; 2],
    name: &str,
    clamp: bool,
    asm: &mut Asm,
) -> Result<[Alu; 2]> {
    let mut choices = [asm.flags("op_sel", false)?, asm.flags("op_sel_hi", true)?];
    let negations = [asm.flags("neg_lo", false)?, asm.flags("neg_hi", false)?];
    let mut operands = [0, 1].map(|_| asm.operands.iter().skip(1).copied().collect::<Vec<_>>());
    let result = *asm.operands.first().ok_or("a missing operand")?;
    let row = crate::isa::row(result)?;
    if name == "mov_b32" {
        // It takes its low word from the first source and its high word from the second.
        let [_, low, high] = asm.exactly()?;
        operands = [vec![low], vec![high]];
        choices[1][0] = choices[0][1];
    }
    let mut bind = |high: bool, operation: Operation| {
        let part = usize::from(high);
        let operands = &mut operands[part];
        operands.extend(operation.accumulates.then_some(result));
        if operands.len() + usize::from(operation.implicit == sgpr::IEEE) != operation.sources.len()
        {
            return Err("this number of operands".to_owned());
        }
        operands.push(
            Place::Scalar {
                index: operation.implicit,
                count: 2,
            }
            .into(),
        );
        let source = |(index, (&operand, &kind)): (usize, (&Operand, &Kind))| {
            let operand = Operand {
                neg: negations[part][index],
                ..operand
            };
            match kind.bits {
                1 => source(operand, kind),
                16 => source(
                    Operand {
                        high: choices[part][index],
                        ..operand
                    },
                    kind,
                ),
                _ => source(word(operand, choices[part][index]), kind),
            }
        };
        let sources = operands
            .iter()
            .zip(&operation.sources)
            .enumerate()
            .map(source);
        let sources = sources.collect::<Result<_>>()?;
        let target = match operation.value.map(|kind| kind.bits) {
            Some(16) => Target::Part {
                row,
                field: Field::half(high),
                keep: true,
            },
            _ => Target::Rows(row + part),
        };
        Ok(Alu::new(
            operation,
            sources,
            target,
            Vec::new(),
            Finish { scale: None, clamp },
        ))
    };
    let [low, high] = operations;
    Ok([bind(false, low)?, bind(true, high)?])
}

/// One word of a 64-bit operand.
fn word(operand: Operand, high: bool) -> Operand {
    let place = match operand.place {
        Place::Vector { row, .. } => Place::Vector {
            row: row + usize::from(high),
            count: 1,
        },
        Place::Scalar { index, .. } => Place::Scalar {
            index: index + u8::from(high),
            count: 1,
        },
        Place::Integer(value) if high => Place::Integer(value >> 32),
        _ if high => Place::Integer(0),
        constant => constant,
    };
    Operand { place, ..operand }
}

fn source(operand: Operand, kind: Kind) -> Result<Source> {
    let constant = |bits| Origin::Uniform(Input::Constant(bits));
    let origin = match (operand.place, kind.class, kind.bits) {
        (_, Class::Flag, _) => Origin::Mask(Input::new(operand, true)?),
        (Place::Vector { row, .. }, ..) => Origin::Vector(row),
        (Place::Real(value), Class::Float, 16) | (Place::Real(value), Class::Halves, _) => {
            constant(Half::narrow(value).raw())
        }
        (Place::Real(value), Class::Bfloats, _) => constant(to_bfloat(value as f32).into()),
        (Place::Literal(bits @ ..=0xffff_ffff), Class::Float, 64) => constant(bits << 32),
        (Place::Literal(bits @ ..=0xffff_ffff), Class::Signed, 64) => constant(bits as i32 as u64),
        _ => Origin::Uniform(Input::new(operand, kind.bits == 64)?),
    };
    if operand.high && kind.bits != 16 {
        return Err("half of a wide operand".into());
    }
    let sign = 1 << ((kind.bits - 1) % 32);
    Ok(Source {
        origin,
        kind,
        field: operand.high.then(|| Field::half(true)),
        widen: false,
        clear: if operand.abs { sign } else { 0 },
        flip: if operand.neg { sign } else { 0 },
    })
}

/// A 16-bit float that is read as a 32-bit one.
fn widened(operand: Operand) -> Result<Source> {
    let half = source(operand, Half::KIND)?;
    Ok(Source {
        kind: f32::KIND,
        widen: true,
        clear: half.clear << 16,
        flip: half.flip << 16,
        ..half
    })
}

fn negate_halves(asm: &mut Asm, sources: &mut [Source]) -> Result<()> {
    let (low, high) = (asm.flags("neg_lo", false)?, asm.flags("neg_hi", false)?);
    for (index, source) in sources.iter_mut().enumerate() {
        let (low, high) = (u32::from(low[index]), u32::from(high[index]));
        match source.kind.class {
            Class::Halves | Class::Bfloats => source.flip ^= low << 15 | high << 31,
            // For the addend, `neg_hi` means the absolute value.
            _ => (source.flip, source.clear) = (source.flip ^ low << 31, source.clear | high << 31),
        }
    }
    Ok(())
}

/// The part of a register that an SDWA modifier names, unless it is all of it.
fn selection(asm: &mut Asm, modifier: &str) -> Result<Option<Field>> {
    let Some(name) = asm.take(modifier).filter(|&name| name != "DWORD") else {
        return Ok(None);
    };
    let (bits, index) = match name
        .split_once('_')
        .map(|(unit, index)| (unit, index.parse::<u32>()))
    {
        Some(("BYTE", Ok(index @ 0..4))) => (8, index),
        Some(("WORD", Ok(index @ 0..2))) => (16, index),
        _ => return Err(format!("`{modifier}:{name}`")),
    };
    Ok(Some(Field {
        shift: bits * index,
        bits,
        signed: false,
    }))
}

fn target(asm: &mut Asm, result: Operand, kind: Kind, keep: bool) -> Result<Target> {
    let Place::Vector { row, .. } = result.place else {
        return Output::new(result).map(Target::Scalar);
    };
    let unused = asm.take("dst_unused");
    Ok(match selection(asm, "dst_sel")? {
        Some(field) => Target::Part {
            row,
            field: Field {
                signed: unused == Some("UNUSED_SEXT"),
                ..field
            },
            keep: unused == Some("UNUSED_PRESERVE"),
        },
        None if kind.bits == 16 => Target::Part {
            row,
            field: Field::half(result.high),
            keep,
        },
        None => Target::Rows(row),
    })
}
