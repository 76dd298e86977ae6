//! How an instruction affects the wait counters (`vmcnt`, `lgkmcnt` and others) of outstanding requests.

use super::Machine;
use crate::Family;
use crate::asm::{Asm, Place, Result};
use crate::waits::{Stream, Wait};

#[derive(Clone, Copy)]
pub enum Counting {
    Nothing,
    Request(Sent),
    Wait(Wait),
}

#[derive(Clone, Copy)]
pub struct Sent {
    pub stream: Stream,
    /// Whether the first operand receives the result.
    pub returns: bool,
    pub sampled: bool,
    /// Whether it is counted with LDS too, since its address may lie there.
    pub flat: bool,
}

/// The stream that counts stores to memory.
pub fn stores(family: Family) -> Stream {
    match family {
        Family::Cdna3 => Stream::Load,
        _ => Stream::Store,
    }
}

/// The limits of a wait, or `None` if the instruction waits for nothing that is counted here.
pub fn wait(text: &str, machine: Machine) -> Result<Option<Wait>> {
    use Stream::*;
    const LGKM: &[Stream] = &[Lds, Scalar, Message];
    let field = |shift: u32, bits: u32| machine.immediate >> shift & ((1 << bits) - 1);
    // The highest count stands for no wait.
    let lgkm = |wait: Wait, count, most| {
        if count == most {
            wait
        } else {
            wait.leaving(count, LGKM)
        }
    };
    let (none, low) = (Wait::NOTHING, field(0, 6));
    let mnemonic = text.split(' ').next().unwrap_or(text);
    if mnemonic.starts_with("s_waitcnt_")
        && mnemonic != "s_waitcnt_depctr"
        && Asm::parse(text)?.exactly::<2>()?[0].place != Place::Nothing
    {
        return Err("a count in a register".into());
    }
    Ok(Some(match (mnemonic, machine.family) {
        ("s_waitcnt", Family::Cdna3) => lgkm(
            none.leaving(field(14, 2) << 4 | field(0, 4), &[Load]),
            field(8, 4),
            15,
        ),
        ("s_waitcnt", Family::Rdna3) => lgkm(none.leaving(field(10, 6), &[Load]), field(4, 6), 63),
        ("s_waitcnt" | "s_wait_idle", _) => Wait::EVERYTHING,
        ("s_waitcnt_vmcnt" | "s_wait_loadcnt", _) => none.leaving(low, &[Load]),
        ("s_waitcnt_vscnt" | "s_wait_storecnt", _) => none.leaving(low, &[Store]),
        ("s_waitcnt_lgkmcnt", _) => none.leaving(low, LGKM),
        ("s_wait_samplecnt", _) => none.leaving(low, &[Sample]),
        ("s_wait_dscnt", _) => none.leaving(low, &[Lds]),
        ("s_wait_kmcnt", _) => none.leaving(field(0, 5), &[Scalar, Message]),
        ("s_wait_loadcnt_dscnt", _) => none.leaving(field(8, 6), &[Load]).leaving(low, &[Lds]),
        ("s_wait_storecnt_dscnt", _) => none.leaving(field(8, 6), &[Store]).leaving(low, &[Lds]),
        _ => return Ok(None),
    }))
}

/// The request that an instruction sends, if any.
pub fn request(name: &str, asm: &Asm, family: Family) -> Option<Sent> {
    let (unit, rest) = name.split_once('_')?;
    let verb = rest.split('_').next()?;
    let sampled = matches!(verb, "sample" | "gather4");
    let vector = |returns| {
        (
            if returns {
                Stream::Load
            } else {
                stores(family)
            },
            returns,
        )
    };
    let (stream, returns) = match (unit, verb) {
        ("s", "load" | "memtime" | "memrealtime") => (Stream::Scalar, true),
        ("s", "sendmsg") => (Stream::Message, rest.contains("_rtn_")),
        ("ds", "load" | "permute" | "bpermute" | "swizzle" | "append" | "consume") => {
            (Stream::Lds, true)
        }
        ("ds", _) => (Stream::Lds, rest.contains("_rtn_")),
        ("image", _) if sampled && family == Family::Rdna4 => (Stream::Sample, true),
        ("buffer", "gl0" | "gl1") => return None,
        ("global", "inv") => (Stream::Load, false),
        ("flat", "atomic") => vector(asm.operands.len() == 3),
        ("global", "atomic") => vector(asm.operands.len() == 4),
        ("global" | "flat" | "scratch" | "buffer" | "image", _) => {
            vector(sampled || matches!(verb, "load" | "get"))
        }
        _ => return None,
    };
    Some(Sent {
        stream,
        returns,
        sampled,
        flat: unit == "flat",
    })
}
