//! Converts lines of floats between their stored type and items.

use super::vectors::{Item, Vector, prefetch};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use library_kernels::element::Real;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// Items as the type that they are known to be.
#[inline(always)]
pub fn known<T: Item, U: Item>(items: &mut [T]) -> &mut [U] {
    assert!(T::REAL == U::REAL);
    // SAFETY: they are the same type.
    unsafe { from_raw_parts_mut(items.as_mut_ptr().cast(), items.len()) }
}

/// Lines are too short to be worth a call.
#[inline(always)]
unsafe fn copy<V: Vector>(from: &[V::Item], to: &mut [V::Item]) {
    let whole = from.len() / V::LANES * V::LANES;
    for (from, to) in from
        .chunks_exact(V::LANES)
        .zip(to.chunks_exact_mut(V::LANES))
    {
        // SAFETY: each chunk is a vector, for which the caller vouches.
        unsafe { V::load(from.as_ptr()).store(to.as_mut_ptr()) };
        // This keeps the compiler from making the loop a call after all.
        prefetch(to.as_ptr().wrapping_add(8 * V::LANES));
    }
    if whole < from.len() {
        to[whole..].copy_from_slice(&from[whole..]);
    }
}

/// Converts the contiguous floats at this address, which is aligned for them.
#[inline(always)]
pub unsafe fn widen<V: Vector>(start: u64, real: Real, to: &mut [V::Item]) {
    // SAFETY: the caller's promise.
    unsafe {
        match real {
            Real::F16 if V::Item::REAL == Real::F32 => {
                V::widen(from_raw_parts(start as _, to.len()), known(to))
            }
            Real::Bf16 if V::Item::REAL == Real::F32 => {
                let stored: &[u16] = from_raw_parts(start as _, to.len());
                for (to, &bits) in known::<_, f32>(to).iter_mut().zip(stored) {
                    *to = f32::from_bits(u32::from(bits) << 16);
                }
            }
            _ => copy::<V>(from_raw_parts(start as _, to.len()), to),
        }
    }
}

/// The counterpart of [`widen`].
#[inline(always)]
pub unsafe fn narrow<T: Item>(start: u64, real: Real, sums: &mut [T]) {
    // SAFETY: the caller's promise.
    unsafe {
        match real {
            Real::F16 => from_raw_parts_mut(start as *mut f16, sums.len())
                .convert_from_f32_slice(known(sums)),
            Real::Bf16 => {
                let stored = from_raw_parts_mut(start as *mut bf16, sums.len());
                for (stored, sum) in stored.iter_mut().zip(known::<_, f32>(sums)) {
                    *stored = bf16::from_f32(*sum);
                }
            }
            _ => from_raw_parts_mut(start as *mut T, sums.len()).copy_from_slice(sums),
        }
    }
}

/// Converts the floats at these offsets from an address. Their working type is the items'.
#[inline(always)]
pub unsafe fn gather<T: Item>(
    start: u64,
    real: Real,
    offsets: impl Iterator<Item = isize>,
    to: &mut [T],
) {
    let pairs = to.iter_mut().zip(offsets);
    // SAFETY: the caller's promise.
    unsafe {
        match real {
            Real::F16 => pairs.for_each(|(to, at)| {
                *to = T::of((*(start as *const f16).wrapping_offset(at)).to_f32().into())
            }),
            Real::Bf16 => pairs.for_each(|(to, at)| {
                *to = T::of(
                    (*(start as *const bf16).wrapping_offset(at))
                        .to_f32()
                        .into(),
                )
            }),
            _ => pairs.for_each(|(to, at)| *to = *(start as *const T).wrapping_offset(at)),
        }
    }
}

/// Floats that are evenly spaced.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: u64,
    pub real: Real,
    /// In elements.
    pub step: isize,
}

impl Line {
    /// # Safety
    /// It has so many floats, whose working type is the items', and the processor has the vector's instructions.
    #[inline(always)]
    pub unsafe fn read<V: Vector>(self, to: &mut [V::Item]) {
        let Self { start, real, step } = self;
        // SAFETY: the caller's promise.
        unsafe {
            if step == 1 {
                return widen::<V>(start, real, to);
            }
            let differing = if step == 0 { 1 } else { to.len() };
            gather(start, real, (0..).map(|at| at * step), &mut to[..differing]);
            let first = to[0];
            to[differing..].fill(first);
        }
    }

    /// As [`Self::read`], but with no copy if the floats are stored as they are needed.
    #[inline(always)]
    pub unsafe fn items<V: Vector>(self, buffer: &mut [V::Item]) -> &[V::Item] {
        // SAFETY: the caller's promise.
        unsafe {
            if self.step == 1 && self.real == V::Item::REAL {
                return from_raw_parts(self.start as _, buffer.len());
            }
            self.read::<V>(buffer);
        }
        buffer
    }

    #[inline(always)]
    pub unsafe fn write<T: Item>(self, items: &mut [T]) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.step == 1 {
                return narrow(self.start, self.real, items);
            }
            for (at, item) in (0..).zip(items.as_chunks_mut::<1>().0) {
                let skipped = at * self.step as i64 * self.real.bytes();
                narrow(self.start.wrapping_add_signed(skipped), self.real, item);
            }
        }
    }
}
