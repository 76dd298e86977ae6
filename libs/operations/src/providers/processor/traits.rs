//! What the blocked product needs of its factors and of its result, be they matrices or a convolution's tensors.

use super::vectors::{Item, Vector, transposed};
use std::ops::Range;

/// The axes of a factor: A's rows or B's columns, and K.
pub const OUTER: usize = 0;
pub const DEPTH: usize = 1;
/// The most items that are converted at a time.
pub const PIECE: usize = 512;

/// The room that [`Source::copy`] needs.
pub const SPARE: usize = 16 * (PIECE + 16);

#[inline(always)]
fn moved(mut at: [usize; 2], axis: usize, by: usize) -> [usize; 2] {
    at[axis] += by;
    at
}

/// A, or the transpose of B. Indices count items.
pub trait Source {
    /// The axis that is best read along.
    fn axis(&self) -> usize;

    /// Says which block is read from now on.
    fn prepare(&mut self, _block: [Range<usize>; 2]) {}

    /// If its items are stored as they are needed, along K: this one's address, and the items between lines.
    fn in_place<T: Item>(&self, first: [usize; 2]) -> Option<(*const T, usize)>;

    /// Asks for the items of a line that is soon read.
    fn prefetch(&self, _first: [usize; 2], _count: usize) {}

    /// Reads items along an axis.
    ///
    /// # Safety
    /// They are within the prepared block, and the processor has the vector's instructions.
    unsafe fn read<V: Vector>(&self, first: [usize; 2], axis: usize, to: &mut [V::Item]);

    /// The same items as [`Self::read`] gives for the buffer, which they need not be copied to.
    #[inline(always)]
    unsafe fn line<'a, V: Vector>(
        &'a self,
        first: [usize; 2],
        axis: usize,
        buffer: &'a mut [V::Item],
    ) -> &'a [V::Item] {
        // SAFETY: the caller's promise.
        unsafe { self.read::<V>(first, axis, buffer) };
        buffer
    }

    /// As [`Self::copy`], one line after another.
    #[inline(always)]
    unsafe fn copy_lines<V: Vector>(
        &self,
        first: [usize; 2],
        size: [usize; 2],
        axis: usize,
        (to, pitch): (&mut [V::Item], usize),
    ) {
        let (length, lines) = (size[axis], size[1 - axis]);
        for line in 0..lines {
            self.prefetch(moved(first, 1 - axis, line + 8), length);
            // SAFETY: the caller's promise.
            unsafe {
                self.read::<V>(
                    moved(first, 1 - axis, line),
                    axis,
                    &mut to[line * pitch..][..length],
                )
            };
        }
    }

    /// Copies a block to lines that run along `axis`, `pitch` items apart. No side is longer than a [`PIECE`].
    ///
    /// # Safety
    /// As for [`Self::read`].
    #[inline(always)]
    unsafe fn copy<V: Vector>(
        &self,
        first: [usize; 2],
        size: [usize; 2],
        axis: usize,
        (to, pitch): (&mut [V::Item], usize),
        spare: &mut [V::Item],
    ) {
        let (length, lines) = (size[axis], size[1 - axis]);
        if self.axis() == axis {
            // SAFETY: the caller's promise.
            return unsafe { self.copy_lines::<V>(first, size, axis, (to, pitch)) };
        }
        // Sixteen at a time fill whole lines of the cache.
        for start in (0..length).step_by(16) {
            let mut read: [&[V::Item]; 16] = [&[]; 16];
            let count = (length - start).min(16);
            for (at, buffer) in spare.chunks_mut(PIECE + 16).take(count).enumerate() {
                self.prefetch(moved(first, axis, start + at + 16), lines);
                // SAFETY: the caller's promise.
                read[at] = unsafe {
                    self.line::<V>(
                        moved(first, axis, start + at),
                        1 - axis,
                        &mut buffer[..lines],
                    )
                };
            }
            let (whole, fours) = (lines / 4 * 4, read[..count].as_chunks::<4>().0);
            for line in (0..whole).step_by(4) {
                for (at, [a, b, c, d]) in fours.iter().enumerate() {
                    let four = |read: &[V::Item]| *read[line..].first_chunk().expect("it is whole");
                    for (further, items) in transposed([four(a), four(b), four(c), four(d)])
                        .iter()
                        .enumerate()
                    {
                        to[(line + further) * pitch + start + 4 * at..][..4].copy_from_slice(items);
                    }
                }
            }
            for (at, read) in read[..count].iter().enumerate() {
                for line in if at < 4 * fours.len() { whole } else { 0 }..lines {
                    to[line * pitch + start + at] = read[line];
                }
            }
        }
    }
}

pub trait Sink {
    /// Finishes some sums of a column, at most a [`PIECE`] of them. `first` counts items.
    ///
    /// # Safety
    /// They are within the result, which is in the host's memory, and the processor has the vector's instructions.
    unsafe fn put<V: Vector>(&self, first: [usize; 2], sums: &mut [V::Item], spare: &mut [V::Item]);
}
