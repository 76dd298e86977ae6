//! The spatial transformer: an affine grid, and bilinear sampling at its points. Coordinates run from -1 at the centre
//! of the first pixel to 1 at that of the last, and an image is zero outside.

use super::named;
use crate::builder::{Atomic, Kind, Value};
use crate::element::Real;
use crate::sweep::{Formula, Known, Start, Values};
use std::ffi::CStr;

/// Gives one coordinate of a point. The inputs are the column and the row, the numbers are the distances between
/// columns and between rows, and the parameters are a row of the matrix.
///
/// The gradient has the point's gradient as a first input, and reduces to that of the row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Grid {
    pub is_gradient: bool,
}

impl Formula for Grid {
    fn name(&self) -> &'static CStr {
        [c"affine_grid", c"affine_grid_gradient"][usize::from(self.is_gradient)]
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let pixel = &inputs[usize::from(self.is_gradient)..];
        let [x, y] = [0, 1].map(|at| known.number(at).mul_add(pixel[at].to(Kind::S32), -1));
        if self.is_gradient {
            return vec![inputs[0] * x, inputs[0] * y, inputs[0]];
        }
        let [by_x, by_y, offset] = named(&known.parameters);
        vec![x.mul_add(by_x, y.mul_add(by_y, offset))]
    }

    fn empty(&self) -> Vec<Start> {
        vec![Start::Number(0.0); if self.is_gradient { 3 } else { 0 }]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pass {
    Forward,
    /// Reduces over the channels to the gradients of a point's two coordinates.
    GridGradient,
    /// Adds each dy to its four pixels, atomically. The image has the working type.
    ImageGradient,
}

/// The last inputs are a point's two coordinates and the address of the image's plane, and a gradient has dy before
/// them. The integers are the image's width and height, and then its steps along both, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub pass: Pass,
    pub real: Real,
}

impl Formula for Sampler {
    fn name(&self) -> &'static CStr {
        [c"sampler", c"sampler_grid_gradient", c"sampler_gradient"][self.pass as usize]
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let (dy, [x, y, plane]) = (inputs[0], named(&inputs[inputs.len() - 3..]));
        let radius = [0, 1].map(|axis| (known.word(axis) - 1).to(known.kind) * 0.5);
        // Along each axis, the pixel below the point, and the weights of that and of the next.
        let [columns, rows] = [(0, x), (1, y)].map(|(axis, coordinate)| {
            let place = ((coordinate + 1) * radius[axis])
                .max(-2)
                .min(known.word(axis) + 1);
            let nearest = place.to(Kind::S32);
            let below = place.below(nearest).select(nearest - 1, nearest);
            let fraction = place - below;
            (below, [-fraction + 1, fraction])
        });
        let sums = [(); 2].map(|()| known.constant(0.0));
        for (right, down) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            let pixel = [columns.0 + right, rows.0 + down];
            let weights = [columns.1[right as usize], rows.1[down as usize]];
            let is_inside =
                |axis: usize| pixel[axis].above(-1) & pixel[axis].below(known.word(axis));
            known.code.when(is_inside(0) & is_inside(1), || {
                let row = known.integer(3).mul_add(pixel[1], plane);
                let address = known.integer(2).mul_add(pixel[0], row).global();
                let add = |sum: Value<'c>, weight| {
                    sum.set(address.load(self.real).mul_add(weight, sum));
                };
                match self.pass {
                    Pass::Forward => add(sums[0], weights[0] * weights[1]),
                    Pass::GridGradient => {
                        add(sums[0], weights[1] * (2 * right - 1));
                        add(sums[1], weights[0] * (2 * down - 1));
                    }
                    Pass::ImageGradient => {
                        _ = address.atomic(Atomic::Add, dy * weights[0] * weights[1])
                    }
                }
            });
        }
        match self.pass {
            Pass::GridGradient => [0, 1].map(|axis| sums[axis] * dy * radius[axis]).into(),
            _ => vec![sums[0]],
        }
    }

    fn empty(&self) -> Vec<Start> {
        vec![
            Start::Number(0.0);
            if self.pass == Pass::GridGradient {
                2
            } else {
                0
            }
        ]
    }
}
