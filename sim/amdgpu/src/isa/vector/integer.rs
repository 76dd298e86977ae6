//! Integer and bitwise operations, and comparisons.

use super::operation::{Operation, Value, op};
use crate::wave::join;

/// The operation for whichever of these types the name ends in.
macro_rules! typed {
    ($name:expr, $make:ident, $($type:ident)*) => {
        match $name.rsplit_once('_')? {
            $((stem, stringify!($type)) => $make::<$type>(stem),)*
            _ => None,
        }
    };
}

pub fn lookup(name: &str) -> Option<Operation> {
    if let Some(name) = name.strip_prefix("cmp_") {
        return typed!(name, comparison, u16 i16 u32 i32 u64 i64);
    }
    arithmetic(name)
        .or_else(|| bitwise(name))
        .or_else(|| bytewise(name))
        .or_else(|| typed!(name, ordering, u16 i16 u32 i32))
}

/// A comparison that holds if the first operand is less, equal, greater, or neither, as listed.
pub fn relation<T: Value, K: PartialOrd>(
    holds: [bool; 4],
    key: impl Fn(T) -> K + Send + Sync + 'static,
) -> Operation {
    let [if_less, if_equal, if_greater, otherwise] = holds;
    op(move |a: T, b: T| {
        let (a, b) = (key(a), key(b));
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & if_less
            | equal & if_equal
            | greater & if_greater
            | !(less | equal | greater) & otherwise
    })
}

fn comparison<T: Value + Ord>(test: &str) -> Option<Operation> {
    // In this order, the bits of a test's position stand for less, equal and greater.
    let bits = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"]
        .iter()
        .position(|&name| name == test)?;
    Some(relation(
        [1, 2, 4, 0].map(|bit| bits & bit != 0),
        |value: T| value,
    ))
}

fn ordering<T: Value + Ord>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "min" => op(|a: T, b: T| a.min(b)),
        "max" => op(|a: T, b: T| a.max(b)),
        "min3" => op(|a: T, b: T, c: T| a.min(b).min(c)),
        "max3" => op(|a: T, b: T, c: T| a.max(b).max(c)),
        "med3" => op(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "minmax" => op(|a: T, b: T, c: T| a.min(b).max(c)),
        "maxmin" => op(|a: T, b: T, c: T| a.max(b).min(c)),
        _ => return None,
    })
}

fn u24(value: u32) -> u64 {
    (value & 0xff_ffff).into()
}

fn i24(value: i32) -> i64 {
    (value << 8 >> 8).into()
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_nc_u32" | "add_nc_i32" => op(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => op(u32::wrapping_sub),
        "subrev_nc_u32" => op(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_nc_u16" | "add_nc_i16" => op(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" => op(u16::wrapping_sub),
        "subrev_nc_u16" => op(|a: u16, b: u16| b.wrapping_sub(a)),
        "add_co_u32" => op(|a: u32, b: u32| (a.wrapping_add(b), a > !b)),
        "sub_co_u32" => op(|a: u32, b: u32| (a.wrapping_sub(b), a < b)),
        "subrev_co_u32" => op(|a: u32, b: u32| (b.wrapping_sub(a), b < a)),
        "add_co_ci_u32" => op(|a: u32, b: u32, carry: bool| {
            (
                a.wrapping_add(b).wrapping_add(carry.into()),
                (a > !b) | (a == !b) & carry,
            )
        }),
        "sub_co_ci_u32" => op(subtract),
        "subrev_co_ci_u32" => op(|a: u32, b: u32, borrow: bool| subtract(b, a, borrow)),
        "add3_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_lshl_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_add_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "lshl_add_u64" => op(|a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),
        "mul_lo_u16" => op(u16::wrapping_mul),
        "mul_lo_u32" => op(u32::wrapping_mul),
        "mul_hi_u32" => op(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => op(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => op(|a: u32, b: u32| (u24(a) * u24(b)) as u32),
        "mul_i32_i24" => op(|a: i32, b: i32| (i24(a) * i24(b)) as i32),
        "mul_hi_u32_u24" => op(|a: u32, b: u32| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => op(|a: i32, b: i32| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u32_u24" => op(|a: u32, b: u32, c: u32| c.wrapping_add((u24(a) * u24(b)) as u32)),
        "mad_i32_i24" => op(|a: i32, b: i32, c: i32| c.wrapping_add((i24(a) * i24(b)) as i32)),
        "mad_u16" | "mad_i16" => op(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => op(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => op(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" => {
            op(|a: u32, b: u32, c: u64| c.overflowing_add(u64::from(a) * u64::from(b)))
        }
        "mad_i64_i32" => op(|a: i32, b: i32, c: i64| {
            // The flag is bit 64 of the exact sum.
            let (sum, overflows) = c.overflowing_add(i64::from(a) * i64::from(b));
            (sum, (sum < 0) != overflows)
        }),
        _ => return None,
    })
}

fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | (a == b) & borrow,
    )
}

/// The forms with `clamp`.
pub fn saturating(name: &str) -> Option<Operation> {
    let signed = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    Some(match name {
        "add_nc_u32" => op(u32::saturating_add),
        "add_nc_i32" => op(i32::saturating_add),
        "add_nc_u16" => op(u16::saturating_add),
        "add_nc_i16" => op(i16::saturating_add),
        "sub_nc_u32" => op(u32::saturating_sub),
        "sub_nc_i32" => op(i32::saturating_sub),
        "sub_nc_u16" => op(u16::saturating_sub),
        "sub_nc_i16" => op(i16::saturating_sub),
        "subrev_nc_u32" => op(|a: u32, b: u32| b.saturating_sub(a)),
        "subrev_nc_u16" => op(|a: u16, b: u16| b.saturating_sub(a)),
        "add_co_u32" => op(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => op(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "mul_u32_u24" => op(move |a: u32, b: u32| unsigned(u24(a) * u24(b))),
        "mul_i32_i24" => op(move |a: i32, b: i32| signed(i24(a) * i24(b))),
        "mad_u32_u24" => op(move |a: u32, b: u32, c: u32| unsigned(u24(a) * u24(b) + u64::from(c))),
        "mad_i32_i24" => op(move |a: i32, b: i32, c: i32| signed(i24(a) * i24(b) + i64::from(c))),
        "mad_u16" => op(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => {
            op(|a: i16, b: i16, c: i16| narrow_signed(i32::from(a) * i32::from(b) + i32::from(c)))
        }
        _ => return None,
    })
}

pub fn narrow_signed(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// A bit's position, or -1 if there is none.
fn position(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

fn low_bits(count: u32) -> u32 {
    (1 << (count & 31)) - 1
}

fn bitwise(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b16" => op(|a: u16| a),
        "mov_b32" => op(|a: u32| a),
        "mov_b64" => op(|a: u64| a),
        "cndmask_b16" => op(|a: u16, b: u16, second: bool| if second { b } else { a }),
        "cndmask_b32" => op(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "not_b16" => op(|a: u16| !a),
        "not_b32" => op(|a: u32| !a),
        "and_b16" => op(|a: u16, b: u16| a & b),
        "and_b32" => op(|a: u32, b: u32| a & b),
        "or_b16" => op(|a: u16, b: u16| a | b),
        "or_b32" => op(|a: u32, b: u32| a | b),
        "xor_b16" => op(|a: u16, b: u16| a ^ b),
        "xor_b32" => op(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b16" => op(|count: u16, a: u16| a.wrapping_shl(count.into())),
        "lshrrev_b16" => op(|count: u16, a: u16| a.wrapping_shr(count.into())),
        "ashrrev_i16" => op(|count: u16, a: i16| a.wrapping_shr(count.into())),
        "lshlrev_b32" => op(|count: u32, a: u32| a.wrapping_shl(count)),
        "lshrrev_b32" => op(|count: u32, a: u32| a.wrapping_shr(count)),
        "ashrrev_i32" => op(|count: u32, a: i32| a.wrapping_shr(count)),
        "lshlrev_b64" => op(|count: u32, a: u64| a.wrapping_shl(count)),
        "lshrrev_b64" => op(|count: u32, a: u64| a.wrapping_shr(count)),
        "ashrrev_i64" => op(|count: u32, a: i64| a.wrapping_shr(count)),
        "alignbit_b32" => {
            op(|high: u32, low: u32, count: u16| (join(low, high) >> (count & 31)) as u32)
        }
        "alignbyte_b32" => {
            op(|high: u32, low: u32, count: u16| (join(low, high) >> (count % 4 * 8)) as u32)
        }
        "bfe_u32" => op(|a: u32, start: u32, width: u32| a.wrapping_shr(start) & low_bits(width)),
        "bfe_i32" => op(|a: i32, start: u32, width: u32| match width & 31 {
            0 => 0,
            width => a.wrapping_shr(start) << (32 - width) >> (32 - width),
        }),
        "bfi_b32" => op(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op(|width: u32, start: u32| low_bits(width).wrapping_shl(start)),
        "bfrev_b32" => op(u32::reverse_bits),
        "bcnt_u32_b32" => op(|a: u32, b: u32| b.wrapping_add(a.count_ones())),
        "clz_i32_u32" => op(|a: u32| position(a.leading_zeros())),
        "ctz_i32_b32" => op(|a: u32| position(a.trailing_zeros())),
        "cls_i32" => op(|a: i32| position((a ^ a >> 31).leading_zeros())),
        _ => return None,
    })
}

/// The sum of the distances between the fields, skipping those where `b` has zero if `masked`.
fn distance(a: u32, b: u32, bits: u32, masked: bool) -> u32 {
    let field = |word: u32, index: u32| word >> (bits * index) & low_bits(bits);
    let counted = (0..32 / bits).filter(|&index| !masked || field(b, index) != 0);
    counted
        .map(|index| field(a, index).abs_diff(field(b, index)))
        .sum()
}

fn bytewise(name: &str) -> Option<Operation> {
    Some(match name {
        "perm_b32" => op(|high: u32, low: u32, choices: u32| {
            let bytes = join(low, high);
            u32::from_le_bytes(choices.to_le_bytes().map(|choice| match choice {
                0..8 => (bytes >> (8 * choice)) as u8,
                8..12 => ((bytes >> (16 * (choice - 8) + 15)) as u8 & 1).wrapping_neg(),
                12 => 0,
                _ => 0xff,
            }))
        }),
        "lerp_u8" => op(|a: u32, b: u32, up: u32| {
            let mean = |at: u32| (((a >> at & 0xff) + (b >> at & 0xff) + (up >> at & 1)) / 2) << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
        "sad_u8" => op(|a: u32, b: u32, c: u32| c.wrapping_add(distance(a, b, 8, false))),
        "sad_hi_u8" => op(|a: u32, b: u32, c: u32| c.wrapping_add(distance(a, b, 8, false) << 16)),
        "msad_u8" => op(|a: u32, b: u32, c: u32| c.wrapping_add(distance(a, b, 8, true))),
        "sad_u16" => op(|a: u32, b: u32, c: u32| c.wrapping_add(distance(a, b, 16, false))),
        "sad_u32" => op(|a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b))),
        "sat_pk_u8_i16" => op(|a: u32| {
            u16::from_le_bytes([a, a >> 16].map(|half| (half as i16).clamp(0, 255) as u8))
        }),
        _ => return None,
    })
}
