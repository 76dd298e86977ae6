//! Loads, stores and atomics. An instruction first finds a host pointer for each lane, so that a fault
//! comes before any effect, and then moves the data, through the caches if it lies in global memory.

mod address;
mod atomic;
mod buffer;
mod image;
mod policy;
mod scalar;
mod transfer;

use super::{Action, Machine, action, row};
use crate::asm::{Asm, Operand, Place, Result};
use crate::caches::{Pointers, Port, Scope, Verb};
use crate::group::Shared;
use crate::wave::{active, halves};
use address::{Address, Space};
use atomic::Atomic;
use policy::take_scope;
use transfer::Format;

pub fn decode(name: &str, asm: &mut Asm, machine: Machine) -> Result<Option<Action>> {
    let family = machine.family;
    if let Some(action) = policy::decode(name, asm, family)? {
        return Ok(Some(action));
    }
    let (space, rest) = match name.split_once('_') {
        Some(("s", rest)) => return scalar::decode(rest, asm, family),
        Some(("ds", "append")) => return count_lanes(asm, 1),
        Some(("ds", "consume")) => return count_lanes(asm, -1),
        Some(("ds", rest)) => return lds(rest, asm),
        Some(("image", rest)) => return image::decode(rest, asm, family),
        Some(("buffer", rest)) if rest.contains("_format_") => {
            return image::decode_buffer(rest, asm, family);
        }
        Some(("buffer", rest)) => return buffer::decode(rest, asm, family),
        Some(("global", rest)) => (Space::Global, rest),
        Some(("flat", rest)) => (Space::Flat, rest),
        Some(("scratch", rest)) => (Space::Scratch, rest),
        _ => return Ok(None),
    };
    let scope = take_scope(asm, family, Verb::of(rest))?;
    let offset = asm.number("offset")?.unwrap_or(0);
    let mut operands = asm.operands.clone();
    let base = match space {
        Space::Flat => None,
        _ => operands.pop(),
    };
    let base = base.unwrap_or(Place::Nothing.into());
    let address =
        |operand| Address::new(space, operand, base, offset).map(|address| address.with(scope));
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

/// Adds a step for each active lane to a word of LDS, and gives them all its old value.
fn count_lanes(asm: &mut Asm, step: i32) -> Result<Option<Action>> {
    let offset = asm.number("offset")?.unwrap_or(0) as usize;
    let [target] = asm.exactly()?;
    let target = row(target)?;
    action(move |wave, shared| {
        let word = shared
            .lds
            .get_mut(offset..)
            .and_then(|it| it.first_chunk_mut());
        let change = step * wave.exec().count_ones() as i32;
        let old = word.map_or(0, |word| {
            let old = u32::from_le_bytes(*word);
            *word = old.wrapping_add_signed(change).to_le_bytes();
            old
        });
        for (half, lanes) in halves(wave.exec()) {
            active(lanes).for_each(|lane| wave.file(half)[target][lane] = old);
        }
        Ok(())
    })
}

/// Each part is an address and the first row of its data.
fn load<const N: usize>(parts: [(Address, usize); N], format: &str) -> Result<Option<Action>> {
    let format = Format::named(format).ok_or("the opcode")?;
    action(move |wave, shared| {
        let size = (format.bytes, Verb::Load);
        for (half, lanes) in halves(wave.exec()) {
            let (mut pointers, mut global) = ([address::NOWHERE; N], [0; N]);
            // All addresses come first, since a result may overwrite them.
            for (part, (address, _)) in parts.iter().enumerate() {
                global[part] =
                    address.resolve(wave, shared, (half, lanes), size, &mut pointers[part])?;
            }
            for (part, (address, target)) in parts.iter().enumerate() {
                let (route, rows) = ((wave.port, address.scope), &mut wave.file(half)[*target..]);
                // SAFETY: the pointers were just resolved for these lanes and this size.
                unsafe {
                    let transfer = |pointers: &_, lanes| format.load(pointers, lanes, rows);
                    move_data(
                        shared,
                        route,
                        size,
                        &mut pointers[part],
                        [lanes, global[part]],
                        transfer,
                    );
                }
            }
        }
        Ok(())
    })
}

fn store<const N: usize>(parts: [(Address, usize); N], format: &str) -> Result<Option<Action>> {
    let format = Format::named(format).ok_or("the opcode")?;
    action(move |wave, shared| {
        let size = (format.bytes, Verb::Store);
        for (half, lanes) in halves(wave.exec()) {
            for (address, source) in &parts {
                let pointers = &mut { address::NOWHERE };
                let global = address.resolve(wave, shared, (half, lanes), size, pointers)?;
                let (route, rows) = ((wave.port, address.scope), &wave.file(half)[*source..]);
                // SAFETY: the pointers were just resolved for these lanes and this size.
                unsafe {
                    let transfer = |pointers: &_, lanes| format.store(pointers, lanes, rows);
                    move_data(shared, route, size, pointers, [lanes, global], transfer);
                }
            }
        }
        Ok(())
    })
}

/// Of the lanes, those in `global` go through the caches.
///
/// # Safety
/// The page table allows their accesses.
#[inline]
unsafe fn move_data(
    shared: &mut Shared,
    route: (Port, Scope),
    size: (usize, Verb),
    pointers: &mut Pointers,
    [lanes, global]: [u32; 2],
    mut transfer: impl FnMut(&Pointers, u32),
) {
    if lanes != global {
        transfer(pointers, lanes & !global);
    }
    if global != 0 {
        // SAFETY: as the caller says.
        unsafe {
            shared
                .caches
                .route(route, size, (pointers, global), transfer)
        };
    }
}
