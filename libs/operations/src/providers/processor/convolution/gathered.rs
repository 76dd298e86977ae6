//! The image or the filter as a factor of the product.

use super::super::lines::{Line, gather};
use super::super::traits::{DEPTH, OUTER, Source};
use super::super::vectors::{Item, Vector, prefetch};
use super::Job;
use super::table::Table;
use library_kernels::convolution::{Axis, Operand, Positions, Role};
use std::ops::Range;

/// So many lines ahead, memory is asked for.
const AHEAD: usize = 8;

pub struct Gathered {
    operand: Operand,
    /// The elements before the group.
    pub skipped: i64,
    /// For the outer index, and for the taps.
    pub tables: [Table; 2],
    /// If any of it is padding.
    positions: Option<Positions>,
    readable: Range<u64>,
}

impl Gathered {
    pub fn new(job: &Job, role: Role) -> Self {
        let (it, is_image) = (&job.correlation, role == Role::Image);
        let outer = if is_image {
            it.places
        } else {
            it.features.alone()
        };
        Self {
            operand: it.operand(role),
            skipped: 0,
            tables: [outer, it.taps].map(|axes| Table::new(axes, role, &job.positions)),
            positions: (is_image && it.is_padded()).then_some(job.positions),
            readable: job.readable[0]..job.readable[1],
        }
    }

    pub fn outer_axes(&self) -> [Axis; 4] {
        self.tables[OUTER].axes
    }

    #[inline(always)]
    fn address(&self, offset: i64) -> u64 {
        let Operand { address, element } = self.operand;
        address.wrapping_add_signed((self.skipped + offset) * element.bytes())
    }

    /// An element's address, unless it is padding. It is within the prepared block.
    #[inline(always)]
    pub fn locate(&self, at: [usize; 2]) -> Option<u64> {
        let [outer, tap] = [OUTER, DEPTH].map(|axis| self.tables[axis].from(at[axis]));
        let position = outer.1[0].wrapping_add(tap.1[0]);
        let is_inside = self
            .positions
            .is_none_or(|it| it.is_inside(it.origin.wrapping_add(position)));
        is_inside.then(|| self.address(i64::from(outer.0[0]) + i64::from(tap.0[0])))
    }
}

impl Source for Gathered {
    #[inline(always)]
    fn axis(&self) -> usize {
        if self.tables[DEPTH].is_even && self.tables[DEPTH].step == 1 {
            return DEPTH;
        }
        let [outer, taps] = self
            .tables
            .each_ref()
            .map(|it| (it.run < 8, it.step.unsigned_abs()));
        usize::from(taps <= outer)
    }

    #[inline(always)]
    fn prepare(&mut self, [outer, taps]: [Range<usize>; 2]) {
        self.tables[OUTER].fill(outer);
        self.tables[DEPTH].fill(taps);
    }

    #[inline(always)]
    fn in_place<T: Item>(&self, first: [usize; 2]) -> Option<(*const T, usize)> {
        let [outer, taps] = &self.tables;
        let is_matrix = outer.is_even && taps.is_even && self.positions.is_none();
        let is_fit = is_matrix && taps.step == 1 && self.operand.element == T::REAL;
        let pitch: usize = outer.step.try_into().ok().filter(|_| is_fit)?;
        Some((
            self.address((first[OUTER] * pitch + first[DEPTH]) as i64) as _,
            pitch,
        ))
    }

    #[inline(always)]
    unsafe fn read<V: Vector>(&self, first: [usize; 2], axis: usize, to: &mut [V::Item]) {
        let mut size = [1; 2];
        size[axis] = to.len();
        // SAFETY: the caller's promise.
        unsafe { self.copy_lines::<V>(first, size, axis, (to, 0)) }
    }

    #[inline(always)]
    unsafe fn copy_lines<V: Vector>(
        &self,
        first: [usize; 2],
        size: [usize; 2],
        axis: usize,
        (to, pitch): (&mut [V::Item], usize),
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            V::apart(
                #[inline(always)]
                || self.copy_runs::<V>(first, size, axis, (to, pitch)),
            )
        }
    }
}

/// The same stretch of several lines.
struct Stretch<'a> {
    /// The offsets and positions of its items, and those of the lines. Further lines follow.
    items: (&'a [i32], &'a [u32]),
    lines: (&'a [i32], &'a [u32]),
    line_count: usize,
    /// Between its items, if they are evenly spaced.
    step: Option<isize>,
    /// Its items' offsets are between these two.
    reach: [i32; 2],
}

impl Gathered {
    #[inline(always)]
    unsafe fn copy_runs<V: Vector>(
        &self,
        first: [usize; 2],
        size: [usize; 2],
        axis: usize,
        (to, pitch): (&mut [V::Item], usize),
    ) {
        let (along, mut done) = (&self.tables[axis], 0);
        let (lines, line_count) = (self.tables[1 - axis].from(first[1 - axis]), size[1 - axis]);
        while done < size[axis] {
            let (number, mut length, mut reach) =
                (first[axis] + done, size[axis] - done, along.reach);
            let ((offsets, positions), step) = (
                along.from(number),
                (along.run >= V::LANES).then_some(along.step),
            );
            if step.is_some() {
                length = length.min(
                    along.run
                        - if along.is_even {
                            number
                        } else {
                            number % along.run
                        },
                );
                reach = [offsets[0], offsets[length - 1]];
            }
            let items = (&offsets[..length], &positions[..length]);
            let (stretch, to) = (
                Stretch {
                    items,
                    lines,
                    line_count,
                    step,
                    reach,
                },
                (&mut to[done..], pitch),
            );
            let is_readable = || {
                lines.0[..line_count]
                    .iter()
                    .all(|&line| self.is_readable(line, reach))
            };
            let is_in_vectors =
                length >= V::LANES && self.operand.element == V::Item::REAL && is_readable();
            // SAFETY: the caller's promise. What is read of the padding lies within the image's memory.
            unsafe {
                match step {
                    Some(1) if is_in_vectors => self.copy_vectors::<V, 1>(&stretch, to),
                    Some(2) if is_in_vectors => self.copy_vectors::<V, 2>(&stretch, to),
                    _ => self.copy_any::<V>(&stretch, to),
                }
            }
            done += length;
        }
    }

    #[inline(always)]
    fn is_readable(&self, line: i32, reach: [i32; 2]) -> bool {
        let has = |end: i32| {
            self.readable
                .contains(&self.address(i64::from(line) + i64::from(end)))
        };
        self.positions.is_none() || (has(reach[0]) && has(reach[1]))
    }

    #[inline(always)]
    fn mask<'a>(&self, stretch: &Stretch<'a>, line: usize) -> Option<Mask<'a>> {
        let rule = self.positions?;
        Some(Mask {
            rule,
            start: rule.origin.wrapping_add(stretch.lines.1[line]),
            positions: stretch.items.1,
        })
    }

    #[inline(always)]
    unsafe fn copy_any<V: Vector>(
        &self,
        stretch: &Stretch<'_>,
        (to, pitch): (&mut [V::Item], usize),
    ) {
        let (offsets, real) = (stretch.items.0, self.operand.element);
        for (line, &offset) in stretch.lines.0[..stretch.line_count].iter().enumerate() {
            let (to, mask) = (
                &mut to[line * pitch..][..offsets.len()],
                self.mask(stretch, line),
            );
            let address = |further: i32| self.address(i64::from(offset) + i64::from(further));
            // SAFETY: the caller's promise.
            unsafe {
                if let Some(mask) = mask.filter(|_| !self.is_readable(offset, stretch.reach)) {
                    // Padding is read where a real element is.
                    if let Some(real_one) = (0..to.len()).find(|&at| mask.has(at)) {
                        let offset =
                            |at| offsets[if mask.has(at) { at } else { real_one }] as isize;
                        gather(address(0), real, (0..to.len()).map(offset), to);
                    }
                } else if let Some(step) = stretch.step {
                    Line {
                        start: address(offsets[0]),
                        real,
                        step,
                    }
                    .read::<V>(to);
                } else {
                    gather(address(0), real, offsets.iter().map(|&it| it as isize), to);
                }
            }
            if let Some(mask) = mask {
                mask.apply(0, to);
            }
        }
    }

    /// For at least a vector of items that are stored as they are needed, `STEP` apart.
    #[inline(always)]
    unsafe fn copy_vectors<V: Vector, const STEP: usize>(
        &self,
        stretch: &Stretch<'_>,
        (to, pitch): (&mut [V::Item], usize),
    ) {
        let (offsets, length) = (stretch.lines.0, stretch.items.0.len());
        let start = self.address(stretch.items.0[0].into()) as *const V::Item;
        let to = &mut to[..(stretch.line_count - 1) * pitch + length];
        for (line, &offset) in offsets[..stretch.line_count].iter().enumerate() {
            let later = *offsets.get(line + AHEAD).unwrap_or(&offset);
            let [from, later] = [offset, later].map(|it| start.wrapping_offset(it as isize));
            let (mask, last, mut first) = (self.mask(stretch, line), length - V::LANES, 0);
            loop {
                let mut items = [V::Item::default(); 16];
                prefetch(later.wrapping_add(first * STEP));
                // SAFETY: the caller's promise, and no vector has more lanes.
                unsafe {
                    for (lane, item) in items[..V::LANES].iter_mut().enumerate() {
                        *item = *from.add((first + lane) * STEP);
                    }
                    if let Some(mask) = mask {
                        mask.apply(first, &mut items[..V::LANES]);
                    }
                    V::load(items.as_ptr()).store(to.as_mut_ptr().add(line * pitch + first));
                }
                if first == last {
                    break;
                }
                // The last vector overlaps the one before it.
                first = last.min(first + V::LANES);
            }
        }
    }
}

/// Which items of a line are no padding.
#[derive(Clone, Copy)]
struct Mask<'a> {
    rule: Positions,
    start: u32,
    positions: &'a [u32],
}

impl Mask<'_> {
    #[inline(always)]
    fn has(&self, at: usize) -> bool {
        self.rule
            .is_inside(self.start.wrapping_add(self.positions[at]))
    }

    /// Clears the padding among items that start at this one.
    #[inline(always)]
    fn apply<T: Item>(&self, first: usize, items: &mut [T]) {
        let positions = &self.positions[first..][..items.len()];
        for (item, position) in items.iter_mut().zip(positions) {
            let is_inside = self.rule.is_inside(self.start.wrapping_add(*position));
            *item = if is_inside { *item } else { T::default() };
        }
    }
}
