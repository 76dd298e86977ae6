//! Convolutions by the blocked product, which packs its factors straight from the image and the filter.

mod depthwise;
mod gathered;
mod result;
mod table;

use super::blocked::{CacheLine, THIN, Work};
use super::vectors::{Task, Vector, run_on_floats};
use super::{GRAIN, READING, SMALLEST_PART, cuts, share, with_memory};
use gathered::Gathered;
use library_kernels::convolution::{Correlation, Positions, Role};
use library_kernels::tensor::Tensor;
use library_runtime::host_work::{self, Declined, Outcome};
use result::Finisher;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Job {
    correlation: Correlation,
    positions: Positions,
    /// The addresses between which the image is, so that padding may be read there and then ignored.
    readable: [u64; 2],
    /// The rows and columns of the product: the image for places, and the filter for features.
    sides: [Role; 2],
    /// Whether vectors run across groups, and not within their products.
    is_across_groups: bool,
    /// Into how many parts the rows, the columns and the groups are cut.
    cuts: [usize; 3],
}

impl Job {
    /// The correlation must fit the kernels, which count as this does.
    pub fn plan(it: &Correlation, image: &Tensor, cores: i64) -> Result<Self, Declined> {
        if it
            .operands
            .iter()
            .any(|operand| operand.element.working() != it.working())
        {
            return Err(Declined);
        }
        let (places, features, groups) = (it.place_count(), it.features.size, it.groups.size);
        let is_across_groups = groups >= 8 && it.groups.step(Role::Image) == 1;
        let are_features_rows = match [places, features].map(|count| count <= THIN as i64) {
            [false, false] => it.runs_along_features(),
            _ => features > places,
        };
        let (sides, size) = match are_features_rows && !is_across_groups {
            true => ([Role::Filter, Role::Image], [features, places]),
            false => ([Role::Image, Role::Filter], [places, features]),
        };
        let work = (groups * places * (features + READING)).saturating_mul(it.tap_count());
        let most = (work / SMALLEST_PART).clamp(1, 4 * cores);
        let cuts = if is_across_groups {
            let of_places = most.min(places / 16).max(1);
            [of_places, 1, (most / of_places).min(groups / 32).max(1)]
        } else {
            let [down, across] = cuts(size, it.tap_count(), groups, cores);
            [down, across, groups.min(most)]
        };
        let Range { start, end } = image.memory();
        Ok(Self {
            correlation: *it,
            positions: Positions::of(it).ok_or(Declined)?,
            readable: [start, end],
            sides,
            is_across_groups,
            cuts: cuts.map(|count| count as usize),
        })
    }

    pub fn parts(&self) -> u32 {
        self.cuts.iter().product::<usize>() as u32
    }
}

impl host_work::Job for Job {
    const NAME: &'static str = "zluda::convolution";

    unsafe fn run(&self, place: usize) -> Outcome {
        let (it, [down, across, of_groups]) = (&self.correlation, self.cuts);
        let size = self.sides.map(|role| match role {
            Role::Image => it.place_count() as usize,
            _ => it.features.size as usize,
        });
        let grain = if self.is_across_groups {
            [1, 16]
        } else {
            [GRAIN[0], 1]
        };
        with_memory(|memory| {
            let mut part = Part {
                job: self,
                block: [
                    share(size[0], place % down, down, grain[0]),
                    share(size[1], place / down % across, across, GRAIN[1]),
                ],
                groups: share(
                    it.groups.size as usize,
                    place / down / across,
                    of_groups,
                    grain[1],
                ),
                memory,
            };
            // SAFETY: this device's memory is the host's, the program vouches for its operands, and the driver
            // turns a fault into an error.
            unsafe { run_on_floats(it.working(), &mut part) }
        });
        Outcome::Done
    }
}

/// One thread's share of a job.
struct Part<'a> {
    job: &'a Job,
    /// The rows and the columns.
    block: [Range<usize>; 2],
    groups: Range<usize>,
    memory: &'a mut Vec<CacheLine>,
}

impl Task for Part<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&mut self) {
        let job = self.job;
        if job.is_across_groups {
            // SAFETY: the caller's promise.
            return unsafe {
                V::apart(
                    #[inline(always)]
                    || self.run_across_groups::<V>(),
                )
            };
        }
        let [a, b] = job.sides.map(|role| Gathered::new(job, role));
        let mut work = Work {
            c: Finisher::new(&job.correlation, [a.outer_axes(), b.outer_axes()]),
            a,
            b,
            part: self.block.clone(),
            depth: job.correlation.tap_count() as usize,
            memory: self.memory,
        };
        for group in self.groups.clone() {
            let skipped = job.correlation.groups.steps.map(|step| step * group as i64);
            (work.a.skipped, work.b.skipped) = job.sides.map(|role| skipped[role as usize]).into();
            work.c.skipped = skipped;
            // SAFETY: the caller's promise.
            unsafe { work.run::<V>() }
        }
    }
}
