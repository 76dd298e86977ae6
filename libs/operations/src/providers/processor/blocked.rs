//! One thread's product, in blocks that suit the caches.

use super::traits::{DEPTH, OUTER, PIECE, SPARE, Sink, Source};
use super::vectors::{Item, Task, Vector, prefetch};
use std::ops::Range;

/// The columns of the tile that stays in registers.
pub const WIDE: usize = 6;
/// A block of A, which stays in the second cache, has columns of this many bytes.
const BLOCK_BYTES: usize = 1024;
const BLOCK_DEPTH: usize = 512;
/// The sums of a part of C with at most this side wait in a buffer until all of K is done.
const SIDE: usize = 1056;
/// With so few columns, each element of A is used as it is read.
pub const THIN: usize = 3;

pub struct Work<'a, F, C> {
    pub a: F,
    pub b: F,
    pub c: C,
    /// The rows and columns to compute, in items.
    pub part: [Range<usize>; 2],
    pub depth: usize,
    pub memory: &'a mut Vec<CacheLine>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct CacheLine(#[allow(dead_code, reason = "it is read as items")] [u8; 64]);

pub fn buffers<T: Item, const N: usize>(
    memory: &mut Vec<CacheLine>,
    lengths: [usize; N],
) -> [&mut [T]; N] {
    let lengths = lengths.map(|length| length.next_multiple_of(16));
    let lines = lengths.iter().sum::<usize>() * size_of::<T>() / size_of::<CacheLine>();
    if memory.len() < lines {
        *memory = vec![CacheLine([0; 64]); lines];
    }
    // SAFETY: any bits are an item.
    let mut rest = unsafe { memory.align_to_mut().1 };
    lengths.map(|length| rest.split_off_mut(..length).expect("there is room"))
}

/// The starts and lengths of nearly equal pieces, all of which but the last are multiples of `grain`.
pub fn pieces(
    range: Range<usize>,
    most: usize,
    grain: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone {
    let length = range.len().div_ceil(range.len().div_ceil(most).max(1));
    let (length, end) = (length.next_multiple_of(grain).max(1), range.end);
    range
        .step_by(length)
        .map(move |start| (start, length.min(end - start)))
}

#[inline(always)]
unsafe fn step<V: Vector, const TALL: usize>(
    tile: &mut [[V; TALL]; WIDE],
    a: *const V::Item,
    (b, b_pitch): (*const V::Item, usize),
    k: usize,
) {
    // SAFETY: the promise of `tile`.
    unsafe {
        let mut of_a = tile[0];
        for (at, of_a) in of_a.iter_mut().enumerate() {
            *of_a = V::load(a.add((k * V::TALL + at) * V::LANES));
        }
        for (column, tile) in tile.iter_mut().enumerate() {
            let of_b = V::splat(*b.add(column * b_pitch + k));
            for (sum, of_a) in tile.iter_mut().zip(of_a) {
                *sum = sum.accumulate(of_a, of_b);
            }
        }
    }
}

/// Multiplies a panel of A, whose columns are `V::TALL` vectors apart, by `WIDE` columns of B, and asks for the
/// next ones meanwhile.
#[inline(always)]
unsafe fn tile<V: Vector, const TALL: usize>(
    a: *const V::Item,
    (b, b_pitch): (*const V::Item, usize),
    depth: usize,
    (sums, pitch): (*mut V::Item, usize),
    adds: bool,
) {
    // SAFETY: the caller's promise that all three have their sizes, and that the processor has the instructions.
    unsafe {
        let mut tile = [[V::splat(V::Item::default()); TALL]; WIDE];
        for at in 0..WIDE * TALL {
            prefetch(sums.add(at / TALL * pitch + at % TALL * V::LANES));
        }
        let line = size_of::<CacheLine>() / size_of::<V::Item>();
        for start in (0..depth / line).map(|lines| lines * line) {
            for column in WIDE..2 * WIDE {
                prefetch(b.wrapping_add(column * b_pitch + start));
            }
            for k in 0..line {
                step(&mut tile, a, (b, b_pitch), start + k);
            }
        }
        for k in depth / line * line..depth {
            step(&mut tile, a, (b, b_pitch), k);
        }
        // Only constant indices are sure to keep the tile in registers, however the crate is compiled.
        let [c0, c1, c2, c3, c4, c5] = tile;
        put(c0, sums, adds);
        put(c1, sums.add(pitch), adds);
        put(c2, sums.add(2 * pitch), adds);
        put(c3, sums.add(3 * pitch), adds);
        put(c4, sums.add(4 * pitch), adds);
        put(c5, sums.add(5 * pitch), adds);
    }
}

#[inline(always)]
unsafe fn put<V: Vector, const TALL: usize>(column: [V; TALL], to: *mut V::Item, adds: bool) {
    for (at, &sum) in column.iter().enumerate() {
        // SAFETY: the promise of `tile`.
        unsafe {
            let place = to.add(at * V::LANES);
            if adds { sum.plus(V::load(place)) } else { sum }.store(place);
        }
    }
}

impl<F: Source, C: Sink> Task for Work<'_, F, C> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&mut self) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.part[1].len() <= THIN || self.depth == 0 {
                return V::apart(
                    #[inline(always)]
                    || self.thin::<V>(),
                );
            }
            for rows in pieces(self.part[0].clone(), SIDE + 32, V::TALL * V::LANES) {
                for columns in pieces(self.part[1].clone(), SIDE, WIDE) {
                    self.square::<V>(rows, columns);
                }
            }
        }
    }
}

impl<F: Source, C: Sink> Work<'_, F, C> {
    #[inline(always)]
    unsafe fn square<V: Vector>(
        &mut self,
        (top, height): (usize, usize),
        (left, width): (usize, usize),
    ) {
        let (tall, most_rows) = (V::TALL * V::LANES, BLOCK_BYTES / size_of::<V::Item>());
        let (most_depth, padded) = (
            self.depth.min(BLOCK_DEPTH).next_multiple_of(16),
            width.next_multiple_of(WIDE),
        );
        let (b_pitch, is_deep) = (most_depth + 16, self.depth > BLOCK_DEPTH);
        let of_sums = if is_deep {
            height.next_multiple_of(tall) * padded
        } else {
            most_rows * WIDE
        };
        let lengths = [most_rows * most_depth, padded * b_pitch, of_sums, SPARE];
        let [of_a, of_b, sums, spare] = buffers::<V::Item, 4>(self.memory, lengths);
        // SAFETY: the caller's promise, and the buffers hold whole tiles. What a tile has beyond the matrices'
        // edges only reaches sums that are not used.
        unsafe {
            for (start, depth) in pieces(0..self.depth, BLOCK_DEPTH, 16) {
                self.b.prepare([left..left + width, start..start + depth]);
                for (row, rows) in pieces(0..height, most_rows, tall) {
                    self.a
                        .prepare([top + row..top + row + rows, start..start + depth]);
                    let pitch = rows.next_multiple_of(tall);
                    // Contiguous columns are read from top to bottom, a few at a time.
                    let stretch = if self.a.axis() == OUTER { 8 } else { PIECE };
                    for (k, length) in pieces(0..depth, stretch, 2) {
                        for panel in (0..rows).step_by(tall) {
                            let (first, size) = (
                                [top + row + panel, start + k],
                                [tall.min(rows - panel), length],
                            );
                            let to = &mut of_a[panel * depth + k * tall..];
                            if size[0] < tall {
                                to[..length * tall].fill(V::Item::default());
                            }
                            self.a.copy::<V>(first, size, OUTER, (to, tall), spare);
                        }
                    }
                    let group = if self.b.axis() == DEPTH {
                        WIDE
                    } else {
                        16 * WIDE
                    };
                    for column in (0..width).step_by(WIDE) {
                        let is_whole = column + WIDE <= width;
                        let in_place = self.b.in_place([left + column, start]).filter(|_| is_whole);
                        if row == 0 && column % group == 0 && in_place.is_none() {
                            let (to, size) = (
                                &mut of_b[column * b_pitch..],
                                [group.min(width - column), depth],
                            );
                            to[size[0] * b_pitch..size[0].next_multiple_of(WIDE) * b_pitch]
                                .fill(V::Item::default());
                            self.b.copy::<V>(
                                [left + column, start],
                                size,
                                DEPTH,
                                (to, b_pitch),
                                spare,
                            );
                        }
                        let sums = &mut sums[if is_deep {
                            row * padded + column * pitch
                        } else {
                            0
                        }..];
                        let b = in_place.unwrap_or((of_b[column * b_pitch..].as_ptr(), b_pitch));
                        for panel in (0..rows).step_by(tall) {
                            let (a, to) = (
                                of_a[panel * depth..].as_ptr(),
                                (sums[panel..].as_mut_ptr(), pitch),
                            );
                            match (rows - panel).div_ceil(V::LANES).min(V::TALL) {
                                1 => tile::<V, 1>(a, b, depth, to, start > 0),
                                2 => tile::<V, 2>(a, b, depth, to, start > 0),
                                _ => tile::<V, 4>(a, b, depth, to, start > 0),
                            }
                        }
                        if start + depth == self.depth {
                            for at in 0..WIDE.min(width - column) {
                                self.c.put::<V>(
                                    [top + row, left + column + at],
                                    &mut sums[at * pitch..][..rows],
                                    spare,
                                );
                            }
                        }
                    }
                }
            }
        }
    }

    /// Reads A once, in its own order.
    #[inline(always)]
    unsafe fn thin<V: Vector>(&mut self) {
        /// How much of a line of A is taken at once, and how many rows are summed together.
        const LONG: usize = 8 * PIECE;
        let ([of_a, of_b, sums, terms], axis) = (
            buffers::<V::Item, 4>(self.memory, [LONG, THIN * LONG, THIN * LONG, THIN * LONG]),
            self.a.axis(),
        );
        let zero = V::Item::default();
        // SAFETY: the caller's promise.
        unsafe {
            for (left, width) in pieces(self.part[1].clone(), THIN, 1) {
                for (top, height) in pieces(self.part[0].clone(), LONG, 16) {
                    sums[..width * height].fill(zero);
                    for (start, depth) in pieces(0..self.depth, [PIECE, LONG][axis], 16) {
                        self.a.prepare([top..top + height, start..start + depth]);
                        self.b.prepare([left..left + width, start..start + depth]);
                        for (at, to) in of_b.chunks_mut(LONG).take(width).enumerate() {
                            self.b
                                .read::<V>([left + at, start], DEPTH, &mut to[..depth]);
                        }
                        let terms = &mut terms[..width * height];
                        terms.fill(zero);
                        for index in 0..[depth, height][axis] {
                            let (first, length) = [
                                ([top, start + index], height),
                                ([top + index, start], depth),
                            ][axis];
                            let line = self.a.line::<V>(first, axis, &mut of_a[..length]);
                            for (terms, of_b) in terms.chunks_mut(height).zip(of_b.chunks(LONG)) {
                                match axis {
                                    OUTER => add_scaled::<V>(terms, line, of_b[index]),
                                    _ => terms[index] = dot::<V>(line, &of_b[..depth]),
                                }
                            }
                        }
                        for (sum, term) in sums.iter_mut().zip(terms) {
                            *sum = sum.plus(*term);
                        }
                    }
                    for (at, sums) in sums.chunks_mut(height).take(width).enumerate() {
                        for (index, sums) in sums.chunks_mut(PIECE).enumerate() {
                            self.c
                                .put::<V>([top + index * PIECE, left + at], sums, of_a);
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// The processor has the vector's instructions.
#[inline(always)]
unsafe fn add_scaled<V: Vector>(sums: &mut [V::Item], line: &[V::Item], factor: V::Item) {
    let whole = line.len() / V::LANES * V::LANES;
    for (sums, line) in sums
        .chunks_exact_mut(V::LANES)
        .zip(line.chunks_exact(V::LANES))
    {
        // SAFETY: the caller's promise, and each chunk is a vector.
        unsafe {
            (V::load(sums.as_ptr()).accumulate(V::load(line.as_ptr()), V::splat(factor)))
                .store(sums.as_mut_ptr())
        }
    }
    for (sum, &item) in sums[whole..].iter_mut().zip(&line[whole..]) {
        *sum = sum.accumulate(item, factor);
    }
}

/// # Safety
/// The processor has the vector's instructions, and the slices have one length.
#[inline(always)]
unsafe fn dot<V: Vector>(a: &[V::Item], b: &[V::Item]) -> V::Item {
    let (zero, whole) = (V::Item::default(), a.len() / V::LANES * V::LANES);
    let mut lanes = [zero; 16];
    // SAFETY: the caller's promise, and no vector has more lanes.
    unsafe {
        let (mut sums, mut at) = ([V::splat(zero); 4], 0);
        for count in [4, 1] {
            while at + count * V::LANES <= whole {
                for sum in &mut sums[..count] {
                    *sum = sum.accumulate(V::load(a.as_ptr().add(at)), V::load(b.as_ptr().add(at)));
                    at += V::LANES;
                }
            }
        }
        (sums[0].plus(sums[1]).plus(sums[2].plus(sums[3]))).store(lanes.as_mut_ptr());
    }
    for half in [8, 4, 2, 1] {
        for at in 0..half {
            lanes[at] = lanes[at].plus(lanes[at + half]);
        }
    }
    (a[whole..].iter().zip(&b[whole..])).fold(lanes[0], |sum, (&a, &b)| sum.accumulate(a, b))
}
