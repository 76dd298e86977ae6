//! Sweeps on the CPU device, by RustFFT. The device's workers share out the lines.

use half::{bf16, f16};
use library_kernels::element::Real;
use library_kernels::fourier::{Addresses, Buffer, Dimension, Domain, Sweep};
use library_kernels::parts;
use library_line_fft::{Complex, Kind, Plan, Precision};
use library_runtime::host_work::{self, Outcome};
use std::f64::consts::TAU;
use std::ops::Range;

/// Fewer numbers than this are not worth waking another core for.
const SMALLEST_PART: i64 = 1 << 14;
/// Lines are copied out in groups: enough interleaved ones to use whole cache lines, or short ones up to a size
/// that stays in the first cache.
const INTERLEAVED_LINES: usize = 16;
const GROUP_POINTS: usize = 1 << 10;

/// A longer line outgrows a core's cache. It is cut into a square of short ones, which also gives all cores a share.
const LONGEST_WHOLE_LINE: i64 = 1 << 17;

/// A sweep, or half of one.
#[derive(Clone, Copy)]
pub struct Stage {
    sweep: Sweep,
    /// Whether its first dimension of lines is a square's columns, whose results it turns for the rows' stage.
    twists: bool,
}

/// A sweep's stages, and where the scratch memory ends of which they use all from `start`.
pub fn stages(sweep: Sweep, start: i64) -> (Vec<Stage>, i64) {
    let Sweep {
        axis,
        lines: [first, second, third],
        reals,
        buffers,
        ..
    } = sweep;
    let is_long =
        axis.size > LONGEST_WHOLE_LINE && sweep.domain == Domain::Complex && third.size == 1;
    let side = || {
        (INTERLEAVED_LINES as i64..=axis.size.isqrt())
            .rev()
            .find(|it| axis.size % it == 0)
    };
    let Some(columns) = is_long.then(side).flatten() else {
        return (
            vec![Stage {
                sweep,
                twists: false,
            }],
            start,
        );
    };
    let (rows, real, [from, to]) = (axis.size / columns, reals[0].working(), axis.steps);
    let number = real.paired().bytes();
    let (square, scratch) = (number * axis.size, Buffer::Scratch(start));
    let along = |size, steps| Dimension { size, steps };
    let outer = [(first, square), (second, square * first.size)];
    let [near, far] = outer.map(|(it, step)| along(it.size, [it.steps[0], step]));
    let down = Sweep {
        reals: [reals[0], real],
        buffers: [buffers[0], scratch],
        axis: along(rows, [from * columns, number]),
        lines: [along(columns, [from, number * rows]), near, far],
        ..sweep
    };
    let [near, far] = outer.map(|(it, step)| along(it.size, [step, it.steps[1]]));
    let across = Sweep {
        reals: [real, reals[1]],
        buffers: [scratch, buffers[1]],
        axis: along(columns, [number * rows, to * rows]),
        lines: [along(rows, [number, to]), near, far],
        ..sweep
    };
    let stages = [(down, true), (across, false)].map(|(sweep, twists)| Stage { sweep, twists });
    (stages.into(), start + square * sweep.line_count())
}

#[derive(Clone, Copy)]
pub struct Job {
    sweep: Sweep,
    twists: bool,
    addresses: [u64; 2],
    is_inverse: bool,
    pub parts: u32,
}

impl Job {
    pub fn new(
        Stage { sweep, twists }: Stage,
        addresses: Addresses,
        is_inverse: bool,
        cores: i64,
    ) -> Self {
        let lines = sweep.line_count();
        let worthwhile = parts(lines * sweep.axis.size, SMALLEST_PART);
        Self {
            sweep,
            twists,
            addresses: sweep.buffers.map(|buffer| addresses.of(buffer)),
            is_inverse,
            parts: worthwhile.min(lines).min(2 * cores) as u32,
        }
    }
}

impl host_work::Job for Job {
    const NAME: &'static str = "zluda::fourier_transform";

    unsafe fn run(&self, place: usize) -> Outcome {
        let edge = |part: usize| self.sweep.line_count() as usize * part / self.parts as usize;
        let run = match self.sweep.reals {
            [Real::F64, _] => Self::lines::<f64, f64, f64>,
            [Real::F16, Real::F16] => Self::lines::<f32, f16, f16>,
            [Real::F16, _] => Self::lines::<f32, f16, f32>,
            [_, Real::F16] => Self::lines::<f32, f32, f16>,
            [Real::Bf16, Real::Bf16] => Self::lines::<f32, bf16, bf16>,
            [Real::Bf16, _] => Self::lines::<f32, bf16, f32>,
            [_, Real::Bf16] => Self::lines::<f32, f32, bf16>,
            _ => Self::lines::<f32, f32, f32>,
        };
        // SAFETY: this device's memory is the host's, the program vouches for its arrays, and the driver turns
        // a fault into an error.
        match unsafe { run(self, edge(place)..edge(place + 1)) } {
            Some(()) => Outcome::Done,
            None => Outcome::Failed,
        }
    }
}

/// A type in memory, for work in `W`.
trait Stored<W>: Copy {
    fn widened(self) -> W;
    fn narrowed(number: W) -> Self;
}

macro_rules! stored {
    ($($type:ty as $working:ty: $narrow:path;)*) => {$(
        impl Stored<$working> for $type {
            fn widened(self) -> $working {
                self.into()
            }

            fn narrowed(number: $working) -> Self {
                $narrow(number)
            }
        }
    )*};
}
stored! {
    f16 as f32: f16::from_f32;
    bf16 as f32: bf16::from_f32;
    f32 as f32: f32::from;
    f64 as f64: f64::from;
}

impl<W, S: Stored<W>> Stored<Complex<W>> for Complex<S> {
    fn widened(self) -> Complex<W> {
        Complex::new(self.re.widened(), self.im.widened())
    }

    fn narrowed(number: Complex<W>) -> Self {
        Self::new(S::narrowed(number.re), S::narrowed(number.im))
    }
}

/// Visits each element of some lines, with its place in a dense copy of them, in the order of memory.
#[inline(always)]
fn visit<S, W>(starts: &[u64], step: i64, copy: &mut [W], mut body: impl FnMut(*mut S, &mut W)) {
    let length = copy.len() / starts.len();
    if step == size_of::<S>() as i64 {
        for (&start, line) in starts.iter().zip(copy.chunks_exact_mut(length)) {
            (line.iter_mut().enumerate())
                .for_each(|(at, it)| body((start as *mut S).wrapping_add(at), it));
        }
        return;
    }
    // A short stretch of each line in turn keeps both the lines and their copy in the cache.
    const STRETCH: usize = 8;
    for first in (0..length).step_by(STRETCH) {
        for (&start, line) in starts.iter().zip(copy.chunks_exact_mut(length)) {
            for (at, it) in (first as i64..).zip(&mut line[first..length.min(first + STRETCH)]) {
                body(start.wrapping_add_signed(at * step) as *mut S, it);
            }
        }
    }
}

/// Zeros, or `None` if the host has no room for them.
fn zeros<T: Default + Clone>(count: usize) -> Option<Vec<T>> {
    let mut numbers = Vec::new();
    numbers.try_reserve_exact(count).ok()?;
    numbers.resize(count, T::default());
    Some(numbers)
}

impl Job {
    /// # Safety
    /// As [`host_work::Job::run`], and the sweep reads `A` and writes `B`.
    unsafe fn lines<T: Precision, A: Stored<T>, B: Stored<T>>(
        &self,
        lines: Range<usize>,
    ) -> Option<()> {
        let length = self.sweep.axis.size as usize;
        let kind = match self.sweep.domain {
            Domain::Complex if self.is_inverse => Kind::Inverse,
            Domain::Complex => Kind::Forward,
            Domain::FromReal => Kind::FromReal,
            Domain::ToReal => Kind::ToReal,
        };
        let half = length / 2 + 1;
        // SAFETY: the caller's promise.
        unsafe {
            match T::plan(kind, length) {
                Plan::Complex(plan) => {
                    let mut scratch = zeros(plan.get_outofplace_scratch_len())?;
                    self.groups::<Complex<A>, _, _, Complex<B>>(lines, |first, from, to| {
                        plan.process_outofplace_with_scratch(from, to, &mut scratch);
                        if self.twists {
                            (first..)
                                .zip(to.chunks_mut(length))
                                .for_each(|(line, it)| self.twist(line, it));
                        }
                        Some(())
                    })
                }
                Plan::FromReal(plan) => {
                    let mut scratch = zeros(plan.get_scratch_len())?;
                    self.groups::<A, _, _, Complex<B>>(lines, |_, from, to| {
                        let mut both = from.chunks_mut(length).zip(to.chunks_mut(half));
                        both.try_for_each(|(from, to)| {
                            plan.process_with_scratch(from, to, &mut scratch).ok()
                        })
                    })
                }
                Plan::ToReal(plan) => {
                    let mut scratch = zeros(plan.get_scratch_len())?;
                    self.groups::<Complex<A>, Complex<T>, _, B>(lines, |_, from, to| {
                        from.chunks_mut(half)
                            .zip(to.chunks_mut(length))
                            .try_for_each(|(from, to)| {
                                // A real sequence's mean and highest frequency are real, whatever memory says.
                                from[0].im = T::default();
                                from[if length.is_multiple_of(2) {
                                    half - 1
                                } else {
                                    0
                                }]
                                .im = T::default();
                                plan.process_with_scratch(from, to, &mut scratch).ok()
                            })
                    })
                }
            }
        }
    }

    /// Copies out each group of lines, and writes what `transform` makes of it and of its first line's number.
    ///
    /// # Safety
    /// As [`host_work::Job::run`], and the sweep's elements are `A` and `B`.
    unsafe fn groups<A: Stored<From>, From: Copy + Default, To: Copy + Default, B: Stored<To>>(
        &self,
        lines: Range<usize>,
        mut transform: impl FnMut(usize, &mut [From], &mut [To]) -> Option<()>,
    ) -> Option<()> {
        let Sweep { axis, domain, .. } = self.sweep;
        let counts = domain.counts(axis.size).map(|count| count as usize);
        let least = if self.sweep.are_interleaved().contains(&true) {
            INTERLEAVED_LINES
        } else {
            1
        };
        let group = (GROUP_POINTS / counts[0]).max(least).min(lines.len());
        let (mut from, mut to) = (zeros(group * counts[0])?, zeros(group * counts[1])?);
        let mut starts = [Vec::new(), Vec::new()];
        for first in lines.clone().step_by(group) {
            let members = first..lines.end.min(first + group);
            for (side, starts) in starts.iter_mut().enumerate() {
                starts.clear();
                starts.extend(members.clone().map(|line| self.start(line, side)));
            }
            let from = &mut from[..members.len() * counts[0]];
            let to = &mut to[..members.len() * counts[1]];
            visit(&starts[0], axis.steps[0], from, |place: *mut A, it| {
                // SAFETY: the caller's promise.
                *it = unsafe { place.read_unaligned() }.widened();
            });
            transform(first, from, to)?;
            visit(&starts[1], axis.steps[1], to, |place: *mut B, it| {
                // SAFETY: as above.
                unsafe { place.write_unaligned(B::narrowed(*it)) };
            });
        }
        Some(())
    }

    /// Each factor is the product of a coarse root and a fine one, so few need a sine.
    fn twist<T: Precision>(&self, line: usize, numbers: &mut [Complex<T>]) {
        const FINE: usize = 32;
        let columns = self.sweep.lines[0].size as usize;
        let turn = if self.is_inverse { TAU } else { -TAU } / (columns * numbers.len()) as f64;
        let root = |place: usize| {
            let (sine, cosine) = (turn * (line % columns * place) as f64).sin_cos();
            Complex::new(T::nearest(cosine), T::nearest(sine))
        };
        let fine: [_; FINE] = std::array::from_fn(root);
        for (at, stretch) in numbers.chunks_mut(FINE).enumerate() {
            let coarse = root(at * FINE);
            (stretch.iter_mut().zip(fine)).for_each(|(it, fine)| *it = *it * (coarse * fine));
        }
    }

    fn start(&self, line: usize, side: usize) -> u64 {
        let (mut rest, mut start) = (line as i64, self.addresses[side]);
        for dimension in self.sweep.lines.iter().take_while(|it| it.size > 1) {
            start = start.wrapping_add_signed(rest % dimension.size * dimension.steps[side]);
            rest /= dimension.size;
        }
        start
    }
}
