//! Cuts a sweep into passes.
//!
//! A length that fits a block takes one pass. A longer one takes a pass for each of a few factors, through scratch
//! memory, and the last of them puts the results in order. A length with a large prime factor becomes a
//! convolution, by Bluestein's algorithm, which goes through such passes and back and so needs no order.

use super::ends::{End, Form};
use super::pass::{Pass, Work};
use super::shape::{Limits, factorings};
use super::walk::{Arguments, Walk};
use super::{Addresses, Buffer, Dimension, Domain, Sweep};
use crate::element::Real;
use crate::{Launch, parts};

/// A line's number has 31 bits, also in a block that is not full.
const MOST_LINES: i64 = (1 << 31) - 1024;
/// Four times the square of a place must fit 63 bits.
const LONGEST_CONVOLUTION: i64 = 1 << 30;

/// One launch, but for its addresses and its direction.
pub struct Step {
    pass: Pass,
    arguments: Arguments,
    buffers: [Buffer; 2],
    filter: Buffer,
    /// Whether it reads the sweep's input, and whether it writes its output.
    are_outer: [bool; 2],
}

impl Step {
    pub fn launch(&self, addresses: Addresses, is_inverse: bool) -> Launch<Pass> {
        let blocks = parts(self.arguments.lines.into(), self.pass.shape.lines);
        let rows = parts(blocks, 0xffff);
        Launch {
            kernel: self.pass.clone(),
            grid: [parts(blocks, rows) as u32, rows as u32, 1],
            arguments: Arguments {
                addresses: self.buffers.map(|buffer| addresses.of(buffer)),
                filter: addresses.of(self.filter),
                signs: (self.are_outer)
                    .map(|is_outer| if is_outer && is_inverse { -1.0 } else { 1.0 }),
                ..self.arguments
            },
        }
    }
}

/// Sequences in memory. Steps count bytes.
#[derive(Clone, Copy)]
struct Side {
    end: End,
    buffer: Buffer,
    step: i64,
    line_steps: [i64; 3],
    is_outer: bool,
}

impl Side {
    fn outer(sweep: &Sweep, side: usize, length: i64) -> Self {
        let (real, line_steps) = (sweep.reals[side], sweep.lines.map(|it| it.steps[side]));
        let mut step = sweep.axis.steps[side];
        let (is_halved, is_complex) = (length < sweep.axis.size, sweep.domain.are_complex()[side]);
        let is_aligned = line_steps
            .iter()
            .all(|step| step % real.paired().bytes() == 0);
        let form = match (is_complex, is_halved) {
            _ if sweep.domain == Domain::Complex => Form::Complex,
            (true, true) => Form::Untangled,
            (true, false) => Form::Half,
            (false, false) => Form::Real,
            (false, true) if step == real.bytes() && is_aligned => {
                step *= 2;
                Form::Complex
            }
            (false, true) => Form::Pairs,
        };
        let mut end = End {
            real,
            form,
            length,
            is_packed: false,
            chirps: false,
        };
        end.is_packed = step == end.element().bytes();
        Self {
            end,
            buffer: sweep.buffers[side],
            step,
            line_steps,
            is_outer: true,
        }
    }

    /// Dense, and interleaved as the sweep's own sequences are.
    fn scratch(
        offset: i64,
        real: Real,
        length: i64,
        sizes: [i64; 3],
        is_interleaved: bool,
    ) -> Self {
        let bytes = real.paired().bytes();
        let plane = bytes * length * sizes[0];
        let (step, first) = if is_interleaved {
            (bytes * sizes[0], bytes)
        } else {
            (bytes, bytes * length)
        };
        Self {
            end: End {
                real,
                form: Form::Complex,
                length,
                is_packed: !is_interleaved,
                chirps: false,
            },
            buffer: Buffer::Scratch(offset),
            step,
            line_steps: [first, plane, plane * sizes[1]],
            is_outer: false,
        }
    }

    fn with(self, form: Form, chirps: bool) -> Self {
        let end = End {
            form,
            chirps,
            ..self.end
        };
        Self { end, ..self }
    }
}

/// The passes over one set of sequences.
struct Passes<'a> {
    limits: Limits,
    sizes: [i64; 3],
    are_interleaved: [bool; 2],
    factors: &'a [i64],
    filter: Buffer,
}

impl Passes<'_> {
    fn step(
        &self,
        work: Work,
        length: i64,
        digits: Vec<Dimension>,
        strides: [i64; 2],
        sides: [Side; 2],
    ) -> Option<Step> {
        let is_interleaved = self.are_interleaved.contains(&true);
        let are_across = match self.factors {
            [_] => self.are_interleaved,
            _ => strides.map(|stride| is_interleaved || stride > 1),
        };
        let rank = self.sizes.iter().filter(|&&size| size > 1).count();
        let walk = Walk {
            rank,
            is_interleaved,
            digits,
            strides,
            are_across,
        };
        let lines = self.sizes.iter().product::<i64>() * walk.lines_of_a_sequence();
        let sequences = |at: usize| Dimension {
            size: self.sizes[at],
            steps: sides.map(|side| side.line_steps[at]),
        };
        (lines <= MOST_LINES).then(|| Step {
            pass: Pass {
                work,
                shape: self.limits.shape(length, are_across.contains(&true)),
                walk,
                ends: sides.map(|side| side.end),
            },
            arguments: Arguments {
                steps: sides.map(|side| side.step),
                sequences: [0, 1, 2].map(|at| sequences(at).into()),
                lines: lines as i32,
                ..Arguments::default()
            },
            buffers: sides.map(|side| side.buffer),
            filter: self.filter,
            are_outer: sides.map(|side| side.is_outer),
        })
    }

    /// How far apart the places of a factor's lines are.
    fn stride(&self, factor: usize) -> i64 {
        self.factors[factor + 1..].iter().product()
    }

    /// The pass for one factor, which writes the places that it reads.
    fn keeping_places(&self, factor: usize, work: Work, sides: [Side; 2]) -> Option<Step> {
        let (length, stride) = (self.factors[factor], self.stride(factor));
        let digits = [
            (stride, 1),
            (self.factors[..factor].iter().product(), stride * length),
        ];
        let digits = digits.map(|(size, step)| Dimension {
            size,
            steps: [step; 2],
        });
        let digits = digits.into_iter().filter(|it| it.size > 1).collect();
        self.step(work, length, digits, [stride; 2], sides)
    }

    /// The passes for all factors but the last, and where they leave the numbers.
    fn opening(&self, input: Side, scratch: Side) -> (Vec<Option<Step>>, Side) {
        let from = |factor| if factor == 0 { input } else { scratch };
        let last = self.factors.len() - 1;
        let pass =
            |factor| self.keeping_places(factor, Work::TransformAndTwist, [from(factor), scratch]);
        ((0..last).map(pass).collect(), from(last))
    }

    fn transform(&self, [input, output]: [Side; 2], scratch: Side) -> Vec<Option<Step>> {
        let ((mut steps, from), last) = (self.opening(input, scratch), self.factors.len() - 1);
        let before = |factor: usize| self.factors[..factor].iter().product();
        let digit = |at: usize| Dimension {
            size: self.factors[at],
            steps: [self.stride(at), before(at)],
        };
        let digits = (0..last).map(digit).collect();
        steps.push(self.step(
            Work::Transform,
            self.factors[last],
            digits,
            [1, before(last)],
            [from, output],
        ));
        steps
    }

    /// Leaves the filter's spectrum in the order in which `convolve` needs it.
    fn spectrum(&self, filter: Side, spectrum: Side) -> Vec<Option<Step>> {
        let (mut steps, from) = self.opening(filter, spectrum);
        steps.push(self.keeping_places(self.factors.len() - 1, Work::Transform, [from, spectrum]));
        steps
    }

    fn convolve(&self, [input, output]: [Side; 2], scratch: Side) -> Vec<Option<Step>> {
        let ((mut steps, from), last) = (self.opening(input, scratch), self.factors.len() - 1);
        let to = |factor| if factor == 0 { output } else { scratch };
        steps.push(self.keeping_places(last, Work::Convolve, [from, to(last)]));
        let back =
            |factor| self.keeping_places(factor, Work::TwistAndTransform, [scratch, to(factor)]);
        steps.extend((0..last).rev().map(back));
        steps
    }

    fn untangle(&self, output: Side) -> Option<Step> {
        let pairs = Dimension {
            size: output.end.length / 2 + 1,
            steps: [1; 2],
        };
        self.step(Work::Untangle, 1, vec![pairs], [1; 2], [output; 2])
    }
}

/// The fewest factors that each fit a pass, and among those the most even.
fn factors_of(length: i64, limits: Limits, is_interleaved: bool) -> Vec<i64> {
    if length <= limits.longest(is_interleaved) {
        return vec![length];
    }
    let evenest = |count| {
        factorings(length, count, limits.longest(true), &|_| true)
            .into_iter()
            .min()
    };
    let mut factors = (2..).find_map(evenest).unwrap_or_default();
    // The last pass reads whole lines, so it suffers least from taking few.
    factors.reverse();
    factors
}

/// A quick length for a convolution of so many numbers.
fn padded(length: i64) -> i64 {
    let least = 2 * length - 1;
    let multiple = |odd: i64| {
        odd * parts(least, odd)
            .cast_unsigned()
            .next_power_of_two()
            .cast_signed()
    };
    multiple(1).min(multiple(3)).min(multiple(5))
}

impl Sweep {
    /// The launches, and where the scratch memory ends of which they use all from `start`. `None` if the sweep is
    /// too large for the kernels' arithmetic.
    pub fn steps(&self, limits: Limits, start: i64) -> Option<(Vec<Step>, i64)> {
        let is_halved = self.domain != Domain::Complex && self.axis.size % 2 == 0;
        let length = self.axis.size >> u32::from(is_halved);
        let convolves = !limits.can_factor(length);
        if convolves && length > LONGEST_CONVOLUTION {
            return None;
        }
        let whole = if convolves { padded(length) } else { length };
        let (are_interleaved, sizes) = (self.are_interleaved(), self.lines.map(|it| it.size));
        let (is_interleaved, real) = (are_interleaved.contains(&true), self.reals[0].working());
        let factors = &factors_of(whole, limits, is_interleaved);
        let (is_long, bytes) = (factors.len() > 1, whole * real.paired().bytes());
        let filter = Buffer::Scratch(start);
        let passes = Passes {
            limits,
            sizes,
            are_interleaved,
            factors,
            filter,
        };
        let scratch_start = start + if convolves { bytes } else { 0 };
        let scratch = Side::scratch(scratch_start, real, whole, sizes, is_interleaved);

        let [input, output] = [0, 1].map(|side| Side::outer(self, side, length));
        let untangles_apart = is_long && output.end.form == Form::Untangled;
        let form = if untangles_apart {
            Form::Complex
        } else {
            output.end.form
        };
        let sides = [
            input.with(input.end.form, convolves),
            output.with(form, convolves),
        ];
        let mut steps = if convolves {
            let spectrum = Side::scratch(start, real, whole, [1; 3], false);
            let mut filter = spectrum.with(Form::Filter(whole), false);
            filter.end.length = length;
            let alone = Passes {
                sizes: [1; 3],
                are_interleaved: [false; 2],
                ..passes
            };
            let mut steps = alone.spectrum(filter, spectrum);
            steps.extend(passes.convolve(sides, scratch));
            steps
        } else {
            passes.transform(sides, scratch)
        };
        steps.extend(untangles_apart.then(|| passes.untangle(output)));
        let end = scratch_start
            + if is_long {
                bytes * self.line_count()
            } else {
                0
            };
        Some((steps.into_iter().collect::<Option<_>>()?, end))
    }
}

#[test]
fn every_length_has_passes_that_fit_the_device() {
    use crate::fourier::Fourier;
    for (shared_bytes, has_many_registers) in
        [(32 << 10, false), (32 << 10, true), (48 << 10, true)]
    {
        let device = crate::product::Abilities {
            multiprocessors: 1,
            shared_bytes,
            has_many_registers,
            matrix_units: [false; 4],
            loads_fragments: false,
            repeats_fragments: false,
        };
        let long = [
            8190,
            8192,
            29_791,
            923_521,
            1_000_003,
            3_i64.pow(19),
            (1 << 30) - 35,
            1 << 33,
        ];
        for (turn, size) in (1..300)
            .chain((300..9000).step_by(60))
            .chain(long)
            .enumerate()
        {
            // The first has its two lines apart, and the second interleaves them.
            let (real, [step, distance]) = (
                [Real::F32, Real::F32, Real::F64][turn % 3],
                [[1, size], [2, 1]][turn % 2],
            );
            let along = |size, step| Dimension {
                size,
                steps: [step; 2],
            };
            let fourier = Fourier {
                real,
                domain: Domain::Complex,
                axes: vec![along(size, step)],
                batch: along(2, distance),
            };
            let (steps, _) = fourier.sweeps(false).0[0]
                .steps(Limits::new(&device, real), 0)
                .unwrap();
            for shape in steps.iter().map(|step| &step.pass.shape) {
                let bytes = (shape.room() * real.bytes()) << u32::from(!shape.is_split);
                assert!(
                    bytes <= shared_bytes && shape.threads * shape.lines <= 512,
                    "{size}: {shape:?}"
                );
            }
        }
    }
}
