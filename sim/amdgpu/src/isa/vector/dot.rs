//! Dot products of the fields of two words, with an addend.

use super::operation::{Bfloats, Halves, Operation, op};
use crate::asm::{Asm, Result};
use crate::float::{Float, Half, from_bfloat, to_bfloat};

pub fn lookup(name: &str, clamp: bool, asm: &mut Asm) -> Result<Option<Operation>> {
    if !name.starts_with("dot") {
        return Ok(None);
    }
    let operation = match name.replace("acc_", "_").as_str() {
        "dot2_f32_f16" => op(|a: Halves, b: Halves, c: f32| halves(a, b, c.into()) as f32),
        "dot2_f16_f16" => op(|a: Halves, b: Halves, c: Half| Half::narrow(halves(a, b, c.wide()))),
        "dot2_f32_bf16" => op(|a: Bfloats, b: Bfloats, c: f32| bfloats(a, b, c)),
        "dot2_bf16_bf16" => {
            op(|a: Bfloats, b: Bfloats, c: u16| to_bfloat(bfloats(a, b, from_bfloat(c))))
        }
        "dot2_i32_i16" => integers::<16>([true; 2], true, clamp),
        "dot2_u32_u16" => integers::<16>([false; 2], false, clamp),
        "dot4_i32_i8" => integers::<8>([true; 2], true, clamp),
        "dot4_u32_u8" => integers::<8>([false; 2], false, clamp),
        "dot4_i32_iu8" => integers::<8>(signs(asm)?, true, clamp),
        "dot8_i32_i4" => integers::<4>([true; 2], true, clamp),
        "dot8_u32_u4" => integers::<4>([false; 2], false, clamp),
        "dot8_i32_iu4" => integers::<4>(signs(asm)?, true, clamp),
        _ => return Ok(None),
    };
    Ok(Some(match name.contains("acc_") {
        true => operation.accumulating(),
        false => operation,
    }))
}

/// In the mixed-sign forms, `neg_lo` says which operands are signed.
fn signs(asm: &mut Asm) -> Result<[bool; 2]> {
    asm.flags("neg_lo", false).map(|[a, b, ..]| [a, b])
}

fn floats(a: u32, b: u32, addend: f64, widen: impl Fn(u16) -> f64) -> f64 {
    let product = |shift: u32| widen((a >> shift) as u16) * widen((b >> shift) as u16);
    addend + product(0) + product(16)
}

fn halves(a: Halves, b: Halves, addend: f64) -> f64 {
    floats(a.0, b.0, addend, |bits| Half(bits).wide())
}

fn bfloats(a: Bfloats, b: Bfloats, addend: f32) -> f32 {
    floats(a.0, b.0, addend.into(), |bits| from_bfloat(bits).into()) as f32
}

fn integers<const BITS: u32>(signed: [bool; 2], signed_sum: bool, clamp: bool) -> Operation {
    let extend = |top: u32, signed: bool, bits: u32| match signed {
        true => i64::from(top as i32 >> (32 - bits)),
        false => i64::from(top >> (32 - bits)),
    };
    let (lowest, highest) = match (clamp, signed_sum) {
        (false, _) => (i64::MIN, i64::MAX),
        (true, true) => (i32::MIN.into(), i32::MAX.into()),
        (true, false) => (0, u32::MAX.into()),
    };
    op(move |a: u32, b: u32, c: u32| {
        let product =
            |i| extend(a << (BITS * i), signed[0], BITS) * extend(b << (BITS * i), signed[1], BITS);
        let sum = (0..32 / BITS).map(product).sum::<i64>() + extend(c, signed_sum, 32);
        sum.max(lowest).min(highest) as u32
    })
}
