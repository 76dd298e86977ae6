//! A depthwise convolution with the channels last. Its groups are neighbours in the image, so vectors run across them.

use super::super::blocked::{buffers, pieces};
use super::super::lines::Line;
use super::super::traits::{Sink, Source};
use super::super::vectors::{Item, Vector};
use super::Part;
use super::gathered::Gathered;
use super::result::Finisher;
use library_kernels::convolution::Role;

/// How many groups, places and taps are taken at a time.
const GROUPS: usize = 256;
const PLACES: usize = 128;
const TAPS: usize = 64;

impl Part<'_> {
    /// # Safety
    /// As for [`super::Task::run`].
    #[inline(always)]
    pub unsafe fn run_across_groups<V: Vector>(&mut self) {
        let it = &self.job.correlation;
        let [mut image, mut filter] =
            [Role::Image, Role::Filter].map(|role| Gathered::new(self.job, role));
        let mut result = Finisher::new(it, [it.groups.alone(), it.places]);
        let [sums, weights, spare] =
            buffers::<V::Item, 3>(self.memory, [PLACES * GROUPS, TAPS * GROUPS, GROUPS]);
        let across_groups = |role: Role, start| Line {
            start,
            real: it.operand(role).element,
            step: it.groups.step(role) as isize,
        };
        for (group, groups) in pieces(self.groups.clone(), GROUPS, 16) {
            (image.skipped, filter.skipped) =
                (group as i64, group as i64 * it.groups.step(Role::Filter));
            for (place, places) in pieces(self.block[0].clone(), PLACES, 1) {
                for feature in self.block[1].clone() {
                    let sums = &mut sums[..places * groups];
                    sums.fill(V::Item::default());
                    for (tap, taps) in pieces(0..it.tap_count() as usize, TAPS, 1) {
                        image.prepare([place..place + places, tap..tap + taps]);
                        filter.prepare([feature..feature + 1, tap..tap + taps]);
                        for (tap, weights) in (tap..tap + taps).zip(weights.chunks_mut(groups)) {
                            if let Some(start) = filter.locate([feature, tap]) {
                                // SAFETY: the caller's promise.
                                unsafe { across_groups(Role::Filter, start).read::<V>(weights) };
                            }
                        }
                        for (place, sums) in (place..).zip(sums.chunks_mut(groups)) {
                            for (tap, weights) in (tap..tap + taps).zip(weights.chunks(groups)) {
                                let Some(start) = image.locate([place, tap]) else {
                                    continue;
                                };
                                // SAFETY: the caller's promise.
                                let values = unsafe {
                                    across_groups(Role::Image, start)
                                        .items::<V>(&mut spare[..groups])
                                };
                                for ((sum, &value), &weight) in
                                    sums.iter_mut().zip(values).zip(weights)
                                {
                                    *sum = sum.accumulate(value, weight);
                                }
                            }
                        }
                    }
                    result.skipped = it.features.steps.map(|step| step * feature as i64);
                    for (place, sums) in (place..).zip(sums.chunks_mut(groups)) {
                        // SAFETY: the caller's promise.
                        unsafe { result.put::<V>([group, place], sums, spare) };
                    }
                }
            }
        }
    }
}
