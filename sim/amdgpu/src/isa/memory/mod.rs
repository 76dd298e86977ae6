//! Loads, stores and atomics. An instruction first finds a host pointer for each lane, so that a fault
//! comes before any effect, and then moves the data.

mod address;
mod atomic;
mod buffer;
mod scalar;
mod transfer;

use super::{Action, Machine, action, row};
use crate::Access;
use crate::asm::{Asm, Operand, Place, Result};
use crate::wave::halves;
use address::{Address, Space};
use atomic::Atomic;
use transfer::Format;

pub fn decode(name: &str, asm: &mut Asm, _: Machine) -> Result<Option<Action>> {
    let (space, rest) = match name.split_once('_') {
        Some(("s", rest)) => return scalar::decode(rest, asm),
        Some(("ds", rest)) => return lds(rest, asm),
        Some(("buffer", rest)) => return buffer::decode(rest, asm),
        Some(("global", rest)) => (Space::Global, rest),
        Some(("flat", rest)) => (Space::Flat, rest),
        Some(("scratch", rest)) => (Space::Scratch, rest),
        _ => return Ok(None),
    };
    take_cache_policy(asm);
    let offset = asm.number("offset")?.unwrap_or(0);
    let mut operands = asm.operands.clone();
    let base = match space {
        Space::Flat => None,
        _ => operands.pop(),
    };
    let base = base.unwrap_or(Place::Nothing.into());
    let address = |operand| Address::new(space, operand, base, offset);
    match (rest.split_once('_'), &operands[..]) {
        (Some(("load", format)), &[target, at]) => load([(address(at)?, data(target)?)], format),
        (Some(("store", format)), &[at, value]) => store([(address(at)?, data(value)?)], format),
        (Some(("atomic", operation)), [result @ .., at, value]) => {
            let atomic = Atomic::named(operation).ok_or("the opcode")?;
            let value = row(*value)?;
            let result = result.first().copied().map(row).transpose()?;
            atomic.action(address(*at)?, [value, value + atomic.bytes / 4], result)
        }
        _ => Ok(None),
    }
}

/// There are no caches, and the host's memory order is at least as strong as any that they ask for.
pub fn take_cache_policy(asm: &mut Asm) {
    for name in ["glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope"] {
        asm.take(name);
    }
}

/// Whether this is the kind of access that a wave repeats until another one writes.
pub fn may_poll(name: &str, text: &str) -> bool {
    let coherent = [" glc", " sc0", " sc1", " scope:"]
        .iter()
        .any(|bit| text.contains(bit));
    (coherent && !name.contains("_store_")) || (name.starts_with("ds_") && name.contains("_rtn_"))
}

/// A 16-bit access names its half in the opcode, whatever half the operand shows.
fn data(operand: Operand) -> Result<usize> {
    row(operand.place.into())
}

fn lds(name: &str, asm: &mut Asm) -> Result<Option<Action>> {
    let address =
        |operand, offset| Address::new(Space::Lds, operand, Place::Nothing.into(), offset);
    let Some((verb, format)) = name.split_once('_') else {
        return Ok(None);
    };
    if let ("load" | "store", Some(format)) = (verb, format.strip_prefix("2addr_")) {
        let (format, stride) = format
            .strip_prefix("stride64_")
            .map_or((format, 1), |f| (f, 64));
        let words = if format == "b64" { 2 } else { 1 };
        let mut offset = |name| {
            asm.number(name)
                .map(|n| n.unwrap_or(0) * stride * 4 * words as i64)
        };
        let (first, second) = (offset("offset0")?, offset("offset1")?);
        return if verb == "load" {
            let [target, at] = asm.exactly()?;
            let target = row(target)?;
            load(
                [
                    (address(at, first)?, target),
                    (address(at, second)?, target + words),
                ],
                format,
            )
        } else {
            let [at, a, b] = asm.exactly()?;
            store(
                [
                    (address(at, first)?, row(a)?),
                    (address(at, second)?, row(b)?),
                ],
                format,
            )
        };
    }
    let operation = name.replace("_rtn_", "_");
    let atomic = Atomic::named(&operation);
    if atomic.is_none() && !matches!(verb, "load" | "store") {
        return Ok(None);
    }
    let offset = asm.number("offset")?.unwrap_or(0);
    let returns = usize::from(name.contains("_rtn_"));
    match (atomic, verb, &asm.operands[..]) {
        (None, "load", &[target, at]) => load([(address(at, offset)?, data(target)?)], format),
        (None, "store", &[at, value]) => store([(address(at, offset)?, data(value)?)], format),
        (Some(atomic), _, all @ [.., last]) if all.len() >= returns + 2 => {
            let result = (returns == 1).then(|| row(all[0])).transpose()?;
            let values = [row(all[returns + 1])?, row(*last)?];
            atomic.action(address(all[returns], offset)?, values, result)
        }
        _ => Ok(None),
    }
}

/// Each part is an address and the first row of its data.
fn load<const N: usize>(parts: [(Address, usize); N], format: &str) -> Result<Option<Action>> {
    let format = Format::named(format).ok_or("the opcode")?;
    action(move |wave, shared| {
        parts[0].0.count(shared);
        for (half, lanes) in halves(wave.exec()) {
            let mut pointers = [address::NOWHERE; N];
            // All addresses come first, since a result may overwrite them.
            for ((address, _), pointers) in parts.iter().zip(&mut pointers) {
                address.resolve(
                    wave,
                    shared,
                    (half, lanes),
                    (format.bytes, Access::Read),
                    pointers,
                )?;
            }
            for ((_, target), pointers) in parts.iter().zip(&pointers) {
                // SAFETY: the pointers were just resolved for these lanes and this size.
                unsafe { format.load(pointers, lanes, &mut wave.file(half)[*target..]) };
            }
        }
        Ok(())
    })
}

fn store<const N: usize>(parts: [(Address, usize); N], format: &str) -> Result<Option<Action>> {
    let format = Format::named(format).ok_or("the opcode")?;
    action(move |wave, shared| {
        parts[0].0.count(shared);
        for (half, lanes) in halves(wave.exec()) {
            for (address, source) in &parts {
                let pointers = &mut { address::NOWHERE };
                address.resolve(
                    wave,
                    shared,
                    (half, lanes),
                    (format.bytes, Access::Write),
                    pointers,
                )?;
                // SAFETY: the pointers were just resolved for these lanes and this size.
                unsafe { format.store(pointers, lanes, &wave.file(half)[*source..]) };
            }
        }
        Ok(())
    })
}
