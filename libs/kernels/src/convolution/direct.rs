//! The kernels in which each thread has sums of its own: one for groups that are too thin for tiles, as in a
//! depthwise convolution, and one that adds up split sums, always in the same order.

use super::correlation::Role;
use super::digits::Digits;
use super::frame::{Arguments, Form, Frame, word};
use crate::builder::{Builder, Kind, Value};
use crate::product::staging::Run;
use std::mem::offset_of;

pub const THREADS: i64 = 128;
/// So many places of a thread share what it reads of the filter.
pub const PLACES: i64 = 4;

/// Runs `body` with the thread's group, its first place and its feature, and its split.
fn each_thread<'c>(
    code: &'c Builder,
    form: &'c Form,
    body: impl FnOnce(Frame<'c>, [Value<'c>; 2], Value<'c>),
) {
    let start = offset_of!(Arguments, threads);
    let number = code.block(0).to(Kind::S32) * THREADS + code.thread(0);
    code.when(number.below(Digits::<4>::count(code, start)), || {
        let digits = Digits::<4>::split(start, 4, number);
        let [place, feature, group, split] =
            std::array::from_fn(|which| digits.offset(which, number.like(0.0)));
        body(Frame { code, form, group }, [place, feature], split);
    });
}

fn alone<'c>(at: [Value<'c>; 2], sum: Value<'c>) -> Run<'c> {
    Run {
        at,
        sums: vec![sum.into()],
        is_wanted: None,
    }
}

pub fn write(code: &Builder, form: &Form) {
    each_thread(code, form, |frame, [first, feature], split| {
        let (spacing, places) = (word(code, offset_of!(Arguments, spacing)), frame.places());
        let place = |at| (spacing * at + first).min(places - 1);
        let of_image = Vec::from_iter((0..PLACES).map(|at| frame.outer(Role::Image, place(at))));
        let (of_filter, element) = (
            frame.outer(Role::Filter, feature),
            frame.element(Role::Image),
        );
        let sums = Vec::from_iter((0..PLACES).map(|_| code.constant(Kind::of(element), 0.0)));
        code.count(split, frame.taps(), frame.splits(), |tap| {
            let [in_image, in_filter] =
                [Role::Image, Role::Filter].map(|role| frame.tap(role, tap));
            let weight = frame
                .factor(Role::Filter, [of_filter, in_filter], None)
                .0
                .global()
                .load(element);
            for (sum, &place) in sums.iter().zip(&of_image) {
                let value = frame
                    .factor(Role::Image, [place, in_image], None)
                    .0
                    .global()
                    .load(element);
                sum.set(value.mul_add(weight, *sum));
            }
        });
        code.count(first, places, spacing, |place| {
            frame.put(&[alone([place, feature], sums[0])], split);
            sums.windows(2).for_each(|pair| pair[0].set(pair[1]));
        });
    });
}

pub fn write_combining(code: &Builder, form: &Form) {
    each_thread(code, form, |frame, at, _| {
        let part = |split| frame.partial(at, split).load(frame.working()).into();
        let sum = crate::product::sum_of_splits(frame.splits(), frame.working().plain(), part);
        frame.finish(&[alone(at, sum.real)]);
    });
}
