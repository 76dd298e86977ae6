//! Reads a product's factors as items, whatever their type and layout, and writes its result.
//!
//! A complex product is a real one of twice the rows and depth: an element of B is its two parts along K, and one
//! of A is the 2x2 matrix that multiplies them.

use super::lines::{known, narrow, widen};
use super::traits::{DEPTH, OUTER, PIECE, Sink, Source};
use super::vectors::{Item, Vector, prefetch};
use library_kernels::element::Real;
use library_kernels::matrix::Matrix;
use std::slice::from_raw_parts;

fn address(matrix: &Matrix, at: [usize; 2]) -> u64 {
    let position = matrix.offset + at[0] as i64 * matrix.steps[0] + at[1] as i64 * matrix.steps[1];
    (matrix.address).wrapping_add_signed(position * matrix.element.bytes())
}

#[inline(always)]
fn pair(low: i8, high: i8) -> i32 {
    i32::from(low) & 0xffff | i32::from(high) << 16
}

/// A, or the transpose of B.
pub struct Factor {
    matrix: Matrix,
    is_a: bool,
    /// In items.
    pub size: [usize; 2],
}

impl Factor {
    /// # Safety
    /// The matrix is in the host's memory, with aligned elements, while this value lives.
    pub unsafe fn new(matrix: Matrix, is_a: bool) -> Self {
        let [outer, depth] = matrix.size.map(|size| size as usize);
        let size = match matrix.element {
            element if element.complex => [outer << usize::from(is_a), 2 * depth],
            element if element.real == Real::I8 => [outer, depth.div_ceil(2)],
            _ => [outer, depth],
        };
        Self { matrix, is_a, size }
    }

    fn item<T: Item>(&self, [outer, k]: [usize; 2]) -> T {
        let Matrix {
            element,
            size,
            conjugate,
            ..
        } = self.matrix;
        // SAFETY: the promise of `new`, and callers stay within the size.
        let read = |at| unsafe { element.read(address(&self.matrix, at)) };
        if element.real == Real::I8 {
            let [low, high] = [2 * k, 2 * k + 1].map(|k| {
                if k < size[DEPTH] as usize {
                    read([outer, k])[0]
                } else {
                    0.0
                }
            });
            return T::of(pair(low as i8, high as i8).into());
        }
        if !element.complex {
            return T::of(read([outer, k])[0]);
        }
        let [real, imaginary] = read([outer >> usize::from(self.is_a), k / 2]);
        let imaginary = if conjugate { -imaginary } else { imaginary };
        let parts = [[real, imaginary], [-imaginary, real]];
        T::of(if self.is_a {
            parts[k % 2][outer % 2]
        } else {
            parts[0][k % 2]
        })
    }

    /// Gives how many items it read.
    #[inline(always)]
    unsafe fn read_bytes(&self, [outer, k]: [usize; 2], axis: usize, to: &mut [i32]) -> usize {
        let whole_pairs = self.matrix.size[DEPTH] as usize / 2 - k;
        // SAFETY: the caller's promise, and only whole pairs are read.
        let line = |k, count| unsafe {
            from_raw_parts(address(&self.matrix, [outer, k]) as *const i8, count)
        };
        let count = [to.len() * whole_pairs.min(1), to.len().min(whole_pairs)][axis];
        if axis == DEPTH {
            for (to, &[low, high]) in to.iter_mut().zip(line(2 * k, 2 * count).as_chunks().0) {
                *to = pair(low, high);
            }
        } else {
            for (to, (&low, &high)) in to
                .iter_mut()
                .zip(line(2 * k, count).iter().zip(line(2 * k + 1, count)))
            {
                *to = pair(low, high);
            }
        }
        count
    }

    /// Gives how many items it read. An index that counts parts starts at an even one.
    #[inline(always)]
    unsafe fn read_complex<T: Item>(
        &self,
        [outer, k]: [usize; 2],
        axis: usize,
        to: &mut [T],
    ) -> usize {
        if self.matrix.element.real != T::REAL || (axis == OUTER && !self.is_a) {
            return 0;
        }
        let (to, start) = (
            to.as_chunks_mut().0,
            [outer >> usize::from(self.is_a), k / 2],
        );
        // SAFETY: the caller's promise.
        let stored: &[[T; 2]] =
            unsafe { from_raw_parts(address(&self.matrix, start) as _, to.len()) };
        let is_swapped = self.is_a && [k, outer][axis] % 2 == 1;
        let is_negated = self.matrix.conjugate ^ (self.is_a && is_swapped == (axis == OUTER));
        let sign = T::of(if is_negated { -1.0 } else { 1.0 });
        for (to, &[real, imaginary]) in to.iter_mut().zip(stored) {
            let imaginary = imaginary.times(sign);
            *to = if is_swapped {
                [imaginary, real]
            } else {
                [real, imaginary]
            };
        }
        2 * to.len()
    }
}

impl Source for Factor {
    fn axis(&self) -> usize {
        usize::from(self.matrix.steps[DEPTH] == 1 || self.matrix.steps[OUTER] != 1)
    }

    fn in_place<T: Item>(&self, first: [usize; 2]) -> Option<(*const T, usize)> {
        let is_fit = self.matrix.steps[DEPTH] == 1 && self.matrix.element == T::REAL.plain();
        let pitch = self.matrix.steps[OUTER]
            .try_into()
            .ok()
            .filter(|_| is_fit)?;
        Some((address(&self.matrix, first) as _, pitch))
    }

    #[inline(always)]
    fn prefetch(&self, first: [usize; 2], count: usize) {
        let Matrix { element, .. } = self.matrix;
        if !element.complex && element.real != Real::I8 {
            let start = address(&self.matrix, first) as *const u8;
            for byte in (0..count * element.bytes() as usize).step_by(64) {
                prefetch(start.wrapping_add(byte));
            }
        }
    }

    #[inline(always)]
    unsafe fn read<V: Vector>(&self, first: [usize; 2], axis: usize, to: &mut [V::Item]) {
        let (matrix, mut done) = (&self.matrix, 0);
        // SAFETY: the caller's promise.
        unsafe {
            if matrix.steps[axis] != 1 {
            } else if matrix.element.complex {
                done = self.read_complex(first, axis, to);
            } else if V::Item::REAL == Real::I32 {
                done = self.read_bytes(first, axis, known(to));
            } else {
                return widen::<V>(address(matrix, first), matrix.element.real, to);
            }
        }
        for (index, to) in to.iter_mut().enumerate().skip(done) {
            let mut at = first;
            at[axis] += index;
            *to = self.item(at);
        }
    }

    #[inline(always)]
    unsafe fn line<'a, V: Vector>(
        &'a self,
        first: [usize; 2],
        axis: usize,
        buffer: &'a mut [V::Item],
    ) -> &'a [V::Item] {
        // SAFETY: the caller's promise.
        unsafe {
            if self.matrix.steps[axis] == 1 && self.matrix.element == V::Item::REAL.plain() {
                return from_raw_parts(address(&self.matrix, first) as _, buffer.len());
            }
            self.read::<V>(first, axis, buffer);
        }
        buffer
    }
}

/// C, with alpha and beta.
pub struct Target {
    pub matrix: Matrix,
    pub scalars: [[f64; 2]; 2],
}

impl Sink for Target {
    #[inline(always)]
    unsafe fn put<V: Vector>(
        &self,
        [row, column]: [usize; 2],
        sums: &mut [V::Item],
        spare: &mut [V::Item],
    ) {
        let (matrix, parts) = (&self.matrix, 1 + usize::from(self.matrix.element.complex));
        // A strided column is finished element by element.
        let run = if matrix.steps[0] == 1 { PIECE } else { parts };
        for (index, sums) in sums.chunks_mut(run).enumerate() {
            let (start, real) = (
                address(matrix, [row / parts + index, column]),
                matrix.element.real,
            );
            let [alpha, beta] = self.scalars.map(|scalar| scalar.map(V::Item::of));
            if self.scalars[0] != [1.0, 0.0] {
                scale(sums, alpha, self.scalars[0][1]);
            }
            // SAFETY: the caller's promise.
            unsafe {
                if self.scalars[1] != [0.0; 2] {
                    let old = &mut spare[..sums.len()];
                    widen::<V>(start, real, old);
                    scale(old, beta, self.scalars[1][1]);
                    for (sum, old) in sums.iter_mut().zip(old) {
                        *sum = sum.plus(*old);
                    }
                }
                narrow(start, real, sums);
            }
        }
    }
}

/// If the factor has an imaginary part, the items are the parts of complex numbers.
#[inline(always)]
fn scale<T: Item>(items: &mut [T], [c, d]: [T; 2], imaginary: f64) {
    if imaginary == 0.0 {
        return items.iter_mut().for_each(|item| *item = item.times(c));
    }
    for number in items.as_chunks_mut().0 {
        let [a, b] = *number;
        *number = [
            a.times(c).plus(b.times(T::of(-imaginary))),
            a.times(d).plus(b.times(c)),
        ];
    }
}
