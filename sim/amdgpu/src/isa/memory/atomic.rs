//! Atomics. They are the host's own, so they hold against host threads and other processes too.

use super::address::{Address, NOWHERE};
use crate::asm::Result;
use crate::float::{Float, Half, from_bfloat, to_bfloat};
use crate::isa::{Action, action};
use crate::wave::{active, halves, join};
use crate::{Access, Fault};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// From the old value and two operands, all zero-extended, to the new value.
type Update = fn(u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub struct Atomic {
    pub bytes: usize,
    update: Update,
}

impl Atomic {
    /// From such names as `add_u32`.
    pub fn named(name: &str) -> Option<Self> {
        let (operation, class) = name.rsplit_once('_')?;
        let update: Update = match (operation, class) {
            ("add", "f32") => |old, a, _| (f32::from_raw(old) + f32::from_raw(a)).raw(),
            ("add", "f64") => |old, a, _| (f64::from_raw(old) + f64::from_raw(a)).raw(),
            ("min", "f32") => |old, a, _| f32::from_raw(old).min(f32::from_raw(a)).raw(),
            ("max", "f32") => |old, a, _| f32::from_raw(old).max(f32::from_raw(a)).raw(),
            ("min", "f64") => |old, a, _| f64::from_raw(old).min(f64::from_raw(a)).raw(),
            ("max", "f64") => |old, a, _| f64::from_raw(old).max(f64::from_raw(a)).raw(),
            ("pk_add", "f16") => |old, a, _| {
                pairwise(old, a, |x, y| {
                    Half::narrow(Half(x).wide() + Half(y).wide()).0
                })
            },
            ("pk_add", "bf16") => {
                |old, a, _| pairwise(old, a, |x, y| to_bfloat(from_bfloat(x) + from_bfloat(y)))
            }
            ("min", "i32") => |old, a, _| (old as i32).min(a as i32) as u64,
            ("max", "i32") => |old, a, _| (old as i32).max(a as i32) as u64,
            ("min", "i64") => |old, a, _| (old as i64).min(a as i64) as u64,
            ("max", "i64") => |old, a, _| (old as i64).max(a as i64) as u64,
            (_, "u32" | "u64" | "b32" | "b64") => unsigned(operation)?,
            _ => return None,
        };
        let bytes = if class.ends_with("64") { 8 } else { 4 };
        Some(Self { bytes, update })
    }

    /// `operands` and `result` are first rows.
    pub fn action(
        self,
        address: Address,
        operands: [usize; 2],
        result: Option<usize>,
    ) -> Result<Option<Action>> {
        action(move |wave, shared| {
            address.count(shared);
            for (half, lanes) in halves(wave.exec()) {
                let pointers = &mut { NOWHERE };
                address.resolve(
                    wave,
                    shared,
                    (half, lanes),
                    (self.bytes, Access::Write),
                    pointers,
                )?;
                let file = wave.file(half);
                let wide = self.bytes == 8;
                for lane in active(lanes) {
                    let pointer = pointers[lane];
                    if !pointer.addr().is_multiple_of(self.bytes) {
                        return Err(Fault::Violation(pointer as u64).into());
                    }
                    let value = |row: usize| {
                        join(file[row][lane], if wide { file[row + 1][lane] } else { 0 })
                    };
                    // SAFETY: the pointer was just resolved for this size, and is aligned.
                    let old =
                        unsafe { self.apply(pointer, value(operands[0]), value(operands[1])) };
                    if let Some(row) = result {
                        file[row][lane] = old as u32;
                        if wide {
                            file[row + 1][lane] = (old >> 32) as u32;
                        }
                    }
                }
            }
            Ok(())
        })
    }

    unsafe fn apply(self, pointer: *mut u8, a: u64, b: u64) -> u64 {
        if pointer.is_null() {
            return 0;
        }
        let update = |old| (self.update)(old, a, b);
        // SAFETY: callers pass a pointer that is aligned and writable for `self.bytes`.
        unsafe {
            match self.bytes {
                8 => AtomicU64::from_ptr(pointer.cast()).update(SeqCst, SeqCst, update),
                _ => AtomicU32::from_ptr(pointer.cast())
                    .update(SeqCst, SeqCst, |old| update(old.into()) as u32)
                    .into(),
            }
        }
    }
}

fn pairwise(a: u64, b: u64, combine: impl Fn(u16, u16) -> u16) -> u64 {
    let half = |shift: u32| u64::from(combine((a >> shift) as u16, (b >> shift) as u16)) << shift;
    half(0) | half(16)
}

fn unsigned(operation: &str) -> Option<Update> {
    Some(match operation {
        "add" => |old, a, _| old.wrapping_add(a),
        "sub" => |old, a, _| old.wrapping_sub(a),
        "rsub" => |old, a, _| a.wrapping_sub(old),
        "csub" => |old, a, _| old.saturating_sub(a),
        "cond_sub" => |old, a, _| old.checked_sub(a).unwrap_or(old),
        "inc" => |old, a, _| if old >= a { 0 } else { old + 1 },
        "dec" => |old, a, _| if old == 0 || old > a { a } else { old - 1 },
        "min" => |old, a, _| old.min(a),
        "max" => |old, a, _| old.max(a),
        "and" => |old, a, _| old & a,
        "or" => |old, a, _| old | a,
        "xor" => |old, a, _| old ^ a,
        "mskor" => |old, a, b| old & !a | b,
        "swap" | "storexchg" => |_, a, _| a,
        "cmpswap" | "cmpstore" => |old, new, expected| if old == expected { new } else { old },
        // CDNA's LDS form has its operands the other way round.
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        _ => return None,
    })
}
