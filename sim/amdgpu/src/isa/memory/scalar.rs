//! Scalar loads.

use super::address::Global;
use super::transfer::{read, read_narrow};
use crate::Access;
use crate::asm::{Asm, Place, Result};
use crate::isa::scalar::Input;
use crate::isa::{Action, action};

pub fn decode(name: &str, asm: &mut Asm) -> Result<Option<Action>> {
    let Some((class, bits)) = name
        .strip_prefix("load_")
        .and_then(|f| f.split_at_checked(1))
    else {
        return Ok(None);
    };
    let bytes = bits.parse::<usize>().map_err(|_| "the opcode")? / 8;
    let signed = class == "i";
    super::take_cache_policy(asm);
    let offset = asm.number("offset")?.unwrap_or(0) as u64;
    let [target, base, index] = asm.exactly()?;
    let Place::Scalar {
        index: target,
        count,
    } = target.place
    else {
        return Err("this result".into());
    };
    let (base, index) = (Input::new(base, true)?, Input::new(index, true)?);
    let alignment = bytes.min(4) as u64;
    action(move |wave, shared| {
        let address = base
            .get(wave)
            .wrapping_add(index.get(wave))
            .wrapping_add(offset);
        // Hardware ignores the low bits.
        let address = address & !(alignment - 1);
        let pointer = Global::new(Access::Read, shared.gpu).at(shared, address, bytes)?;
        for (word, register) in wave.sgprs[target.into()..][..count].iter_mut().enumerate() {
            // SAFETY: the page table vouches for `bytes` bytes, which fill `count` registers.
            *register = unsafe {
                match bytes {
                    1 | 2 => read_narrow(pointer, bytes, signed),
                    _ => read(pointer.add(4 * word)),
                }
            };
        }
        Ok(())
    })
}
