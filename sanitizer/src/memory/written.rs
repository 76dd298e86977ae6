//! Which bytes of an allocation have been written.
//!
//! Kernels, copies and fills set a bit for each byte. Libraries' host code and other processes don't, so new
//! memory is also filled with *poison*, and a word that no longer holds that has been written.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

/// The bytes whose bits share a word. No aligned access spans two such units.
pub const UNIT: u64 = 32;
/// A tiny number in every float format, so that a program which multiplies it by 0 still works.
const POISON: u32 = 0x0bad_0bad;
/// Poison takes real memory, which allocations that are never used would not.
const MOST_POISON: u64 = 2 << 30;

static POISONED: AtomicU64 = AtomicU64::new(0);

/// The bits of an aligned access, in the word of its unit.
#[inline]
pub fn bits(address: u64, bytes: u64) -> u32 {
    (u32::MAX >> (UNIT - bytes)) << (address % UNIT)
}

pub struct Written {
    first_unit: u64,
    units: Box<[AtomicU32]>,
    missing_bytes: AtomicI64,
}

impl Written {
    pub fn new(range: &Range<u64>) -> Self {
        let first_unit = range.start / UNIT;
        let count = range.end.div_ceil(UNIT) - first_unit;
        Self {
            first_unit,
            // SAFETY: zero is a valid number. Pages that are never set take no memory this way.
            units: unsafe { Box::new_zeroed_slice(count as usize).assume_init() },
            missing_bytes: ((range.end - range.start) as i64).into(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.missing_bytes.load(Relaxed) <= 0
    }

    /// From now on, all of it counts as written.
    pub fn give_up(&self) {
        self.missing_bytes.store(0, Relaxed);
    }

    #[inline]
    pub fn unit(&self, address: u64) -> &AtomicU32 {
        &self.units[(address / UNIT - self.first_unit) as usize]
    }

    /// Sets bits in the units of these addresses.
    #[inline]
    pub fn set(&self, parts: impl Iterator<Item = (u64, u32)>) {
        let mut added = 0;
        for (address, bits) in parts {
            let unit = self.unit(address);
            if bits & !unit.load(Relaxed) != 0 {
                added += i64::from((bits & !unit.fetch_or(bits, Relaxed)).count_ones());
            }
        }
        if added > 0 {
            self.missing_bytes.fetch_sub(added, Relaxed);
        }
    }

    pub fn set_range(&self, range: Range<u64>) {
        if !self.is_complete() {
            self.set((range.start / UNIT..range.end.div_ceil(UNIT)).map(|unit| {
                let start = range.start.max(unit * UNIT);
                (start, bits(start, range.end.min((unit + 1) * UNIT) - start))
            }));
        }
    }
}

/// Shows that a range is mapped, and was filled.
pub struct Poison(Range<u64>);

impl Poison {
    /// # Safety
    ///
    /// The range must be aligned to 4, writable and unused, and stay mapped while kernels can reach it.
    pub unsafe fn fill(range: &Range<u64>) -> Option<Arc<Self>> {
        let (bytes, poison) = (range.end - range.start, Arc::new(Self(range.clone())));
        if POISONED.fetch_add(bytes, Relaxed) + bytes > MOST_POISON {
            return None;
        }
        // SAFETY: the caller's promise.
        let memory =
            unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, bytes as usize) };
        let (words, rest) = memory.as_chunks_mut();
        words.fill(POISON.to_le_bytes());
        rest.copy_from_slice(&POISON.to_le_bytes()[..rest.len()]);
        Some(poison)
    }

    /// Of the bytes that `known` lacks in an address's unit, those in words that have lost their poison.
    pub fn overwritten(&self, address: u64, known: u32) -> u32 {
        let start = address / UNIT * UNIT;
        let inside = crate::lanes_where(|byte| self.0.contains(&(start + byte as u64)));
        let mut found = 0;
        for byte in crate::lanes(inside & !known) {
            // SAFETY: it lies in the range, which is mapped.
            let value = unsafe { ((start + byte as u64) as *const u8).read_volatile() };
            if value != POISON.to_le_bytes()[byte % 4] {
                found |= 15 << (byte / 4 * 4);
            }
        }
        found & inside & !known
    }
}

impl Drop for Poison {
    fn drop(&mut self) {
        POISONED.fetch_sub(self.0.end - self.0.start, Relaxed);
    }
}
