//! Pooling. Each element of y loops over its window, and each of dx over the windows that hold it.

use crate::builder::{Kind, Value};
use crate::element::Real;
use crate::sweep::{Formula, Known, Values};
use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    Max { keeps_nan: bool },
    Average { counts_padding: bool },
}

/// The integers that the formulas take for each spatial axis in turn. Steps are in bytes.
#[derive(Clone, Copy)]
enum Field {
    Window,
    Padding,
    Stride,
    SizeOfX,
    StepOfX,
    SizeOfY,
    StepOfY,
    StepOfDy,
}

pub const FIELDS: usize = Field::StepOfDy as usize + 1;

/// The inputs are the spatial coordinates, and the addresses of a plane of x and, for the gradient, of y and dy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pooling {
    pub pool: Pool,
    pub real: Real,
    pub dimensions: usize,
    pub is_gradient: bool,
}

/// The first coordinate and the end, along each axis.
type Bounds<'c> = Vec<[Value<'c>; 2]>;

struct Windows<'c, 'k>(&'k Known<'c>);

impl<'c> Windows<'c, '_> {
    fn word(&self, axis: usize, field: Field) -> Value<'c> {
        self.0.word(axis * FIELDS + field as usize)
    }

    /// The part within x of the window of this element of y.
    fn window(&self, at: &[Value<'c>]) -> Bounds<'c> {
        Vec::from_iter(at.iter().enumerate().map(|(axis, &at)| {
            let word = |field| self.word(axis, field);
            let first = at * word(Field::Stride) - word(Field::Padding);
            let end = first + word(Field::Window);
            [first.max(0), end.min(word(Field::SizeOfX))]
        }))
    }

    /// The elements of y whose windows hold this one of x.
    fn holders(&self, at: &[Value<'c>]) -> Bounds<'c> {
        Vec::from_iter(at.iter().enumerate().map(|(axis, &at)| {
            let word = |field| self.word(axis, field);
            let (stride, padded) = (word(Field::Stride), at + word(Field::Padding));
            let first = (padded - word(Field::Window) + stride).max(0) / stride;
            [
                first,
                ((padded + stride).max(0) / stride).min(word(Field::SizeOfY)),
            ]
        }))
    }

    /// What an average is divided by.
    fn count(&self, window: &Bounds<'c>, counts_padding: bool) -> Value<'c> {
        let sides = window
            .iter()
            .enumerate()
            .map(|(axis, &[first, end])| match counts_padding {
                true => self.word(axis, Field::Window),
                false => (end - first).max(1),
            });
        sides.fold(self.0.constant(1.0), |count, side| count * side)
    }

    fn address(&self, plane: Value<'c>, at: &[Value<'c>], step: Field) -> Value<'c> {
        (at.iter().enumerate()).fold(plane, |address, (axis, &at)| {
            (self.0.integer(axis * FIELDS + step as usize)).mul_add(at, address)
        })
    }

    /// Visits coordinates within the bounds, the last axis fastest.
    fn each(&self, bounds: &[[Value<'c>; 2]], outer: &[Value<'c>], body: &dyn Fn(&[Value<'c>])) {
        match bounds.get(outer.len()) {
            None => body(outer),
            Some(&[first, end]) => (self.0.code).count(first, end, 1, |at| {
                self.each(bounds, &[outer, &[at]].concat(), body);
            }),
        }
    }
}

impl Formula for Pooling {
    fn name(&self) -> &'static CStr {
        [c"pooling", c"pooling_gradient"][usize::from(self.is_gradient)]
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let (own, planes) = inputs.split_at(self.dimensions);
        let own = Vec::from_iter(own.iter().map(|it| it.to(Kind::S32)));
        let windows = Windows(known);
        let load = |plane: usize, at: &[Value<'c>]| {
            let step = [Field::StepOfX, Field::StepOfY, Field::StepOfDy][plane];
            let address = windows.address(planes[plane], at, step);
            address.global().load(self.real).to(known.kind)
        };
        let (x, y, dy) = (0, 1, 2);
        let result = known.constant(0.0);
        match (self.pool, self.is_gradient) {
            (Pool::Max { keeps_nan }, false) => {
                result.set(f64::NEG_INFINITY);
                windows.each(&windows.window(&own), &[], &|at| {
                    let value = load(x, at);
                    result.set(match keeps_nan {
                        true => (value.above(result) | value.is_nan()).select(value, result),
                        false => result.max(value),
                    });
                });
            }
            (Pool::Average { counts_padding }, false) => {
                let window = windows.window(&own);
                windows.each(&window, &[], &|at| result.set(result + load(x, at)));
                result.set(result / windows.count(&window, counts_padding));
            }
            (Pool::Average { counts_padding }, true) => {
                windows.each(&windows.holders(&own), &[], &|at| {
                    let count = windows.count(&windows.window(at), counts_padding);
                    result.set(result + load(dy, at) / count);
                });
            }
            (Pool::Max { .. }, true) => {
                let value = load(x, &own);
                let is_same =
                    |other: Value<'c>| other.equals(value) | (other.is_nan() & value.is_nan());
                windows.each(&windows.holders(&own), &[], &|holder| {
                    known.code.when(is_same(load(y, holder)), || {
                        // Of equal elements, the window's first gets the gradient.
                        let gradient = load(dy, holder);
                        windows.each(&windows.window(holder), &[], &|at| {
                            let is_beaten = is_same(load(x, at)) & precedes(at, &own);
                            gradient.set(is_beaten.select(known.constant(0.0), gradient));
                        });
                        result.set(result + gradient);
                    });
                });
            }
        }
        vec![result]
    }
}

fn precedes<'c>(first: &[Value<'c>], second: &[Value<'c>]) -> Value<'c> {
    let is_below = first[0].below(second[0]);
    match first.len() {
        1 => is_below,
        _ => is_below | (first[0].equals(second[0]) & precedes(&first[1..], &second[1..])),
    }
}
