//! Conversions. Those to integers saturate and take NaN to zero, as Rust's casts do.

use super::integer::narrow_signed;
use super::operation::{Operation, Value, op};
use super::real::Real;
use crate::float::{Exact, Float, Half};
use rustc_apfloat::Round;

/// A conversion that follows the rounding mode.
fn rounded<From: Value, To: Real>() -> Operation {
    op(|a: From| To::narrow(From::KIND.real(a.pack()))).directed(|[a, ..], _| Exact::new(a))
}

fn packing<T: Value>(half: impl Fn(T) -> u16 + Send + Sync + 'static) -> Operation {
    op(move |low: T, high: T| u32::from(half(high)) << 16 | u32::from(half(low)))
}

fn signed_norm<F: Float>(a: F) -> u16 {
    (a.wide().clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm<F: Float>(a: F) -> u16 {
    (a.wide() * 65535.0).round_ties_even() as u16
}

pub fn lookup(name: &str) -> Option<Operation> {
    if name == "pack_b32_f16" {
        return Some(packing(|a: Half| a.0));
    }
    let name = name.strip_prefix("cvt_")?;
    if let Some(byte) = name.strip_prefix("f32_ubyte") {
        let shift = 8 * byte.parse::<u32>().ok()?;
        return Some(op(move |a: u32| f32::from((a >> shift) as u8)));
    }
    Some(match name {
        "f16_f32" => rounded::<f32, Half>(),
        "f16_i16" => rounded::<i16, Half>(),
        "f16_u16" => rounded::<u16, Half>(),
        "f32_f64" => rounded::<f64, f32>(),
        "f32_i32" => op(|a: i32| a as f32).directed(|[a, ..], _| Exact::new(a)),
        "f32_u32" => op(|a: u32| a as f32).directed(|[a, ..], _| Exact::new(a)),
        "f32_f16" => op(|a: Half| a.wide() as f32),
        "f64_f32" => op(|a: f32| f64::from(a)),
        "f64_i32" => op(|a: i32| f64::from(a)),
        "f64_u32" => op(|a: u32| f64::from(a)),
        "i16_f16" => op(|a: Half| a.wide() as i16),
        "u16_f16" => op(|a: Half| a.wide() as u16),
        "i32_f32" => op(|a: f32| a as i32),
        "u32_f32" => op(|a: f32| a as u32),
        "i32_f64" => op(|a: f64| a as i32),
        "u32_f64" => op(|a: f64| a as u32),
        "i32_i16" => op(|a: i16| i32::from(a)),
        "u32_u16" => op(|a: u16| u32::from(a)),
        "floor_i32_f32" => op(|a: f32| a.floor() as i32),
        "nearest_i32_f32" => op(|a: f32| (a + 0.5).floor() as i32),
        "off_f32_i4" => op(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "norm_i16_f16" => op(signed_norm::<Half>),
        "norm_u16_f16" => op(unsigned_norm::<Half>),
        "pk_norm_i16_f16" => packing(signed_norm::<Half>),
        "pk_norm_u16_f16" => packing(unsigned_norm::<Half>),
        "pk_norm_i16_f32" => packing(signed_norm::<f32>),
        "pk_norm_u16_f32" => packing(unsigned_norm::<f32>),
        "pk_i16_f32" => packing(|a: f32| a as i16 as u16),
        "pk_u16_f32" => packing(|a: f32| a as u16),
        "pk_i16_i32" => packing(|a: i32| narrow_signed(a) as u16),
        "pk_u16_u32" => packing(|a: u32| a.min(0xffff) as u16),
        "pk_rtz_f16_f32" => {
            packing(|a: f32| Exact::new(a.into()).round(16, Round::TowardZero) as u16)
        }
        "pk_u8_f32" => op(|a: f32, byte: u32, old: u32| {
            let mut bytes = old.to_le_bytes();
            bytes[byte as usize % 4] = a.round_ties_even() as u8;
            u32::from_le_bytes(bytes)
        }),
        _ => return None,
    })
}
